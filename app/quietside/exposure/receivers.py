"""The places that a caller asks about."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from quietside.geocode.address import Address, Found, Outcome
from quietside.support.arrays import Floats, Ints, Objects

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
    address: Objects
    """None for a row with coordinates. Else its `Address` and, once that has been looked up, its `Outcome`."""

    @classmethod
    def at(cls, lon: Floats, lat: Floats, height_m: float = np.nan) -> "Receivers":
        """Places that are known to be valid."""
        return cls(lon, lat, np.full(len(lon), height_m), np.full(len(lon), None), np.full(len(lon), None))

    def __len__(self) -> int:
        return len(self.lon)

    def take(self, rows: Ints) -> "Receivers":
        return Receivers(*(getattr(self, column.name)[rows] for column in fields(self)))

    def addresses(self) -> list[Address]:
        """Those that are yet to be looked up."""
        return [one for one in self.address[self.address.astype(bool)] if isinstance(one, Address)]

    def with_outcomes(self, outcomes: Mapping[Address, Outcome]) -> "Receivers":
        lon, lat, problem, address = self.lon.copy(), self.lat.copy(), self.problem.copy(), self.address.copy()
        for row in np.flatnonzero(address.astype(bool)):
            address[row] = outcome = outcomes[address[row]]
            if isinstance(outcome, Found):
                lon[row], lat[row] = round(outcome.lon, 7), round(outcome.lat, 7)
            else:
                problem[row] = outcome.reason
        return Receivers(lon, lat, self.height_m, problem, address)

    def checksum(self) -> str:
        numbers = b"".join(column.tobytes() for column in (self.lon, self.lat, self.height_m))
        return hashlib.sha256(numbers + repr((self.problem.tolist(), self.address.tolist())).encode()).hexdigest()
