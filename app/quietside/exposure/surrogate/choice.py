"""Allow for having surveyed only the two likeliest façades.

The greatest of several uncertain levels is, on average, above the level of the likeliest one, and the least is below.
The gap grows with the number of close rivals and with the error of each.
"""

from dataclasses import replace

import numpy as np

from quietside.arrays import Floats
from quietside.exposure.engine import Heard
from quietside.exposure.surrogate.correction import Corrected

_CLOSE_DB = 1.5


def allow_for_rivals(heard: Heard[Corrected], rivals_db: Floats, sign: int, factor: float) -> Heard[Corrected]:
    """`rivals_db` are all the candidates' levels over this one's. `sign` is 1 for the loud side, -1 for the quiet."""
    crowding_db = _CLOSE_DB * np.logaddexp.reduce(sign * rivals_db / _CLOSE_DB)
    shift_db = sign * factor * heard.engine_sd_db * float(crowding_db)
    gain, point = 10 ** (shift_db / 10), heard.paths
    shifted = Corrected(point.survey, point.correction_db + shift_db, point.energy * gain, shift_db)
    return replace(heard, lden_energy=heard.lden_energy * gain, paths=shifted)
