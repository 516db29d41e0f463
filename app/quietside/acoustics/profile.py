"""The vertical profile along a ray, unfolded at its reflections.

A profile is a table of points. Each names the point before it on the upper convex hull, so rays that branch share
their common start, and carries running integrals, so the mean ground plane of any stretch costs the same.
"""

import math

from quietside.support.arrays import Floats
from quietside.support.compiled import Index, compiled_inner

DISTANCE, TOP, BEFORE, PREVIOUS, AREA, MOMENT, SOFT_LENGTH = range(7)
"""Columns. PREVIOUS is the last top, on the hull or not.

The last three integrate z, distance times z, and G along the ground line, which includes the roofs.
"""
REFLECTOR_MATERIAL, REFLECTOR_HEIGHT = AREA, MOMENT
"""A reflector's row holds its material and its height instead, and BEFORE names the reflector before it."""
COLUMNS = 7
NONE = -1
RECEIVER = 0

_SHORTEST_SLOPE_M = 0.5

Integrals = tuple[float, float, float, float, float]
"""Distance from the receiver, the three integrals up to there, and the elevation of the ground there."""


@compiled_inner
def set_point(profile: Floats, point: int, integrals: Integrals, top_m: float, before: int, previous: int) -> None:
    row = Index(point)
    profile[row, DISTANCE], profile[row, TOP] = integrals[0], top_m
    profile[row, BEFORE], profile[row, PREVIOUS] = before, previous
    profile[row, AREA], profile[row, MOMENT], profile[row, SOFT_LENGTH] = integrals[1:4]


@compiled_inner
def over_slope(integrals: Integrals, distance_m: float, elevation_m: float, soft_m: float) -> Integrals:
    """Extend the integrals along a straight piece of the ground line, of which `soft_m` is porous."""
    start_m, start_z = integrals[0], integrals[4]
    length_m = distance_m - start_m
    area = length_m * (start_z + elevation_m) / 2
    moment = area * start_m + length_m * length_m * (start_z + 2 * elevation_m) / 6
    return distance_m, integrals[1] + area, integrals[2] + moment, integrals[3] + soft_m, elevation_m


@compiled_inner
def over_roof(integrals: Integrals, distance_m: float, roof_m: float, foot_m: float) -> Integrals:
    """To the wall at which a building ends, and down to its foot."""
    extended = over_slope((integrals[0], integrals[1], integrals[2], integrals[3], roof_m), distance_m, roof_m, 0.0)
    return extended[0], extended[1], extended[2], extended[3], foot_m


@compiled_inner
def line_height_m(profile: Floats, point: int, end_m: float, end_top_m: float, at_m: float) -> float:
    """Height at `at_m` of the straight line from a point to (end_m, end_top_m)."""
    start_m, start_top_m = profile[Index(point), DISTANCE], profile[Index(point), TOP]
    return start_top_m + (end_top_m - start_top_m) * (at_m - start_m) / max(end_m - start_m, 1e-9)


@compiled_inner
def hull_before(profile: Floats, last: int, distance_m: float, top_m: float) -> int:
    """The point that precedes a new top on the hull that ends at `last`."""
    while last != RECEIVER:
        row = Index(last)
        before = int(profile[row, BEFORE])
        if profile[row, TOP] > line_height_m(profile, before, distance_m, top_m, profile[row, DISTANCE]) + 1e-6:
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
    area = profile[far, AREA] - profile[near, AREA]
    middle_m = (profile[far, DISTANCE] + profile[near, DISTANCE]) / 2
    tilt = profile[far, MOMENT] - profile[near, MOMENT] - middle_m * area
    if area == 0 and tilt == 0 and length_m > 1e-6:
        return max(profile[near, TOP], 0.0), max(profile[far, TOP], 0.0), length_m, g_path, 0.0
    if length_m <= 1e-6:
        area = length_m * min(profile[near, TOP], profile[far, TOP])
    slope = 12 * tilt / length_m**3 if length_m > _SHORTEST_SLOPE_M else 0.0
    cosine = 1 / math.sqrt(1 + slope * slope)
    near_m = (profile[near, TOP] - area / length_m + slope * length_m / 2) * cosine
    far_m = (profile[far, TOP] - area / length_m - slope * length_m / 2) * cosine
    feet_m = abs(length_m + slope * (profile[far, TOP] - profile[near, TOP])) * cosine
    return max(near_m, 0.0), max(far_m, 0.0), feet_m, g_path, slope
