"""The 90 % model interval of Lden and Lnight."""

from statistics import NormalDist
from typing import Any

import numpy as np

from quietside.arrays import Bools, Floats
from quietside.exposure.engine import Heard
from quietside.exposure.estimates import WITH_INTERVAL
from quietside.exposure.sources import Sections
from quietside.traffic.model import load_model

COVERAGE = 0.9
STANDARD_DEVIATIONS = NormalDist().inv_cdf((1 + COVERAGE) / 2)


def weighted_by_sound(heard: Heard[Any], per_section: Floats | Bools) -> float:
    """The mean of a property of the roads, each counting as much as it is heard. Zero if none is."""
    return float((heard.energy * per_section[heard.sections]).sum() / (heard.energy.sum() + 1e-30))


def margins_db(heard: Heard[Any], sections: Sections) -> Floats:
    """Half the width of the interval for each of WITH_INTERVAL.

    The errors of the daily flows, of their spread over the hours and of the engine count as independent. Those of
    different roads count as one, since a whole town may be busier or calmer than the places that were counted.
    """
    profile_sd_db = np.array([load_model().profile_sd_db[name] for name in WITH_INTERVAL])
    flow_sd_db = weighted_by_sound(heard, sections.aadt_sd_db)
    return STANDARD_DEVIATIONS * np.sqrt(flow_sd_db**2 + profile_sd_db**2 + heard.engine_sd_db**2)
