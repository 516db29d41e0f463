"""Walls and source segments in a grid that rays can walk through."""

import math
from typing import NamedTuple

import numpy as np
import shapely

from quietside.acoustics.air import absorption_db_per_km
from quietside.acoustics.ground import PIXEL_M, GroundMap, elevation_m, elevations_m, paint
from quietside.indicators.decibels import to_energy
from quietside.support.arrays import Floats, Ints, Objects
from quietside.support.compiled import Index, compiled, compiled_inner, compiled_part

WALL_LOSS = 0.25
"""Share of the energy that a real façade takes from a reflection: absorbed, or scattered up and out of the street.

Chosen within the published range on measured and mapped levels; docs/sound.md has the sources.
"""
WALL_LOSS_RANGE = (0.15, 0.35)
"""The losses that the same evidence cannot rule out."""
AIR_STEP_M = 2.0
LONGEST_PATH_M = 6000.0

# Columns of `Geometry.walls`.
X0, Y0, X1, Y1, TOP0, TOP1, SOLID, MATERIAL = range(8)
# Columns of `Geometry.segments`, after the same first four.
Z, IMPORTANCE, RISE, CLEARANCE = range(4, 8)
# Columns of `Geometry.emitters`.
DIRECTIVITY, G_SOURCE = range(2)
GROUND_EDGE = -1
"""The MATERIAL of a row that is no wall but a sharp edge of the ground, which its raster would blur."""

_GRID_M = 16.0
PARTY_WALL_M = 0.01

OVER_ROOF_M = 1.0
"""A receiver this far above a roof, such as a garage's, stands in the open."""

_STRIDE_M = 25.0
_WALL_PART_M = 20.0
_WIDEST_BUILDING_M = 500.0


class Geometry(NamedTuple):
    """Everything that propagation needs, in metres."""

    walls: Floats
    """Ends, and the elevation of the top at each. A SOLID wall has its building on its left; others stand free."""
    reflectance: Floats
    """Share of the energy that each MATERIAL reflects, per octave. Material 0 is that of the mapped walls."""
    segments: Floats
    """Short straight line sources. Each has the elevation Z in its middle, climbs by RISE from end to end, and lies
    CLEARANCE above the ground. IMPORTANCE, their relative power, only steers sampling."""
    emitters: Floats
    """For each segment of a track, its DIRECTIVITY and the ground factor under it. Roads have none."""
    ground: GroundMap
    air_gain: Floats
    """Share of the energy that the air leaves, per `AIR_STEP_M` and octave."""
    first_entry: Ints
    """Where each grid square's entries start. The grid has the corner of the ground map."""
    grid_rows: int
    entry_lines: Floats
    """Start and extent of each entry, side by side for speed."""
    entry_ids: Ints
    """Index of a wall, or the bitwise complement of a segment's."""


@compiled
def _index(lines: Floats, west_m: float, south_m: float, columns: int, rows: int) -> tuple[Ints, Ints]:
    """Where each grid square's entries start, and the line of each entry. One pass counts, and the next fills in."""
    first_entry, members = np.zeros(columns * rows + 2, np.int32), np.zeros(0, np.int32)
    for fills in range(2):
        for line in range(len(lines)):
            x0, x1 = (lines[line, X0] - west_m) / _GRID_M, (lines[line, X1] - west_m) / _GRID_M
            y0, y1 = (lines[line, Y0] - south_m) / _GRID_M, (lines[line, Y1] - south_m) / _GRID_M
            reach = 0.501 * (abs(x1 - x0) + abs(y1 - y0))
            for column in range(max(0, int(min(x0, x1) - 0.001)), min(columns, math.floor(max(x0, x1) + 0.001) + 1)):
                for row in range(max(0, int(min(y0, y1) - 0.001)), min(rows, math.floor(max(y0, y1) + 0.001) + 1)):
                    if abs((column + 0.5 - x0) * (y1 - y0) - (row + 0.5 - y0) * (x1 - x0)) <= reach:
                        if fills:
                            members[first_entry[column * rows + row + 1]] = line
                        first_entry[column * rows + row + 2 - fills] += 1
        if not fills:
            for square in range(1, len(first_entry)):
                first_entry[square] += first_entry[square - 1]
            members = np.zeros(first_entry[-1], np.int32)
    return first_entry[:-1], members


def build_geometry(
    walls: Floats,
    reflectance: Floats,
    segments: Floats,
    ground: GroundMap,
    air_db_per_km: Floats | None = None,
    emitters: Floats | None = None,
) -> Geometry:
    """Index the walls and segments that lie on the ground map."""
    walls, segments = np.ascontiguousarray(walls, np.float32), np.ascontiguousarray(segments, np.float32)
    columns, rows = (math.ceil(pixels * PIXEL_M / _GRID_M) for pixels in ground.percent.shape)
    lines = np.concatenate([walls[:, :4], segments[:, :4]])
    first_entry, members = _index(lines, ground.west_m, ground.south_m, columns, rows)
    lines[:, 2:] -= lines[:, :2]
    air_db_per_km = absorption_db_per_km() if air_db_per_km is None else air_db_per_km
    return Geometry(
        walls=walls,
        reflectance=np.ascontiguousarray(reflectance, np.float64),
        segments=segments,
        emitters=np.ascontiguousarray(np.zeros((0, 2)) if emitters is None else emitters, np.float32),
        ground=ground,
        air_gain=to_energy(-np.arange(0, LONGEST_PATH_M + 1, AIR_STEP_M)[:, None] * air_db_per_km / 1000),
        first_entry=first_entry,
        grid_rows=rows,
        entry_lines=lines.take(members, axis=0),
        entry_ids=np.where(members < len(walls), members, ~(members - len(walls))).astype(np.int32),
    )


def with_wall_loss(geometry: Geometry, loss: float) -> Geometry:
    """The mapped walls lose that share of each reflection. The walls of a scenario keep their own absorption."""
    return geometry._replace(
        reflectance=np.vstack([np.full(geometry.reflectance.shape[1], 1.0 - loss), geometry.reflectance[1:]])
    )


@compiled_part
def segments_around(geometry: Geometry, x: float, y: float, reach_m: float) -> Ints:
    """In order, the segments that touch the grid squares within reach of a point."""
    rows = geometry.grid_rows
    columns = (len(geometry.first_entry) - 1) // rows
    grid_x, grid_y, reach = (
        (x - geometry.ground.west_m) / _GRID_M,
        (y - geometry.ground.south_m) / _GRID_M,
        reach_m / _GRID_M,
    )
    first_row, end_row = min(rows, max(0, int(grid_y - reach))), max(0, min(rows, int(grid_y + reach) + 1))
    found = [np.int64(0) for _ in range(0)]
    for column in range(max(0, int(grid_x - reach)), min(columns, int(grid_x + reach) + 1)):
        for entry in range(
            geometry.first_entry[column * rows + first_row], geometry.first_entry[column * rows + end_row]
        ):
            if geometry.entry_ids[entry] < 0:
                found.append(np.int64(~geometry.entry_ids[entry]))
    return np.unique(np.array(found))


@compiled_inner
def cast(
    geometry: Geometry,
    x: float,
    y: float,
    ux: float,
    uy: float,
    start_m: float,
    end_m: float,
    hit_m: Floats,
    hit_id: Ints,
) -> int:
    """List in order what the ray from (x, y) along (ux, uy) crosses between two distances. Returns how many."""
    rows = geometry.grid_rows
    columns = (len(geometry.first_entry) - 1) // rows
    grid_x, grid_y = (x - geometry.ground.west_m) / _GRID_M, (y - geometry.ground.south_m) / _GRID_M
    column, row = math.floor(grid_x + ux * start_m / _GRID_M), math.floor(grid_y + uy * start_m / _GRID_M)
    column_step, row_step = (1 if ux > 0 else -1), (1 if uy > 0 else -1)
    column_m, row_m = _GRID_M / max(abs(ux), 1e-12), _GRID_M / max(abs(uy), 1e-12)
    next_column_m, next_row_m = abs(column + (ux > 0) - grid_x) * column_m, abs(row + (uy > 0) - grid_y) * row_m
    # This is the hottest loop, so it writes every entry down and counts those that are crossed, without a branch.
    count, lines = Index(0), geometry.entry_lines
    while start_m < end_m and Index(column) < Index(columns) and Index(row) < Index(rows):
        leave_m, square = min(next_column_m, next_row_m, end_m), column * rows + row
        for entry in range(Index(geometry.first_entry[Index(square)]), Index(geometry.first_entry[Index(square + 1)])):
            dx, dy, ex, ey = lines[entry, 0] - x, lines[entry, 1] - y, lines[entry, 2], lines[entry, 3]
            side, turn = ux * dy - uy * dx, ux * ey - uy * ex
            hit_m[count], hit_id[count] = (distance_m := (dx * ey - dy * ex) / turn), entry
            is_crossed = (side * (side + turn) <= 0) & (start_m <= distance_m) & (distance_m < leave_m)
            count += Index(is_crossed & (count < Index(len(hit_m) - 1)))
        start_m, across = leave_m, next_column_m < next_row_m
        column, next_column_m = column + column_step * across, next_column_m + column_m * across
        row, next_row_m = row + row_step * (not across), next_row_m + row_m * (not across)
    for hit in range(np.int64(count)):
        entry, position = Index(hit_id[hit]), hit
        line, turn = geometry.entry_ids[entry], ux * lines[entry, 3] - uy * lines[entry, 2]
        # Where buildings touch, leave the first before entering the second.
        is_solid = line >= 0 and geometry.walls[Index(line), SOLID] > 0
        distance_m = hit_m[hit] + PARTY_WALL_M * (is_solid & (turn < 0))
        while position > 0 and hit_m[position - 1] > distance_m:
            hit_m[position], hit_id[position] = hit_m[position - 1], hit_id[position - 1]
            position -= 1
        hit_m[position], hit_id[position] = distance_m, line
    return int(np.int64(count))


@compiled_inner
def is_wall(geometry: Geometry, line: int) -> bool:
    """Of what `cast` has met."""
    return line >= 0 and geometry.walls[Index(line), MATERIAL] != GROUND_EDGE


@compiled_inner
def meet_wall(geometry: Geometry, line: int, x: float, y: float) -> tuple[float, float, float]:
    """The elevation of the wall's top at a point on it, and its unit normal to the right."""
    walls, wall = geometry.walls, Index(line)
    dx, dy = float(walls[wall, X1]) - walls[wall, X0], float(walls[wall, Y1]) - walls[wall, Y0]
    per_length = 1 / math.sqrt(dx * dx + dy * dy)
    along = ((x - walls[wall, X0]) * dx + (y - walls[wall, Y0]) * dy) * per_length * per_length
    top_m = walls[wall, TOP0] + along * (walls[wall, TOP1] - walls[wall, TOP0])
    return top_m, dy * per_length, -dx * per_length


@compiled_inner
def source_elevation_m(geometry: Geometry, segment: int, x: float, y: float) -> float:
    """At a point on the segment."""
    ends = geometry.segments
    if ends[segment, RISE] == 0:
        return float(ends[segment, Z])
    dx, dy = ends[segment, X1] - ends[segment, X0], ends[segment, Y1] - ends[segment, Y0]
    along = ((x - ends[segment, X0]) * dx + (y - ends[segment, Y0]) * dy) / (dx * dx + dy * dy)
    return ends[segment, Z] + (along - 0.5) * ends[segment, RISE]


def line_segments(lines: Objects) -> tuple[Floats, Ints]:
    """The segments (x0, y0, x1, y1) of lines, in order, and the index of each one's line."""
    points, line = shapely.get_coordinates(lines, return_index=True)
    step_x, step_y = np.abs(np.diff(points, axis=0)).T
    first = np.flatnonzero((line[1:] == line[:-1]) & (np.maximum(step_x, step_y) > 1e-3))
    return points.take(np.column_stack([first, first + 1]), axis=0).reshape(-1, 4), line[first]


def outline_segments(areas: Objects) -> tuple[Floats, Ints]:
    """The segments around areas and their holes, each with the area on its left, and the index of that area."""
    areas = shapely.orient_polygons(areas)
    is_plain = (shapely.get_type_id(areas) == shapely.GeometryType.POLYGON) & (
        shapely.get_num_interior_rings(areas) == 0
    )
    plain, others = np.flatnonzero(is_plain), np.flatnonzero(~is_plain)  # only the others need to be taken apart
    polygons, area = shapely.get_parts(areas[others], return_index=True)
    rings, polygon = shapely.get_rings(polygons, return_index=True)
    owner = np.concatenate([plain, others[area[polygon]]])
    order = np.argsort(owner, kind="stable")
    segments, ring = line_segments(np.concatenate([areas[plain], rings])[order])
    return segments, owner[order][ring]


def wall_rows(segments: Floats, top_m: Floats, *, solid: bool, material: Ints | int = 0) -> Floats:
    """Rows of `Geometry.walls`, from the elevations of their tops: level ones, or [wall, end]."""
    tops_m = top_m.T if top_m.ndim == 2 else (top_m, top_m)
    return np.column_stack([segments, *np.broadcast_arrays(*tops_m, solid, material)])


def ends_m(ground: GroundMap, segments: Floats) -> Floats:
    """[segment, end]: the elevation of the ground."""
    return elevations_m(ground, segments[:, :4].reshape(-1, 2)).reshape(-1, 2)


def standing_walls(ground: GroundMap, lines: Objects, height_m: Floats, material: Ints | int = 0) -> Floats:
    """Rows of `Geometry.walls` for free-standing walls, whose tops follow the ground."""
    segments, line = line_segments(lines if ground.elevation_m.size == 1 else shapely.segmentize(lines, _WALL_PART_M))
    top_m = ends_m(ground, segments) + height_m[line, None]
    return wall_rows(segments, top_m, solid=False, material=np.broadcast_to(material, len(lines))[line])


def paint_areas(ground: GroundMap, areas: Objects, ground_factors: Floats) -> None:
    """Later areas cover earlier ones."""
    segments, area = outline_segments(areas)
    paint(ground, segments, np.searchsorted(area, np.arange(len(areas) + 1)), np.array(ground_factors, np.float64))


@compiled_inner
def first_wall_m(
    geometry: Geometry,
    x: float,
    y: float,
    ux: float,
    uy: float,
    reach_m: float,
    height_m: float,
    buildings_only: bool,
    hit_m: Floats,
    hit_id: Ints,
) -> float:
    """Distance along (ux, uy) to the first wall that stands in the way at a height; 0 from inside a building."""
    start_m, height_m = 0.0, height_m + elevation_m(geometry.ground, x, y)
    while start_m < reach_m:
        for hit in range(cast(geometry, x, y, ux, uy, start_m, min(start_m + _STRIDE_M, reach_m), hit_m, hit_id)):
            wall = hit_id[hit]
            if not is_wall(geometry, wall) or (buildings_only and not geometry.walls[wall, SOLID]):
                continue
            top_m, normal_x, normal_y = meet_wall(geometry, wall, x + ux * hit_m[hit], y + uy * hit_m[hit])
            if top_m + OVER_ROOF_M > height_m:
                return 0.0 if geometry.walls[wall, SOLID] and ux * normal_x + uy * normal_y > 0 else hit_m[hit]
        start_m += _STRIDE_M
    return np.inf


@compiled_part
def free_ahead_m(geometry: Geometry, points: Floats, height_m: float) -> Floats:
    """`first_wall_m` for rows of x, y and a unit direction."""
    hit_m, hit_id = np.empty(256), np.empty(256, np.int64)
    free_m = np.empty(len(points))
    for index in range(len(points)):
        x, y, ux, uy = points[index, 0], points[index, 1], points[index, 2], points[index, 3]
        free_m[index] = first_wall_m(geometry, x, y, ux, uy, _WIDEST_BUILDING_M, height_m, False, hit_m, hit_id)
    return free_m
