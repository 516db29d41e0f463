"""A rough look at the paths to a point, and the features from which trees correct it.

Every feature is a ratio or a shape, so scaling all traffic scales the result exactly.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from quietside.acoustics.arrivals import Arrivals, Effort, Receiver
from quietside.acoustics.emission import vehicles_per_metre
from quietside.acoustics.following import follow_roads
from quietside.acoustics.ground import BANDS
from quietside.acoustics.roads import A_GAINS, CATEGORIES, Roads
from quietside.acoustics.tracing import FULL_EFFORT, NEAR_M, trace
from quietside.acoustics.world import IMPORTANCE, X0, X1, Y0, Y1, World
from quietside.arrays import Bools, Floats
from quietside.compiled import compiled
from quietside.exposure.surrogate.enclosure import road_enclosure
from quietside.exposure.surrogate.surroundings import (
    RINGS,
    RINGS_M,
    WALL_REACHES_M,
    Surroundings,
    free_field,
    gather,
    wall_density,
)

SURVEY_EFFORT = FULL_EFFORT._replace(
    point_range_m=60.0,
    sources_per_distance=6.0,
    rays=48,
    max_order=6,
    max_canyons=0,
    branch_range_m=30.0,
    minor_importance=5.0,
    least_sine=0.15,
    ground_step=0.1,
)
GLANCE_EFFORT = SURVEY_EFFORT._replace(
    range_m=700.0, point_range_m=40.0, sources_per_distance=3.0, rays=16, max_order=1
)
"""Enough to tell which of a dwelling's façades may be the loudest or the quietest."""

MEAN_FAVOURABLE = 0.75
MEAN_WEATHER = np.array([1 - MEAN_FAVOURABLE, MEAN_FAVOURABLE])
NEAR, FAR = 0, 1

_KINDS = ("in_view", "over_roofs", "reflected", "reflected_over_roofs")
_WALLS_WITHIN_M = np.array([6.0, 12.0, 25.0, 50.0, 120.0])
_DENSE_SCENE_LINES = 220_000
_MOST_RAYS_FACTOR = 6
_LEAST_SHARE = 1e-5
_LEAST_UNSEEN_SCALE = 0.3

POINT_FEATURES = (
    *(f"{kind}_{ring}" for kind in _KINDS for ring in RINGS),
    *(f"free_field_{ring}" for ring in RINGS),
    *(f"enclosed_roads_{ring}" for ring in RINGS),
    *_KINDS,
    "free_field",
    "enclosed_roads",
    "echo_in_view",
    "far_odds",
    "favourable_gain",
    "far_favourable_gain",
    "mean_order",
    "largest_ray",
    "ray_noise",
    "ray_count",
    "low_frequency",
    "high_frequency",
    "heavy_share",
    "screened_low_frequency",
    "speed",
    *(f"{kind}_{ring}" for kind in ("all_roads", "all_enclosed_roads", "all_roads_over_sampled") for ring in RINGS),
    "all_distant_roads",
    "all_distant_enclosed_roads",
    "all_roads_as_sampled",
    *(f"wall_density_{metres:.0f}" for metres in WALL_REACHES_M),
    *(f"walls_within_{metres:.0f}" for metres in _WALLS_WITHIN_M),
    "mean_wall_distance",
    "mean_wall_height",
    "wall_height_spread",
    "mean_elevation",
    "low_horizon",
    "height",
    "on_facade",
)


class Traffic(NamedTuple):
    """A scene's roads, in the form that the features read."""

    roads: Roads
    vehicles_per_m: Floats
    """[section, category], if a day's flow passed in one hour."""
    a_power: Floats
    """[section, category, octave]: A-weighted power of one vehicle."""
    a_power_per_m: Floats
    """[section, octave], of all vehicles."""
    piece_m: Floats
    enclosure: Floats
    """Per piece: how much its street echoes."""
    surroundings: Surroundings


def prepare_traffic(world: World, roads: Roads) -> Traffic:
    density = vehicles_per_metre(roads.daily_flow, roads.speed_kmh)
    a_power = roads.power * A_GAINS
    piece_m = np.hypot(world.pieces[:, X1] - world.pieces[:, X0], world.pieces[:, Y1] - world.pieces[:, Y0])
    per_m, enclosure = (a_power * density[..., None]).sum(axis=1), road_enclosure(world)
    surroundings = gather(world, per_m.sum(axis=1)[roads.section] * piece_m, enclosure)
    return Traffic(roads, density, a_power, per_m, piece_m, enclosure, surroundings)


class Survey(NamedTuple):
    """Energies are A-weighted, at a day's flow per hour."""

    arrivals: Arrivals
    near: Bools
    """Per path: whether its road is near enough for single vehicles to count."""
    gain: Floats
    """Per path: the A-weighted gain for its road's traffic, in mean weather."""
    energy: Floats
    """[NEAR or FAR, category, condition]."""
    features: Floats


@compiled
def _horizon_features(horizon: Floats, receiver: Receiver) -> Floats:
    distance_m, top_m = horizon[:, 0].astype(np.float64), horizon[:, 1].astype(np.float64)
    weight = 1 / (distance_m + 10)
    mean_top_m = (top_m * weight).sum() / weight.sum()
    elevation = np.arctan2(top_m - receiver.height_m, distance_m)
    within = np.array([(distance_m < limit_m).mean() for limit_m in _WALLS_WITHIN_M])
    rest = [
        np.log(distance_m + 1).mean(),
        mean_top_m,
        math.sqrt(((top_m - mean_top_m) ** 2 * weight).sum() / weight.sum()),
        elevation.mean(),
        (elevation < 0.1).mean(),
        receiver.height_m,
        1.0 * receiver.on_facade,
    ]
    return np.concatenate((within, np.array(rest)))


@compiled
def _against_all_roads(every: Floats, by_kind: Floats) -> Floats:
    """The free field of all roads, its ratio to that of the sampled ones, and the energy if that ratio were made 1."""
    ratio = (every[0] + _LEAST_SHARE) / (by_kind[-2] + 0.1 * every[0] + _LEAST_SHARE)
    received = by_kind[: len(_KINDS)].sum(axis=0)
    sums = [every[0, 1:].sum(), every[1, 1:].sum(), received[0] + (received[1:] * ratio[1:]).sum()]
    return np.concatenate((every.ravel(), ratio, np.array(sums)))


@compiled
def far_odds(near: float, far: float) -> float:
    """The energy of the far roads over that of the near ones, kept finite."""
    least = _LEAST_SHARE * (near + far) + 1e-30
    return (far + least) / (near + least)


@compiled
def summarise(pieces: Floats, traffic: Traffic, receiver: Receiver, arrivals: Arrivals) -> Survey:
    energy = np.zeros((2, CATEGORIES, 2))
    by_kind = np.zeros((len(_KINDS) + 2, len(RINGS)))  # the last two rows: free field, and weighted by enclosure
    spectrum = np.zeros(BANDS)
    near, broadband = np.empty(len(arrivals.piece), np.bool_), np.empty(len(arrivals.piece))
    echo = orders = largest = squares = screened_low = speeds = 0.0
    for path, piece in enumerate(arrivals.piece):
        section, length_m, distance_m = traffic.roads.section[piece], arrivals.length_m[path], arrivals.distance_m[path]
        x = (pieces[piece, X0] + pieces[piece, X1]) / 2 - receiver.x_m
        y = (pieces[piece, Y0] + pieces[piece, Y1]) / 2 - receiver.y_m
        near[path] = x * x + y * y < NEAR_M**2
        for category in range(CATEGORIES):
            for condition in range(2):
                vehicle = 0.0
                for band in range(BANDS):
                    vehicle += traffic.a_power[section, category, band] * arrivals.gain[path, condition, band]
                energy[NEAR if near[path] else FAR, category, condition] += (
                    vehicle * traffic.vehicles_per_m[section, category] * length_m
                )
        received = emitted = 0.0
        for band in range(BANDS):
            gain = arrivals.gain[path, 0, band] * (1 - MEAN_FAVOURABLE) + arrivals.gain[path, 1, band] * MEAN_FAVOURABLE
            spectrum[band] += traffic.a_power_per_m[section, band] * length_m * gain
            received += traffic.a_power_per_m[section, band] * length_m * gain
            if band == 2 and arrivals.screened[path]:
                screened_low += received
            emitted += traffic.a_power_per_m[section, band] * length_m
        ring = np.searchsorted(RINGS_M, distance_m)
        by_kind[2 * (arrivals.order[path] > 0) + arrivals.screened[path], ring] += received
        if arrivals.order[path] == 0:
            by_kind[-2, ring] += emitted / (2 * math.pi * (distance_m**2 + receiver.height_m**2))
        if arrivals.screened[path]:
            by_kind[-1, ring] += received * traffic.enclosure[piece]
        else:
            echo += received * traffic.enclosure[piece]
        orders += received * arrivals.order[path]
        speeds += received * traffic.roads.speed_kmh[section, 0]
        broadband[path] = received / (emitted + 1e-9)
        if path >= arrivals.point_sources:
            largest, squares = max(largest, received), squares + received * received

    total = max(spectrum.sum(), 1e-9)
    mixed = energy[:, :, 0] * (1 - MEAN_FAVOURABLE) + energy[:, :, 1] * MEAN_FAVOURABLE
    shares = np.concatenate((by_kind.ravel(), by_kind.sum(axis=1), np.array([echo]))) / total
    ratios = [
        far_odds(mixed[NEAR].sum(), mixed[FAR].sum()),
        energy[:, :, 1].sum() / (energy[:, :, 0].sum() + 1e-9),
        energy[FAR, :, 1].sum() / (energy[FAR, :, 0].sum() + 1e-9),
        orders / total,
        largest / total,
        math.sqrt(squares) / total,
        float(len(arrivals.horizon)),
        spectrum[:3].sum() / total,
        spectrum[5:].sum() / total,
        mixed[:, 1:].sum() / total,
        screened_low / (by_kind[1].sum() + by_kind[3].sum() + 1e-9),
        speeds / total,
    ]
    unseen = _against_all_roads(free_field(traffic.surroundings, receiver) / total, by_kind / total)
    levels_db = 10 * np.log10(np.maximum(np.concatenate((shares, np.array(ratios), unseen)), _LEAST_SHARE))
    walls = wall_density(traffic.surroundings, receiver)
    features = np.concatenate((levels_db, walls, _horizon_features(arrivals.horizon, receiver)))
    return Survey(arrivals, near, broadband, energy, features.astype(np.float32))


@compiled
def unseen_scale(in_view: float, unseen: float, corrected: float) -> float:
    """The survey is exact for roads in plain view, so a correction of the total falls on the other paths."""
    return max((corrected - in_view) / (unseen + 1e-9), _LEAST_UNSEEN_SCALE)


@compiled
def path_energy(traffic: Traffic, survey: Survey, correction_db: float) -> Floats:
    """What each path adds to the corrected sound."""
    arrivals = survey.arrivals
    energy = survey.gain * arrivals.length_m
    for path, piece in enumerate(arrivals.piece):
        energy[path] *= traffic.a_power_per_m[traffic.roads.section[piece]].sum()
    unseen = arrivals.screened | (arrivals.order > 0)
    scale = unseen_scale(energy[~unseen].sum(), energy[unseen].sum(), energy.sum() * 10 ** (correction_db / 10))
    return np.where(unseen, scale * energy, energy)


@compiled
def survey_paths(world: World, roads: Roads, receiver: Receiver, effort: Effort) -> Arrivals:
    """The seed is fixed and the rays start at the receiver's normal, so moving or turning a scene changes nothing."""
    return follow_roads(world, roads.stroke, receiver, effort, trace(world, receiver, effort, 0))


def effort_in(world: World, effort: Effort) -> Effort:
    """Where there are few walls and roads, rays are cheap and each finds less, so there are more of them.

    Roads count as minor against the scene's own, so that scaling all flows samples the very same paths.
    """
    typical = float(np.sqrt(world.pieces[:, IMPORTANCE].astype(float)).sum() / max(len(world.pieces), 1)) ** 2
    effort = effort._replace(minor_importance=effort.minor_importance * max(typical, 1e-12))
    emptiness = _DENSE_SCENE_LINES / (len(world.walls) + len(world.pieces) + _DENSE_SCENE_LINES / _MOST_RAYS_FACTOR)
    return effort._replace(rays=max(effort.rays, 8 * round(effort.rays * emptiness / 8)))


@compiled
def _survey(world: World, traffic: Traffic, receiver: Receiver, effort: Effort) -> Survey:
    return summarise(world.pieces, traffic, receiver, survey_paths(world, traffic.roads, receiver, effort))


def survey_points(world: World, traffic: Traffic, receivers: Sequence[Receiver]) -> list[Survey]:
    effort = effort_in(world, SURVEY_EFFORT)
    return [_survey(world, traffic, receiver, effort) for receiver in receivers]


@compiled
def _glance(world: World, traffic: Traffic, receivers: Floats, effort: Effort) -> tuple[Floats, Floats]:
    energy = np.empty((len(receivers), 2, CATEGORIES, 2))
    features = np.empty((len(receivers), len(POINT_FEATURES)), np.float32)
    for row, (x_m, y_m, height_m, normal_x, normal_y, on_facade) in enumerate(receivers):
        survey = _survey(world, traffic, Receiver(x_m, y_m, height_m, normal_x, normal_y, on_facade > 0), effort)
        energy[row], features[row] = survey.energy, survey.features
    return energy, features


def glance_at(world: World, traffic: Traffic, receivers: Sequence[Receiver]) -> tuple[Floats, Floats]:
    """The `energy` and the `features` of a much rougher survey of each point."""
    return _glance(
        world, traffic, np.array(receivers, float).reshape(-1, len(Receiver._fields)), effort_in(world, GLANCE_EFFORT)
    )
