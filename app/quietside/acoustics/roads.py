"""The traffic on the pieces of a `World`."""

from typing import NamedTuple

import numpy as np

from quietside.acoustics.emission import SIMULATED_CATEGORIES, vehicle_power_db, vehicles_per_metre
from quietside.arrays import Floats, Ints, Texts
from quietside.indicators.bands import OCTAVE_A_WEIGHTING_DB
from quietside.indicators.levels import to_energy

CATEGORIES = len(SIMULATED_CATEGORIES)
A_GAINS = to_energy(OCTAVE_A_WEIGHTING_DB)


class Roads(NamedTuple):
    """Pieces belong to sections, along which nothing changes, and to strokes, along which vehicles drive on."""

    section: Ints
    """Per piece."""
    stroke: Ints
    """Per piece. Consecutive pieces of one stroke touch."""
    daily_flow: Floats
    """[section, category], both directions together."""
    forward_share: Floats
    """Per section: the share of the flow that runs in the order of the pieces."""
    speed_kmh: Floats
    """[section, category]."""
    power: Floats
    """[section, category, octave]: unweighted sound power of one vehicle, in pW."""

    def daily_power_per_m(self) -> Floats:
        """[section, category, octave]: the power per metre if a day's flow passed in one hour."""
        return self.power * vehicles_per_metre(self.daily_flow, self.speed_kmh)[..., None]


def vehicle_powers(speed_kmh: Floats, surface: Texts, junction: Ints, junction_distance_m: Floats) -> Floats:
    """`Roads.power` for sections with these speeds [section, category], surface codes and junctions."""
    levels_db = [
        vehicle_power_db(category, speed_kmh[:, index], surface, junction, junction_distance_m)
        for index, category in enumerate(SIMULATED_CATEGORIES)
    ]
    return to_energy(np.stack(levels_db, axis=1))
