"""The share of outdoor sound energy that reaches a room, in one band.

Indoors there is that share of the outdoor energy, plus the room's own. From a lull outdoors to an event a few seconds
away, the room's own sound is as likely to fall as to rise. So the median ratio of the indoor to the outdoor rise is
the share, however loud the room is and however little the façade insulates.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, signal

from quietside.indicators.levels import to_db, to_energy
from quietside.support.arrays import Floats, Ints

LEAST_EVENTS = 8

_MEAN_S = 10
_LULL_WITHIN_S = 40
_LEAST_RISE = float(to_energy(4.0))
_HEAVIEST_QUANTILE = 0.9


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
