"""Sparse paths from the tracks. There are few tracks among many walls, so direct paths go to points that are drawn.

Each point's chance is what it would add in a free field, and it stands for track in inverse proportion.
"""

import math
from typing import NamedTuple

import numpy as np

from quietside.acoustics.attenuation import Scratch, new_scratch
from quietside.acoustics.direct_paths import direct_profile
from quietside.acoustics.geometry import CLEARANCE, IMPORTANCE, X0, X1, Y0, Y1, Geometry
from quietside.acoustics.paths import Paths, Receiver, Sampling, first_paths, new_paths, record, start_profile
from quietside.acoustics.profile import NONE
from quietside.acoustics.rays import trace_rays
from quietside.acoustics.tracing import RANGE_M
from quietside.indicators.decibels import A_GAINS
from quietside.support.arrays import Floats
from quietside.support.compiled import compiled, compiled_part
from quietside.surrogate.features import MEAN_FAVOURABLE, SourceTerms
from quietside.surrogate.sparse_tracing import SCREENED_SAMPLING, SEED
from quietside.surrogate.trees import RAIL_LEVEL, RAIL_MAP_LEVEL, ROUGH_RAIL_LEVEL, ROUGH_RAIL_MAP_LEVEL, Target


class RailTrace(NamedTuple):
    """A way to trace the tracks, and the trees that correct it."""

    points: int
    """How many get a direct path."""
    sampling: Sampling
    level: Target
    map_level: Target


# Chosen on the training places.
FINE = RailTrace(64, SCREENED_SAMPLING._replace(rays=56, minor_importance=1e-9), RAIL_LEVEL, RAIL_MAP_LEVEL)
"""For the façade that is most exposed to a near track, unless that is in plain view."""
ROUGH = RailTrace(
    32,
    FINE.sampling._replace(range_m=900.0, rays=12, max_order=4, reflected_range_m=400.0, canyon_range_m=200.0),
    ROUGH_RAIL_LEVEL,
    ROUGH_RAIL_MAP_LEVEL,
)
_COARSE_POINTS = 8
_FADES_M, _END_ON, _HIGH_SOURCE_WEIGHT = 400.0, 0.15, 3.0
_PATHS_A_RAY = 64
"""Room to begin with. Beside a goods yard there can be more."""


@compiled_part
def _draw(geometry: Geometry, x: float, y: float, count: int) -> Floats:
    """Rows of segment, x, y and the length that the point stands for. They are evenly spread over the chances."""
    ends, chance = geometry.segments, np.empty(len(geometry.segments), np.float32)
    for segment in range(len(ends)):
        dx, dy = ends[segment, X1] - ends[segment, X0], ends[segment, Y1] - ends[segment, Y0]
        to_x, to_y = ends[segment, X0] + dx / 2 - np.float32(x), ends[segment, Y0] + dy / 2 - np.float32(y)
        length_m2, distance_m2 = dx * dx + dy * dy, to_x * to_x + to_y * to_y + 50
        sine2 = _END_ON + (dx * to_y - dy * to_x) ** 2 / (length_m2 * distance_m2)
        weight = ends[segment, IMPORTANCE] * (_HIGH_SOURCE_WEIGHT if ends[segment, CLEARANCE] > 3 else 1.0)
        weight *= sine2 * math.sqrt(length_m2) / (distance_m2 * (_FADES_M + math.sqrt(distance_m2)))
        chance[segment] = weight if distance_m2 < RANGE_M**2 else 0.0
    summed = np.cumsum(chance.astype(np.float64))
    points, step = np.empty((count if summed[-1] > 0 else 0, 4)), summed[-1] / count
    for point in range(len(points)):
        segment = np.searchsorted(summed, (point + 0.5) * step)
        along = 1 - (summed[segment] - (point + 0.5) * step) / chance[segment]
        dx, dy = ends[segment, X1] - ends[segment, X0], ends[segment, Y1] - ends[segment, Y0]
        points[point, 0], points[point, 3] = segment, math.hypot(dx, dy) * step / chance[segment]
        points[point, 1], points[point, 2] = ends[segment, X0] + along * dx, ends[segment, Y0] + along * dy
    return points


@compiled_part
def _trace_directly(
    geometry: Geometry, scratch: Scratch, receiver: Receiver, points: Floats, sampling: Sampling, found: Paths
) -> int:
    """Returns the count of paths."""
    count = 0
    start_profile(geometry, scratch, receiver)
    for point in range(len(points)):
        segment, x, y = int(points[point, 0]), points[point, 1], points[point, 2]
        path = (direct_profile(geometry, scratch, sampling, receiver, segment, x, y), NONE, 0)
        heading = (x - receiver.x_m, y - receiver.y_m)
        count = record(geometry, scratch, sampling, found, count, path, segment, points[point, 3], heading)
    return count


@compiled
def trace_tracks(geometry: Geometry, receiver: Receiver, direct_paths: int, sampling: Sampling) -> Paths:
    scratch, capacity = new_scratch(), direct_paths + _PATHS_A_RAY * sampling.rays
    points, taken = _draw(geometry, receiver.x_m, receiver.y_m, direct_paths), np.ones(len(geometry.segments), np.bool_)
    while True:
        found = new_paths(capacity, sampling.rays)
        direct = _trace_directly(geometry, scratch, receiver, points, sampling, found)
        count = trace_rays(geometry, scratch, sampling, receiver, taken, SEED, found, direct)
        if count <= capacity:
            return first_paths(found, direct, count)
        capacity = count


@compiled
def direct_energy(geometry: Geometry, terms: SourceTerms, receivers: Floats, sampling: Sampling) -> Floats:
    """At one home's candidates, from the same few points, so that they can be ranked. A whole block gets more."""
    count = _COARSE_POINTS * min(4, 1 + len(receivers) // 32)
    points = _draw(geometry, receivers[:, 0].mean(), receivers[:, 1].mean(), count)
    energy, scratch, paths = np.zeros(len(receivers)), new_scratch(), new_paths(len(points), 0)
    for row, (x_m, y_m, height_m, normal_x, normal_y, on_facade) in enumerate(receivers):
        receiver = Receiver(x_m, y_m, height_m, normal_x, normal_y, on_facade > 0)
        for path in range(_trace_directly(geometry, scratch, receiver, points, sampling, paths)):
            segment = paths.segment[path]
            for band in range(len(A_GAINS)):
                gain = (1 - MEAN_FAVOURABLE) * paths.gain[path, 0, band] + MEAN_FAVOURABLE * paths.gain[path, 1, band]
                energy[row] += terms.a_power_per_m[terms.sources.section[segment], band] * gain * paths.length_m[path]
    return energy
