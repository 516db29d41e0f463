"""Put the service together."""

from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import RedirectResponse

from quietside.api import about, exposure
from quietside.api.guards import BodyLimit, Gate, PrivateLog, require_key
from quietside.api.problems import handle_errors
from quietside.exposure.estimator import Estimator
from quietside.exposure.provenance import LIMITS
from quietside.osm.source import CREDIT

WAITING_POINTS = 256
WAITING_LISTS = 32

_SUMMARY = "How road traffic sounds at any home, hour by hour, on its loud side and its quiet side."


def create_app(estimator: Estimator) -> FastAPI:
    app = FastAPI(
        title="Quietside",
        summary=_SUMMARY,
        description=f"{' '.join(LIMITS)}\n\nMap data {CREDIT}.",
        version=version("quietside"),
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    settings = estimator.settings
    app.state.estimator = estimator
    app.state.quick = Gate(settings.workers + 2, WAITING_POINTS)
    app.state.slow = Gate(2, WAITING_LISTS)
    for router in (exposure.router, about.router):
        app.include_router(router, dependencies=[Depends(require_key)])
    app.include_router(about.open_router)
    app.add_api_route("/", lambda: RedirectResponse("docs"), include_in_schema=False)
    handle_errors(app)
    app.add_middleware(BodyLimit)
    app.add_middleware(PrivateLog)
    app.add_middleware(CORSMiddleware, allow_origins=settings.cors_origins, allow_methods=["*"], allow_headers=["*"])
    return app
