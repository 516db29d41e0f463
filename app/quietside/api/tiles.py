"""The routes of the vector tiles."""

import gzip
from functools import partial
from typing import Annotated, Any

import anyio.to_thread
import mercantile
import shapely
from fastapi import APIRouter, HTTPException, Path, Request, Response
from pydantic import BaseModel, Field

from quietside.api.problems import documented
from quietside.exposure.provenance import describe_credit
from quietside.osm.maps import Maps
from quietside.planning.tile_cache import TileCache
from quietside.planning.vector_tiles import ABOUT, CLOSEST_ZOOM, GREATEST_ZOOM, LEAST_ZOOM

MEDIA_TYPE = "application/vnd.mapbox-vector-tile"

router = APIRouter(tags=["maps"], responses=documented(503))

_WORLD = [-180.0, -85.0511, 180.0, 85.0511]
_TILE: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "The tile.",
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}, MEDIA_TYPE: {}},
    },
    204: {"description": "There is nothing to show."},
    304: {"description": "The tile is still that of If-None-Match."},
}


class TileJSON(BaseModel):
    """After TileJSON 3.0.0."""

    tilejson: str = "3.0.0"
    name: str
    attribution: str
    tiles: list[str]
    minzoom: int = LEAST_ZOOM
    maxzoom: int = GREATEST_ZOOM
    bounds: list[float] = Field(description="Of the extracts; or the world, if areas can be or have been downloaded.")
    vector_layers: list[dict[str, Any]]


@router.get("/v1/tiles.json", summary="The vector tiles")
def get_tilejson(request: Request) -> TileJSON:
    """Give this URL to a web map as its vector source."""
    maps: Maps = request.app.state.estimator.catalogue.current()
    covered = shapely.GeometryCollection([one.coverage for one in maps.extracts()])
    is_open = maps.downloads.is_online or maps.downloads.folders() or covered.is_empty
    template = f"{str(request.url_for('get_tilejson')).removesuffix('.json')}/{{z}}/{{x}}/{{y}}.mvt"
    about: dict[str, Any] = ABOUT | {"attribution": describe_credit(maps)}
    return TileJSON(**about, tiles=[template], bounds=_WORLD if is_open else list(covered.bounds))


@router.get(
    "/v1/tiles/{z}/{x}/{y}.mvt",
    response_class=Response,
    responses=_TILE | documented(404, 422, 429),
    summary="A vector tile",
)
async def get_tile(
    request: Request,
    z: Annotated[int, Path(ge=0, le=CLOSEST_ZOOM, examples=[17])],
    x: Annotated[int, Path(ge=0, examples=[74618])],
    y: Annotated[int, Path(ge=0, examples=[37940])],
) -> Response:
    """The layers `buildings` and `facades`. New tiles are computed in the order asked, and start no download."""
    if max(x, y) >= 2**z:
        raise HTTPException(404, "There is no such tile at this zoom.")
    if z < LEAST_ZOOM:
        return Response(status_code=204)
    tile, cache = mercantile.Tile(x, y, z), request.app.state.tiles

    def look(cache: TileCache) -> tuple[Maps, str, bytes | None]:
        maps = request.app.state.estimator.catalogue.current()
        return maps, (name := cache.name(maps, tile)), cache.stored(name)

    maps, name, packed = await anyio.to_thread.run_sync(look, cache)
    headers = {"ETag": f'W/"{name}"', "Cache-Control": "private, no-cache", "Vary": "Accept-Encoding"}
    if f'"{name}"' in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    packed = packed or await request.app.state.lanes.tiles.run(request, partial(cache.make, maps, tile, name))
    if not (content := gzip.decompress(packed)):
        return Response(status_code=204, headers=headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        content, headers = packed, headers | {"Content-Encoding": "gzip"}
    return Response(content, headers=headers, media_type=MEDIA_TYPE)
