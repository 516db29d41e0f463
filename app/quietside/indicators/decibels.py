"""Decibels, energies, percentile levels and frequency bands.

An energy is a mean-square pressure relative to (20 µPa)², or any other power ratio.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from quietside.support.arrays import Floats

NEPERS_PER_DB = math.log(10) / 10

OCTAVES_HZ = np.array([63.0, 125.0, 250.0, 500.0, 1000.0, 2000.0, 4000.0, 8000.0])
OCTAVE_A_WEIGHTING_DB = np.array([-26.2, -16.1, -8.6, -3.2, 0.0, 1.2, 1.0, -1.1])
A_GAINS = 10.0 ** (OCTAVE_A_WEIGHTING_DB / 10.0)
"""The A-weighting of each octave, as a factor on its energy."""

# The 28 bands that ISO 532-1 takes.
THIRDS_HZ = np.concatenate(
    [
        [25, 31.5, 40, 50, 63, 80, 100, 125, 160, 200, 250, 315, 400, 500, 630, 800],
        [1000, 1250, 1600, 2000, 2500, 3150, 4000, 5000, 6300, 8000, 10000, 12500],
    ]
)

_THIRDS_WITHIN_OCTAVES = slice(3, 27)  # 50 Hz to 10 kHz


def to_db(energy: ArrayLike) -> Floats:
    """Return 10 lg(energy), which is minus infinity for silence."""
    with np.errstate(divide="ignore"):
        return 10.0 * np.log10(energy)


def to_energy(level_db: ArrayLike) -> Floats:
    return np.exp(np.asarray(level_db) * NEPERS_PER_DB)  # far quicker than a power of 10


def exceeded(ascending: Floats, percent: float) -> Floats:
    """Return the value exceeded `percent` % of the time in each sorted row, interpolated as by `numpy.percentile`."""
    last = ascending.shape[1] - 1
    position = last * (100.0 - percent) / 100.0
    below = int(position)
    lower, upper = ascending[:, below], ascending[:, min(below + 1, last)]
    return lower + (position - below) * (upper - lower)


def octaves_to_thirds(band_energy: Floats) -> Floats:
    """Share each octave's energy equally among its thirds: [..., 8] -> [..., 28]. The other four thirds are silent."""
    third_energy = np.zeros((*band_energy.shape[:-1], len(THIRDS_HZ)))
    third_energy[..., _THIRDS_WITHIN_OCTAVES] = np.repeat(band_energy / 3.0, 3, axis=-1)
    return third_energy
