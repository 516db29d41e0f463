"""Measures of error."""

import numpy as np
from numpy.typing import ArrayLike

from quietside.support.arrays import Floats


def rms(values: ArrayLike) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def level_db(flow: ArrayLike) -> Floats:
    return 10 * np.log10(np.asarray(flow))
