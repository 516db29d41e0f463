"""The roads, walls and relief around a point, counted, not sampled, so that the trees know what the rays missed."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from quietside.acoustics.geometry import TOP0, WALL_LOSS, X0, X1, Y0, Y1, Geometry, cast, is_wall
from quietside.acoustics.ground import elevation_m, elevations_m
from quietside.acoustics.paths import Receiver
from quietside.acoustics.tracing import RANGE_M
from quietside.support.arrays import Floats
from quietside.support.compiled import compiled, compiled_inner, compiled_part

RINGS_M = np.array([50.0, 150.0, 500.0, 1200.0])
RINGS = ("50", "150", "500", "1200", "far")
WALL_REACHES_M = np.array([40.0, 120.0, 400.0])
RELIEF_REACHES_M = np.array([40.0, 150.0, 600.0])

_ROAD_PATCH_M, _WALL_PATCH_M = 40.0, 30.0

ENCLOSED, WALL_BEHIND, CANYON = range(3)

_REACH_M = 50.0
_MOST_IMAGES = 10
_RING_POINTS = 12


class Surroundings(NamedTuple):
    """Rows of x, y and amounts, one for each patch of the ground that has any."""

    roads: Floats
    """The amounts are sound power, and that power times the enclosure of its street."""
    walls: Floats
    """The amount is wall area. In order of x."""


def _patches(lines: Floats, width_m: float, *amounts: Floats) -> Floats:
    middles = [(lines[:, start].astype(float) + lines[:, end]) / 2 for start, end in ((X0, X1), (Y0, Y1))]
    column, row = (np.floor(axis / width_m).astype(np.int64) for axis in middles)
    patch, weight = pd.factorize((column << 32) + row, sort=True)[0], amounts[0] + 1e-12
    places = [np.bincount(patch, axis * weight) / np.bincount(patch, weight) for axis in middles]
    patches = np.column_stack([*places, *(np.bincount(patch, amount) for amount in amounts)])
    return patches[np.argsort(patches[:, 0], kind="stable")]


def find_surroundings(geometry: Geometry, segment_power: Floats, enclosure: Floats) -> Surroundings:
    walls = geometry.walls
    wall_m2 = np.hypot(walls[:, X1] - walls[:, X0], walls[:, Y1] - walls[:, Y0]) * (
        np.maximum(0, walls[:, TOP0] - elevations_m(geometry.ground, walls))
    )
    roads = _patches(geometry.segments, _ROAD_PATCH_M, segment_power, segment_power * enclosure)
    return Surroundings(roads, _patches(walls, _WALL_PATCH_M, wall_m2.astype(float)))


@compiled_part
def free_field(surroundings: Surroundings, receiver: Receiver) -> Floats:
    """[plain or by enclosure, ring]: the energy if nothing stood in the way."""
    energy, roads = np.zeros((2, len(RINGS))), surroundings.roads
    for patch in range(len(roads)):
        squared_m2 = (roads[patch, 0] - receiver.x_m) ** 2 + (roads[patch, 1] - receiver.y_m) ** 2
        if squared_m2 < RANGE_M**2:
            ring = 0
            for edge_m in RINGS_M:
                ring += squared_m2 > edge_m * edge_m
            spreading = 1 / (2 * math.pi * (squared_m2 + receiver.height_m**2 + (_ROAD_PATCH_M / 4) ** 2))
            energy[0, ring] += roads[patch, 2] * spreading
            energy[1, ring] += roads[patch, 3] * spreading
    return energy


@compiled_part
def wall_density(surroundings: Surroundings, receiver: Receiver) -> Floats:
    """Wall area over ground area within each reach, the nearer walls counting more."""
    density, walls = np.zeros(len(WALL_REACHES_M)), surroundings.walls
    first = np.searchsorted(walls[:, 0], receiver.x_m - WALL_REACHES_M[-1])
    for patch in range(first, np.searchsorted(walls[:, 0], receiver.x_m + WALL_REACHES_M[-1])):
        squared_m2 = (walls[patch, 0] - receiver.x_m) ** 2 + (walls[patch, 1] - receiver.y_m) ** 2
        if squared_m2 < WALL_REACHES_M[-1] ** 2:
            for index, reach_m in enumerate(WALL_REACHES_M):
                density[index] += walls[patch, 2] * max(0.0, 1 - squared_m2 / reach_m**2)
    return density / (math.pi / 2 * WALL_REACHES_M**2)


@compiled_part
def relief_around(geometry: Geometry, receiver: Receiver) -> tuple[Floats, Floats]:
    """On a ring at each reach, over that reach: how far the ground rises on average, and its standard deviation."""
    rise, spread = np.zeros(len(RELIEF_REACHES_M)), np.zeros(len(RELIEF_REACHES_M))
    own_m, first = (
        elevation_m(geometry.ground, receiver.x_m, receiver.y_m),
        math.atan2(receiver.normal_y, receiver.normal_x),
    )
    for step in range(_RING_POINTS if geometry.ground.elevation_m.size > 1 else 0):
        ux, uy = math.cos(first + math.tau * step / _RING_POINTS), math.sin(first + math.tau * step / _RING_POINTS)
        for ring, reach_m in enumerate(RELIEF_REACHES_M):
            slope = (
                elevation_m(geometry.ground, receiver.x_m + ux * reach_m, receiver.y_m + uy * reach_m) - own_m
            ) / reach_m
            rise[ring] += slope / _RING_POINTS
            spread[ring] += slope * slope / _RING_POINTS
    return np.rint(1e3 * rise) / 1e3, np.rint(1e3 * np.sqrt(np.maximum(0.0, spread - rise * rise))) / 1e3


@compiled_inner
def _canyon_gain(near_m: float, near_top_m: float, far_m: float, far_top_m: float) -> float:
    """The energy of the image sources over that of the vehicle, for sound that leaves over the near roof.

    An image counts if its ray to the near roof's edge meets the far wall below the top.
    """
    gain, width_m = 0.0, near_m + far_m
    for order in range(1, _MOST_IMAGES + 1):
        image_m = order * width_m + (far_m if order % 2 else near_m)
        if near_top_m * (1 - width_m / image_m) < far_top_m:
            gain += (1 - WALL_LOSS) ** order
    return gain


@compiled
def road_enclosure(geometry: Geometry) -> Floats:
    """[segment, heard from its right or its left, measure].

    ENCLOSED runs from 0 in the open to 3 between tall, close walls on both sides, and WALL_BEHIND from 0 to 1 for the
    far wall alone; both are our own indexes. CANYON is `_canyon_gain`, or 0 without two walls.
    """
    hit_m, hit_id = np.empty(64), np.empty(64, np.int64)
    segments, wall_m, top_m = geometry.segments, np.empty(2), np.empty(2)
    enclosure = np.zeros((len(segments), 2, 3), np.float32)
    for segment in range(len(segments)):
        x, y = (
            (segments[segment, X0] + segments[segment, X1]) / 2.0,
            (segments[segment, Y0] + segments[segment, Y1]) / 2.0,
        )
        dx, dy = (
            float(segments[segment, X1] - segments[segment, X0]),
            float(segments[segment, Y1] - segments[segment, Y0]),
        )
        for side in range(2):
            across = (1 - 2 * side) / math.hypot(dx, dy)
            wall_m[side], top_m[side] = _REACH_M, 0.0
            for hit in range(cast(geometry, x, y, dy * across, -dx * across, 0.0, _REACH_M, hit_m, hit_id)):
                if is_wall(geometry, hit_id[hit]):
                    wall_m[side], top_m[side] = (
                        hit_m[hit] + 0.01,
                        max(0.0, geometry.walls[hit_id[hit], TOP0] - elevation_m(geometry.ground, x, y)),
                    )
                    break
        for near in range(2):
            far = 1 - near
            behind = top_m[far] / (top_m[far] + 3 + wall_m[far] / 3)
            enclosure[segment, near, WALL_BEHIND] = behind
            enclosure[segment, near, ENCLOSED] = (1 + behind) * (
                1 + top_m[near] / (top_m[near] + 3 + wall_m[near] / 3)
            ) - 1
            if min(top_m[near], top_m[far]) > 0:
                enclosure[segment, near, CANYON] = _canyon_gain(wall_m[near], top_m[near], wall_m[far], top_m[far])
    return enclosure
