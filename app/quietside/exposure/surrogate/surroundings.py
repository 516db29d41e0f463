"""All the roads and walls around a point, counted rather than sampled, so that the trees know what the rays missed."""

import math
from typing import NamedTuple

import numpy as np

from quietside.acoustics.arrivals import Receiver
from quietside.acoustics.tracing import RANGE_M
from quietside.acoustics.world import TOP0, X0, X1, Y0, Y1, World
from quietside.arrays import Floats
from quietside.compiled import compiled

RINGS_M = np.array([50.0, 150.0, 500.0, 1200.0])
RINGS = ("50", "150", "500", "1200", "far")
WALL_REACHES_M = np.array([40.0, 120.0, 400.0])

_ROAD_PATCH_M, _WALL_PATCH_M = 40.0, 30.0


class Surroundings(NamedTuple):
    """Rows of x, y and amounts, one for each patch of the ground that has any."""

    roads: Floats
    """The amounts are sound power, and that power times the enclosure of its street."""
    walls: Floats
    """The amount is wall area. In order of x."""


def _patches(lines: Floats, width_m: float, *amounts: Floats) -> Floats:
    middles = (lines[:, [X0, Y0]].astype(float) + lines[:, [X1, Y1]]) / 2
    patch = np.unique(middles // width_m @ [1e6, 1], return_inverse=True)[1]
    weight = amounts[0] + 1e-12
    places = [np.bincount(patch, axis * weight) / np.bincount(patch, weight) for axis in middles.T]
    patches = np.column_stack([*places, *(np.bincount(patch, amount) for amount in amounts)])
    return patches[np.argsort(patches[:, 0], kind="stable")]


def gather(world: World, piece_power: Floats, enclosure: Floats) -> Surroundings:
    walls = world.walls
    wall_m2 = np.hypot(walls[:, X1] - walls[:, X0], walls[:, Y1] - walls[:, Y0]) * walls[:, TOP0]
    roads = _patches(world.pieces, _ROAD_PATCH_M, piece_power, piece_power * enclosure)
    return Surroundings(roads, _patches(walls, _WALL_PATCH_M, wall_m2.astype(float)))


@compiled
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


@compiled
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
