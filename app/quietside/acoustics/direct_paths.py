"""Direct paths from point sources: densely along the near segments, and sparsely along the dominant roads beyond."""

import math

import numpy as np

from quietside.acoustics.attenuation import Scratch
from quietside.acoustics.geometry import (
    IMPORTANCE,
    X0,
    X1,
    Y0,
    Y1,
    Geometry,
    cast,
    segments_around,
)
from quietside.acoustics.paths import Paths, Receiver, Sampling, record, squared_distance_m2, to_source, to_wall
from quietside.acoustics.profile import NONE, RECEIVER, TOP, hull_before, set_point
from quietside.support.arrays import Bools, Floats, Ints
from quietside.support.compiled import compiled_inner, compiled_part

# A few rays miss most of a road that they see end-on, and may miss the only road of a hamlet. Where such a road adds
# little energy, its vehicles still set the level between pass-bys, and so LA50 and LA90. So the dominant roads get
# point sources too, as far as a budget of work reaches. These constants only trade time for sampling noise.
_RANKED_SEGMENTS = 10_000
_LEAST_SHARE = 1e-3
_NEAREST_M = 30.0  # nearer roads rank no higher
_SOURCES_PER_DISTANCE_AND_ROOT_RAY = 0.45
# Work is counted in walls crossed, so a path over open country is cheap, and many more are traced there.
_WORK_PER_RAY = 120.0
_RAYS_WITHOUT_WORK = 16  # the coarsest sampling has no budget
_WORK_PER_PATH = 25.0
_WORK_PER_M = 0.05


@compiled_inner
def direct_profile(
    geometry: Geometry, scratch: Scratch, sampling: Sampling, receiver: Receiver, segment: int, x: float, y: float
) -> int:
    """Lay out the direct profile to a point on a segment, and return the source's point."""
    profile = scratch.profile
    distance_m = max(math.hypot(x - receiver.x_m, y - receiver.y_m), 1e-3)
    ux, uy = (x - receiver.x_m) / distance_m, (y - receiver.y_m) / distance_m
    reached = (0.0, 0.0, 0.0, 0.0, profile[RECEIVER, TOP] - receiver.height_m), RECEIVER, RECEIVER + 1
    for hit in range(
        cast(geometry, receiver.x_m, receiver.y_m, ux, uy, 0.0, distance_m, scratch.hit_m, scratch.hit_id)
    ):
        wall, at_m = scratch.hit_id[hit], min(scratch.hit_m[hit], distance_m)
        if wall < 0:
            continue
        met = (wall, at_m, receiver.x_m + ux * at_m, receiver.y_m + uy * at_m)
        (integrals, last_top, free), top_m, _, _ = to_wall(geometry, sampling, profile, reached, met, ux, uy)
        set_point(profile, free, integrals, top_m, hull_before(profile, last_top, at_m, top_m), last_top)
        reached = integrals, free, min(free + 1, len(profile) - 1)
    return to_source(geometry, sampling, profile, reached, (segment, distance_m, x, y), ux, uy)[2]


@compiled_part
def trace_point_sources(
    geometry: Geometry, scratch: Scratch, sampling: Sampling, receiver: Receiver, taken: Bools, found: Paths
) -> int:
    """Mark the near segments as taken, and record their paths. Returns how many those are."""
    count, segments = 0, geometry.segments
    for segment in segments_around(geometry, receiver.x_m, receiver.y_m, sampling.point_range_m):
        distance_m2 = squared_distance_m2(geometry, segment, receiver)
        if distance_m2 >= sampling.point_range_m**2:
            continue
        dx, dy = segments[segment, X1] - segments[segment, X0], segments[segment, Y1] - segments[segment, Y0]
        length_m, taken[segment] = math.hypot(dx, dy), True
        parts = math.ceil(length_m / max(1.0, math.sqrt(distance_m2) / sampling.sources_per_distance))
        for part in range(parts):
            x, y = segments[segment, X0] + dx * (part + 0.5) / parts, segments[segment, Y0] + dy * (part + 0.5) / parts
            source = direct_profile(geometry, scratch, sampling, receiver, segment, x, y)
            path, heading = (source, NONE, 0), (x - receiver.x_m, y - receiver.y_m)
            count = record(geometry, scratch, sampling, found, count, path, segment, length_m / parts, heading)
    return count


@compiled_part
def _dominant_strokes(geometry: Geometry, stroke: Ints, receiver: Receiver, range_m: float) -> Ints:
    """The nearest segment of each stroke that matters in a free field, the loudest first."""
    strokes = stroke[-1] + 1
    energy, nearest_m2, nearest = np.zeros(strokes), np.full(strokes, range_m**2), np.zeros(strokes, np.int64)
    stride, first = 1 + len(stroke) // _RANKED_SEGMENTS, 0
    for road, end in enumerate(np.searchsorted(stroke, np.arange(strokes), side="right")):
        for segment in range(first + stride // 2, end, stride):  # from its own start, so other roads change nothing
            distance_m2 = squared_distance_m2(geometry, segment, receiver)
            importance = (distance_m2 < range_m**2) * geometry.segments[segment, IMPORTANCE]
            energy[road] += importance / (distance_m2 + _NEAREST_M**2)
            if distance_m2 < nearest_m2[road]:
                nearest_m2[road], nearest[road] = distance_m2, segment
        first = end
    loud = np.flatnonzero(energy > _LEAST_SHARE * energy.sum())
    return nearest[loud[np.argsort(-energy[loud])]]


@compiled_inner
def _is_on(stroke: Ints, segment: int, road: int) -> bool:
    return 0 <= segment < len(stroke) and stroke[segment] == road


@compiled_inner
def _take_segments(
    ends: Floats, stroke: Ints, taken: Bools, first: int, step: int, wanted_m: float
) -> tuple[int, float]:
    """Mark the segments from `first` on as taken. Return the segment after them, and their length."""
    segment, length_m = first, 0.0
    while length_m < wanted_m and _is_on(stroke, segment, stroke[first]) and not taken[segment]:
        taken[segment] = True
        length_m += math.hypot(ends[segment, X1] - ends[segment, X0], ends[segment, Y1] - ends[segment, Y0])
        segment += step
    return segment, length_m


@compiled_part
def trace_dominant_roads(
    geometry: Geometry,
    scratch: Scratch,
    sampling: Sampling,
    receiver: Receiver,
    stroke: Ints,
    taken: Bools,
    found: Paths,
    count: int,
) -> int:
    """Go outwards along each dominant stroke, both ways in turn, until the work is spent. Returns the new count."""
    work_left, ends = _WORK_PER_RAY * (sampling.rays - _RAYS_WITHOUT_WORK), geometry.segments
    if work_left <= 0 or len(stroke) == 0:
        return count
    sources_per_distance = _SOURCES_PER_DISTANCE_AND_ROOT_RAY * math.sqrt(sampling.rays)
    for start in _dominant_strokes(geometry, stroke, receiver, sampling.dominant_range_m):
        heads, going = np.array([start - 1, start]), True
        while going and work_left > 0:
            going = False
            for side, step in enumerate((-1, 1)):
                first = heads[side]
                while _is_on(stroke, first, stroke[start]) and taken[first]:
                    first += step
                if not _is_on(stroke, first, stroke[start]):
                    continue
                distance_m = math.sqrt(squared_distance_m2(geometry, first, receiver))
                if distance_m >= sampling.dominant_range_m:
                    continue
                wanted_m = distance_m / sources_per_distance + 1e-3
                heads[side], length_m = _take_segments(ends, stroke, taken, first, step, wanted_m)
                segment, going = (first + heads[side] - step) // 2, True
                x, y = (ends[segment, X0] + ends[segment, X1]) / 2, (ends[segment, Y0] + ends[segment, Y1]) / 2
                source = direct_profile(geometry, scratch, sampling, receiver, segment, x, y)
                path, heading = (source, NONE, 0), (x - receiver.x_m, y - receiver.y_m)
                count = record(geometry, scratch, sampling, found, count, path, segment, length_m, heading)
                work_left -= _WORK_PER_PATH + source + _WORK_PER_M * distance_m
    return count
