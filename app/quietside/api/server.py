"""Put the service together, and listen on an address, safely by default. Its pages work without the internet."""

import errno
import ipaddress
import logging
import mimetypes
import os
import socket
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from quietside.api import about, exposure, jobs, measurements, scenarios, tiles, views
from quietside.api.guards import BodyLimit, PrivateLog, require_access
from quietside.api.lanes import Lanes
from quietside.api.problems import documented, handle_errors
from quietside.exposure.estimator import Estimator
from quietside.exposure.provenance import LIMITS
from quietside.jobs.runner import Runner
from quietside.jobs.store import JobStore
from quietside.osm.source import CREDIT
from quietside.planning.tile_cache import TileCache
from quietside.support.errors import InputError
from quietside.support.files import scratch_folder
from quietside.support.progress import terminal_progress
from quietside.support.settings import Settings

_SHUTDOWN_S = 5
_SWITCH_THREADS_S = 0.0002
_SUMMARY = "How road traffic sounds at any home, hour by hour, on its loud side and its quiet side."


def create_app(estimator: Estimator) -> FastAPI:
    settings = estimator.settings
    store = JobStore(settings.data_dir, settings.job_days)
    runner = Runner(settings, store)

    @asynccontextmanager
    async def running_jobs(_: FastAPI) -> AsyncIterator[None]:
        with runner:
            yield

    app = FastAPI(
        title="Quietside",
        summary=_SUMMARY,
        description=f"{' '.join(LIMITS)}\n\nMap data {CREDIT}.",
        version=version("quietside"),
        docs_url=None,
        redoc_url=None,
        lifespan=running_jobs,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.estimator, app.state.jobs = estimator, store
    app.state.tiles = TileCache(estimator)
    app.state.runner, app.state.lanes = runner, Lanes.for_workers(settings.workers)
    for router in (
        exposure.router,
        jobs.router,
        views.router,
        tiles.router,
        scenarios.router,
        measurements.router,
        about.router,
    ):
        app.include_router(router, dependencies=[Depends(require_access)], responses=documented(401, 403))
    app.include_router(about.open_router)
    _add_pages(app)
    handle_errors(app)
    app.add_middleware(BodyLimit)
    app.add_middleware(PrivateLog)
    app.add_middleware(
        CORSMiddleware,
        allow_origins=settings.cors_origins,
        allow_methods=["*"],
        allow_headers=["*"],
        expose_headers=["Location", "Retry-After", "ETag"],
    )
    return app


_WEB_DIR = Path(__file__).parents[1] / "web"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: https://tile.openstreetmap.org;"
    " style-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
    "Referrer-Policy": "strict-origin",
}


def _add_pages(app: FastAPI) -> None:
    for suffix, media_type in ((".js", "text/javascript"), (".css", "text/css"), (".html", "text/html")):
        mimetypes.add_type(media_type, suffix)  # Windows' registry may say otherwise, and browsers then refuse the file

    @app.get("/", include_in_schema=False)
    async def map_page() -> FileResponse:
        return FileResponse(_WEB_DIR / "index.html", headers=_HEADERS)

    @app.get("/docs", include_in_schema=False)
    async def docs_page() -> FileResponse:
        return FileResponse(_WEB_DIR / "docs.html", headers=_HEADERS)

    app.mount("/web", StaticFiles(directory=_WEB_DIR))


_log = logging.getLogger("quietside")


def _bind(settings: Settings) -> socket.socket:
    """Take the port before the slow start, so that a wrong address fails at once."""
    try:
        addresses = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = addresses[0]
        if not (ipaddress.ip_address(address[0]).is_loopback or settings.api_key or settings.no_api_key):
            raise InputError(
                f"Other machines can reach {settings.host}. Set QUIETSIDE_API_KEY to a secret of at least 16"
                " characters, or pass --no-api-key to let anyone in."
            )
        listener = socket.create_server(address[:2], family=family)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"Cannot listen on {settings.host}, port {settings.port}: {cause}.") from error
    return socket.socket(family, kind, protocol, listener.detach())  # asyncio sends without delay only if it sees TCP


def _check_writable(data_dir: Path) -> None:
    """A full disk does not stop the start, since deleting jobs is the way to free it."""
    try:
        (data_dir / "jobs").mkdir(mode=0o700, parents=True, exist_ok=True)
        with scratch_folder(data_dir), scratch_folder(data_dir / "jobs"):
            pass
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise InputError(
                f"The data directory {data_dir} cannot be written: {error.strerror}. Set QUIETSIDE_DATA_DIR to another."
            ) from error


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """A thread that waits for a silent host cannot be stopped, so the process ends without it."""
        await super().shutdown(sockets)
        last_resort = threading.Timer(_SHUTDOWN_S, os._exit, [1])
        last_resort.daemon = True
        last_resort.start()


def run_server(settings: Settings) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    _log.setLevel(logging.INFO)
    # A home hands Python's lock over dozens of times, and beside heavy work would wait 5 ms for it each time.
    sys.setswitchinterval(_SWITCH_THREADS_S)
    _check_writable(settings.data_dir)
    with _bind(settings) as listener:
        with terminal_progress() as progress:
            estimator = Estimator(settings, progress)
            progress("Warming up, which may take a minute after an install", 0, None)
            estimator.warm_up()
        app = create_app(estimator)
        host, port = listener.getsockname()[:2]
        maps = ", ".join(extract.name for extract in estimator.catalogue.current().extracts()) or "none"
        _log.info("Quietside is ready at http://%s:%d (maps: %s)", f"[{host}]" if ":" in host else host, port, maps)
        if not settings.offline:
            _log.info("Places outside these maps are downloaded from %s", settings.overpass_url.host)
        config = uvicorn.Config(
            app, access_log=False, log_level="warning", ws="none", timeout_graceful_shutdown=_SHUTDOWN_S
        )
        _Server(config).run([listener])
