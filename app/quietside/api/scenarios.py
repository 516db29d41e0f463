"""The route that compares homes before and after changes."""

from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field, create_model

from quietside.api.features import Feature, GeoJSONResponse, Hours, Metadata, to_features, typed_fields
from quietside.api.problems import documented
from quietside.api.requests import MAX_RECEIVERS, Evaluation, Home, to_receivers
from quietside.exposure.options import Options
from quietside.planning.changes import Changes
from quietside.planning.scenario import CASES, compare, comparison_columns
from quietside.support.errors import InputError, LimitError

router = APIRouter(tags=["scenarios"], responses=documented(400, 413, 422, 429, 503))

_HOURS: dict[str, Any] = {f"hours_{case}": (Hours | None, ...) for case in CASES}
ComparedFacade = create_model("ComparedFacade", lon=(float, ...), lat=(float, ...), height_m=(float, ...), **_HOURS)


def _properties(name: str, options: Options) -> type[BaseModel]:
    facades: dict[str, Any] = {"id": (str | None, ...), "facades": (dict[str, ComparedFacade] | None, ...)}  # type: ignore[valid-type]
    config = ConfigDict(extra="allow", protected_namespaces=())
    return create_model(name, __config__=config, **typed_fields(comparison_columns(options)), **facades)


ComparedDwelling = _properties("ComparedDwelling", Options())
ComparedPoint = _properties("ComparedPoint", Options(at_point=True))


class Scenario(Evaluation):
    """Homes, and what changes around them."""

    receivers: list[Home] = Field(
        description=f"At most {MAX_RECEIVERS['physics']}.", examples=[[{"id": "007", "lat": 60.1679, "lon": 24.9466}]]
    )
    changes: Changes


class ComparedFeature(Feature):
    """One receiver."""

    properties: ComparedDwelling | ComparedPoint  # type: ignore[valid-type]


class ScenarioMetadata(Metadata):
    """With the changes as they were understood."""

    changes: dict[str, Any]


class ComparedCollection(BaseModel):
    """One feature per receiver, in order."""

    type: Literal["FeatureCollection"]
    features: list[ComparedFeature]
    metadata: ScenarioMetadata


@router.post("/v1/scenarios", response_model=ComparedCollection, response_class=GeoJSONResponse, summary="What if")
async def post_scenario(request: Request, body: Scenario) -> Response:
    """Every indicator before and after, and the difference, at the façades that are the extremes before.

    The physics engine takes seconds a home. No change gives exactly zero. Traffic does not reroute.
    """
    if request.query_params:
        raise InputError("A scenario's settings go in the body, not in the query.")
    if len(body.receivers) > (most := MAX_RECEIVERS["physics"]):
        raise LimitError(f"One request takes at most {most} receivers. Use `quietside scenario` for more.")
    options = Options("physics", body.at_point, body.conditions(), keep_hours=body.hourly)

    def work() -> Response:
        found = compare(request.app.state.estimator, to_receivers(body.receivers), options, body.changes)
        given, hours = [home.as_given() for home in body.receivers], found.hours()
        features = to_features(
            given, found.before, options, found.values(), **{f"hours_{case}": hours[case] for case in CASES}
        )
        return GeoJSONResponse({"type": "FeatureCollection", "features": list(features), "metadata": found.about})

    return await request.app.state.slow.run(work)
