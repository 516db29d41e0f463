"""What a search for propagation paths takes and gives, and the steps that direct paths and rays share."""

import math
from typing import NamedTuple

import numpy as np

from quietside.acoustics.attenuation import PROFILE_POINTS, Scratch, path_gain
from quietside.acoustics.directivity import DIPOLE_AND_LOBE, EVEN, horizontal_gain, vertical_db
from quietside.acoustics.geometry import (
    CLEARANCE,
    DIRECTIVITY,
    G_SOURCE,
    SOLID,
    X0,
    X1,
    Y0,
    Y1,
    Geometry,
    is_wall,
    meet_wall,
    source_elevation_m,
)
from quietside.acoustics.ground import BANDS, elevation_m, soft_length_m
from quietside.acoustics.profile import (
    DISTANCE,
    NONE,
    RECEIVER,
    TOP,
    Integrals,
    hull_before,
    over_roof,
    over_slope,
    set_point,
)
from quietside.indicators.decibels import OCTAVES_HZ
from quietside.support.arrays import Bools, Floats, Ints
from quietside.support.compiled import compiled_inner, compiled_part

_GROUND_STEP_OFFSET_M = 50.0
_LEAST_RELIEF_STEP_M = 8.0
_VERGE_M = 4.0
"""The last point before a source at which the relief is read. The edge of a road can screen a house below it."""
_LEAST_CREST_M = 0.05


Reached = tuple[Integrals, int, int]
"""How far a profile has come: its integrals, its last top, and its first free row."""
Hit = tuple[int, float, float, float]
"""A wall or a segment, and the distance, x and y at which it is met."""


class Receiver(NamedTuple):
    """A point, and the outward normal of the wall whose last reflection it leaves out, if `on_facade`.

    The fan of rays starts at the normal, so it turns with the scene.
    """

    x_m: float
    y_m: float
    height_m: float
    """Above the ground."""
    normal_x: float = 1.0
    normal_y: float = 0.0
    on_facade: bool = False


class Sampling(NamedTuple):
    """How far and how finely paths are sampled. Finer sampling lowers the random error, and keeps the mean."""

    range_m: float
    """Longest path, unfolded."""
    point_range_m: float
    """Segments nearer than this become point sources."""
    dominant_range_m: float
    """Beyond those, the dominant roads get sparse point sources up to this distance."""
    sources_per_distance: float
    """Point sources are at most their distance over this apart, and need not be closer than 1 m."""
    rays: int
    max_order: int
    """The highest reflection order."""
    reflected_range_m: float
    """Longest path with more than one reflection. A single one may bring a distant motorway into view."""
    canyon_range_m: float
    """Longest path that reflects beyond the receiver's own street or yard. Roofs or walls part those canyons."""
    branch_range_m: float
    """Reflections are thinned in proportion to their distance over this."""
    canyon_chance: float
    """Reflections in each canyon past the first are thinned by this factor."""
    minor_importance: float
    """Distant crossings of roads of less importance than this are thinned."""
    least_sine: float
    """Rays that run along a road count as crossing it at this angle, which bounds their weight."""
    ground_step: float
    """The ground is sampled at this share of the distance travelled."""
    relief_step: float
    """Its elevation likewise, and more finely towards a source."""
    g_source: float = 0.0
    """Ground factor under the sources of roads."""


class Paths(NamedTuple):
    """One entry per path. The first `point_sources` are direct paths, in order along the segments."""

    point_sources: int
    segment: Ints
    length_m: Floats
    """Length of road that the path stands for."""
    distance_m: Floats
    order: Ints
    """The reflection order: 0 for a direct path."""
    screened: Bools
    """Whether the path is diffracted over an edge, in homogeneous conditions."""
    gain: Floats
    """[path, condition, octave]: energy at the receiver per unit of sound power."""
    horizon: Floats
    """[ray, 2]: distance of the first wall, and its top over the receiver's ground; or the range and 0."""


@compiled_part
def new_paths(capacity: int, rays: int) -> Paths:
    return Paths(
        0,
        np.empty(capacity, np.int32),
        np.empty(capacity, np.float32),
        np.empty(capacity, np.float32),
        np.empty(capacity, np.uint8),
        np.empty(capacity, np.bool_),
        np.empty((capacity, 2, BANDS), np.float32),
        np.empty((rays, 2), np.float32),
    )


@compiled_part
def first_paths(found: Paths, point_sources: int, count: int) -> Paths:
    """Copies, which free the spare capacity for the next receiver."""
    return Paths(
        point_sources,
        found.segment[:count].copy(),
        found.length_m[:count].copy(),
        found.distance_m[:count].copy(),
        found.order[:count].copy(),
        found.screened[:count].copy(),
        found.gain[:count].copy(),
        found.horizon,
    )


@compiled_inner
def start_profile(geometry: Geometry, scratch: Scratch, receiver: Receiver) -> None:
    ground_m = elevation_m(geometry.ground, receiver.x_m, receiver.y_m)
    set_point(scratch.profile, RECEIVER, (0.0, 0.0, 0.0, 0.0, ground_m), ground_m + receiver.height_m, NONE, NONE)


@compiled_inner
def over_ground(
    geometry: Geometry,
    sampling: Sampling,
    profile: Floats,
    start: Reached,
    end: tuple[float, float, float, float],
    ux: float,
    uy: float,
    at_source: bool,
) -> Reached:
    """Extend a profile over open ground, along (ux, uy), to the `end`: its distance, x, y and elevation.

    Crests of the ground on the way become tops.
    """
    (integrals, last_top, free), (at_m, x, y, end_z), ground = start, end, geometry.ground
    step_m = sampling.ground_step * (at_m + _GROUND_STEP_OFFSET_M)
    left_m, last_m = at_m - integrals[0], _VERGE_M if at_source else _LEAST_RELIEF_STEP_M
    if ground.elevation_m.size == 1 or left_m < 1.5 * last_m:
        return over_slope(integrals, at_m, end_z, soft_length_m(ground, x, y, -ux, -uy, left_m, step_m)), last_top, free
    summed_m, behind_m, behind_z = integrals[0], integrals[0], integrals[4]
    while left_m > 0:
        stride_m = max(_LEAST_RELIEF_STEP_M, sampling.relief_step * (integrals[0] + _GROUND_STEP_OFFSET_M))
        if left_m < 1.5 * last_m:
            left_m = 0.0
        else:
            left_m = max(left_m - stride_m, left_m / 2 if at_source else 0.0)
            left_m = left_m if left_m >= 1.5 * last_m else last_m
        next_m = at_m - left_m
        next_z = elevation_m(ground, x - ux * left_m, y - uy * left_m) if left_m > 0 else end_z
        here_m, here_z = integrals[0], integrals[4]
        chord_z = behind_z + (next_z - behind_z) * (here_m - behind_m) / (next_m - behind_m)
        if here_z > chord_z + _LEAST_CREST_M and free + 8 < PROFILE_POINTS:
            back_m = at_m - here_m
            soft_m = soft_length_m(ground, x - ux * back_m, y - uy * back_m, -ux, -uy, here_m - summed_m, step_m)
            integrals, summed_m = over_slope(integrals, here_m, here_z, soft_m), here_m
            set_point(profile, free, integrals, here_z, hull_before(profile, last_top, here_m, here_z), last_top)
            last_top, free, behind_m, behind_z = free, free + 1, here_m, here_z
        elif here_z < chord_z:
            behind_m, behind_z = here_m, here_z
        integrals = over_slope(integrals, next_m, next_z, 0.0)
    soft_m = soft_length_m(ground, x, y, -ux, -uy, at_m - summed_m, step_m)
    return over_slope(integrals, at_m, end_z, soft_m), last_top, free


@compiled_inner
def to_wall(
    geometry: Geometry, sampling: Sampling, profile: Floats, start: Reached, hit: Hit, ux: float, uy: float
) -> tuple[Reached, float, float, float]:
    """Extend a profile to a wall or an edge of the ground. Returns also what `meet_wall` does."""
    wall, at_m, x, y = hit
    top_m, normal_x, normal_y = meet_wall(geometry, wall, x, y)
    foot_m = min(top_m, elevation_m(geometry.ground, x, y)) if is_wall(geometry, wall) else top_m
    if geometry.walls[wall, SOLID] and ux * normal_x + uy * normal_y > 0:
        return (over_roof(start[0], at_m, top_m, foot_m), start[1], start[2]), top_m, normal_x, normal_y
    return (
        over_ground(geometry, sampling, profile, start, (at_m, x, y, foot_m), ux, uy, False),
        top_m,
        normal_x,
        normal_y,
    )


@compiled_inner
def to_source(
    geometry: Geometry, sampling: Sampling, profile: Floats, start: Reached, hit: Hit, ux: float, uy: float
) -> Reached:
    """Extend a profile to a point on a segment. The source is written at the free row, which stays free."""
    segment, at_m, x, y = hit
    z = source_elevation_m(geometry, segment, x, y)
    end = (at_m, x, y, z - geometry.segments[segment, CLEARANCE])
    integrals, last_top, free = over_ground(geometry, sampling, profile, start, end, ux, uy, True)
    set_point(profile, free, integrals, z, last_top, last_top)
    return integrals, last_top, free


@compiled_inner
def squared_distance_m2(geometry: Geometry, segment: int, receiver: Receiver) -> float:
    """From the receiver to the middle of a segment, on the plane."""
    x = (geometry.segments[segment, X0] + geometry.segments[segment, X1]) / 2 - receiver.x_m
    y = (geometry.segments[segment, Y0] + geometry.segments[segment, Y1]) / 2 - receiver.y_m
    return x * x + y * y


@compiled_inner
def crossing_sine(geometry: Geometry, segment: int, heading: tuple[float, float]) -> float:
    ends = geometry.segments
    dx, dy = ends[segment, X1] - ends[segment, X0], ends[segment, Y1] - ends[segment, Y0]
    return abs(heading[0] * dy - heading[1] * dx) / math.sqrt(
        (dx * dx + dy * dy) * (heading[0] ** 2 + heading[1] ** 2) + 1e-12
    )


@compiled_inner
def _direct(geometry: Geometry, scratch: Scratch, segment: int, heading: tuple[float, float], gain: Floats) -> None:
    """Apply a train's directivity to the path whose gain was just found."""
    profile, source, first = scratch.profile, scratch.hull[0], scratch.hull[1]
    elevation = math.atan2(
        profile[first, TOP] - profile[source, TOP], profile[source, DISTANCE] - profile[first, DISTANCE]
    )
    sideways = horizontal_gain(crossing_sine(geometry, segment, heading))
    has_lobe = geometry.emitters[segment, DIRECTIVITY] == DIPOLE_AND_LOBE
    for band in range(BANDS):
        factor = sideways * (10 ** (vertical_db(elevation, OCTAVES_HZ[band]) / 10) if has_lobe else 1.0)
        gain[0, band] *= factor
        gain[1, band] *= factor


@compiled_inner
def record(
    geometry: Geometry,
    scratch: Scratch,
    sampling: Sampling,
    found: Paths,
    count: int,
    path: tuple[int, int, int],
    segment: int,
    length_m: float,
    heading: tuple[float, float],
) -> int:
    """Add a path (its source point, last reflector and order), if it exists. Past the capacity, only count it.

    `heading` is its direction at the source, on the plane.
    """
    source, reflector, order = path
    if count >= len(found.segment):
        return count + 1
    is_track = len(geometry.emitters) > 0
    g_source = float(geometry.emitters[segment, G_SOURCE]) if is_track else sampling.g_source
    edges = path_gain(geometry, scratch, source, reflector, g_source, found.gain[count])
    if edges == NONE:
        return count
    if is_track and geometry.emitters[segment, DIRECTIVITY] != EVEN:
        _direct(geometry, scratch, segment, heading, found.gain[count])
    found.segment[count], found.length_m[count], found.order[count] = segment, length_m, order
    found.distance_m[count], found.screened[count] = scratch.profile[source, DISTANCE], edges > 0
    return count + 1
