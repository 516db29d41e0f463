"""The third-octave bands that measurements are held in. An unmeasured band is NaN."""

from typing import Literal

import numpy as np

from quietside.indicators.decibels import OCTAVES_HZ, THIRDS_HZ, to_energy
from quietside.support.arrays import Bools, Floats

Weighting = Literal["A", "C", "Z"]

BANDS_HZ = np.concatenate([[6.3, 8, 10, 12.5, 16, 20], THIRDS_HZ, [16000, 20000]])
EXACT_HZ = 1000.0 * 10.0 ** (np.arange(-22, 14) / 10)  # IEC 61260-1
IS_OCTAVE = np.arange(-22, 14) % 3 == 0


def between(low_hz: float, high_hz: float) -> Bools:
    return (low_hz <= BANDS_HZ) & (high_hz >= BANDS_HZ)


AUDIBLE = between(20, 20000)
FOR_LAEQ = between(63, 8000)
"""The least that an A-weighted level may be summed from."""


def _c_response(hz: Floats | float) -> Floats:
    """IEC 61672-1 (E.1), as an energy ratio before it is set to 1 at 1 kHz."""
    return np.square(12194.2**2 * hz**2 / ((hz**2 + 20.6**2) * (hz**2 + 12194.2**2)))


def _a_response(hz: Floats | float) -> Floats:
    """IEC 61672-1 (E.6), likewise."""
    return _c_response(hz) * hz**4 / ((hz**2 + 107.65**2) * (hz**2 + 737.86**2))


GAINS: dict[Weighting, Floats] = {
    "A": _a_response(EXACT_HZ) / _a_response(1000.0),
    "C": _c_response(EXACT_HZ) / _c_response(1000.0),
    "Z": to_energy(np.zeros(len(BANDS_HZ))),
}


def band_at(hz: float) -> int | None:
    """The band with this nominal or exact centre."""
    nearest = int(np.argmin(np.abs(EXACT_HZ - hz)))
    return nearest if abs(hz / EXACT_HZ[nearest] - 1) < 0.03 else None


def band_name(hz: float) -> str:
    return f"{hz:g}".replace(".", "_")


def a_weighted(band_energy: Floats) -> Floats:
    return np.nan_to_num(band_energy) @ GAINS["A"].astype(band_energy.dtype)


def in_octaves(band_energy: Floats) -> Floats:
    """The catalogue's eight octaves."""
    return band_energy[..., between(50, 10000)].reshape(*band_energy.shape[:-1], len(OCTAVES_HZ), 3).sum(axis=-1)
