"""The 90 % model interval of Lden and Lnight, under both conventions."""

from statistics import NormalDist
from typing import Any

import numpy as np

from quietside.exposure.engine import Immission
from quietside.exposure.estimates import WITH_INTERVAL
from quietside.indicators.catalogue import MODELLED_NAMES
from quietside.scene.scene import Sections
from quietside.support.arrays import Bools, Floats
from quietside.traffic.model import load_model

COVERAGE = 0.9
STANDARD_DEVIATIONS = NormalDist().inv_cdf((1 + COVERAGE) / 2)

WALL_MARGIN_PER_DB = 0.4
"""What `WALL_LOSS_RANGE` moves a level by, up or down, for each dB that it lies above the map convention's.

Both grow with the sound's mean reflection order. `training.validation.convergence` measures the ratio.
"""

_LEVELS = [MODELLED_NAMES.index(name) for name in WITH_INTERVAL]


def weighted_by_sound(immission: Immission[Any], per_section: Floats | Bools) -> float:
    """The mean of a property of the roads, each counting as much as it is heard. Zero if none is."""
    return float((immission.energy * per_section[immission.sections]).sum() / (immission.energy.sum() + 1e-30))


def margins_db(immission: Immission[Any], sections: Sections, modelled: Floats, map_sd_db: float) -> Floats:
    """Half the width of the interval for each of WITH_INTERVAL, at a point with these MODELLED values.

    The errors of the daily flows, of their spread over the hours, of the engine and of the wall loss count as
    independent. Those of different roads count as one, since a whole town may be busier or calmer than the places that
    were counted. The map convention fixes its walls, so it has no error of theirs.
    """
    profile_sd_db = np.array([load_model().profile_sd_db[name.removesuffix("_map")] for name in WITH_INTERVAL])
    flow_sd_db = weighted_by_sound(immission, sections.aadt_sd_db)
    engine_sd_db = np.repeat([immission.engine_sd_db, map_sd_db], 2)
    real_db, map_db = modelled[_LEVELS].reshape(2, 2)
    walls_db = np.append(WALL_MARGIN_PER_DB * np.maximum(real_db - map_db, 0.0), [0.0, 0.0])
    return np.hypot(STANDARD_DEVIATIONS * np.sqrt(flow_sd_db**2 + profile_sd_db**2 + engine_sd_db**2), walls_db)


def ordered_margins_db(modelled: Floats, margin_db: Floats) -> Floats:
    """[home, façade, level, below or above], from `margins_db` [home, façade, level].

    The louder façade is no quieter than the other. So it takes the other's lower end where that is higher, and the
    quieter one takes the other's upper end where that is lower.
    """
    level_db = modelled[..., _LEVELS].astype(float).round(2)
    low_db, high_db = (level_db - margin_db).round(2), (level_db + margin_db).round(2)
    other_db = level_db[:, ::-1]
    low_db = np.where(level_db >= other_db, low_db.max(axis=1, keepdims=True), low_db)
    high_db = np.where(level_db <= other_db, high_db.min(axis=1, keepdims=True), high_db)
    return np.stack([level_db - low_db, high_db - level_db], axis=-1)
