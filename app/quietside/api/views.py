"""The routes that give what lies in a view of a map. They download nothing."""

import json
from typing import Annotated, Any, Literal

import numpy as np
import shapely
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, create_model

from quietside.api.features import GeoJSONResponse, Metadata, typed_fields
from quietside.api.problems import documented
from quietside.api.requests import Assumptions
from quietside.exposure.columns import result_columns, result_values
from quietside.exposure.estimates import join_parts
from quietside.exposure.estimator import Estimator
from quietside.exposure.options import Options
from quietside.exposure.provenance import provenance
from quietside.indicators.catalogue import Indicator
from quietside.osm.layers import BUILDINGS, ROADS, WALLS
from quietside.osm.source import CREDIT
from quietside.planning.view import check_width, features_in, homes_in, parse_box
from quietside.support.arrays import Objects
from quietside.support.errors import LimitError
from quietside.support.progress import Progress

MAX_BUILDINGS = 2000
WIDEST_KM = {"buildings": 3.0, "roads": 25.0, "walls": 25.0}

router = APIRouter(tags=["maps"], responses=documented(413, 422, 429, 503))

_BBOX: dict[str, Any] = {
    "description": "West,south,east,north in degrees.",
    "examples": ["24.939,60.168,24.942,60.169"],
}
_PLACES = [
    Indicator(f"{axis}{suffix}", "degrees", f"The {name} of {where}.")
    for suffix, where in (("", "the receiver"), ("_most", "the most exposed façade"), ("_least", "the least exposed"))
    for axis, name in (("lon", "longitude"), ("lat", "latitude"))
]
_COLUMNS = [column for column in result_columns(Options()) if column.name not in ("row", "match", "matched_address")]
BuildingProperties = create_model(
    "BuildingProperties", __config__=ConfigDict(protected_namespaces=()), **typed_fields([*_PLACES, *_COLUMNS])
)


class View(Assumptions):
    """A box of the map."""

    bbox: Annotated[str, Field(**_BBOX)]


class Shape(BaseModel):
    """A GeoJSON Feature."""

    type: Literal["Feature"]
    id: str = Field(examples=["way/42"])
    geometry: dict[str, Any]
    properties: dict[str, Any]


class Building(Shape):
    """A footprint, with flat properties that a map's style can read."""

    properties: BuildingProperties  # type: ignore[valid-type]


class Buildings(BaseModel):
    """A GeoJSON FeatureCollection."""

    type: Literal["FeatureCollection"]
    features: list[Building]
    metadata: Metadata


class Shapes(BaseModel):
    """A GeoJSON FeatureCollection."""

    type: Literal["FeatureCollection"]
    features: list[Shape]
    attribution: str


def _check_buildings(count: int) -> None:
    if count > MAX_BUILDINGS:
        raise LimitError(f"The bbox holds more than {MAX_BUILDINGS:,} buildings. Zoom in, or use `quietside map`.")


def _collection(ids: Any, shapes: Objects, values: dict[str, Any]) -> dict[str, Any]:
    outlines = json.loads(f"[{','.join(shapely.to_geojson(shapely.orient_polygons(shapes)))}]")
    columns = {name: column.tolist() for name, column in values.items()}
    features = [
        {
            "type": "Feature",
            "id": osm_id,
            "geometry": outline,
            "properties": {name: columns[name][row] for name in columns},
        }
        for row, (osm_id, outline) in enumerate(zip(ids, outlines, strict=True))
    ]
    return {"type": "FeatureCollection", "features": features}


@router.get("/v1/buildings", response_model=Buildings, response_class=GeoJSONResponse, summary="A view's buildings")
async def get_buildings(request: Request, query: Annotated[View, Query()]) -> Response:
    """Every building that touches the box, sheds apart, with the most and the least exposed of all its walls."""
    box, options = parse_box(query.bbox), Options(conditions=query.conditions(), whole_buildings=True)
    check_width(box, WIDEST_KM["buildings"])

    def work(progress: Progress) -> Response:
        estimator: Estimator = request.app.state.estimator
        maps = estimator.catalogue.current()
        buildings, receivers = homes_in(maps, box)
        _check_buildings(len(buildings))
        estimates = join_parts(estimator.parts(maps, receivers, options, progress), len(receivers), options)
        about = provenance(options, maps)
        places = np.hstack([estimates.location, estimates.position[..., :2].reshape(-1, 4)]).round(7)
        values = result_values(estimates, options, about["model_version"])
        values = {one.name: axis for one, axis in zip(_PLACES, places.T, strict=True)} | {
            one.name: values[one.name] for one in _COLUMNS
        }
        return GeoJSONResponse(
            _collection(buildings.osm_id, buildings.geometry.to_numpy(), values) | {"metadata": about}
        )

    return await request.app.state.lanes.heavy.run(request, work)


@router.get("/v1/basemap", response_model=Shapes, response_class=GeoJSONResponse, summary="A view's bare map")
async def get_basemap(
    request: Request, bbox: Annotated[str, Query(**_BBOX)], layer: Literal["roads", "buildings", "walls"] = "roads"
) -> Response:
    """The shapes that Quietside holds, to draw without a tile server."""
    box, kind = parse_box(bbox), {"roads": ROADS, "buildings": BUILDINGS, "walls": WALLS}[layer]
    check_width(box, WIDEST_KM[layer])

    def work(progress: Progress) -> Response:
        found = features_in(request.app.state.estimator.catalogue.current(), box, kind)
        _check_buildings(len(found) if kind is BUILDINGS else 0)
        progress("Writing", 0, None)
        values = {name: found[name] for name in ("highway", "name", "tunnel", "use", "height_m") if name in found}
        return GeoJSONResponse(_collection(found.osm_id, found.geometry.to_numpy(), values) | {"attribution": CREDIT})

    return await request.app.state.lanes.shapes.run(request, work)
