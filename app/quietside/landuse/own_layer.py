"""A user's own polygons of land use."""

from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from quietside.landuse.shares import REACH_M
from quietside.osm.grid import Cell
from quietside.support.arrays import Bools, Floats
from quietside.support.errors import InputError, LimitError
from quietside.tables import find_column, read_table
from quietside.tables.numbers import clean_text
from quietside.tables.positions import find_shapes
from quietside.tables.problems import Problems
from quietside.tables.variables import choose_column

MAX_CLASSES = 250
ANY_CLASS = "(any)"

_CLASS_NAMES = ("class", "land_use", "category", "use")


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
