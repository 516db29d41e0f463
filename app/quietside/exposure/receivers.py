"""The places that a caller asks about."""

import hashlib
from dataclasses import dataclass

import numpy as np

from quietside.arrays import Floats, Ints, Objects

MIN_HEIGHT_M = 0.5
MAX_HEIGHT_M = 300.0
MAX_FLOOR = 99


def floor_height_m(floor: Floats | float) -> Floats | float:
    """Ear height above the ground on a floor; 0 is the ground floor."""
    return 1.5 + 3.0 * floor


@dataclass(frozen=True)
class Receivers:
    """One entry per input row, in WGS 84 degrees."""

    lon: Floats
    lat: Floats
    height_m: Floats
    """NaN where the row asks for no particular height."""
    problem: Objects
    """Why the row cannot be used, or None. Such a row's other entries mean nothing."""

    @classmethod
    def at(cls, lon: Floats, lat: Floats) -> "Receivers":
        """Places that are known to be valid, at the default height."""
        return cls(lon, lat, np.full(len(lon), np.nan), np.full(len(lon), None))

    def __len__(self) -> int:
        return len(self.lon)

    def take(self, rows: Ints) -> "Receivers":
        return Receivers(self.lon[rows], self.lat[rows], self.height_m[rows], self.problem[rows])

    def checksum(self) -> str:
        numbers = b"".join(column.tobytes() for column in (self.lon, self.lat, self.height_m))
        return hashlib.sha256(numbers + repr(self.problem.tolist()).encode()).hexdigest()
