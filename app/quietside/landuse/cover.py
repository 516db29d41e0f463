"""Land use from OpenStreetMap or from a user's layer, and the share of each class within circles around points.

Classes may overlap: a house stands on residential land. Shares are counted on a fixed grid of pixels.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import rasterio.features
import shapely

from quietside.osm import tags
from quietside.osm.grid import Cell
from quietside.osm.layers import BUILDINGS, GROUND, OTHER_SOURCES, ROADS, ZONES
from quietside.osm.source import MapSource
from quietside.support.arrays import Bools, Floats
from quietside.support.errors import InputError, LimitError
from quietside.tables import read_table
from quietside.tables.columns import find_column
from quietside.tables.numbers import clean_text
from quietside.tables.positions import find_shapes
from quietside.tables.problems import Problems
from quietside.tables.variables import choose_column

RADII_M = (50, 300)
REACH_M = max(RADII_M)

_PIXEL_M = 2.0

_AREAS = {
    "residential": "residential",
    "commercial": "commercial retail",
    "industrial": "industrial port quarry",
    "construction": "construction brownfield",
    "institution": "education school kindergarten college university hospital",
    "sports": "pitch playground sports_centre stadium golf_course recreation_ground",
    "park": "park garden cemetery village_green allotments",
    "forest": "forest wood",
    "grass": "grass meadow grassland scrub heath wetland",
    "farm": "farmland farmyard orchard vineyard",
    "water": "water reservoir basin riverbank dock",
    "bare": "bare_rock beach sand",
    "parking": "parking garages",
    "square": "square pedestrian",
    "railway": "railway",
    "airport": "aerodrome",
}
_CLASS_OF = {value: name for name, values in _AREAS.items() for value in values.split()}
_BUILDINGS = {"house": "houses", "apartments": "flats", "commercial": "shops_and_offices"}
_ROADS = {
    "motorway": "motorway",
    "trunk": "motorway",
    "primary": "main_road",
    "secondary": "main_road",
    "tertiary": "collector",
}
_WIDTHS_M = {
    "motorway": 14.0,
    "main_road": 10.0,
    "collector": 8.0,
    "street": 6.0,
    "railway": 5.0,
    "tram": 3.0,
    "airport": 45.0,
}

OSM_CLASSES = tuple(dict.fromkeys([*_AREAS, "buildings", *_BUILDINGS.values(), *_WIDTHS_M]))

MAX_CLASSES = 250
ANY_CLASS = "(any)"

_CLASS_NAMES = ("class", "land_use", "category", "use")


def share_names(classes: Sequence[str]) -> list[str]:
    return [f"{name}_{radius_m}m" for name in classes for radius_m in RADII_M]


def shares_around(cover: pd.DataFrame, classes: Sequence[str], x_m: Floats, y_m: Floats) -> Floats:
    """[point, `share_names`], from the `name` and `geometry` of areas on the points' plane."""
    margin = round(REACH_M / _PIXEL_M) + 1
    column, row = np.floor(x_m / _PIXEL_M).astype(int), np.floor(y_m / _PIXEL_M).astype(int)
    west, south = column.min() - margin, row.min() - margin
    column, row, shape = column - west, row - south, (row.max() + margin - south, column.max() + margin - west)
    transform = rasterio.Affine(_PIXEL_M, 0, west * _PIXEL_M, 0, _PIXEL_M, south * _PIXEL_M)
    window = shapely.box(*_PIXEL_M * np.array([west, south, west + shape[1], south + shape[0]]))
    cover = cover[shapely.intersects(shapely.envelope(cover.geometry.to_numpy()), window)]
    shares = np.zeros((len(x_m), len(classes), len(RADII_M)))
    for name, areas in cover[cover.name.isin(classes)].groupby("name").geometry:
        covered = rasterio.features.rasterize(areas, shape, transform=transform, dtype="uint8")
        up_to = covered.cumsum(axis=1, dtype=np.int32)
        for which, radius_m in enumerate(RADII_M):
            radius = round(radius_m / _PIXEL_M)
            across = np.arange(-radius, radius + 1)
            half = np.sqrt(radius**2 - across**2).astype(int)
            rows, columns = row[:, np.newaxis] + across, column[:, np.newaxis]
            pixels = (up_to[rows, columns + half] - up_to[rows, columns - half - 1]).sum(axis=1)
            shares[:, classes.index(name), which] = pixels / (2 * half + 1).sum()
    return shares.reshape(len(x_m), -1)


def _read_class(found: tags.Tags) -> tuple[str]:
    keys = (*tags.GROUND_FACTORS, "aeroway", "highway")
    return (next((_CLASS_OF[found[key]] for key in keys if found.get(key) in _CLASS_OF), ""),)


def osm_cover(source: MapSource, cell: Cell, halo_m: float) -> pd.DataFrame:
    """`name` and `geometry` of the areas around a cell, on its plane. Roads and tracks get a usual width."""
    ground, zones = (
        source.around(cell, replace(layer, read=_read_class, columns=("name",)), halo_m) for layer in (GROUND, ZONES)
    )
    buildings, roads, tracks = (source.around(cell, layer, halo_m) for layer in (BUILDINGS, ROADS, OTHER_SOURCES))
    roads = roads[~roads.tunnel.astype(bool)]
    names = [*(_ROADS.get(highway.removesuffix("_link"), "street") for highway in roads.highway), *tracks.kind]
    widths_m = np.array([_WIDTHS_M[name] for name in names])
    strips = shapely.buffer(np.array([*roads.geometry, *tracks.geometry], object), widths_m / 2, quad_segs=2)
    parts = [
        *(ground, zones, buildings.assign(name="buildings"), buildings.assign(name=buildings.use.map(_BUILDINGS))),
        pd.DataFrame({"name": names, "geometry": strips}),
    ]
    return pd.concat([part[["name", "geometry"]] for part in parts], ignore_index=True).dropna()


class OwnLayer:
    """It covers the convex hull of its polygons. Land in there that has no polygon lowers the share of ANY_CLASS."""

    def __init__(self, path: Path, column: str | None, crs: str | None) -> None:
        frame = read_table(path)
        cells = frame[choose_column(frame, column)] if column else find_column(frame, _CLASS_NAMES)
        if cells is None or frame.empty:
            raise InputError(f"'{path.name}' needs polygons and a column of classes. Name it with --classes.")
        problems = Problems(len(frame))
        shapes, names = find_shapes(frame, crs, problems), clean_text(cells).str.removesuffix(".0").str.casefold()
        problems.note(shapely.get_dimensions(shapes) != 2, "The geometry must be a polygon.")
        problems.note((names == "").to_numpy(), f"'{cells.name}' is empty.")
        if not problems.valid.all():
            row = problems.valid.argmin()
            raise InputError(f"Row {row + 1} of '{path.name}': {problems.sentences[row]}")
        self.classes: list[str] = sorted(names.unique())
        if len(self.classes) > MAX_CLASSES:
            raise LimitError(f"'{cells.name}' has more than {MAX_CLASSES} classes. Is it the right column?")
        self._names, self._tree = names.to_numpy(), shapely.STRtree(shapes)
        self._hull = shapely.geometrycollections(shapely.convex_hull(shapes)).convex_hull

    def covers(self, cell: Cell, x_m: Floats, y_m: Floats) -> Bools:
        """Whether the wider circle around each point lies in the layer."""
        near = shapely.segmentize(self._hull.intersection(shapely.box(*cell.bounds_with(3 * REACH_M))), 0.002)
        return shapely.contains_xy(cell.project(near).buffer(-REACH_M), x_m, y_m)

    def cover(self, cell: Cell) -> pd.DataFrame:
        near = np.sort(self._tree.query(shapely.box(*cell.bounds_with(REACH_M))))
        areas = pd.DataFrame({"name": self._names[near], "geometry": cell.project(self._tree.geometries[near])})
        return pd.concat([areas, areas.assign(name=ANY_CLASS)], ignore_index=True)
