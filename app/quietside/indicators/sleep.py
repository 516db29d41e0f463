"""The probability of sleep disturbance (PSD) in a quarter-hour.

Equal-Life's formula is not public. This one applies a published curve for single events to the maximum of every 10 s.
That interval and the age shifts were chosen to fit Equal-Life's published outputs: calibration, not validation.
"""

import numpy as np
from numpy.typing import ArrayLike

from quietside.indicators.decibels import to_db
from quietside.support.arrays import Floats

# Median outdoor-indoor level differences (Locher et al. 2018, doi:10.3390/ijerph15010149).
WINDOWS_DB = {"open": 10.0, "tilted": 16.0, "closed": 28.0}

# How much louder than for an adult an event must be, for each of the catalogue's AGE_GROUPS.
AGE_SHIFTS_DB = np.array([10.0, 5.0, 0.0, 0.0])

INTERVAL_S = 10
AWAKENING_ONSET_DB = 37.1


def awakening_probability(indoor_max_db: ArrayLike) -> Floats:
    """Return the chance that a road event with this indoor maximum wakes an adult or lightens sleep to stage S1.

    The curve is that of Basner & McGuire (2018, doi:10.3390/ijerph15030519), for an indoor LAS,max in dB. It is held
    at 0 below its root and capped at 1.
    """
    level_db = np.asarray(indoor_max_db, dtype=np.float64)
    percent = -3.3188 + level_db * (-0.0478 + 0.0037 * level_db)
    return np.where(level_db <= AWAKENING_ONSET_DB, 0.0, np.minimum(percent / 100.0, 1.0))


def sleep_disturbance(second_energy: Floats, window_db: float) -> Floats:
    """Return the chance [rows, age groups] of any disturbance in outdoor A-weighted 1 s energies [rows, seconds].

    `window_db` is the outdoor level minus the indoor level. The intervals count as independent chances.
    """
    maxima = np.maximum.reduceat(second_energy, np.arange(0, second_energy.shape[1], INTERVAL_S), axis=1)
    indoor_max_db = to_db(maxima)[:, np.newaxis, :] - window_db
    undisturbed = 1.0 - awakening_probability(indoor_max_db - AGE_SHIFTS_DB[:, np.newaxis])
    return 1.0 - undisturbed.prod(axis=2)
