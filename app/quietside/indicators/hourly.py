"""From a level history to the hourly indicators: percentile levels, events, intermittency and sleep disturbance."""

import math

import numpy as np

from quietside.indicators.catalogue import AGE_GROUPS, EMERGENCES_DB, EVENT_THRESHOLDS_DB, HOURLY_NAMES
from quietside.indicators.decibels import A_GAINS, OCTAVES_HZ, exceeded, to_db, to_energy
from quietside.indicators.loudness import loudness_indicators, octave_loudness
from quietside.indicators.sleep import WINDOWS_DB, sleep_disturbance
from quietside.support.arrays import Floats, Ints
from quietside.support.compiled import compiled
from quietside.support.errors import InputError

HOUR_S = 3600
QUARTER_HOUR_S = 900
QUARTERS_PER_HOUR = 4
EVENT_GAP_S = 3
INTERMITTENCY_OFFSET_DB = 3.0  # the intermittency ratio of Wunderli et al. 2016, doi:10.1038/jes.2015.56

# Meters log to 0.1 dB, so levels often equal a threshold. Rounding in float32 must not lift them above it.
_TIE_MARGIN_DB = 1e-4

LOUDNESS_STEP_S = 4.0

_A_GAINS = A_GAINS.astype(np.float32)
_COG_BANDS = OCTAVES_HZ >= 125.0
_LAEQ = HOURLY_NAMES.index("laeq")


def level_indicators(
    a_energy: Floats, step_s: float = 0.125, window_db: float = WINDOWS_DB["open"], seconds: int = QUARTER_HOUR_S
) -> dict[str, Floats]:
    """Return each level indicator by name, one value per quarter-hour, with counts and times as rates per hour.

    `a_energy` [quarters, samples] is the A-weighted mean-square pressure re (20 µPa)² of each step. `window_db` is the
    outdoor level minus the bedroom's. A history with gaps or silence, or not `seconds` long, raises InputError.
    """
    samples_per_second, per_hour = _samples_per_second(a_energy, step_s, seconds), HOUR_S / seconds
    ascending = np.sort(a_energy, axis=1)
    if not (np.all(ascending[:, 0] > 0.0) and np.all(np.isfinite(ascending[:, -1]))):  # NaN sorts last
        raise InputError("A level history needs a finite level at every step; fill or drop its gaps first.")
    second_energy = _block_means(a_energy, samples_per_second)
    mean_energy = second_energy.mean(axis=1)

    values = {"laeq": to_db(mean_energy)}
    for percent in (5, 10, 50, 90):
        values[f"la{percent:02}"] = to_db(exceeded(ascending, percent))

    def seconds_per_hour_above(limit_db: Floats) -> Floats:
        return _count_above(ascending, limit_energy(limit_db)) * step_s * per_hour

    for threshold in EVENT_THRESHOLDS_DB:
        threshold_db = np.full(len(a_energy), float(threshold))
        values[f"en{threshold}"] = count_events(second_energy, threshold_db) * per_hour
        values[f"et{threshold}"] = seconds_per_hour_above(threshold_db)
    for rise in EMERGENCES_DB:
        values[f"et_la50_{rise}"] = seconds_per_hour_above(values["la50"] + rise)

    stands_out = second_energy > limit_energy(values["laeq"] + INTERMITTENCY_OFFSET_DB)[:, np.newaxis]
    values["intermittency"] = 100.0 * (second_energy * stands_out).mean(axis=1) / mean_energy

    for group, probability in zip(AGE_GROUPS, sleep_disturbance(second_energy, window_db).T, strict=True):
        values[f"psd_{group}"] = 1.0 - (1.0 - probability) ** (QUARTER_HOUR_S / seconds)
    return values


def count_events(second_energy: Floats, limit_db: Floats) -> Ints:
    """The events above each row's limit in A-weighted 1 s energies [quarters, seconds]."""
    return _count_events(second_energy, limit_energy(limit_db))


def _samples_per_second(a_energy: Floats, step_s: float, seconds: int) -> int:
    if not (0.0 < step_s <= 1.0 and math.isclose(round(1.0 / step_s) * step_s, 1.0)):
        raise InputError(f"A whole number of steps must make one second; {step_s} s does not.")
    samples_per_second = round(1.0 / step_s)
    samples = seconds * samples_per_second
    if a_energy.shape[1:] != (samples,):
        raise InputError(f"{seconds} s in steps of {step_s} s have shape (n, {samples}), not {a_energy.shape}.")
    return samples_per_second


def limit_energy(limit_db: Floats) -> Floats:
    """The energy past which a level counts as above the limit."""
    return to_energy(limit_db.astype(np.float64) + _TIE_MARGIN_DB)


@compiled
def _block_means(energy: Floats, block: int) -> Floats:
    means = np.empty((energy.shape[0], energy.shape[1] // block))
    for quarter in range(means.shape[0]):
        for index in range(means.shape[1]):
            total = 0.0
            for offset in range(block):
                total += energy[quarter, index * block + offset]
            means[quarter, index] = total / block
    return means


@compiled
def _count_above(ascending: Floats, limits: Floats) -> Ints:
    counts = np.empty(len(ascending), dtype=np.int64)
    for quarter in range(len(ascending)):
        counts[quarter] = ascending.shape[1] - np.searchsorted(ascending[quarter], limits[quarter], side="right")
    return counts


@compiled
def _count_events(second_energy: Floats, limits: Floats) -> Ints:
    """Count the rises above the limit that follow EVENT_GAP_S seconds below it, all inside the quarter-hour.

    An event already under way belongs to the quarter-hour before; counting it would give steady noise four an hour.
    """
    counts = np.zeros(len(second_energy), dtype=np.int64)
    for quarter in range(len(second_energy)):
        seconds_below = 0
        for energy in second_energy[quarter]:
            if energy > limits[quarter]:
                if seconds_below >= EVENT_GAP_S:
                    counts[quarter] += 1
                seconds_below = 0
            else:
                seconds_below += 1
    return counts


def quarter_hour_indicators(
    band_energy: Floats,
    step_s: float = 0.125,
    window_db: float = WINDOWS_DB["open"],
    loudness_step_s: float = LOUDNESS_STEP_S,
) -> Floats:
    """Return the indicators [quarters, len(HOURLY)] of each quarter-hour, with counts and times as rates per hour.

    `band_energy` [quarters, samples, 8] is the unweighted mean-square pressure re (20 µPa)² per step and octave, with
    any floor already applied. `window_db` is the outdoor level minus the bedroom's. Loudness and sharpness use one
    spectrum every `loudness_step_s`, which adds sampling noise; set it to `step_s` to use them all.
    """
    if band_energy.shape[2:] != OCTAVES_HZ.shape:
        raise InputError(f"An octave history has shape (quarters, samples, 8), not {band_energy.shape}.")
    a_energy, band_totals = _weigh_and_total(np.ascontiguousarray(band_energy, dtype=np.float32))
    values = level_indicators(a_energy, step_s, window_db)
    values["cog"] = centre_of_gravity_hz(band_totals)
    stride = max(1, round(loudness_step_s / step_s))
    values |= loudness_indicators(*octave_loudness(band_energy[:, ::stride]))
    return np.stack([values[name] for name in HOURLY_NAMES], axis=1, dtype=np.float64)


def centre_of_gravity_hz(band_energy: Floats) -> Floats:
    """Of unweighted octave spectra [..., 8], from 125 Hz up."""
    return (band_energy * OCTAVES_HZ)[..., _COG_BANDS].sum(axis=-1) / band_energy[..., _COG_BANDS].sum(axis=-1)


def hour_indicators(band_energy: Floats, step_s: float = 0.125, window_db: float = WINDOWS_DB["open"]) -> Floats:
    """Return the mean [len(HOURLY)] of `quarter_hour_indicators` over any number of quarter-hours."""
    return mean_of_quarters(quarter_hour_indicators(band_energy, step_s, window_db))


def mean_of_quarters(quarters: Floats) -> Floats:
    """Average indicators [quarters, len(HOURLY)]: `laeq` by energy and the rest arithmetically."""
    if len(quarters) == 0:
        raise InputError("An hour's indicators need at least one quarter-hour.")
    hour = quarters.mean(axis=0)
    hour[_LAEQ] = to_db(to_energy(quarters[:, _LAEQ]).mean())
    return hour


@compiled
def _weigh_and_total(band_energy: Floats) -> tuple[Floats, Floats]:
    """Return the A-weighted energy [quarters, samples] and each octave's total [quarters, 8], in one pass."""
    quarters, samples, bands = band_energy.shape
    a_energy = np.empty((quarters, samples), dtype=np.float32)
    band_totals = np.zeros((quarters, bands))
    for quarter in range(quarters):
        for sample in range(samples):
            weighted = np.float32(0.0)
            for band in range(len(_A_GAINS)):
                weighted += band_energy[quarter, sample, band] * _A_GAINS[band]
                band_totals[quarter, band] += band_energy[quarter, sample, band]
            a_energy[quarter, sample] = weighted
    return a_energy, band_totals
