"""Which street each wall of a building faces, and which of those is the home's own."""

import math
from typing import NamedTuple

import numpy as np

from quietside.acoustics.geometry import CLEARANCE, X0, X1, Y0, Y1, Geometry, first_wall_m, segments_around
from quietside.acoustics.sources import Sources
from quietside.support.arrays import Bools, Floats, Ints, Texts
from quietside.support.compiled import compiled

STREET_REACH_M = 100.0
FLYOVER_HEIGHT_M = 5.0
"""Assumed for a bridge over a road or a railway. No home has its door on one."""

_LEAST_FACING_COSINE = math.cos(math.radians(50))
# In choosing a home's street, these count as so much farther away.
_HANDICAPS_M = {"service": 25.0, **dict.fromkeys(("motorway", "motorway_link", "trunk_link"), 100.0)}
_ADDRESS_BONUS_M = 20.0


class Streets(NamedTuple):
    """The roads of a scene by name. Each stroke without a name is a street of its own."""

    of_segment: Ints
    handicap_m: Floats
    """Per segment."""
    name: Texts
    """Per street that has one. Those come first."""


def list_streets(sources: Sources, name: Texts, highway: Texts) -> Streets:
    """From the name and the class of each section."""
    names, number = np.unique(name, return_inverse=True)
    handicap_m = np.array([_HANDICAPS_M.get(one, 0.0) for one in highway.tolist()])
    of_segment = np.where((name != "")[sources.section], number[sources.section], len(names) + sources.stroke)
    return Streets(of_segment.astype(np.int64), handicap_m[sources.section], names)


@compiled
def _distances_to_faced_streets_m(
    geometry: Geometry, of_segment: Ints, handicap_m: Floats, points: Floats, height_m: float
) -> tuple[Ints, Floats]:
    """The streets around, and [point, street]: the distance with its handicap, or infinity if it is not faced.

    A point (x, y and outward normal) faces a street whose nearest place lies ahead of it, with no building between.
    """
    x, y = points[:, 0].mean(), points[:, 1].mean()
    near = segments_around(geometry, x, y, STREET_REACH_M + np.hypot(points[:, 0] - x, points[:, 1] - y).max())
    near = near[geometry.segments[near, CLEARANCE] < FLYOVER_HEIGHT_M]
    streets = np.unique(of_segment[near])
    street = np.searchsorted(streets, of_segment[near])
    distances_m = np.full((len(points), len(streets)), np.inf)
    hit_m, hit_id = np.empty(256), np.empty(256, np.int64)
    for point in range(len(points)):
        x, y, normal_x, normal_y = points[point, 0], points[point, 1], points[point, 2], points[point, 3]
        nearest = np.full((len(streets), 4), STREET_REACH_M**2)  # squared distance, offset in x and y, handicap
        for index, segment in enumerate(near):
            x0, y0 = geometry.segments[segment, X0] - x, geometry.segments[segment, Y0] - y
            dx, dy = geometry.segments[segment, X1] - x - x0, geometry.segments[segment, Y1] - y - y0
            along = min(1.0, max(0.0, -(x0 * dx + y0 * dy) / (dx * dx + dy * dy + 1e-12)))
            x0, y0 = x0 + along * dx, y0 + along * dy
            if x0 * x0 + y0 * y0 < nearest[street[index], 0]:
                nearest[street[index]] = (x0 * x0 + y0 * y0 + 1e-12, x0, y0, handicap_m[segment])
        for index in range(len(streets)):
            distance_m = math.sqrt(nearest[index, 0])
            ux, uy = nearest[index, 1] / distance_m, nearest[index, 2] / distance_m
            if (
                distance_m < STREET_REACH_M
                and ux * normal_x + uy * normal_y > _LEAST_FACING_COSINE
                and first_wall_m(geometry, x, y, ux, uy, distance_m, height_m, True, hit_m, hit_id) >= distance_m
            ):
                distances_m[point, index] = distance_m + nearest[index, 3]
    return streets, distances_m


def street_front(
    geometry: Geometry, streets: Streets, points: Floats, height_m: float, home: Floats, address: str
) -> Bools:
    """Which wall points face the home's street: the one that is the shortest way off, through a wall that faces it.

    A street that `address` names is preferred. In a back row, where no wall faces a street, all are False.
    """
    around, way_m = _distances_to_faced_streets_m(geometry, streets.of_segment, streets.handicap_m, points, height_m)
    faced = np.isfinite(way_m)
    if not faced.any():
        return np.zeros(len(points), bool)
    way_m = (way_m + np.hypot(*(points[:, :2] - home).T)[:, None]).min(axis=0)
    for index, street in enumerate(around.tolist() if address else ()):
        if street < len(streets.name) and streets.name[street].casefold() in address.casefold():
            way_m[index] -= _ADDRESS_BONUS_M
    return faced[:, way_m.round(3).argmin()]
