"""Mapbox Vector Tiles of the buildings: close up with their walls, and further out as the means of squares."""

import gzip
import math
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import mapbox_vector_tile
import mercantile
import numpy as np
import pandas as pd
import shapely

from quietside.exposure.receivers import Receivers
from quietside.osm.source import CREDIT
from quietside.planning.building_levels import LEVELS, OF_WALLS, BuildingLevels
from quietside.support.arrays import Floats, Objects

LEAST_ZOOM, FOOTPRINT_ZOOM, GREATEST_ZOOM = 8, 16, 17
CLOSEST_ZOOM = 18
"""Its tiles show nothing more, but a close view is coloured sooner, since fewer of their buildings lie outside it."""
SQUARES_ACROSS = 16

_EXTENT = 4096
_MARGIN = 32
_NUMBERS = dict.fromkeys(LEVELS, "Number")
ABOUT = {
    "name": "Quietside",
    "attribution": CREDIT,
    "vector_layers": [
        {
            "id": "buildings",
            "description": f"Footprints from zoom {FOOTPRINT_ZOOM}, and squares below. Levels are in dB(A).",
            "fields": {
                "id": "String",
                "status": "String",
                "near_edge": "Boolean",
                "count": "Number",
                "sampled": "Number",
            }
            | _NUMBERS,
            "minzoom": LEAST_ZOOM,
            "maxzoom": GREATEST_ZOOM,
        },
        {
            "id": "facades",
            "description": "Stretches of outside wall, with their building on the left.",
            "fields": {"id": "String"} | dict.fromkeys(OF_WALLS, "Number"),
            "minzoom": FOOTPRINT_ZOOM,
            "maxzoom": GREATEST_ZOOM,
        },
    ],
}

Feature = dict[str, Any]
Estimate = Callable[[pd.DataFrame], list[BuildingLevels]]
"""From rows of `osm_id`, `lon` and `lat`."""


def on_tile(tile: mercantile.Tile, degrees: Floats) -> Floats:
    """Points in the tile's own units, from its south-west corner (EPSG:3857)."""
    east, north = (degrees[:, 0] + 180) / 360, 0.5 + np.arcsinh(np.tan(np.radians(degrees[:, 1]))) / math.tau
    return (np.column_stack([east, north]) * 2**tile.z - (tile.x, 2**tile.z - 1 - tile.y)) * _EXTENT


def with_middles(buildings: pd.DataFrame, middles: Receivers) -> pd.DataFrame:
    return buildings[["osm_id", "geometry"]].assign(lon=middles.lon, lat=middles.lat)


def _known(names: tuple[str, ...], levels_db: Floats) -> dict[str, float]:
    return {
        name: level for name, level in zip(names, levels_db.round(1).tolist(), strict=True) if not math.isnan(level)
    }


def _clipped(shapes: Objects) -> Objects:
    return shapely.clip_by_rect(shapes, -_MARGIN, -_MARGIN, _EXTENT + _MARGIN, _EXTENT + _MARGIN)


def _facades(tile: mercantile.Tile, osm_id: str, building: BuildingLevels) -> Iterator[Feature]:
    """Pieces within the same decibel are one feature."""
    ends, share = on_tile(tile, building.walls[:, :4].reshape(-1, 2)).reshape(-1, 2, 2), building.walls[:, 4]
    step = np.floor(building.levels_db[1] + share * (building.levels_db[0] - building.levels_db[1]))
    for alike in (step == one for one in np.unique(step)):
        lines = _clipped(shapely.line_merge(shapely.multilinestrings(shapely.linestrings(ends[alike])), directed=True))
        yield {
            "geometry": lines,
            "properties": {"id": osm_id} | _known(OF_WALLS, building.of_wall_db(share[alike].max())),
        }


def _close_up(tile: mercantile.Tile, buildings: pd.DataFrame, estimate: Estimate) -> dict[str, list[Feature]]:
    found = list(zip(buildings.osm_id, estimate(buildings), strict=True))
    outlines = _clipped(shapely.transform(buildings.geometry.to_numpy(), lambda points: on_tile(tile, points)))
    described = (
        {"id": osm_id, "status": one.status, "near_edge": one.near_edge} | _known(LEVELS, one.levels_db)
        for osm_id, one in found
    )
    return {
        "buildings": [
            {"geometry": outline, "properties": own} for outline, own in zip(outlines, described, strict=True)
        ],
        "facades": [feature for building in found for feature in _facades(tile, *building)],
    }


def _summary(
    tile: mercantile.Tile, buildings: pd.DataFrame, estimate: Estimate, sample: int | None
) -> dict[str, list[Feature]]:
    """The sample goes by a hash of the ids, so that other zooms ask for many of the same buildings."""
    side = _EXTENT // SQUARES_ACROSS
    column, row = (on_tile(tile, buildings[["lon", "lat"]].to_numpy()) // side).T
    placed = buildings.assign(column=column, row=row, rank=[zlib.crc32(one.encode()) for one in buildings.osm_id])
    placed = placed[placed.column.between(0, SQUARES_ACROSS - 1) & placed.row.between(0, SQUARES_ACROSS - 1)]
    squares = placed.sort_values(["rank", "osm_id"]).groupby(["column", "row"])
    found, counts = estimate(chosen := squares.head(sample or len(placed))), squares.size()
    levels_db, features = np.ma.masked_invalid([one.levels_db for one in found]), []
    for (column, row), rows in chosen.groupby(["column", "row"]).indices.items():
        sampled = sum(found[one].status == "ok" for one in rows)
        about = {
            "count": int(counts[column, row]),
            "sampled": sampled,
            "near_edge": any(found[one].near_edge for one in rows),
        }
        square = shapely.box(*side * np.array([column, row, column + 1, row + 1]))
        features.append(
            {"geometry": square, "properties": about | _known(LEVELS, levels_db[rows].mean(axis=0).filled(np.nan))}
        )
    return {"buildings": features}


def encode_tile(tile: mercantile.Tile, buildings: pd.DataFrame, estimate: Estimate, sample: int | None = None) -> bytes:
    """Gzipped. `buildings` are `with_middles`, and touch the tile. A square takes `sample` of them, or all."""
    if buildings.empty:
        return gzip.compress(b"", mtime=0)
    layers = (
        _close_up(tile, buildings, estimate)
        if tile.z >= FOOTPRINT_ZOOM
        else _summary(tile, buildings, estimate, sample)
    )
    named = [
        {"name": name, "features": [one for one in some if not one["geometry"].is_empty]}
        for name, some in layers.items()
    ]
    return gzip.compress(mapbox_vector_tile.encode([layer for layer in named if layer["features"]]), 6, mtime=0)
