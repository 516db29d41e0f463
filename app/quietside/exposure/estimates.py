"""What is asked, and what is answered, for a number of receivers."""

from dataclasses import dataclass, field, fields
from typing import Literal, Self, get_args

import numpy as np

from quietside.arrays import Floats, Ints, Objects
from quietside.errors import InputError
from quietside.exposure.conditions import Conditions, EngineName
from quietside.exposure.overrides import NO_OVERRIDES, Overrides
from quietside.indicators.catalogue import DWELLING_NAMES, HOURLY_NAMES
from quietside.indicators.dwelling import HOURS

Status = Literal["ok", "invalid_input", "not_found", "ambiguous", "no_building", "no_data"]
WITH_INTERVAL = ("lden", "lnight")
TEXTS = ("status", "reason", "flags", "match", "matched_address", "building_id", "osm_date")


@dataclass(frozen=True)
class Options:
    """How to answer."""

    engine: EngineName = "surrogate"
    at_point: bool = False
    conditions: Conditions = field(default_factory=Conditions)
    overrides: Overrides = NO_OVERRIDES
    explain: bool = False
    keep_hours: bool = False

    def __post_init__(self) -> None:
        if self.engine not in get_args(EngineName):
            raise InputError("The engine is surrogate or physics.")

    @property
    def facades(self) -> tuple[str, ...]:
        return ("point",) if self.at_point else ("most", "least")


@dataclass(frozen=True)
class Estimates:
    """One entry per receiver. What is not known is None or NaN."""

    status: Objects
    reason: Objects
    flags: Objects
    match: Objects
    matched_address: Objects
    building_id: Objects
    osm_date: Objects
    explanation: Objects
    """[receiver, façade]."""
    snap_m: Floats
    edge_m: Floats
    location: Floats
    """[receiver, longitude or latitude]."""
    position: Floats
    """[receiver, façade, longitude or latitude or height in metres]."""
    dwelling: Floats
    """[receiver, façade, dwelling indicator]."""
    margin_db: Floats
    """[receiver, façade, indicator with an interval]: half the width of the interval."""
    hours: Floats
    """[receiver, façade, hour, hourly indicator], with no hours unless they are to be kept."""

    @classmethod
    def blank(cls, size: int, facades: int, *, keep_hours: bool) -> Self:
        def numbers(*shape: int, kind: type = np.float32) -> Floats:
            return np.full((size, *shape), np.nan, kind)

        texts = {name: np.full(size, None, object) for name in TEXTS}
        return cls(
            **texts,
            explanation=np.full((size, facades), None, object),
            snap_m=numbers(),
            edge_m=numbers(),
            location=numbers(2, kind=np.float64),
            position=numbers(facades, 3, kind=np.float64),
            dwelling=numbers(facades, len(DWELLING_NAMES)),
            margin_db=numbers(facades, len(WITH_INTERVAL)),
            hours=numbers(facades, HOURS if keep_hours else 0, len(HOURLY_NAMES)),
        )

    def __len__(self) -> int:
        return len(self.status)

    def refuse(self, rows: Ints | slice, status: Status | Objects, reason: str | Objects) -> None:
        self.status[rows], self.reason[rows] = status, reason

    def put(self, rows: Ints, part: Self) -> None:
        for array in fields(self):
            getattr(self, array.name)[rows] = getattr(part, array.name)
