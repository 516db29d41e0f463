"""From shapely geometry to the arrays of a `World`."""

import numpy as np
import shapely

from quietside.acoustics.ground import GroundMap, paint
from quietside.arrays import Floats, Ints, Objects


def line_segments(lines: Objects) -> tuple[Floats, Ints]:
    """The segments (x0, y0, x1, y1) of lines, in order, and the index of each one's line."""
    points, line = shapely.get_coordinates(lines, return_index=True)
    kept = (line[1:] == line[:-1]) & (np.abs(np.diff(points, axis=0)).max(axis=1, initial=0) > 1e-3)
    return np.hstack([points[:-1], points[1:]])[kept], line[1:][kept]


def outline_segments(areas: Objects) -> tuple[Floats, Ints]:
    """The segments around areas and their holes, each with the area on its left, and the index of that area."""
    polygons, area = shapely.get_parts(shapely.orient_polygons(areas), return_index=True)
    rings, polygon = shapely.get_rings(polygons, return_index=True)
    segments, ring = line_segments(rings)
    return segments, area[polygon[ring]]


def wall_rows(segments: Floats, top_m: Floats, *, solid: bool, material: Ints | int = 0) -> Floats:
    """Rows of `World.walls` with level tops."""
    return np.column_stack([segments, *np.broadcast_arrays(top_m, top_m, solid, material)])


def paint_areas(ground: GroundMap, areas: Objects, ground_factors: Floats) -> None:
    """Later areas cover earlier ones."""
    segments, area = outline_segments(areas)
    paint(ground, segments, np.searchsorted(area, np.arange(len(areas) + 1)), np.array(ground_factors, np.float64))
