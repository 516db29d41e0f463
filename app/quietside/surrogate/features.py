"""From the sparse paths to a receiver to the features from which trees correct their sum.

Every feature is a ratio or a shape, so scaling all traffic scales the result exactly.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from quietside.acoustics.geometry import WALL_LOSS, X0, X1, Y0, Y1, Geometry, Z
from quietside.acoustics.ground import BANDS, elevation_m
from quietside.acoustics.paths import Paths, Receiver
from quietside.acoustics.sources import Sources, vehicles_per_metre
from quietside.acoustics.tracing import MAP_REFLECTIONS, MAP_WALL_ABSORPTION, NEAR_M
from quietside.indicators.decibels import A_GAINS, to_db
from quietside.support.arrays import Bools, Floats
from quietside.support.compiled import compiled, compiled_part
from quietside.surrogate.surroundings import (
    CANYON,
    ENCLOSED,
    RELIEF_REACHES_M,
    RINGS,
    RINGS_M,
    WALL_BEHIND,
    WALL_REACHES_M,
    Surroundings,
    find_surroundings,
    free_field,
    relief_around,
    road_enclosure,
    wall_density,
)

MEAN_FAVOURABLE = 0.75
"""The share of favourable conditions at which features are taken: that of the evening, between day's and night's."""
MEAN_WEATHER = np.array([1 - MEAN_FAVOURABLE, MEAN_FAVOURABLE])
NEAR, FAR = 0, 1

_IN_VIEW, _OVER_ROOFS, _REFLECTED, _REFLECTED_OVER_ROOFS = range(4)
_ORDERS = 4
_MAP_GAIN = (1 - MAP_WALL_ABSORPTION) / (1 - WALL_LOSS)
_WALLS_WITHIN_M = np.array([6.0, 12.0, 25.0, 50.0, 120.0])
_LEAST_SHARE = 1e-5

_BY_TYPE = ("in_view", "over_roofs", "reflected", "reflected_over_roofs", "free_field", "enclosed_roads")


def feature_record(*fields: str | tuple[str, Sequence[object]]) -> tuple[Any, tuple[str, ...]]:
    """A record type through which a row of float32 is filled in by name, and the names of the row's columns.

    A pair such as `("in_view_", RINGS)` is one field that holds an array, with a column for each label.
    """
    record = np.dtype([(one, "f4") if isinstance(one, str) else (one[0], "f4", len(one[1])) for one in fields])
    names = ([one] if isinstance(one, str) else [f"{one[0]}{label}" for label in one[1]] for one in fields)
    return record, tuple(name for some in names for name in some)


_POINT, POINT_FEATURES = feature_record(
    *((f"{name}_", RINGS) for name in _BY_TYPE),
    *(*_BY_TYPE, "echo_in_view", ("reflected_order_", range(1, _ORDERS + 1))),
    *("wall_behind_in_view", "canyon_in_view", "wall_behind_over_roofs", "canyon_over_roofs", "screened_open_roads"),
    *("map_total", "map_in_view", "map_over_roofs", "map_reflected", "map_reflected_over_roofs"),
    *("map_beyond_150", "map_beyond_500", "map_wall_behind_in_view", "map_wall_behind_over_roofs"),
    *("map_favourable_gain", "map_ray_noise", "far_odds", "favourable_gain", "far_favourable_gain"),
    *("mean_order", "largest_ray", "ray_noise", "ray_count"),
    *("low_frequency", "high_frequency", "heavy_share", "screened_low_frequency", "speed"),
    *((name, RINGS) for name in ("all_roads_", "all_enclosed_roads_", "all_roads_over_sampled_")),
    *("all_distant_roads", "all_distant_enclosed_roads", "all_roads_as_sampled"),
    *(("wall_density_", WALL_REACHES_M.astype(int).tolist()), ("walls_within_", _WALLS_WITHIN_M.astype(int).tolist())),
    *("mean_wall_distance", "mean_wall_height", "wall_height_spread", "mean_elevation", "low_horizon"),
    *("height", "on_facade", "roads_above"),
    *((name, RELIEF_REACHES_M.astype(int).tolist()) for name in ("ground_rise_", "ground_spread_")),
)


class SourceTerms(NamedTuple):
    """A scene's sources, in the form that the features read."""

    sources: Sources
    vehicles_per_m: Floats
    """[section, source], if a day's flow passed in one hour."""
    a_power: Floats
    """[section, source, octave]: A-weighted power of one vehicle."""
    power_db: Floats
    """[section, source]: its level."""
    a_power_per_m: Floats
    """[section, octave], of all vehicles."""
    segment_m: Floats
    enclosure: Floats
    """`road_enclosure`."""
    surroundings: Surroundings


def prepare_sources(geometry: Geometry, sources: Sources) -> SourceTerms:
    density, ends = vehicles_per_metre(sources.daily_flow, sources.speed_kmh), geometry.segments
    a_power, segment_m = sources.power * A_GAINS, np.hypot(ends[:, X1] - ends[:, X0], ends[:, Y1] - ends[:, Y0])
    per_m, enclosure = (a_power * density[..., None]).sum(axis=1), road_enclosure(geometry)
    around = find_surroundings(geometry, per_m.sum(axis=1)[sources.section] * segment_m, enclosure[:, 0, ENCLOSED])
    return SourceTerms(
        sources, density, a_power, to_db(a_power.sum(axis=2) + 1e-30), per_m, segment_m, enclosure, around
    )


class PathSummary(NamedTuple):
    """The sparse paths to one receiver, summed. Energies are A-weighted, at a day's flow per hour."""

    paths: Paths
    near: Bools
    """Per path: whether its road is near enough for single vehicles to count."""
    gain: Floats
    """Per path: the A-weighted gain for its road's traffic, in mean weather."""
    energy: Floats
    """[NEAR or FAR, kind, condition]."""
    map_energy: Floats
    """[kind, condition], under the map convention."""
    features: Floats


@compiled_part
def _db(ratio: Any) -> Any:
    """Rounded, or trees would split on the rounding errors of shares that are exactly 1."""
    return np.rint(1e5 * np.log10(np.maximum(ratio, _LEAST_SHARE))) / 1e4


@compiled_part
def far_odds(near: float, far: float) -> float:
    """The energy of the far roads over that of the near ones, kept finite."""
    least = _LEAST_SHARE * (near + far) + 1e-30
    return (far + least) / (near + least)


@compiled_part
def _horizon_features(row: Any, horizon: Floats, receiver: Receiver) -> None:
    distance_m, top_m = horizon[:, 0].astype(np.float64), horizon[:, 1].astype(np.float64)
    weight = 1 / (distance_m + 10)
    mean_top_m = (top_m * weight).sum() / weight.sum()
    elevation = np.arctan2(top_m - receiver.height_m, distance_m)
    for index, limit_m in enumerate(_WALLS_WITHIN_M):
        row.walls_within_[index] = (distance_m < limit_m).mean()
    row.mean_wall_distance, row.mean_wall_height = np.log(distance_m + 1).mean(), mean_top_m
    row.wall_height_spread = math.sqrt(((top_m - mean_top_m) ** 2 * weight).sum() / weight.sum())
    row.mean_elevation, row.low_horizon = elevation.mean(), (elevation < 0.1).mean()
    row.height, row.on_facade, row.ray_count = receiver.height_m, receiver.on_facade, _db(float(len(horizon)))


@compiled_part
def _ring_features(row: Any, by_type: Floats, sampled: Floats, enclosed: Floats, every: Floats) -> None:
    """Shares by ring: of each type of path, and of the free field of the sampled roads and of all roads.

    `all_roads_as_sampled` is the energy if the sampled roads of each ring had the power of all its roads.
    """
    row.in_view_[:], row.over_roofs_[:] = _db(by_type[_IN_VIEW]), _db(by_type[_OVER_ROOFS])
    row.reflected_[:], row.reflected_over_roofs_[:] = _db(by_type[_REFLECTED]), _db(by_type[_REFLECTED_OVER_ROOFS])
    row.free_field_[:], row.free_field = _db(sampled), _db(sampled.sum())
    row.enclosed_roads_[:], row.enclosed_roads = _db(enclosed), _db(enclosed.sum())
    ratio, received = (every[0] + _LEAST_SHARE) / (sampled + 0.1 * every[0] + _LEAST_SHARE), by_type.sum(axis=0)
    row.all_roads_[:], row.all_distant_roads = _db(every[0]), _db(every[0, 1:].sum())
    row.all_enclosed_roads_[:], row.all_distant_enclosed_roads = _db(every[1]), _db(every[1, 1:].sum())
    row.all_roads_over_sampled_[:] = _db(ratio)
    row.all_roads_as_sampled = _db(received[0] + (received[1:] * ratio[1:]).sum())


@compiled_part
def _weather_features(row: Any, energy: Floats, map_energy: Floats, is_heavy: Bools, total: float) -> None:
    mixed = energy[:, :, 0] * (1 - MEAN_FAVOURABLE) + energy[:, :, 1] * MEAN_FAVOURABLE
    row.far_odds = _db(far_odds(mixed[NEAR].sum(), mixed[FAR].sum()))
    row.heavy_share = _db((mixed * is_heavy).sum() / total)
    row.favourable_gain = _db(energy[:, :, 1].sum() / (energy[:, :, 0].sum() + 1e-9))
    row.far_favourable_gain = _db(energy[FAR, :, 1].sum() / (energy[FAR, :, 0].sum() + 1e-9))
    row.map_favourable_gain = _db(map_energy[:, 1].sum() / (map_energy[:, 0].sum() + 1e-9))


@compiled
def summarise(geometry: Geometry, terms: SourceTerms, receiver: Receiver, paths: Paths) -> PathSummary:
    """One pass over the paths sums their energy in every way that a feature needs."""
    segments, ground_m = geometry.segments, elevation_m(geometry.ground, receiver.x_m, receiver.y_m)
    sources, kinds = terms.sources, len(terms.sources.kinds.is_heavy)
    energy, map_energy, spectrum = np.zeros((2, kinds, 2)), np.zeros((kinds, 2)), np.zeros(BANDS)
    by_type, map_by_type, by_order = np.zeros((4, len(RINGS))), np.zeros(4), np.zeros(_ORDERS)
    sampled, enclosed = np.zeros(len(RINGS)), np.zeros(len(RINGS))
    wall_behind, direct_wall_behind, canyon = np.zeros(2), np.zeros(2), np.zeros(2)  # in view, or screened
    near, broadband = np.empty(len(paths.segment), np.bool_), np.empty(len(paths.segment))
    echo = orders = largest = squares = screened_low = speeds = open_roads = roads_above = 0.0
    map_sum = map_squares = map_beyond_150 = map_beyond_500 = 0.0
    for path, segment in enumerate(paths.segment):
        section, length_m, distance_m = sources.section[segment], paths.length_m[path], paths.distance_m[path]
        x = (segments[segment, X0] + segments[segment, X1]) / 2 - receiver.x_m
        y = (segments[segment, Y0] + segments[segment, Y1]) / 2 - receiver.y_m
        near[path] = x * x + y * y < NEAR_M**2
        order, screened = int(paths.order[path]), int(paths.screened[path])
        map_gain = 1.0 if order == 0 else _MAP_GAIN if order == MAP_REFLECTIONS else 0.0
        dx, dy = segments[segment, X1] - segments[segment, X0], segments[segment, Y1] - segments[segment, Y0]
        enclosure = terms.enclosure[segment, int(dy * x > dx * y)]
        for source in range(sources.kind.shape[1]):
            if terms.vehicles_per_m[section, source] == 0:
                continue
            for condition in range(2):
                vehicle = 0.0
                for band in range(BANDS):
                    vehicle += terms.a_power[section, source, band] * paths.gain[path, condition, band]
                vehicle *= terms.vehicles_per_m[section, source] * length_m
                energy[NEAR if near[path] else FAR, sources.kind[section, source], condition] += vehicle
                map_energy[sources.kind[section, source], condition] += vehicle * map_gain
        received = emitted = 0.0
        for band in range(BANDS):
            gain = paths.gain[path, 0, band] * (1 - MEAN_FAVOURABLE) + paths.gain[path, 1, band] * MEAN_FAVOURABLE
            spectrum[band] += terms.a_power_per_m[section, band] * length_m * gain
            received += terms.a_power_per_m[section, band] * length_m * gain
            if band == 2 and screened:  # up to 250 Hz
                screened_low += received
            emitted += terms.a_power_per_m[section, band] * length_m
        ring, path_type = np.searchsorted(RINGS_M, distance_m), _REFLECTED * (order > 0) + _OVER_ROOFS * screened
        by_type[path_type, ring] += received
        map_by_type[path_type] += received * map_gain
        map_sum += received * map_gain
        map_beyond_150 += received * map_gain * (ring > 1)
        map_beyond_500 += received * map_gain * (ring > 2)
        if order == 0:
            sampled[ring] += emitted / (2 * math.pi * (distance_m**2 + receiver.height_m**2))
            direct_wall_behind[screened] += received * enclosure[WALL_BEHIND]
        else:
            by_order[min(order, _ORDERS) - 1] += received
        if screened:
            enclosed[ring] += received * enclosure[ENCLOSED]
            open_roads += received * (enclosure[ENCLOSED] == 0)
        else:
            echo += received * enclosure[ENCLOSED]
        wall_behind[screened] += received * enclosure[WALL_BEHIND]
        canyon[screened] += received * enclosure[CANYON]
        roads_above += received * (segments[segment, Z] - ground_m) / (math.sqrt(x * x + y * y) + 10)
        orders += received * order
        speeds += received * sources.speed_kmh[section, 0]
        broadband[path] = received / (emitted + 1e-9)
        if path >= paths.point_sources:
            largest, squares = max(largest, received), squares + received * received
            map_squares += (received * map_gain) ** 2

    features = np.full(len(POINT_FEATURES), np.nan, np.float32)
    row, total, map_total = features.view(_POINT)[0], max(spectrum.sum(), 1e-9), map_sum + 1e-9
    every = free_field(terms.surroundings, receiver)
    _ring_features(row, by_type / total, sampled / total, enclosed / total, every / total)
    row.in_view, row.over_roofs, row.reflected, row.reflected_over_roofs = _db(by_type.sum(axis=1) / total)
    _weather_features(row, energy, map_energy, sources.kinds.is_heavy, total)
    row.roads_above = np.rint(1e3 * roads_above / total) / 1e3
    row.ground_rise_[:], row.ground_spread_[:] = relief_around(geometry, receiver)
    _horizon_features(row, paths.horizon, receiver)
    row.wall_density_[:] = wall_density(terms.surroundings, receiver)
    row.reflected_order_[:], row.mean_order = _db(by_order / total), _db(orders / total)
    row.echo_in_view, row.screened_open_roads, row.map_total = _db(np.array([echo, open_roads, map_sum]) / total)
    row.wall_behind_in_view, row.wall_behind_over_roofs = _db(wall_behind / total)
    row.canyon_in_view, row.canyon_over_roofs = _db(canyon / total)
    row.largest_ray, row.ray_noise = _db(largest / total), _db(math.sqrt(squares) / total)
    row.low_frequency, row.high_frequency = _db(spectrum[:3].sum() / total), _db(spectrum[5:].sum() / total)
    all_screened = by_type[_OVER_ROOFS].sum() + by_type[_REFLECTED_OVER_ROOFS].sum()
    row.screened_low_frequency, row.speed = _db(screened_low / (all_screened + 1e-9)), _db(speeds / total)
    map_db = _db(map_by_type / map_total)
    row.map_in_view, row.map_over_roofs = map_db[_IN_VIEW], map_db[_OVER_ROOFS]
    row.map_reflected, row.map_reflected_over_roofs = map_db[_REFLECTED], map_db[_REFLECTED_OVER_ROOFS]
    row.map_beyond_150, row.map_beyond_500 = _db(np.array([map_beyond_150, map_beyond_500]) / map_total)
    row.map_wall_behind_in_view, row.map_wall_behind_over_roofs = _db(direct_wall_behind / map_total)
    row.map_ray_noise = _db(math.sqrt(map_squares) / map_total)
    return PathSummary(paths, near, broadband, energy, map_energy, features)
