"""How much each street echoes, from the walls on either side of it."""

import math

import numpy as np

from quietside.acoustics.world import TOP0, X0, X1, Y0, Y1, World, cast
from quietside.arrays import Floats
from quietside.compiled import compiled

_REACH_M = 50.0


@compiled
def road_enclosure(world: World) -> Floats:
    """Per piece, from 0 in the open to 3 between tall, close walls on both sides."""
    hit_m, hit_id = np.empty(64), np.empty(64, np.int32)
    pieces = world.pieces
    enclosure = np.zeros(len(pieces))
    for piece in range(len(pieces)):
        x, y = (pieces[piece, X0] + pieces[piece, X1]) / 2.0, (pieces[piece, Y0] + pieces[piece, Y1]) / 2.0
        dx, dy = float(pieces[piece, X1] - pieces[piece, X0]), float(pieces[piece, Y1] - pieces[piece, Y0])
        per_length, product = 1 / math.hypot(dx, dy), 1.0
        for side in (-per_length, per_length):
            for hit in range(cast(world, x, y, dy * side, -dx * side, 0.0, _REACH_M, hit_m, hit_id)):
                if hit_id[hit] >= 0:
                    top_m = world.walls[hit_id[hit], TOP0]
                    product *= 1 + top_m / (top_m + 3 + hit_m[hit] / 3)
                    break
        enclosure[piece] = product - 1
    return enclosure
