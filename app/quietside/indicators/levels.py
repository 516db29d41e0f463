"""Decibels and energies. An energy is a mean-square pressure relative to (20 µPa)², or any other power ratio."""

import numpy as np
from numpy.typing import ArrayLike

from quietside.arrays import Floats


def to_db(energy: ArrayLike) -> Floats:
    """Return 10 lg(energy), which is minus infinity for silence."""
    with np.errstate(divide="ignore"):
        return 10.0 * np.log10(energy)


def to_energy(level_db: ArrayLike) -> Floats:
    return 10.0 ** (np.asarray(level_db) / 10.0)
