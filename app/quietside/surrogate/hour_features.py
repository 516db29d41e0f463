"""The features of an hour: each indicator as a simple theory of random traffic gives it, and what else bears on it.

The theory: for any level, vehicles louder than that are heard one at a time and come as a Poisson process, while the
quieter ones merge into a steady sound. That gives the share of the time above each total level, and so the rest.
Its rough constants are our own: they only shape a first guess, which the trees correct.
"""

import math
from typing import NamedTuple

import numpy as np

from quietside.acoustics.passby import FLOOR_ENERGY
from quietside.indicators.catalogue import EVENT_THRESHOLDS_DB, FLOOR_DB
from quietside.indicators.decibels import to_energy
from quietside.indicators.hourly import EVENT_GAP_S
from quietside.indicators.sleep import AGE_SHIFTS_DB, INTERVAL_S, awakening_probability
from quietside.support.arrays import Bools, Floats, Ints
from quietside.support.compiled import compiled, compiled_part
from quietside.surrogate.features import feature_record
from quietside.surrogate.vehicles import LEVELS, PASSING, PRESENT

DISTINCT_SHIFTS_DB, SHIFT_OF_AGE = np.unique(AGE_SHIFTS_DB, return_inverse=True)

_HOUR, HOUR_FEATURES = feature_record(
    *("laeq", "la05", "la10", "la50", "la90", "loudness_level"),
    *("la05_rise", "la10_rise", "la50_rise", "la90_rise", "far_rise", "peak_rise", "spread", "ripple"),
    *("present_below", "present_at", "present_above", "passing_at", "passing_above", "passing_far_above"),
    *("above_la50_3", "above_la50_10", "intermittent", "hour_heavy_share", "favourable"),
)
_THRESHOLD, THRESHOLD_FEATURES = feature_record(
    *("time", "events", "passing", "events_lower", "events_higher", "over_laeq", "over_la10", "over_la50", "over_la90")
)
_SLEEP, SLEEP_FEATURES = feature_record(
    "disturbed", "shift", "indoor_laeq", "indoor_la05", "indoor_la50", "indoor_peak"
)

_ENERGY = to_energy(np.arange(LEVELS))
_THRESHOLDS_DB = np.array(EVENT_THRESHOLDS_DB, float)
_TABLE_STEP_DB = 0.1
_AWAKENING = awakening_probability(np.arange(0, LEVELS + 20, _TABLE_STEP_DB))
_TINY = 1e-6


class HourFeatures(NamedTuple):
    """Shares are log-odds and rates are logarithms, as the trees' links expect them."""

    hour: Floats
    """[row, HOUR_FEATURES]."""
    threshold: Floats
    """[row, threshold, THRESHOLD_FEATURES]."""
    sleep: Floats
    """[row, distinct age shift, SLEEP_FEATURES]."""


class _Curve(NamedTuple):
    """By the level of a single vehicle."""

    total_db: Floats
    log_present: Floats
    """Of the vehicles at least that loud."""
    log_passing: Floats
    energy_above: Floats


@compiled_part
def _curve(counts: Floats, hour_share: Floats, steady: float) -> _Curve:
    present, passing = np.zeros(LEVELS), np.zeros(LEVELS)
    for kind, share in enumerate(hour_share):
        for level in range(LEVELS if share > 0 else 0):
            present[level] += counts[PRESENT, kind, level] * share
            passing[level] += counts[PASSING, kind, level] * share
    energy = present * _ENERGY
    energy_above = np.cumsum(energy[::-1])[::-1].copy()
    total_db = 10 * np.log10(steady + np.cumsum(energy) - energy + _ENERGY * 10**-0.05)
    return _Curve(
        total_db,
        np.log(np.cumsum(present[::-1])[::-1] + _TINY**2),
        np.log(np.cumsum(passing[::-1])[::-1] + _TINY),
        energy_above,
    )


@compiled_part
def _at(level_db: float, total_db: Floats, values: Floats) -> float:
    """Linear interpolation at one point, held at the ends."""
    after = min(max(int(np.searchsorted(total_db, level_db)), 1), LEVELS - 1)
    beyond = min(1.0, max(0.0, (level_db - total_db[after - 1]) / (total_db[after] - total_db[after - 1] + 1e-12)))
    return values[after - 1] + beyond * (values[after] - values[after - 1])


@compiled_part
def _log_odds(share: float) -> float:
    share = min(max(share, _TINY), 1 - 100 * _TINY)
    return math.log(share / (1 - share))


@compiled_part
def _present(curve: _Curve, level_db: float) -> float:
    """Vehicles that lift the total above a level; very many where the steady sound alone does."""
    return math.exp(_at(level_db, curve.total_db, curve.log_present) + max(0.0, 3 * (curve.total_db[0] - level_db)))


@compiled_part
def _time_above(curve: _Curve, level_db: float) -> float:
    return _log_odds(1.0 if level_db < curve.total_db[0] else -math.expm1(-_present(curve, level_db)))


@compiled_part
def _log_events(curve: _Curve, level_db: float) -> float:
    log_passing = _at(level_db, curve.total_db, curve.log_passing)
    busy = _present(curve, level_db) + math.exp(log_passing) * EVENT_GAP_S / 3600 + 20 * (level_db < curve.total_db[0])
    return max(log_passing - busy, math.log(_TINY))


@compiled_part
def _disturbed(curve: _Curve, shift_db: float) -> float:
    chance, above_next = 0.0, 0.0
    for level in range(LEVELS - 1, -1, -1):
        above = 1.0
        if level:
            above = -math.expm1(
                -math.exp(curve.log_present[level]) - math.exp(curve.log_passing[level]) * INTERVAL_S / 3600
            )
        indoor_db = curve.total_db[level] + 0.5 - shift_db
        if indoor_db < 30:
            break
        chance += (above - above_next) * _AWAKENING[min(int(indoor_db / _TABLE_STEP_DB), len(_AWAKENING) - 1)]
        above_next = above
    return _log_odds(1 - (1 - chance) ** (900 / INTERVAL_S))


@compiled
def hour_features(
    counts: Floats,
    energy: Floats,
    is_heavy: Bools,
    favourable: Floats,
    weather: Ints,
    hour_shares: Floats,
    window_db: Floats,
) -> HourFeatures:
    """Features of rows that each have a `weather` (an index of `favourable`), shares of the daily flows and a window.

    `counts` come from `count_vehicles`, and `energy` is [near or far, kind, weather].
    """
    rows = len(weather)
    hour = np.full((rows, len(HOUR_FEATURES)), np.nan, np.float32)
    threshold = np.full((rows, len(_THRESHOLDS_DB), len(THRESHOLD_FEATURES)), np.nan, np.float32)
    sleep = np.full((rows, len(DISTINCT_SHIFTS_DB), len(SLEEP_FEATURES)), np.nan, np.float32)
    for index in range(rows):
        by_kind = (energy[0, :, weather[index]] + energy[1, :, weather[index]]) * hour_shares[index]
        total = by_kind.sum() + _TINY
        far = (energy[1, :, weather[index]] * hour_shares[index]).sum() + _TINY
        curve = _curve(counts[weather[index]], hour_shares[index] * (by_kind > 0), far)
        laeq, fewer = 10 * math.log10(total), -curve.log_present
        la05, la10, la50, la90 = [
            max(FLOOR_DB, _at(-math.log(-math.log(1 - share)), fewer, curve.total_db))
            for share in (0.05, 0.1, 0.5, 0.9)
        ]
        peak = _at(0.0, -curve.log_passing, curve.total_db)
        variance = (-np.diff(curve.energy_above) * _ENERGY[:-1]).sum()
        loudness = 0.1 * 2 ** (la05 / 10) + 0.15 * 2 ** (la10 / 10) + 0.5 * 2 ** (la50 / 10) + 0.25 * 2 ** (la90 / 10)
        above = _at(max(laeq, FLOOR_DB) + 3, curve.total_db, curve.energy_above)
        row = hour[index].view(_HOUR)[0]
        row.laeq, row.la05, row.la10, row.la50, row.la90 = laeq, la05, la10, la50, la90
        row.la05_rise, row.la10_rise = row.la05 - laeq, row.la10 - laeq
        row.la50_rise, row.la90_rise = row.la50 - laeq, row.la90 - laeq
        row.far_rise, row.peak_rise, row.spread = 10 * math.log10(far / total), peak - laeq, la10 - la90
        row.loudness_level, row.ripple = (
            10 * math.log2(loudness),
            math.log(variance / (total + FLOOR_ENERGY) ** 2 + _TINY),
        )
        row.present_below = _at(laeq - 6, curve.total_db, curve.log_present)
        row.present_at = _at(laeq, curve.total_db, curve.log_present)
        row.present_above = _at(laeq + 6, curve.total_db, curve.log_present)
        row.passing_at = _at(laeq, curve.total_db, curve.log_passing)
        row.passing_above = _at(laeq + 7, curve.total_db, curve.log_passing)
        row.passing_far_above = _at(laeq + 14, curve.total_db, curve.log_passing)
        row.above_la50_3, row.above_la50_10 = _time_above(curve, la50 + 3), _time_above(curve, la50 + 10)
        row.intermittent, row.favourable = _log_odds(above / max(total, FLOOR_ENERGY)), favourable[weather[index]]
        row.hour_heavy_share = 1 - (by_kind * ~is_heavy).sum() / total
        for step, level_db in enumerate(_THRESHOLDS_DB):
            over = threshold[index, step].view(_THRESHOLD)[0]
            over.time, over.events = _time_above(curve, level_db), _log_events(curve, level_db)
            over.passing = _at(level_db, curve.total_db, curve.log_passing)
            over.events_lower, over.events_higher = _log_events(curve, level_db - 3), _log_events(curve, level_db + 3)
            over.over_laeq, over.over_la10 = level_db - laeq, level_db - la10
            over.over_la50, over.over_la90 = level_db - la50, level_db - la90
        for age, age_shift_db in enumerate(DISTINCT_SHIFTS_DB):
            bed, shift = sleep[index, age].view(_SLEEP)[0], window_db[index] + age_shift_db
            bed.disturbed, bed.shift, bed.indoor_peak = _disturbed(curve, shift), shift, peak - shift
            bed.indoor_laeq, bed.indoor_la05, bed.indoor_la50 = laeq - shift, la05 - shift, la50 - shift
    return HourFeatures(hour, threshold, sleep)
