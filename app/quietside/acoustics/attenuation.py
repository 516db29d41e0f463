"""The attenuation of one path, from its profile: divergence, air, ground, diffraction and reflections.

CNOSSOS-EU, section 2.5 of Annex II to Directive 2002/49/EC. Lengths are in metres. A gain is 10^(-A/10), per octave.
"""

import math
from typing import NamedTuple

import numpy as np

from quietside.acoustics.geometry import AIR_STEP_M, Geometry
from quietside.acoustics.ground import BANDS, WAVELENGTHS_M, ground_gain
from quietside.acoustics.profile import (
    BEFORE,
    COLUMNS,
    DISTANCE,
    NONE,
    PREVIOUS,
    RECEIVER,
    REFLECTOR_MATERIAL,
    TOP,
    mean_plane,
)
from quietside.support.arrays import Floats, Ints
from quietside.support.compiled import compiled_inner, compiled_part

HOMOGENEOUS, FAVOURABLE = 0, 1
PROFILE_POINTS = 8192

_DIVERGENCE_AT_1_M = 10**-1.1  # equation 2.5.12
_MOST_DIFFRACTION = 10**2.5  # the cap of 25 dB
_FORTY_PER_WAVELENGTH = 40 / WAVELENGTHS_M  # equation 2.5.21
_MULTIPLE_EDGE_M2 = (5 * WAVELENGTHS_M) ** 2  # equation 2.5.23


class Scratch(NamedTuple):
    """Working memory for one receiver."""

    profile: Floats
    hull: Ints
    source_side: Floats
    receiver_side: Floats
    band_gain: Floats
    hit_m: Floats
    hit_id: Ints


@compiled_part
def new_scratch() -> Scratch:
    return Scratch(
        np.empty((PROFILE_POINTS, COLUMNS)),
        np.empty(PROFILE_POINTS, np.int64),
        np.empty(BANDS),
        np.empty(BANDS),
        np.empty(BANDS),
        np.empty(1024),
        np.empty(1024, np.int64),
    )


@compiled_inner
def _ray_m(dx: float, dz: float, curvature: float) -> float:
    """Length of a ray with this curvature, in 1/m, over a chord: the series of equation 2.5.25."""
    chord_squared = dx * dx + dz * dz
    angle_squared = chord_squared * curvature * curvature
    return math.sqrt(chord_squared) * (1 + angle_squared * (1 / 24 + angle_squared * (3 / 640)))


@compiled_inner
def _between_m(profile: Floats, one: int, other: int, curvature: float) -> float:
    return _ray_m(profile[one, DISTANCE] - profile[other, DISTANCE], profile[one, TOP] - profile[other, TOP], curvature)


@compiled_inner
def _clearance_m(profile: Floats, far: int, point: int, near: int, curvature: float) -> float:
    """How far a point stands above the ray between two others."""
    to_near_m = profile[point, DISTANCE] - profile[near, DISTANCE]
    to_far_m = profile[far, DISTANCE] - profile[point, DISTANCE]
    chord_m = (profile[near, TOP] * to_far_m + profile[far, TOP] * to_near_m) / max(to_near_m + to_far_m, 1e-9)
    return profile[point, TOP] - chord_m - to_near_m * to_far_m * curvature / 2


@compiled_inner
def _edge_path_difference_m(profile: Floats, far: int, point: int, near: int, curvature: float) -> float:
    """Path difference over one edge, negative if the ray clears it (equations 2.5.26 and 2.5.27)."""
    over_m = _between_m(profile, far, point, curvature) + _between_m(profile, point, near, curvature)
    direct_m = _between_m(profile, far, near, curvature)
    above_chord_m = _clearance_m(profile, far, point, near, 0.0)
    if above_chord_m >= 0:
        return over_m - direct_m
    x, z = profile[point, DISTANCE], profile[point, TOP] - above_chord_m
    via_chord_m = _ray_m(profile[far, DISTANCE] - x, profile[far, TOP] - z, curvature)
    via_chord_m += _ray_m(profile[near, DISTANCE] - x, profile[near, TOP] - z, curvature)
    return 2 * via_chord_m - over_m - direct_m


@compiled_inner
def _find_edges(profile: Floats, hull: Ints, source: int, curvature: float) -> int:
    """List the source, the diffracting edges and the receiver. Returns how many they are."""
    hull[0], size, point = source, 1, source
    while point != RECEIVER:
        point = int(profile[point, BEFORE])
        while size > 1 and _clearance_m(profile, hull[size - 2], hull[size - 1], point, curvature) <= 0:
            size -= 1
        hull[size] = point
        size += 1
    return size


@compiled_inner
def _closest_edge(profile: Floats, source: int, curvature: float) -> int:
    """Of the tops under a clear ray, that with the least path difference, to second order; or NONE."""
    point, closest, least = int(profile[source, PREVIOUS]), NONE, np.inf
    whole_m, start_z = max(profile[source, DISTANCE], 1e-9), profile[RECEIVER, TOP]
    climb = (profile[source, TOP] - start_z) / whole_m
    while point != RECEIVER:
        at_m = profile[point, DISTANCE]
        spread_m2 = at_m * (whole_m - at_m) + 1e-9
        gap_m2 = (start_z + climb * at_m + spread_m2 * curvature / 2 - profile[point, TOP]) ** 2
        if gap_m2 < least * spread_m2:
            closest, least = point, gap_m2 / spread_m2
        point = int(profile[point, PREVIOUS])
    return closest


@compiled_inner
def _apply_reflections(geometry: Geometry, scratch: Scratch, reflector: int, curvature: float) -> bool:
    """Apply absorption and retro-diffraction (2.5.35 to 2.5.37). False if the ray passes over a reflector."""
    profile, hull, gain = scratch.profile, scratch.hull, scratch.band_gain
    leg = 1
    while reflector != NONE:
        while profile[hull[leg], DISTANCE] > profile[reflector, DISTANCE]:
            leg += 1
        far, near = hull[leg - 1], hull[leg]
        if _clearance_m(profile, far, reflector, near, curvature) <= 0:
            return False
        path_difference_m = _edge_path_difference_m(profile, far, reflector, near, curvature)
        material = int(profile[reflector, REFLECTOR_MATERIAL])
        for band in range(BANDS):
            gain[band] *= geometry.reflectance[material, band] / max(
                1.0, 3 - _FORTY_PER_WAVELENGTH[band] * path_difference_m
            )
        reflector = int(profile[reflector, BEFORE])
    return True


@compiled_inner
def _image(profile: Floats, point: int, height_m: float, slope: float) -> tuple[float, float]:
    """Mirror a point in a mean ground plane that lies `height_m` below it."""
    drop_m = 2 * height_m / math.sqrt(1 + slope * slope)
    return profile[point, DISTANCE] + drop_m * slope, profile[point, TOP] - drop_m


@compiled_inner
def _apply_ground_and_diffraction(scratch: Scratch, size: int, g_source: float, curvature: float) -> None:
    """Apply the ground effect, or diffraction with the ground on either side (2.5.21 to 2.5.32).

    `loss` is 10^(Δdif/10), with Δdif = 10 lg(3 + 40 C'' δ / λ) for the path difference δ, and at least 0 dB.
    """
    profile, hull, gain = scratch.profile, scratch.hull, scratch.band_gain
    source, first, last = hull[0], hull[1], hull[size - 2]
    favourable = curvature > 0
    direct_m = _between_m(profile, source, RECEIVER, curvature)
    span_m = 0.0
    if size > 2:
        for leg in range(1, size - 2):
            span_m += _between_m(profile, hull[leg], hull[leg + 1], curvature)
        over_m = _between_m(profile, source, first, curvature) + span_m + _between_m(profile, last, RECEIVER, curvature)
        path_difference_m = over_m - direct_m
    else:
        first = last = _closest_edge(profile, source, curvature)
        path_difference_m = (
            -np.inf if first == NONE else _edge_path_difference_m(profile, source, first, RECEIVER, curvature)
        )
        if path_difference_m <= -WAVELENGTHS_M[0] / 20:
            zr, zs, dp, g_path, _ = mean_plane(profile, RECEIVER, source)
            ground_gain(scratch.source_side, zs, zr, dp, g_path, g_source, favourable)
            for band in range(BANDS):
                gain[band] *= scratch.source_side[band]
            return

    z_edge, zs, dp, g_path, slope = mean_plane(profile, first, source)
    ground_gain(scratch.source_side, zs, z_edge, dp, g_path, g_source, favourable)
    sx, sz = _image(profile, source, zs, slope)
    zr, z_edge, dp, g_path, slope = mean_plane(profile, RECEIVER, last)
    ground_gain(scratch.receiver_side, z_edge, zr, dp, g_path, g_path, favourable)
    rx, rz = _image(profile, RECEIVER, zr, slope)

    image_to_first_m = _ray_m(sx - profile[first, DISTANCE], sz - profile[first, TOP], curvature) + span_m
    last_to_image_m = _ray_m(rx - profile[last, DISTANCE], rz - profile[last, TOP], curvature)
    source_image_m = image_to_first_m + _between_m(profile, last, RECEIVER, curvature)
    source_image_m -= _ray_m(sx, sz - profile[RECEIVER, TOP], curvature)
    receiver_image_m = _between_m(profile, source, first, curvature) + span_m + last_to_image_m
    receiver_image_m -= _ray_m(rx - profile[source, DISTANCE], rz - profile[source, TOP], curvature)
    span_m2 = span_m * span_m if span_m > 0.3 else 0.0
    for band in range(BANDS):
        fresnel = (
            _FORTY_PER_WAVELENGTH[band] * (span_m2 + _MULTIPLE_EDGE_M2[band]) / (span_m2 / 3 + _MULTIPLE_EDGE_M2[band])
        )
        loss = max(1.0, 3 + fresnel * path_difference_m)
        near_source = math.sqrt(min(1.0, loss / max(1.0, 3 + fresnel * source_image_m)))
        near_receiver = math.sqrt(min(1.0, loss / max(1.0, 3 + fresnel * receiver_image_m)))
        pressure = 1 + (math.sqrt(scratch.source_side[band]) - 1) * near_source
        pressure *= 1 + (math.sqrt(scratch.receiver_side[band]) - 1) * near_receiver
        scratch.source_side[band] = pressure * pressure / min(loss, _MOST_DIFFRACTION)
    if size == 2:  # an edge under the ray diffracts only in the bands that meet the Rayleigh criterion
        both_images_m = image_to_first_m + last_to_image_m - _ray_m(sx - rx, sz - rz, curvature)
        zr, zs, dp, g_path, _ = mean_plane(profile, RECEIVER, source)
        ground_gain(scratch.receiver_side, zs, zr, dp, g_path, g_source, favourable)
        for band in range(BANDS):
            if path_difference_m <= max(-WAVELENGTHS_M[band] / 20, WAVELENGTHS_M[band] / 4 - both_images_m):
                scratch.source_side[band] = scratch.receiver_side[band]
    for band in range(BANDS):
        gain[band] *= scratch.source_side[band]


@compiled_inner
def path_gain(geometry: Geometry, scratch: Scratch, source: int, reflector: int, g_source: float, gain: Floats) -> int:
    """Write gain[condition, octave], the energy at the receiver per unit of sound power.

    `source` is the profile's last point and `reflector` its last reflector. Returns the number of edges that screen
    the path in homogeneous conditions, or NONE if it passes over a reflector and so does not exist.
    """
    distance_m = max(_between_m(scratch.profile, source, RECEIVER, 0.0), 1.0)
    air_row = min(int(distance_m / AIR_STEP_M), len(geometry.air_gain) - 2)
    beyond = min(distance_m / AIR_STEP_M - air_row, 1.0)
    edges = NONE
    for condition in (HOMOGENEOUS, FAVOURABLE):
        curvature = condition / max(1000.0, 8 * distance_m)  # equation 2.5.24
        for band in range(BANDS):
            air = geometry.air_gain[air_row, band] * (1 - beyond) + geometry.air_gain[air_row + 1, band] * beyond
            scratch.band_gain[band] = air * _DIVERGENCE_AT_1_M / (distance_m * distance_m)
        size = _find_edges(scratch.profile, scratch.hull, source, curvature)
        exists = _apply_reflections(geometry, scratch, reflector, curvature)
        if exists:
            _apply_ground_and_diffraction(scratch, size, g_source, curvature)
        if condition == HOMOGENEOUS:
            if not exists:
                return NONE
            edges = size - 2
        for band in range(BANDS):
            gain[condition, band] = scratch.band_gain[band] if exists else 0.0
    return edges
