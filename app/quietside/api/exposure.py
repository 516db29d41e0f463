"""The routes that answer while the caller waits."""

from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Request, Response

from quietside.api.features import FeatureCollection, GeoJSONResponse, SingleFeature, to_features
from quietside.api.problems import documented
from quietside.api.requests import MAX_RECEIVERS, Choices, Home, Homes, PointQuery, to_receivers
from quietside.exposure.columns import hourly_values, result_values
from quietside.exposure.estimator import Estimator
from quietside.exposure.options import Options
from quietside.exposure.provenance import provenance
from quietside.support.errors import LimitError
from quietside.tables.notes import notes_on_columns

router = APIRouter(tags=["exposure"], responses=documented(413, 422, 429, 503))


def _answer(estimator: Estimator, homes: list[Home], options: Options) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    maps = estimator.catalogue.current()
    estimates = estimator.estimate(to_receivers(homes), options, maps=maps)
    others = dict.fromkeys(name for home in homes for name in home.model_extra or ())
    about = provenance(options, maps, notes_on_columns(others))
    values, given = result_values(estimates, options, about["model_version"]), [home.as_given() for home in homes]
    return list(to_features(given, estimates, options, values, hours=hourly_values(estimates))), about


@router.get("/v1/exposure", response_model=SingleFeature, response_class=GeoJSONResponse, summary="One home")
async def get_exposure(request: Request, query: Annotated[PointQuery, Query()]) -> Response:
    """The indicators at the most and the least exposed façade of the dwelling at, or within 30 m of, a place.

    A place without a dwelling or without map data still gets 200, with a `status`, a `reason` and no numbers.
    """
    home, options = Home(**query.model_dump(include=set(Home.model_fields), exclude_none=True)), query.options()

    def work() -> Response:
        (feature,), about = _answer(request.app.state.estimator, [home], options)
        return GeoJSONResponse(feature | {"metadata": about})

    state = request.app.state
    place = np.array([query.lon]), np.array([query.lat])

    def work_if_quick() -> Response | None:
        maps = state.estimator.catalogue.current()
        must_download = maps.downloads.is_online and maps.downloads.missing(maps.tiles_for(*place))
        return None if must_download else work()

    quick = await state.quick.run(work_if_quick) if options.engine == "surrogate" else None
    return quick or await state.slow.run(work)


@router.post(
    "/v1/exposure",
    response_model=FeatureCollection,
    response_class=GeoJSONResponse,
    responses=documented(400),
    summary="Several homes",
)
async def post_exposure(request: Request, body: Homes, query: Annotated[Choices, Query()]) -> Response:
    """The same for a list. A bad receiver gets a `status` and a `reason`, and the others are computed."""
    options = query.model_copy(update=body.model_dump(exclude={"receivers"}, exclude_unset=True)).options()
    if len(body.receivers) > (most := MAX_RECEIVERS[options.engine]):
        raise LimitError(f"One request takes at most {most:,} receivers with the {options.engine} engine. Use a job.")

    def work() -> Response:
        features, about = _answer(request.app.state.estimator, body.receivers, options)
        return GeoJSONResponse({"type": "FeatureCollection", "features": features, "metadata": about})

    return await request.app.state.slow.run(work)
