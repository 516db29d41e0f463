"""How much outdoor sound reaches a room: the lag between two meters' clocks, and the transmission in each band.

Indoors there is that share of the outdoor energy, plus the room's own. From a lull outdoors to an event a few seconds
away, the room's own sound is as likely to fall as to rise. So the median ratio of the indoor to the outdoor rise is
the share, however loud the room is and however little the façade insulates.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, signal

from quietside.indicators.decibels import to_db, to_energy
from quietside.measure.seconds import Seconds
from quietside.support.arrays import Floats, Ints
from quietside.support.errors import InputError

MAX_LAG_S = 3900
"""A little over an hour, since one of the meters may be on summer time."""

_WINDOW_S = 1800
_LEAST_PEAK = 5.0
_SURE_PEAK = 10.0
_AGREEMENT_S = 3.0
_GREATEST_DRIFT = 3e-4

LEAST_EVENTS = 8

_MEAN_S = 10
_LULL_WITHIN_S = 40
_LEAST_RISE = float(to_energy(4.0))
_HEAVIEST_QUANTILE = 0.9


def _flutter(energy: Floats) -> Floats:
    """Each level's departure from its running mean, scaled and clipped so that no slammed door dominates."""
    level_db = to_db(energy)
    known = np.isfinite(level_db)
    level_db = np.where(known, level_db, 0.0)
    sums, shares = (ndimage.uniform_filter1d(one, 15, axis=0) for one in (level_db, known.astype(np.float32)))
    departure = np.where(known, level_db - sums / np.maximum(shares, 1e-3), 0.0)
    usual = np.abs(departure).sum(axis=0) / np.maximum(1, known.sum(axis=0))
    return np.tanh(departure / (2 * usual + 1e-3))


def _padded(values: Floats, first: int, end: int) -> Floats:
    part = np.zeros((end - first, values.shape[1]), values.dtype)
    low, high = np.clip([first, end], 0, len(values))
    if high > low:
        part[low - first : high - first] = values[low:high]
    return part


def _best_lag(outdoor: Floats, indoor: Floats) -> tuple[float, float]:
    """`outdoor` reaches MAX_LAG_S past both ends. The height is in standard deviations of a chance match."""
    products = signal.fftconvolve(outdoor, indoor[::-1], "valid", axes=0).sum(axis=1)
    power = signal.fftconvolve(np.square(outdoor).sum(axis=1), np.square(indoor).sum(axis=1)[::-1], "valid")
    overlaps = power > max(0.05 * power.max(), 1.0)
    if overlaps.sum() < 100:
        return 0.0, 0.0
    match = np.where(overlaps, products / np.sqrt(np.maximum(power, 1.0)), 0.0)
    peak = int(np.clip(match.argmax(), 1, len(match) - 2))
    before, at, after = match[peak - 1 : peak + 2]
    between = np.clip((after - before) / (2 * (2 * at - before - after) + 1e-12), -0.5, 0.5)
    return MAX_LAG_S - peak - between, at / (1.4826 * np.median(np.abs(match[overlaps])) + 1e-12)


def find_lags_s(outdoor: Seconds, indoor: Seconds) -> Floats:
    """For each indoor second, how far its clock is ahead. Half-hours that match clearly, and agree, are joined up."""
    shared = np.isfinite(outdoor.energy).any(axis=0) & np.isfinite(indoor.energy).any(axis=0)
    outside, inside = _flutter(outdoor.energy[:, shared]), _flutter(indoor.energy[:, shared])
    ahead = indoor.first_s - outdoor.first_s
    if ahead > len(outside) + MAX_LAG_S or -ahead > len(inside) + MAX_LAG_S:
        raise InputError("The two logs do not cover the same time.")
    firsts = np.arange(0, len(inside), _WINDOW_S)
    found = [
        _best_lag(
            _padded(outside, first + ahead - MAX_LAG_S, first + ahead + _WINDOW_S + MAX_LAG_S),
            _padded(inside, first, first + _WINDOW_S),
        )
        for first in firsts.tolist()
    ]
    lags_s, heights = np.array(found).T
    middles_s, lags_s, heights = (one[heights >= _LEAST_PEAK] for one in (firsts + _WINDOW_S / 2, lags_s, heights))
    allowed_s = _AGREEMENT_S + _GREATEST_DRIFT * np.abs(middles_s - middles_s[:, np.newaxis])
    support = (np.abs(lags_s - lags_s[:, np.newaxis]) <= allowed_s).sum(axis=1)
    kept = (support >= max(3, 0.1 * len(lags_s))) | ((heights >= _SURE_PEAK) & (support >= 0.1 * len(lags_s)))
    if not kept.any():
        raise InputError(
            "No outdoor event can be found in the indoor log, so the two cannot be aligned. Their clocks must be "
            f"within {MAX_LAG_S // 60} minutes of each other, and the outdoor sound must be heard in the room."
        )
    return np.interp(np.arange(len(inside)), middles_s[kept], lags_s[kept])


def aligned(outdoor: Seconds, indoor: Seconds, lags_s: Floats) -> Floats:
    """The outdoor energies during each indoor second."""
    position = np.arange(len(lags_s)) + (indoor.first_s - outdoor.first_s) - lags_s
    before = np.floor(position).astype(int)
    inside = (before >= 0) & (before < len(outdoor.energy) - 1)
    before, share = np.where(inside, before, 0), np.where(inside, position - before, np.nan).astype(np.float32)
    energy = outdoor.energy[before] * (1 - share[:, np.newaxis])
    energy += outdoor.energy[before + 1] * share[:, np.newaxis]
    return energy


class Events(NamedTuple):
    """The outdoor events of a band."""

    second: Ints
    ratio: Floats
    weight: Floats


def _sliding(energy: Floats) -> Floats:
    return ndimage.convolve1d(energy.astype(float), np.full(_MEAN_S, 1 / _MEAN_S), mode="constant", cval=np.nan)


def find_events(outdoor: Floats, indoor: Floats) -> Events:
    """From aligned 1 s energies. Events and lulls are chosen by the outdoor level alone, so the median is true."""
    outside, inside = _sliding(outdoor), _sliding(indoor)
    known = np.isfinite(outside) & np.isfinite(inside)
    peaks = signal.find_peaks(np.where(known, outside, 0.0), distance=3 * _MEAN_S)[0]
    around = np.pad(np.where(known, outside, np.inf), _LULL_WITHIN_S, constant_values=np.inf)
    lulls = peaks - _LULL_WITHIN_S + sliding_window_view(around, 2 * _LULL_WITHIN_S + 1)[peaks].argmin(axis=1)
    clear = outside[peaks] > _LEAST_RISE * outside[lulls]
    peaks, lulls = peaks[clear], lulls[clear]
    rise = outside[peaks] - outside[lulls]
    weight = np.minimum(rise, np.quantile(rise, _HEAVIEST_QUANTILE)) if len(rise) else rise
    return Events(peaks, (inside[peaks] - inside[lulls]) / rise, weight)


def attenuation_db(ratio: Floats, weight: Floats, least_events: int = LEAST_EVENTS) -> Floats:
    """The weighted median and the ends of its 95 % interval. NaN or infinite where the events do not tell."""
    if len(ratio) < least_events:
        return np.full(3, np.nan)
    margin = 1.96 * 0.5 * np.sqrt(np.square(weight).sum()) / weight.sum()  # of a weighted sign test
    shares = np.clip([0.5, 0.5 + margin, 0.5 - margin], 0, 1)
    return -to_db(np.maximum(0.0, np.quantile(ratio, shares, weights=weight, method="inverted_cdf")))
