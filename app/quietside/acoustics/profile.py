"""The vertical profile along a ray, unfolded at its reflections and measured from the ground under the receiver.

A profile is a table of points. Each names the point before it on the upper convex hull, so rays that branch share
their common start, and carries running integrals, so the mean ground plane of any stretch costs the same.
"""

import math

from quietside.support.arrays import Floats
from quietside.support.compiled import compiled_inner

DISTANCE, TOP, BEFORE, ROOF_AREA, ROOF_MOMENT, SOFT_LENGTH = range(6)
"""Columns. The last three integrate z, distance times z, and G along the ground line, which includes the roofs."""
REFLECTOR_MATERIAL = ROOF_AREA
"""A reflector's row holds its material instead, and BEFORE names the reflector before it."""
COLUMNS = 6
NONE = -1
RECEIVER = 0

Integrals = tuple[float, float, float, float]
"""Distance from the receiver, and the three integrals up to there."""


@compiled_inner
def set_point(profile: Floats, point: int, integrals: Integrals, top_m: float, before: int) -> None:
    profile[point, DISTANCE], profile[point, TOP], profile[point, BEFORE] = integrals[0], top_m, before
    profile[point, ROOF_AREA], profile[point, ROOF_MOMENT], profile[point, SOFT_LENGTH] = (
        integrals[1],
        integrals[2],
        integrals[3],
    )


@compiled_inner
def over_roof(integrals: Integrals, distance_m: float, roof_m: float) -> Integrals:
    area = (distance_m - integrals[0]) * roof_m
    return distance_m, integrals[1] + area, integrals[2] + area * (distance_m + integrals[0]) / 2, integrals[3]


@compiled_inner
def line_height_m(profile: Floats, point: int, end_m: float, end_top_m: float, at_m: float) -> float:
    """Height at `at_m` of the straight line from a point to (end_m, end_top_m)."""
    start_m, start_top_m = profile[point, DISTANCE], profile[point, TOP]
    return start_top_m + (end_top_m - start_top_m) * (at_m - start_m) / max(end_m - start_m, 1e-9)


@compiled_inner
def hull_before(profile: Floats, last: int, distance_m: float, top_m: float) -> int:
    """The point that precedes a new top on the hull that ends at `last`."""
    while last != RECEIVER:
        before = int(profile[last, BEFORE])
        if profile[last, TOP] > line_height_m(profile, before, distance_m, top_m, profile[last, DISTANCE]) + 1e-6:
            break
        last = before
    return last


@compiled_inner
def mean_plane(profile: Floats, near: int, far: int) -> tuple[float, float, float, float, float]:
    """Fit a line to the ground between two points by least squares: the mean ground plane (CNOSSOS-EU 2.5.3).

    Returns the heights of the near and far point over it (0 if below), the distance between their feet, the mean
    ground factor, and the line's slope.
    """
    length_m = max(profile[far, DISTANCE] - profile[near, DISTANCE], 1e-6)
    g_path = (profile[far, SOFT_LENGTH] - profile[near, SOFT_LENGTH]) / length_m
    area = profile[far, ROOF_AREA] - profile[near, ROOF_AREA]
    if area < 1e-3:
        return profile[near, TOP], profile[far, TOP], length_m, g_path, 0.0
    middle_m = (profile[far, DISTANCE] + profile[near, DISTANCE]) / 2
    slope = 12 * (profile[far, ROOF_MOMENT] - profile[near, ROOF_MOMENT] - middle_m * area) / length_m**3
    cosine = 1 / math.sqrt(1 + slope * slope)
    near_m = (profile[near, TOP] - area / length_m + slope * length_m / 2) * cosine
    far_m = (profile[far, TOP] - area / length_m - slope * length_m / 2) * cosine
    feet_m = abs(length_m + slope * (profile[far, TOP] - profile[near, TOP])) * cosine
    return max(near_m, 0.0), max(far_m, 0.0), feet_m, g_path, slope
