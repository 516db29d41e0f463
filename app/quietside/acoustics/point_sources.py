"""Direct paths from near roads, cut into point sources."""

import math

from quietside.acoustics.arrivals import Arrivals, Effort, Receiver, meet_wall, over_ground, record, squared_distance_m2
from quietside.acoustics.path import Scratch
from quietside.acoustics.profile import NONE, RECEIVER, hull_before, over_roof, set_point
from quietside.acoustics.world import HEIGHT, SOLID, X0, X1, Y0, Y1, World, cast
from quietside.arrays import Ints
from quietside.compiled import compiled_inner


@compiled_inner
def cut_to(world: World, scratch: Scratch, effort: Effort, receiver: Receiver, x: float, y: float, z: float) -> int:
    """Lay out the direct profile to a source, and return the source's point."""
    profile = scratch.profile
    distance_m = max(math.hypot(x - receiver.x_m, y - receiver.y_m), 1e-3)
    ux, uy = (x - receiver.x_m) / distance_m, (y - receiver.y_m) / distance_m
    cut, last_top = (0.0, 0.0, 0.0, 0.0), RECEIVER
    for hit in range(cast(world, receiver.x_m, receiver.y_m, ux, uy, 0.0, distance_m, scratch.hit_m, scratch.hit_id)):
        wall, at_m = scratch.hit_id[hit], min(scratch.hit_m[hit], distance_m)
        if wall < 0:
            continue
        wall_x, wall_y = receiver.x_m + ux * at_m, receiver.y_m + uy * at_m
        top_m, normal_x, normal_y = meet_wall(world, wall, wall_x, wall_y)
        if world.walls[wall, SOLID] and ux * normal_x + uy * normal_y > 0:
            cut = over_roof(cut, at_m, top_m)
        else:
            cut = over_ground(world, effort, cut, at_m, wall_x, wall_y, ux, uy)
        set_point(profile, last_top + 1, cut, top_m, hull_before(profile, last_top, at_m, top_m))
        last_top += 1
    set_point(profile, last_top + 1, over_ground(world, effort, cut, distance_m, x, y, ux, uy), z, last_top)
    return last_top + 1


@compiled_inner
def trace_point_sources(
    world: World, scratch: Scratch, effort: Effort, receiver: Receiver, near: Ints, found: Arrivals
) -> int:
    """`near` lists, in order, at least the pieces within the range of point sources."""
    count, pieces = 0, world.pieces
    for piece in near:
        distance_m2 = squared_distance_m2(world, piece, receiver)
        if distance_m2 >= effort.point_range_m**2:
            continue
        dx, dy = pieces[piece, X1] - pieces[piece, X0], pieces[piece, Y1] - pieces[piece, Y0]
        length_m = math.hypot(dx, dy)
        parts = math.ceil(length_m / max(1.0, math.sqrt(distance_m2) / effort.sources_per_distance))
        for part in range(parts):
            x, y = pieces[piece, X0] + dx * (part + 0.5) / parts, pieces[piece, Y0] + dy * (part + 0.5) / parts
            source = cut_to(world, scratch, effort, receiver, x, y, float(pieces[piece, HEIGHT]))
            count = record(world, scratch, effort, found, count, (source, NONE, 0), piece, length_m / parts)
    return count
