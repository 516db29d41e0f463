"""Follow the roads that matter most to a receiver with sparse point sources, in place of direct rays.

A few rays miss most of a road that they see end-on, and may miss the only road of a hamlet. Even where such a road adds
little energy, its vehicles set the level between pass-bys, and so LA50 and LA90 at night.
"""

import math

import numpy as np

from quietside.acoustics.arrivals import Arrivals, Effort, Receiver, new_arrivals, record, squared_distance_m2
from quietside.acoustics.path import Scratch, new_scratch
from quietside.acoustics.point_sources import cut_to
from quietside.acoustics.profile import NONE, RECEIVER, set_point
from quietside.acoustics.tracing import RANGE_M
from quietside.acoustics.world import HEIGHT, IMPORTANCE, X0, X1, Y0, Y1, World
from quietside.arrays import Bools, Ints
from quietside.compiled import compiled, compiled_inner

_RANKED_PIECES = 10_000
_LEAST_SHARE = 1e-3
_NEAREST_M = 30.0  # nearer roads rank no higher
_SOURCES_PER_DISTANCE_AND_ROOT_RAY = 0.45

# Work is counted in walls crossed, so a path over open country is cheap, and many more are followed there.
_WORK_PER_RAY = 120.0
_RAYS_WITHOUT_WORK = 16
_WORK_PER_PATH = 25.0
_WORK_PER_M = 0.05


@compiled_inner
def _work(effort: Effort) -> float:
    """It grows with the rays. The roughest look gets none."""
    return _WORK_PER_RAY * (effort.rays - _RAYS_WITHOUT_WORK)


@compiled
def _loudest_roads(world: World, stroke: Ints, receiver: Receiver) -> Ints:
    """The nearest piece of each stroke that matters in a free field, the loudest first."""
    strokes = stroke[-1] + 1
    energy, nearest_m2, nearest = np.zeros(strokes), np.full(strokes, RANGE_M**2), np.zeros(strokes, np.int64)
    stride, first = 1 + len(stroke) // _RANKED_PIECES, 0
    for road, end in enumerate(np.searchsorted(stroke, np.arange(strokes), side="right")):
        for piece in range(first + stride // 2, end, stride):  # from its own start, so other roads change nothing
            distance_m2 = squared_distance_m2(world, piece, receiver)
            energy[road] += (distance_m2 < RANGE_M**2) * world.pieces[piece, IMPORTANCE] / (distance_m2 + _NEAREST_M**2)
            if distance_m2 < nearest_m2[road]:
                nearest_m2[road], nearest[road] = distance_m2, piece
        first = end
    loud = np.flatnonzero(energy > _LEAST_SHARE * energy.sum())
    return nearest[loud[np.argsort(-energy[loud])]]


@compiled_inner
def _next_stretch(
    world: World, stroke: Ints, followed: Bools, first: int, step: int, wanted_m: float
) -> tuple[int, float]:
    """Mark the pieces from `first` on as followed. Return the piece after them, and their length."""
    piece, length_m, ends = first, 0.0, world.pieces
    while length_m < wanted_m and 0 <= piece < len(stroke) and stroke[piece] == stroke[first] and not followed[piece]:
        followed[piece] = True
        length_m += math.hypot(ends[piece, X1] - ends[piece, X0], ends[piece, Y1] - ends[piece, Y0])
        piece += step
    return piece, length_m


@compiled
def _follow(
    world: World, scratch: Scratch, effort: Effort, receiver: Receiver, stroke: Ints, followed: Bools, found: Arrivals
) -> int:
    """Go outwards along each road, both ways in turn, until the work is spent. Return the number of paths."""
    count, work_left, ends = 0, _work(effort), world.pieces
    sources_per_distance = _SOURCES_PER_DISTANCE_AND_ROOT_RAY * math.sqrt(effort.rays)
    for start in _loudest_roads(world, stroke, receiver):
        heads, going = np.array([start - 1, start]), True
        while going and work_left > 0:
            going = False
            for side, step in enumerate((-1, 1)):
                first = heads[side]
                while 0 <= first < len(stroke) and stroke[first] == stroke[start] and followed[first]:
                    first += step
                if not 0 <= first < len(stroke) or stroke[first] != stroke[start]:
                    continue
                distance_m = math.sqrt(squared_distance_m2(world, first, receiver))
                if distance_m >= RANGE_M:
                    continue
                wanted_m = distance_m / sources_per_distance + 1e-3
                heads[side], length_m = _next_stretch(world, stroke, followed, first, step, wanted_m)
                piece, going = (first + heads[side] - step) // 2, True
                x, y = (ends[piece, X0] + ends[piece, X1]) / 2, (ends[piece, Y0] + ends[piece, Y1]) / 2
                source = cut_to(world, scratch, effort, receiver, x, y, float(ends[piece, HEIGHT]))
                count = record(world, scratch, effort, found, count, (source, NONE, 0), piece, length_m)
                work_left -= _WORK_PER_PATH + source + _WORK_PER_M * distance_m
    return count


@compiled
def follow_roads(world: World, stroke: Ints, receiver: Receiver, effort: Effort, traced: Arrivals) -> Arrivals:
    """`traced`, with these sources in place of the direct rays to the same pieces. `stroke` is per piece."""
    if len(stroke) == 0 or _work(effort) <= 0:
        return traced
    scratch, found = new_scratch(), new_arrivals(int(_work(effort) / _WORK_PER_PATH) + 2, 0)
    set_point(scratch.profile, RECEIVER, (0.0, 0.0, 0.0, 0.0), receiver.height_m, NONE)
    followed = np.zeros(len(stroke), np.bool_)
    followed[traced.piece[: traced.point_sources]] = True
    count = _follow(world, scratch, effort, receiver, stroke, followed, found)
    kept = (traced.order > 0) | ~followed[traced.piece]
    kept[: traced.point_sources] = True
    return Arrivals(
        traced.point_sources,
        np.concatenate((traced.piece[kept], found.piece[:count])),
        np.concatenate((traced.length_m[kept], found.length_m[:count])),
        np.concatenate((traced.distance_m[kept], found.distance_m[:count])),
        np.concatenate((traced.order[kept], found.order[:count])),
        np.concatenate((traced.screened[kept], found.screened[:count])),
        np.concatenate((traced.gain[kept], found.gain[:count])),
        traced.horizon,
    )
