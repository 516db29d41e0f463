"""How much open air lies in front of a point."""

import numpy as np

from quietside.acoustics.arrivals import meet_wall
from quietside.acoustics.world import SOLID, World, cast
from quietside.arrays import Floats
from quietside.compiled import compiled

_STRIDE_M = 25.0
_WIDEST_BUILDING_M = 500.0


@compiled
def free_ahead_m(world: World, points: Floats, directions: Floats) -> Floats:
    """Distance from each point to the first wall along its unit direction; 0 for a point inside a building."""
    hit_m, hit_id = np.empty(256), np.empty(256, np.int32)
    free_m = np.full(len(points), np.inf)
    for index in range(len(points)):
        x, y, ux, uy = points[index, 0], points[index, 1], directions[index, 0], directions[index, 1]
        start_m, inside = 0.0, -1
        while inside < 0 and start_m < _WIDEST_BUILDING_M:
            for hit in range(cast(world, x, y, ux, uy, start_m, start_m + _STRIDE_M, hit_m, hit_id)):
                wall = hit_id[hit]
                if wall >= 0 and inside < 0:
                    _, normal_x, normal_y = meet_wall(world, wall, x, y)
                    inside = int(world.walls[wall, SOLID] > 0 and ux * normal_x + uy * normal_y > 0)
                    free_m[index] = 0.0 if inside else hit_m[hit]
            start_m += _STRIDE_M
    return free_m
