"""From the sound of trains at a home's façades to its rail columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from quietside.acoustics.passby import FLOOR_ENERGY
from quietside.acoustics.paths import Receiver
from quietside.acoustics.train_peaks import peak_energy
from quietside.exposure.estimates import RAIL_VALUES
from quietside.exposure.options import Conditions, Options
from quietside.exposure.rail_engines import RailEngine, RailSound
from quietside.exposure.uncertainty import STANDARD_DEVIATIONS
from quietside.indicators.catalogue import FLOOR_DB
from quietside.indicators.daily import HOURS, map_levels_db
from quietside.indicators.decibels import A_GAINS, to_db, to_energy
from quietside.scene.scene import Railway, Scene
from quietside.support.arrays import Floats, Ints
from quietside.surrogate.features import MEAN_WEATHER
from quietside.traffic.trains import FREIGHT, ORIGINS, PASSENGER

EMISSION_SD_DB = 3.0
"""Assumed, for the rolling stock, the roughness of the rails and the speed."""

_LEAST_TRAINS = 0.5
"""A day on its line, for a sort of train to set the highest level."""
_TRACKS = 5


class RailAtHomes(NamedTuple):
    """NaN, or empty, for a home with no track in range."""

    values: Floats
    """[home, RAIL_VALUES]."""
    hours_db: Floats
    """[home, side, hour]: LAeq at the façades of the roads."""
    tracks: list[list[list[dict[str, Any]]]]
    """[home, side]: those that are heard most, if they are asked for."""


def _by_path(railway: Railway, sound: RailSound) -> tuple[Ints, Floats]:
    """Each path's section, and as [path, sort] the energy of a train there, times the length that it stands for."""
    paths, section = sound.paths, railway.sources.section[sound.paths.segment]
    gain_m = MEAN_WEATHER @ paths.gain * A_GAINS * (sound.gain * paths.length_m[:, None])
    return section, (railway.sources.power[section] * gain_m[:, None]).sum(axis=2)


def _heard(railway: Railway, section: Ints, per_train: Floats) -> Floats:
    """[path, sort], in proportion to the energy."""
    return per_train * railway.sources.daily_flow[section] / railway.sources.speed_kmh[section]


def _of_the_loudest_side(scene: Scene, sound: RailSound, conditions: Conditions) -> list[float]:
    """The highest level, the trains at night, and half the width of the intervals."""
    railway, paths = scene.railway, sound.paths
    section, per_train = _by_path(railway, sound)
    heard, about = _heard(railway, section, per_train), railway.sections
    if not heard.any():
        return [FLOOR_DB, 0.0, 0.0]
    per_train *= about.on_line[section] >= min(_LEAST_TRAINS, about.on_line[section].max())
    length_m = np.clip(
        paths.length_m, railway.segment_m[paths.segment], paths.distance_m + railway.segment_m[paths.segment]
    )
    peaks = [
        peak_energy(railway.place_m[paths.segment], length_m, one, about.train_m[section[one.argmax()], sort])
        for sort, one in enumerate(per_train.T)
        if one.any()
    ]
    loudest = np.bincount(section, heard.sum(axis=1)).argmax()
    at_night = conditions.periods.by_hour(0, 0, 1) @ conditions.hour_shares(railway.sources.kinds)
    flow_sd_db = (heard * about.flow_sd_db[section]).sum() / heard.sum()
    return [
        float(to_db(max([FLOOR_ENERGY, *peaks]))),
        about.on_line[loudest] @ at_night[railway.sources.kind[loudest]],
        STANDARD_DEVIATIONS * np.sqrt(flow_sd_db**2 + EMISSION_SD_DB**2 + sound.sd_db**2),
    ]


def _loudest_tracks(railway: Railway, sound: RailSound) -> list[dict[str, Any]]:
    """Ways of one name and kind count as one line, which its most audible section describes."""
    about, (section, per_train) = railway.sections, _by_path(railway, sound)
    energy, lines = np.bincount(section, _heard(railway, section, per_train).sum(axis=1)), dict[Any, Any]()
    for one in np.argsort(-energy, kind="stable")[: np.count_nonzero(energy)].tolist():
        described = {
            "name": str(about.name[one]) or None,
            "osm_id": str(about.osm_id[one]),
            "railway": str(about.railway[one]),
            "passenger_trains": round(float(about.on_line[one, PASSENGER]), 1),
            "freight_trains": round(float(about.on_line[one, FREIGHT]), 1),
            "passenger_trains_from": ORIGINS[about.origin[one, PASSENGER]],
            "freight_trains_from": ORIGINS[about.origin[one, FREIGHT]],
            "speed_kmh": round(float(railway.sources.speed_kmh[one, PASSENGER])),
            "share": 0.0,
        }
        lines.setdefault((about.railway[one], about.name[one] or about.osm_id[one]), described)["share"] += energy[one]
    ranked = sorted(lines.values(), key=lambda line: -line["share"])[:_TRACKS]
    return [line | {"share": round(float(line["share"] / energy.sum()), 3)} for line in ranked]


def rail_at_homes(
    engine: RailEngine,
    scene: Scene,
    points_m: Floats,
    candidates: Sequence[Sequence[Receiver]],
    sides: Sequence[Sequence[Receiver]],
    options: Options,
) -> RailAtHomes:
    """Rows with the same place share the work. The factors on road traffic do not apply."""
    values, hours_db = (
        np.full((len(sides), len(RAIL_VALUES)), np.nan),
        np.full((len(sides), len(options.facades), HOURS), np.nan),
    )
    values[:, -2:], tracks = scene.rail_and_airport_m(points_m), [[list[Any]() for _ in home] for home in sides]
    rows = np.flatnonzero(np.isfinite(values[:, -2]))
    if not len(rows):
        return RailAtHomes(values, hours_db, tracks)
    conditions, kinds = replace(options.conditions, traffic_scale=1.0), scene.railway.sources.kinds
    homes: dict[Any, int] = {}
    of_row = [
        homes.setdefault((tuple(candidates[row]), tuple(sides[row]), values[row, -2]), len(homes))
        for row in rows.tolist()
    ]
    wanted = [[*ends, *(engine.likeliest(scene, home, conditions) if home[1:] else home)] for home, ends, _ in homes]
    points = list(dict.fromkeys(point for home in wanted for point in home))
    sounds, weights = (
        dict(zip(points, engine.sounds(scene, points, conditions), strict=True)),
        conditions.lden_weights(kinds),
    )
    lden_energy = {point: (one.energy * weights).sum() + 1e-30 for point, one in sounds.items()}
    chosen = [sounds[max(home, key=lden_energy.__getitem__)] for home in wanted]
    loudest = engine.refined(scene, chosen, np.array([rail_m for *_, rail_m in homes]))

    def at_side(point: Receiver, most: RailSound) -> Floats:
        """None is louder than the most exposed."""
        if point == most.receiver:
            return most.energy
        return sounds[point].energy * min(1, (most.energy * weights).sum() / lden_energy[point])

    energy = [
        [most.energy, most.map_energy(), *(at_side(one, most) for one in ends)]
        for most, (_, ends, _) in zip(loudest, homes, strict=True)
    ]
    laeq_db = conditions.hourly_laeq_db(np.array(energy), kinds)
    levels_db = map_levels_db(laeq_db[:, :2], conditions.periods).reshape(len(homes), -1)
    values[rows, :-2] = np.hstack([levels_db, [_of_the_loudest_side(scene, one, conditions) for one in loudest]])[
        of_row
    ]
    hours_db[rows] = laeq_db[of_row, 2:]
    for row in rows.tolist() if options.explain else ():
        tracks[row] = [_loudest_tracks(scene.railway, sounds[point]) for point in sides[row]]
    return RailAtHomes(values, hours_db, tracks)


def total_db(road_db: Floats, rail_db: Floats, floor_db: Floats | float = FLOOR_DB) -> Floats:
    """The energy sum. The floor counts once, and without trains the level is exactly the road's."""
    return np.where(np.isnan(rail_db), road_db, to_db(to_energy(road_db) + (to_energy(rail_db) - to_energy(floor_db))))
