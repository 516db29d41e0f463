"""From octave-band histories to the hourly indicators."""

import numpy as np

from quietside.indicators.catalogue import HOURLY_NAMES
from quietside.indicators.level_statistics import level_indicators
from quietside.indicators.levels import A_GAINS, OCTAVES_HZ, to_db, to_energy
from quietside.indicators.loudness import loudness_indicators, octave_loudness
from quietside.indicators.sleep import WINDOWS_DB
from quietside.support.arrays import Floats
from quietside.support.compiled import compiled
from quietside.support.errors import InputError

LOUDNESS_STEP_S = 4.0

_A_GAINS = A_GAINS.astype(np.float32)
_COG_BANDS = OCTAVES_HZ >= 125.0
_LAEQ = HOURLY_NAMES.index("laeq")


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


def hour_indicators(
    band_energy: Floats,
    step_s: float = 0.125,
    window_db: float = WINDOWS_DB["open"],
    loudness_step_s: float = LOUDNESS_STEP_S,
) -> Floats:
    """Return the mean [len(HOURLY)] of `quarter_hour_indicators` over any number of quarter-hours."""
    return mean_of_quarters(quarter_hour_indicators(band_energy, step_s, window_db, loudness_step_s))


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
