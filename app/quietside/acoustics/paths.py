"""What a search for propagation paths takes and gives, and the steps that direct paths and rays share."""

from typing import NamedTuple

import numpy as np

from quietside.acoustics.attenuation import Scratch, path_gain
from quietside.acoustics.geometry import X0, X1, Y0, Y1, Geometry
from quietside.acoustics.ground import BANDS, soft_length_m
from quietside.acoustics.profile import DISTANCE, NONE, Integrals
from quietside.support.arrays import Bools, Floats, Ints
from quietside.support.compiled import compiled, compiled_inner

_GROUND_STEP_OFFSET_M = 50.0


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
    g_source: float = 0.0
    """Ground factor under the sources."""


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
    """[ray, 2]: distance and height of the first wall, or the range and 0."""


@compiled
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


@compiled_inner
def over_ground(
    geometry: Geometry, sampling: Sampling, integrals: Integrals, at_m: float, x: float, y: float, ux: float, uy: float
) -> Integrals:
    """Extend the integrals over open ground to the point (x, y), reached along (ux, uy)."""
    step_m = sampling.ground_step * (at_m + _GROUND_STEP_OFFSET_M)
    return (
        at_m,
        integrals[1],
        integrals[2],
        integrals[3] + soft_length_m(geometry.ground, x, y, -ux, -uy, at_m - integrals[0], step_m),
    )


@compiled_inner
def squared_distance_m2(geometry: Geometry, segment: int, receiver: Receiver) -> float:
    """From the receiver to the middle of a segment, on the plane."""
    x = (geometry.segments[segment, X0] + geometry.segments[segment, X1]) / 2 - receiver.x_m
    y = (geometry.segments[segment, Y0] + geometry.segments[segment, Y1]) / 2 - receiver.y_m
    return x * x + y * y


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
) -> int:
    """Add a path (its source point, last reflector and order), if it exists. Past the capacity, only count it."""
    source, reflector, order = path
    if count >= len(found.segment):
        return count + 1
    edges = path_gain(geometry, scratch, source, reflector, sampling.g_source, found.gain[count])
    if edges == NONE:
        return count
    found.segment[count], found.length_m[count], found.order[count] = segment, length_m, order
    found.distance_m[count], found.screened[count] = scratch.profile[source, DISTANCE], edges > 0
    return count + 1
