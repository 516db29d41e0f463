"""Where sound is evaluated: candidate points on a dwelling's outside walls, or a point in the open."""

import math

import numpy as np
import shapely

from quietside.acoustics.arrivals import Receiver
from quietside.acoustics.clearance import free_ahead_m
from quietside.acoustics.outlines import outline_segments
from quietside.acoustics.world import World
from quietside.arrays import Floats, Ints, Objects
from quietside.compiled import compiled
from quietside.exposure.place import Place
from quietside.exposure.receivers import floor_height_m
from quietside.osm.tags import STOREY_M

DEFAULT_HEIGHT_M = 4.0
WALL_DISTANCE_M = 2.0
POINT_WALL_DISTANCE_M = 1.0

_SPACING_M = 5.0
_SHORTEST_WALL_M = 2.5
_FREE_IN_FRONT_M = 3.0
_REACH_M = 15.0
_HEADROOM_M = 1.0
_STRAIGHT_WALL_TOLERANCE_M = 0.1
_OFF_WALL_M = 0.25
_X, _Y, _NORMAL_X, _NORMAL_Y, _WALL_M = range(5)


def facade_height_m(wanted_m: float, building_m: float) -> float:
    """The wanted height, or that of the top floor if the building is too low for it."""
    wanted_m = DEFAULT_HEIGHT_M if math.isnan(wanted_m) else wanted_m
    if wanted_m <= building_m - _HEADROOM_M:
        return wanted_m
    top_floor = max(0.0, (building_m - _HEADROOM_M - floor_height_m(0)) // STOREY_M)
    return float(min(wanted_m, floor_height_m(top_floor)))


@compiled
def _wall_points(world: World, walls: Floats) -> Floats:
    """Evenly spaced points on the walls with open air in front: position, outward normal, and the wall's length."""
    lengths_m = np.hypot(walls[:, 2] - walls[:, 0], walls[:, 3] - walls[:, 1])
    parts = np.ceil(lengths_m / _SPACING_M - 1e-3).astype(np.int64)
    points, row = np.empty((parts.sum(), 5)), 0
    for wall, length_m in enumerate(lengths_m):
        dx, dy = walls[wall, 2] - walls[wall, 0], walls[wall, 3] - walls[wall, 1]
        for part in range(parts[wall]):
            along = (part + 0.5) / parts[wall]
            points[row, _X], points[row, _Y] = walls[wall, 0] + dx * along, walls[wall, 1] + dy * along
            points[row, _NORMAL_X], points[row, _NORMAL_Y], points[row, _WALL_M] = (
                dy / length_m,
                -dx / length_m,
                length_m,
            )
            row += 1
    normals = points[:, _NORMAL_X : _NORMAL_Y + 1].copy()
    free_m = free_ahead_m(world, points[:, :2] + _OFF_WALL_M * normals, normals)
    return points[free_m + _OFF_WALL_M >= _FREE_IN_FRONT_M]


@compiled
def _choose(points: Floats, x: float, y: float) -> Floats:
    """The points within reach of (x, y), the nearest in any case, and the first one straight through from that."""
    long_enough = points[:, _WALL_M] >= _SHORTEST_WALL_M
    if long_enough.any():  # a round tower has only short walls
        points = points[long_enough]
    if len(points) == 0:
        return points
    dx, dy = points[:, _X] - x, points[:, _Y] - y
    distance_m = np.hypot(dx, dy)
    chosen = distance_m <= _REACH_M
    front = np.argmin(np.round(distance_m, 3))
    chosen[front] = True
    back_x, back_y = -points[front, _NORMAL_X], -points[front, _NORMAL_Y]
    depth_m, aside_m = dx * back_x + dy * back_y, np.abs(dx * back_y - dy * back_x)
    faces_back = points[:, _NORMAL_X] * back_x + points[:, _NORMAL_Y] * back_y > 0.3
    behind = faces_back & (depth_m > 0) & (aside_m <= _SPACING_M)
    if behind.any():
        chosen[np.argmin(np.where(behind, np.round(depth_m + 2 * aside_m, 3), np.inf))] = True
    return points[chosen]


def facade_candidates(place: Place, building: Ints, points: Floats, wanted_height_m: Floats) -> list[list[Receiver]]:
    """The candidates of each receiver, given its building and its point in or on it."""
    footprints: Objects = shapely.simplify(place.footprints[building], _STRAIGHT_WALL_TOLERANCE_M)
    walls, owner = outline_segments(footprints)
    bounds = np.searchsorted(owner, np.arange(len(building) + 1))
    candidates = []
    for row, (x, y) in enumerate(points):
        height_m = facade_height_m(float(wanted_height_m[row]), float(place.scene.buildings.height_m[building[row]]))
        chosen = _choose(_wall_points(place.scene.world, walls[bounds[row] : bounds[row + 1]]), x, y)
        candidates.append(
            [
                Receiver(x + WALL_DISTANCE_M * nx, y + WALL_DISTANCE_M * ny, height_m, nx, ny, True)
                for x, y, nx, ny, _ in chosen.tolist()
            ]
        )
    return candidates


def open_point(place: Place, point: Floats, wanted_height_m: float) -> Receiver | None:
    """The point itself, moved to 1 m outside a wall that is nearer than that. None deeper inside a building."""
    height_m = DEFAULT_HEIGHT_M if math.isnan(wanted_height_m) else wanted_height_m
    spot = shapely.Point(point)
    near = place.all_buildings.query(spot, predicate="dwithin", distance=3 * POINT_WALL_DISTANCE_M)
    near = np.sort(near[place.scene.buildings.height_m[near] + POINT_WALL_DISTANCE_M > height_m])
    block = shapely.union_all(place.footprints[near])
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
    return Receiver(float(point[0]), float(point[1]), height_m, *_towards_nearest_road(place.scene.world, point), False)


def _towards_nearest_road(world: World, point: Floats) -> tuple[float, float]:
    """A direction that turns with the scene, for the fan of rays to start from."""
    if len(world.pieces) == 0:
        return 1.0, 0.0
    dx, dy = (world.pieces[:, axis] + world.pieces[:, axis + 2] - 2 * float(point[axis]) for axis in (0, 1))
    nearest = np.argmin(dx * dx + dy * dy)
    angle = math.atan2(dy[nearest], dx[nearest])
    return math.cos(angle), math.sin(angle)
