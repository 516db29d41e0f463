"""Third-octave band energies of a signal that arrives in blocks."""

from functools import cache

import numpy as np
from scipy import signal

from quietside.measure.spectrum import AUDIBLE, BANDS_HZ, EXACT_HZ
from quietside.support.arrays import Floats

STEPS_PER_SECOND = 8

_ORDER = 6
_HALF_A_BAND = 10.0**0.05
_LOWEST_RATE_HZ = 500.0
# Before every second sample is dropped. It is flat up to 0.4 and 90 dB down from 0.55 of the Nyquist frequency.
_HALVING = signal.iirdesign(0.4, 0.55, 0.002, 90, ftype="ellip", output="sos")


@cache
def _design(rate_hz: int) -> list[dict[int, Floats]]:
    """The Butterworth filters that run at the full rate, at half of it, and so on."""
    stages: list[dict[int, Floats]] = [{}]
    for band in np.flatnonzero(AUDIBLE & (rate_hz / 2 > EXACT_HZ))[::-1]:
        low_hz, high_hz = EXACT_HZ[band] / _HALF_A_BAND, EXACT_HZ[band] * _HALF_A_BAND
        while (stage_hz := rate_hz / 2 ** (len(stages) - 1)) > max(8 * high_hz, 2 * _LOWEST_RATE_HZ):
            stages.append({})
        edges, kind = (low_hz, "highpass") if high_hz > 0.49 * stage_hz else ((low_hz, high_hz), "bandpass")
        stages[-1][int(band)] = signal.butter(
            _ORDER * (2 if kind == "highpass" else 1), edges, kind, fs=stage_hz, output="sos"
        )
    return stages


def first_sample(step: int, rate_hz: int) -> int:
    return -(-step * rate_hz // STEPS_PER_SECOND)


class Filterbank:
    """The filters keep their state, so the result does not depend on where the blocks end."""

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz, self._stages = rate_hz, _design(rate_hz)
        self._states: dict[tuple[int, int | None], Floats] = {}
        self._steps_done = 0

    def _filter(self, stage: int, band: int | None, samples: Floats) -> Floats:
        sections = _HALVING if band is None else self._stages[stage][band]
        state = self._states.get((stage, band), np.zeros((len(sections), 2)))
        filtered, self._states[stage, band] = signal.sosfilt(sections, samples, zi=state)
        return filtered

    def mean_squares(self, samples: Floats, steps: int) -> Floats:
        """[step, band] of the next `steps`, whose samples `first_sample` tells. Bands past the rate are NaN."""
        edges = np.array([first_sample(self._steps_done + step, self._rate_hz) for step in range(steps + 1)])
        self._steps_done += steps
        energy = np.full((steps, len(BANDS_HZ)), np.nan)
        for stage, bands in enumerate(self._stages):
            for band in bands:
                squares = np.square(self._filter(stage, band, samples))
                energy[:, band] = np.add.reduceat(squares, edges[:-1] - edges[0]) / np.diff(edges)
            samples, edges = self._filter(stage, None, samples)[edges[0] % 2 :: 2], (edges + 1) // 2
        return energy
