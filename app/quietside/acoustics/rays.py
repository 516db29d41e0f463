"""Reflected and distant paths, found by rays that fan out from the receiver.

At every wall a ray both goes on over the top and branches into a reflection, to any order. Each road that it crosses
is a source as long as the ray's share of the fan is wide there. Branches are thinned at random and the survivors
weighted up, so the sum estimates the sum over all image sources without bias.
"""

import math

import numpy as np

from quietside.acoustics.attenuation import PROFILE_POINTS, Scratch
from quietside.acoustics.geometry import (
    IMPORTANCE,
    MATERIAL,
    PARTY_WALL_M,
    SOLID,
    X0,
    X1,
    Y0,
    Y1,
    Geometry,
    cast,
)
from quietside.acoustics.ground import elevation_m
from quietside.acoustics.paths import Paths, Receiver, Sampling, crossing_sine, record, to_source, to_wall
from quietside.acoustics.profile import (
    BEFORE,
    DISTANCE,
    NONE,
    RECEIVER,
    REFLECTOR_HEIGHT,
    TOP,
    Integrals,
    hull_before,
    line_height_m,
    set_point,
)
from quietside.support.arrays import Bools, Floats
from quietside.support.compiled import compiled_inner, compiled_part

OWN_WALL_M = 2.1

_OWN_WALL_COSINE = 0.9
_BAND_1_KHZ = 4
_FIRST_STRIDE_M = 32.0
_BACK_OFF_M = 2 * PARTY_WALL_M
# Crossings of a typical street are thinned beyond this distance, down to the least chance: time against noise.
_MINOR_ROAD_M = 300.0
_LEAST_ROAD_CHANCE = 0.05
_MAX_BRANCHES = 1024
_BRANCH_COLUMNS = 16
_LOW_WALL_SHARE = 0.6
"""A wall lower than this share of the reflectors on either side, such as a garage's, does not part two canyons."""

Leg = tuple[float, float, float, float]
"""Start and unit direction."""
History = tuple[int, int, int, int]
"""The profile's last top and last reflector, and the numbers of reflections and of canyons beyond the receiver's."""
Weights = tuple[float, float, float]
"""Weight, energy left after the reflections, and the unfolded distance at which the branch ends."""


@compiled_inner
def _wrapped(value: int, factor: int, offset: int) -> int:
    """Modulo 2**64. The compiler may assume that signed numbers never overflow, so this takes unsigned ones."""
    return int(np.int64(np.uint64(value) * np.uint64(factor) + np.uint64(offset)))


@compiled_inner
def _uniform(state: int) -> tuple[int, float]:
    """Step a 64-bit linear congruential generator, with Knuth's constants."""
    state = _wrapped(state, 6364136223846793005, 1442695040888963407)
    return state, ((state >> 33) & 0x7FFFFFFF) / 2.0**31


@compiled_inner
def _is_own_wall(geometry: Geometry, wall: int, receiver: Receiver, normal_x: float, normal_y: float) -> bool:
    if not receiver.on_facade or normal_x * receiver.normal_x + normal_y * receiver.normal_y < _OWN_WALL_COSINE:
        return False
    x, y = receiver.x_m - geometry.walls[wall, X0], receiver.y_m - geometry.walls[wall, Y0]
    dx, dy = geometry.walls[wall, X1] - geometry.walls[wall, X0], geometry.walls[wall, Y1] - geometry.walls[wall, Y0]
    along = min(1.0, max(0.0, (x * dx + y * dy) / (dx * dx + dy * dy)))
    return (x - along * dx) ** 2 + (y - along * dy) ** 2 < OWN_WALL_M**2


@compiled_inner
def _hides_a_reflector(profile: Floats, reflector: int, before: int, at_m: float, top_m: float) -> bool:
    """Whether every path over a new top would pass above one of the ray's reflectors."""
    while reflector != NONE and profile[reflector, DISTANCE] > profile[before, DISTANCE]:
        if line_height_m(profile, before, at_m, top_m, profile[reflector, DISTANCE]) >= profile[reflector, TOP] - 1e-6:
            return True
        reflector = int(profile[reflector, BEFORE])
    return False


@compiled_inner
def _reach_under_m(geometry: Geometry, profile: Floats, before: int, reflector: int, leg: Leg, most_m: float) -> float:
    """The farthest that a source can lie if its path is to meet a reflector below its top.

    That is where the line over the top has come down to the ground.
    """
    at_m, top_m = profile[reflector, DISTANCE], profile[reflector, TOP]
    fall = (profile[before, TOP] - top_m) / max(at_m - profile[before, DISTANCE], 1e-9)
    if fall <= 0:
        return most_m
    beyond_m = profile[reflector, REFLECTOR_HEIGHT] / fall
    while at_m + beyond_m < most_m:
        ground_m = elevation_m(geometry.ground, leg[0] + leg[2] * beyond_m, leg[1] + leg[3] * beyond_m)
        if ground_m > top_m - fall * beyond_m - 0.01:
            return at_m + beyond_m
        beyond_m = max(1.2 * beyond_m + 1, (top_m - ground_m) / fall)
    return most_m


@compiled_inner
def _push(branches: Floats, depth: int, line: Leg, integrals: Integrals, history: History, weights: Weights) -> int:
    for column in range(4):
        branches[depth, column], branches[depth, 4 + column] = line[column], integrals[column]
        branches[depth, 8 + column] = history[column]
    branches[depth, 12], branches[depth, 13], branches[depth, 14] = weights
    branches[depth, 15] = integrals[4]
    return depth + 1


@compiled_inner
def _trace_ray(
    geometry: Geometry,
    scratch: Scratch,
    sampling: Sampling,
    receiver: Receiver,
    taken: Bools,
    branches: Floats,
    found: Paths,
    count: int,
    ray: tuple[int, float, int],
) -> int:
    """Follow one ray (its index, angle and random state) and all its branches, depth first."""
    index, angle, state = ray
    profile, spread = scratch.profile, 2 * math.pi / sampling.rays
    found.horizon[index, 0], found.horizon[index, 1] = sampling.range_m, 0.0
    start = (receiver.x_m, receiver.y_m, math.cos(angle), math.sin(angle))
    datum_m = profile[RECEIVER, TOP] - receiver.height_m
    depth = _push(
        branches, 0, start, (0.0, 0.0, 0.0, 0.0, datum_m), (RECEIVER, NONE, 0, 0), (1.0, 1.0, sampling.range_m)
    )
    while depth:
        depth -= 1
        row = branches[depth]
        x0, y0, ux, uy, integrals = row[0], row[1], row[2], row[3], (row[4], row[5], row[6], row[7], row[15])
        last_top, reflector, order, canyons = int(row[8]), int(row[9]), int(row[10]), int(row[11])
        weight, unabsorbed, end_m = row[12], row[13], row[14]
        origin_m, free = integrals[0], max(reflector, RECEIVER) + 1
        passed_m, low_m = (
            0.0,
            receiver.height_m if reflector == NONE else _LOW_WALL_SHARE * profile[reflector, REFLECTOR_HEIGHT],
        )
        thinned, thinner = sampling.canyon_chance ** max(0, canyons - 1), sampling.canyon_chance**canyons
        from_m, stride_m, may_branch = 0.0, _FIRST_STRIDE_M, order < sampling.max_order
        while origin_m + from_m < end_m:
            to_m = min(from_m + stride_m, end_m - origin_m)
            for hit in range(cast(geometry, x0, y0, ux, uy, from_m, to_m, scratch.hit_m, scratch.hit_id)):
                line, leg_m = scratch.hit_id[hit], scratch.hit_m[hit]
                at_m, x, y = origin_m + leg_m, x0 + ux * leg_m, y0 + uy * leg_m
                state, draw = _uniform(state)

                if line < 0:
                    segment = ~line
                    if order == 0 and taken[segment]:
                        continue
                    chance = (
                        geometry.segments[segment, IMPORTANCE] / sampling.minor_importance * (_MINOR_ROAD_M / at_m) ** 2
                    )
                    chance = min(1.0, max(_LEAST_ROAD_CHANCE, chance * max(1.0, weight * unabsorbed)))
                    if draw < chance:
                        integrals, last_top, free = to_source(
                            geometry, sampling, profile, (integrals, last_top, free), (segment, at_m, x, y), ux, uy
                        )
                        sine = max(sampling.least_sine, crossing_sine(geometry, segment, (ux, uy)))
                        length_m = weight / chance * at_m * spread / sine
                        count = record(
                            geometry,
                            scratch,
                            sampling,
                            found,
                            count,
                            (free, reflector, order),
                            segment,
                            length_m,
                            (ux, uy),
                        )
                    continue

                (integrals, last_top, free), top_m, normal_x, normal_y = to_wall(
                    geometry, sampling, profile, (integrals, last_top, free), (line, at_m, x, y), ux, uy
                )
                facing, height_m = ux * normal_x + uy * normal_y, top_m - integrals[4]
                leaving = geometry.walls[line, SOLID] and facing > 0
                before, material = hull_before(profile, last_top, at_m, top_m), int(geometry.walls[line, MATERIAL])
                if order == 0 and passed_m == 0 and height_m > 0:
                    found.horizon[index, 0], found.horizon[index, 1] = at_m, top_m - datum_m

                left = unabsorbed * geometry.reflectance[material, _BAND_1_KHZ]
                canyon = canyons + (passed_m > min(low_m, _LOW_WALL_SHARE * height_m))
                range_m = (
                    sampling.canyon_range_m if canyon else sampling.reflected_range_m if order else sampling.range_m
                )
                focus = min(1.0, sampling.branch_range_m / at_m) * (thinner if canyon > canyons else thinned)
                chance = min(1.0, weight * left * focus)
                reflects = (draw < chance) & (not leaving) & (height_m > 0) & (at_m < range_m) & may_branch
                if (
                    reflects
                    and depth < _MAX_BRANCHES
                    and not (order == 0 and _is_own_wall(geometry, line, receiver, normal_x, normal_y))
                ):
                    set_point(profile, free, (at_m, float(material), height_m, 0.0, 0.0), top_m, reflector, NONE)
                    x, y = x - ux * _BACK_OFF_M, y - uy * _BACK_OFF_M
                    start = (x, y, ux - 2 * facing * normal_x, uy - 2 * facing * normal_y)
                    reach_m = _reach_under_m(geometry, profile, before, free, start, min(end_m, range_m))
                    history = (last_top, free, order + 1, canyon)
                    depth = _push(branches, depth, start, integrals, history, (weight / chance, left, reach_m))
                    free += 1
                if _hides_a_reflector(profile, reflector, before, at_m, top_m) or free + 4 > PROFILE_POINTS:
                    end_m = 0.0
                    break
                set_point(profile, free, integrals, top_m, before, last_top)
                last_top, free, passed_m = free, free + 1, max(passed_m, height_m)
            from_m, stride_m = from_m + stride_m, 2 * stride_m
    return count


@compiled_part
def trace_rays(
    geometry: Geometry,
    scratch: Scratch,
    sampling: Sampling,
    receiver: Receiver,
    taken: Bools,
    seed: int,
    found: Paths,
    count: int,
) -> int:
    """Segments that are `taken` have their direct paths already. Returns the new count of paths."""
    branches = np.empty((_MAX_BRANCHES, _BRANCH_COLUMNS))
    _, phase = _uniform(_uniform(seed)[0])
    first_angle = math.atan2(receiver.normal_y, receiver.normal_x)
    for index in range(sampling.rays):
        state = _wrapped(seed + index, 0x2545F4914F6CDD1D, 0)
        ray = (index, first_angle + (index + phase) * 2 * math.pi / sampling.rays, state ^ (state >> 29))
        count = _trace_ray(geometry, scratch, sampling, receiver, taken, branches, found, count, ray)
    return count
