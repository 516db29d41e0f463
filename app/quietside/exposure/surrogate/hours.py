"""The features of an hour: each indicator as a simple theory of random traffic gives it, and what else bears on it.

The theory: for any level, vehicles louder than that are heard one at a time and come as a Poisson process, while the
quieter ones merge into a steady sound. That gives the share of the time above each total level, and so the rest.
"""

import math
from typing import NamedTuple

import numpy as np

from quietside.acoustics.passby import FLOOR
from quietside.acoustics.roads import CATEGORIES
from quietside.arrays import Floats, Ints
from quietside.compiled import compiled
from quietside.exposure.surrogate.vehicles import LEVELS, PASSING, PRESENT
from quietside.indicators.catalogue import EVENT_THRESHOLDS_DB, FLOOR_DB
from quietside.indicators.levels import to_energy
from quietside.indicators.sleep import AGE_SHIFTS_DB, INTERVAL_S, awakening_probability

DISTINCT_SHIFTS_DB, SHIFT_OF_AGE = np.unique(AGE_SHIFTS_DB, return_inverse=True)

HOUR_FEATURES = (
    *("laeq", "la05", "la10", "la50", "la90", "loudness_level"),
    *("la05_rise", "la10_rise", "la50_rise", "la90_rise", "far_rise", "peak_rise", "spread", "ripple"),
    *("present_below", "present_at", "present_above", "passing_at", "passing_above", "passing_far_above"),
    *("above_la50_3", "above_la50_10", "intermittent", "hour_heavy_share", "favourable"),
)
THRESHOLD_FEATURES = (
    "time",
    "events",
    "passing",
    "events_lower",
    "events_higher",
    "over_laeq",
    "over_la10",
    "over_la50",
    "over_la90",
)
SLEEP_FEATURES = ("disturbed", "shift", "indoor_laeq", "indoor_la05", "indoor_la50", "indoor_peak")

_ENERGY = to_energy(np.arange(LEVELS))
_THRESHOLDS_DB = np.array(EVENT_THRESHOLDS_DB, float)
_TABLE_STEP_DB = 0.1
_AWAKENING = awakening_probability(np.arange(0, LEVELS + 20, _TABLE_STEP_DB))
_MERGE_S = 3.0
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


@compiled
def _curve(counts: Floats, hour_share: Floats, steady: float) -> _Curve:
    present, passing = np.zeros(LEVELS), np.zeros(LEVELS)
    for category in range(CATEGORIES):
        present += counts[PRESENT, category] * hour_share[category]
        passing += counts[PASSING, category] * hour_share[category]
    energy = present * _ENERGY
    energy_above = np.cumsum(energy[::-1])[::-1].copy()
    total_db = 10 * np.log10(steady + np.cumsum(energy) - energy + _ENERGY * 10**-0.05)
    return _Curve(
        total_db,
        np.log(np.cumsum(present[::-1])[::-1] + _TINY**2),
        np.log(np.cumsum(passing[::-1])[::-1] + _TINY),
        energy_above,
    )


@compiled
def _at(level_db: float, total_db: Floats, values: Floats) -> float:
    """Linear interpolation at one point, held at the ends."""
    after = min(max(int(np.searchsorted(total_db, level_db)), 1), LEVELS - 1)
    beyond = min(1.0, max(0.0, (level_db - total_db[after - 1]) / (total_db[after] - total_db[after - 1] + 1e-12)))
    return values[after - 1] + beyond * (values[after] - values[after - 1])


@compiled
def _log_odds(share: float) -> float:
    share = min(max(share, _TINY), 1 - 100 * _TINY)
    return math.log(share / (1 - share))


@compiled
def _present(curve: _Curve, level_db: float) -> float:
    """Vehicles that lift the total above a level; very many where the steady sound alone does."""
    return math.exp(_at(level_db, curve.total_db, curve.log_present) + max(0.0, 3 * (curve.total_db[0] - level_db)))


@compiled
def _time_above(curve: _Curve, level_db: float) -> float:
    return _log_odds(1.0 if level_db < curve.total_db[0] else -math.expm1(-_present(curve, level_db)))


@compiled
def _log_events(curve: _Curve, level_db: float) -> float:
    log_passing = _at(level_db, curve.total_db, curve.log_passing)
    busy = _present(curve, level_db) + math.exp(log_passing) * _MERGE_S / 3600 + 20 * (level_db < curve.total_db[0])
    return max(log_passing - busy, math.log(_TINY))


@compiled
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
    counts: Floats, energy: Floats, favourable: Floats, weather: Ints, hour_shares: Floats, window_db: Floats
) -> HourFeatures:
    """Features of rows that each have a `weather` (an index of `favourable`), shares of the daily flows and a window.

    `counts` come from `count_vehicles`, and `energy` is [near or far, category, weather].
    """
    rows = len(weather)
    hour = np.empty((rows, len(HOUR_FEATURES)), np.float32)
    threshold = np.empty((rows, len(_THRESHOLDS_DB), len(THRESHOLD_FEATURES)), np.float32)
    sleep = np.empty((rows, len(DISTINCT_SHIFTS_DB), len(SLEEP_FEATURES)), np.float32)
    for row in range(rows):
        by_category = (energy[0, :, weather[row]] + energy[1, :, weather[row]]) * hour_shares[row]
        total = by_category.sum() + _TINY
        far = (energy[1, :, weather[row]] * hour_shares[row]).sum() + _TINY
        curve = _curve(counts[weather[row]], hour_shares[row], far)
        laeq = 10 * math.log10(total)
        fewer = -curve.log_present
        la05, la10, la50, la90 = [
            max(FLOOR_DB, _at(-math.log(-math.log(1 - share)), fewer, curve.total_db))
            for share in (0.05, 0.1, 0.5, 0.9)
        ]
        peak = _at(0.0, -curve.log_passing, curve.total_db)
        variance = (-np.diff(curve.energy_above) * _ENERGY[:-1]).sum()
        loudness = 0.1 * 2 ** (la05 / 10) + 0.15 * 2 ** (la10 / 10) + 0.5 * 2 ** (la50 / 10) + 0.25 * 2 ** (la90 / 10)
        hour[row, :6] = (laeq, la05, la10, la50, la90, 10 * math.log2(loudness))
        hour[row, 6:10] = hour[row, 1:5] - laeq
        hour[row, 10:14] = (
            10 * math.log10(far / total),
            peak - laeq,
            la10 - la90,
            math.log(variance / (total + FLOOR) ** 2 + _TINY),
        )
        for step in range(3):
            hour[row, 14 + step] = _at(laeq + 6 * (step - 1), curve.total_db, curve.log_present)
            hour[row, 17 + step] = _at(laeq + 7 * step, curve.total_db, curve.log_passing)
        hour[row, 20:] = (
            _time_above(curve, la50 + 3),
            _time_above(curve, la50 + 10),
            _log_odds(_at(max(laeq, FLOOR_DB) + 3, curve.total_db, curve.energy_above) / max(total, FLOOR)),
            1 - by_category[0] / total,
            favourable[weather[row]],
        )
        for index, level_db in enumerate(_THRESHOLDS_DB):
            threshold[row, index] = (
                _time_above(curve, level_db),
                _log_events(curve, level_db),
                _at(level_db, curve.total_db, curve.log_passing),
                _log_events(curve, level_db - 3),
                _log_events(curve, level_db + 3),
                level_db - laeq,
                level_db - la10,
                level_db - la50,
                level_db - la90,
            )
        for index, age_shift_db in enumerate(DISTINCT_SHIFTS_DB):
            shift = window_db[row] + age_shift_db
            sleep[row, index] = (
                _disturbed(curve, shift),
                shift,
                laeq - shift,
                la05 - shift,
                la50 - shift,
                peak - shift,
            )
    return HourFeatures(hour, threshold, sleep)
