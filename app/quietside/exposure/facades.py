"""Where sound is evaluated: candidate points on a dwelling's outside walls, or a point in the open."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import shapely

from quietside.acoustics.geometry import OVER_ROOF_M, Geometry, free_ahead_m, outline_segments
from quietside.acoustics.ground import elevations_m
from quietside.acoustics.paths import Receiver
from quietside.exposure.receivers import floor_height_m
from quietside.osm.tags import STOREY_M
from quietside.scene.scene import Scene
from quietside.scene.streets import street_front
from quietside.support.arrays import Bools, Floats, Ints, Objects
from quietside.support.compiled import compiled, compiled_part

DEFAULT_HEIGHT_M = 4.0
WALL_DISTANCE_M = 2.0
POINT_WALL_DISTANCE_M = 1.0

SAME_SIDE_COSINE = 0.7
"""Walls whose normals are closer than this face one way."""
LEAST_GAP_M = 1.5
"""The open air that a wall needs in front of it, if the building has no other side."""

_SPACING_M = 5.0
_SHORTEST_FACADE_M = 2.5
_SHORTEST_WINDOW_WALL_M = 1.0
_FREE_IN_FRONT_M = 3.0
_REACH_M = 15.0
_LEAST_BACK_COSINE = 0.5
_HEADROOM_M = 1.0
_STRAIGHT_WALL_TOLERANCE_M = 0.1
_OFF_WALL_M = 0.25
_X, _Y, _NORMAL_X, _NORMAL_Y, _WALL_M, _FREE_M, _STRETCH = range(7)


class Facades(NamedTuple):
    """The candidates for one home's most and least exposed façade."""

    receivers: list[Receiver]
    on_street: list[Receiver]
    """Those that face the home's street."""
    one_sided: bool
    """Whether all the building's outside walls face one way."""


def facade_height_m(wanted_m: float, building_m: float, base_m: float = 0.0) -> float:
    """The wanted height, or that of the top floor of a lower building, or that of the first floor of a raised one."""
    wanted_m = DEFAULT_HEIGHT_M if math.isnan(wanted_m) else wanted_m
    if wanted_m > building_m - _HEADROOM_M:
        top_floor = max(0.0, (building_m - _HEADROOM_M - floor_height_m(0)) // STOREY_M)
        wanted_m = min(wanted_m, float(floor_height_m(top_floor)))
    return max(wanted_m, base_m + float(floor_height_m(0))) if base_m >= STOREY_M else wanted_m


@compiled_part
def _stretches(walls: Floats, lengths_m: Floats) -> Ints:
    """Adjacent walls under 2.5 m form one façade, cut into stretches of at most 5 m (Annex II 2.8, case 1).

    Returns the stretch of each such wall, and -1 for a longer wall or a façade that stays under 2.5 m.
    """
    stretch, count, start = np.full(len(walls), -1), 0, 0
    for end in range(1, len(walls) + 1):
        if end < len(walls) and math.hypot(walls[end, 0] - walls[end - 1, 2], walls[end, 1] - walls[end - 1, 3]) < 0.01:
            continue
        ring = start + (np.arange(end - start) + lengths_m[start:end].argmax()) % (end - start)
        first, start = 0, end
        for last in range(len(ring) + 1):
            if last < len(ring) and lengths_m[ring[last]] < _SHORTEST_FACADE_M:
                continue
            total_m, along_m = float(lengths_m[ring[first:last]].sum()), 0.0
            parts = math.ceil(total_m / _SPACING_M - 1e-3) if total_m >= _SHORTEST_FACADE_M else 0
            for wall in ring[first : last if parts else first]:
                stretch[wall] = count + int((along_m + lengths_m[wall] / 2) / total_m * parts)
                along_m += float(lengths_m[wall])
            count, first = count + parts, last + 1
    return stretch


@compiled
def _wall_points(geometry: Geometry, walls: Floats, height_m: float) -> Floats:
    """Evenly spaced points just off every wall, with the columns `_X` to `_STRETCH`."""
    lengths_m = np.hypot(walls[:, 2] - walls[:, 0], walls[:, 3] - walls[:, 1])
    parts, stretch = np.ceil(lengths_m / _SPACING_M - 1e-3).astype(np.int64), _stretches(walls, lengths_m)
    points, row = np.empty((parts.sum(), 7)), 0
    for wall, length_m in enumerate(lengths_m):
        dx, dy = walls[wall, 2] - walls[wall, 0], walls[wall, 3] - walls[wall, 1]
        normal_x, normal_y = dy / length_m, -dx / length_m
        for part in range(parts[wall]):
            along = (part + 0.5) / parts[wall]
            x, y = (
                walls[wall, 0] + dx * along + _OFF_WALL_M * normal_x,
                walls[wall, 1] + dy * along + _OFF_WALL_M * normal_y,
            )
            points[row] = (x, y, normal_x, normal_y, length_m, 0.0, float(stretch[wall]))
            row += 1
    points[:, _FREE_M] = free_ahead_m(geometry, points, height_m) + _OFF_WALL_M
    return points


@compiled
def _faces_like(points: Floats, other: int) -> Bools:
    cosine = points[:, _NORMAL_X] * points[other, _NORMAL_X] + points[:, _NORMAL_Y] * points[other, _NORMAL_Y]
    return cosine > SAME_SIDE_COSINE


@compiled
def _outside_points(points: Floats) -> Floats:
    """The points on façades with 3 m free in front: on each stretch of short walls, that of the longest.

    A building that would be left with one side or none also gets its narrower walls and those on narrower gaps.
    """
    is_free = points[:, _FREE_M] >= _FREE_IN_FRONT_M
    kept = is_free & (points[:, _WALL_M] >= _SHORTEST_FACADE_M)
    taken = np.zeros(len(points) + 1, np.bool_)
    for row in np.argsort(-np.round(points[:, _WALL_M], 3), kind="mergesort"):
        stretch = int(points[row, _STRETCH])
        if stretch >= 0 and is_free[row] and not taken[stretch]:
            kept[row] = taken[stretch] = True
    side = _faces_like(points, int(kept.argmax())) if kept.any() else kept
    if side[kept].all():
        kept |= ~side & (points[:, _FREE_M] >= LEAST_GAP_M) & (points[:, _WALL_M] >= _SHORTEST_WINDOW_WALL_M)
    return points[kept]


@compiled
def _around_home(points: Floats, on_street: Bools, x: float, y: float) -> Bools:
    """The points within reach of (x, y), the nearest, the first one straight through from that, and the street front.

    If those all face one way, also the nearest that faces another.
    """
    dx, dy = (
        points[:, _X] - _OFF_WALL_M * points[:, _NORMAL_X] - x,
        points[:, _Y] - _OFF_WALL_M * points[:, _NORMAL_Y] - y,
    )
    distance_m = np.round(np.hypot(dx, dy), 3)
    chosen, nearest = distance_m <= _REACH_M, int(np.argmin(distance_m))
    chosen[nearest] = True
    back_x, back_y = -points[nearest, _NORMAL_X], -points[nearest, _NORMAL_Y]
    depth_m, aside_m = dx * back_x + dy * back_y, np.abs(dx * back_y - dy * back_x)
    faces_back = points[:, _NORMAL_X] * back_x + points[:, _NORMAL_Y] * back_y > 0.3
    behind = faces_back & (depth_m > 0) & (aside_m <= _SPACING_M)
    if behind.any():
        chosen[np.argmin(np.where(behind, np.round(depth_m + 2 * aside_m, 3), np.inf))] = True
    if on_street.any():
        chosen[np.argmin(np.where(on_street, distance_m, np.inf))] = True
    same_side = _faces_like(points, nearest)
    if same_side[chosen].all() and not same_side.all():
        chosen[np.argmin(np.where(same_side, np.inf, distance_m))] = True
    return chosen


def facade_candidates(
    scene: Scene,
    building: Ints,
    homes: Floats,
    wanted_height_m: Floats,
    addresses: Sequence[str | None] | None = None,
    *,
    all_walls: bool = False,
) -> list[Facades]:
    """The candidates of each home, given its building, its point in or on that, and its matched address, if any."""
    geometry, buildings = scene.geometry, scene.buildings
    footprints: Objects = shapely.simplify(scene.footprints[building], _STRAIGHT_WALL_TOLERANCE_M)
    walls, owner = outline_segments(footprints)
    bounds = np.searchsorted(owner, np.arange(len(building) + 1))

    def of_home(row: int, index: int) -> Facades:
        heights_m = wanted_height_m[row], buildings.height_m[index], buildings.base_m[index]
        height_m = facade_height_m(*map(float, heights_m))
        points = _outside_points(_wall_points(geometry, walls[bounds[row] : bounds[row + 1]], height_m))
        if len(points) == 0 and buildings.base_m[index] >= STOREY_M:  # just over the roof of a podium
            height_m += OVER_ROOF_M
            points = _outside_points(_wall_points(geometry, walls[bounds[row] : bounds[row + 1]], height_m))
        if len(points) == 0:
            return Facades([], [], one_sided=False)
        address = (addresses[row] if addresses is not None else None) or str(buildings.street[index])
        on_street = street_front(geometry, scene.streets, points, height_m, homes[row], address)
        chosen = slice(None) if all_walls else _around_home(points, on_street, *homes[row])
        x, y, normal_x, normal_y, _, free_m, _ = points[chosen].T
        out_m = np.where(free_m >= _FREE_IN_FRONT_M, WALL_DISTANCE_M, free_m / 2) - _OFF_WALL_M
        places = np.column_stack([x + out_m * normal_x, y + out_m * normal_y])
        # On the uphill side a point sinks, so that it stays under the roof.
        room_m = (
            buildings.ground_m[index]
            + max(height_m, heights_m[1] - _HEADROOM_M)
            - elevations_m(geometry.ground, places)
        )
        heights = np.clip(room_m, min(height_m, floor_height_m(0)), height_m).round(2)
        rows = np.column_stack([places, heights, normal_x, normal_y]).tolist()
        receivers = [Receiver._make((*row, True)) for row in rows]
        return Facades(receivers, list(compress(receivers, on_street[chosen])), bool(_faces_like(points, 0).all()))

    return [of_home(row, index) for row, index in enumerate(building.tolist())]


def on_side(facades: Facades, side: str) -> list[Receiver]:
    """The candidates on the `street` or at the `back`: on the wall opposite or, if there is none, on any other."""
    if side == "street" or not facades.on_street:
        return facades.on_street
    front = np.mean([point[3:5] for point in facades.on_street], axis=0)
    cosine = {point: float(front @ point[3:5]) for point in facades.receivers if point not in facades.on_street}
    opposite = [point for point in cosine if cosine[point] < -_LEAST_BACK_COSINE]
    return opposite or [point for point in cosine if cosine[point] < _LEAST_BACK_COSINE]


def open_point(scene: Scene, point: Floats, wanted_height_m: float) -> Receiver | None:
    """The point itself, moved to 1 m outside a wall that is nearer than that. None deeper inside a building."""
    height_m = DEFAULT_HEIGHT_M if math.isnan(wanted_height_m) else wanted_height_m
    spot = shapely.Point(point)
    near = scene.all_buildings.query(spot, predicate="dwithin", distance=3 * POINT_WALL_DISTANCE_M)
    near = np.sort(near[scene.buildings.height_m[near] + OVER_ROOF_M > height_m])
    block = shapely.union_all(scene.footprints[near])
    if block.distance(spot) < POINT_WALL_DISTANCE_M:
        if block.boundary.distance(spot) > POINT_WALL_DISTANCE_M:
            return None
        # In an alley under 2 m wide no point is 1 m from every wall: keep as far from them as it allows.
        for clearance_m in (POINT_WALL_DISTANCE_M, POINT_WALL_DISTANCE_M / 2, 0.15):
            way_out = shapely.shortest_line(block.buffer(clearance_m).boundary, spot)
            if way_out.length <= 2 * POINT_WALL_DISTANCE_M + 0.01:
                break
        else:
            return None
        point = shapely.get_coordinates(way_out)[0]
    return Receiver(float(point[0]), float(point[1]), height_m, *_towards_nearest_road(scene.geometry, point), False)


def _towards_nearest_road(geometry: Geometry, point: Floats) -> tuple[float, float]:
    """A direction that turns with the scene, for the fan of rays to start from."""
    if len(geometry.segments) == 0:
        return 1.0, 0.0
    dx, dy = (geometry.segments[:, axis] + geometry.segments[:, axis + 2] - 2 * float(point[axis]) for axis in (0, 1))
    nearest = np.argmin(dx * dx + dy * dy)
    angle = math.atan2(dy[nearest], dx[nearest])
    return math.cos(angle), math.sin(angle)
