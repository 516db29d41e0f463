"""What both engines do, and the choice of a dwelling's most and least exposed façades."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from quietside.acoustics.arrivals import Receiver
from quietside.arrays import Floats, Ints
from quietside.exposure.conditions import Conditions
from quietside.exposure.place import Place

Paths = TypeVar("Paths")


@dataclass(frozen=True)
class Heard(Generic[Paths]):
    """The sound at one point, before it is spread over the hours."""

    receiver: Receiver
    lden_energy: float
    """Without the floor, so that very quiet façades still differ."""
    sections: Ints
    energy: Floats
    """What each entry of `sections` adds, on any scale. A section may repeat."""
    engine_sd_db: float
    """The engine's error to expect in Lden, against the converged physics."""
    paths: Paths
    outside_training: bool = False


class Engine(ABC, Generic[Paths]):
    """Turns points in a scene into hourly indicators. Threads may share one."""

    version: str
    shortlist: int
    """How many candidates at each extreme get a closer look."""
    shortlist_margin_db: float
    """How far from the extreme, at a glance, such a candidate may be."""
    homes_per_task: int

    @abstractmethod
    def glance(self, place: Place, receivers: Sequence[Receiver], conditions: Conditions) -> Floats:
        """A quick level in dB at each point, good enough to rank the façades of one dwelling."""

    @abstractmethod
    def listen(self, place: Place, receivers: Sequence[Receiver], conditions: Conditions) -> list[Heard[Paths]]:
        """The sound at each point."""

    @abstractmethod
    def hours(self, place: Place, heard: Sequence[Heard[Paths]], conditions: Conditions) -> Floats:
        """[point, hour, hourly indicator]."""

    def corrections_db(self, heard: Heard[Paths]) -> dict[str, float]:
        """What a learnt model added to the level, by its cause in plain words."""
        return {}

    def choose_facades(
        self, place: Place, candidates: Sequence[Sequence[Receiver]], conditions: Conditions
    ) -> list[tuple[Heard[Paths], Heard[Paths]]]:
        """Each dwelling's candidates with the highest and the lowest Lden. Homes in one building share the work."""
        unsure = list(dict.fromkeys(receiver for home in candidates if len(home) > 2 for receiver in home))
        glanced_db = dict(zip(unsure, self.glance(place, unsure, conditions).tolist(), strict=True))
        shortlists = [self._shortlist(home, glanced_db) if len(home) > 2 else home for home in candidates]
        chosen = list(dict.fromkeys(receiver for home in shortlists for receiver in home))
        heard = dict(zip(chosen, self.listen(place, chosen, conditions), strict=True))
        ranked = [sorted((heard[receiver] for receiver in home), key=_loudness) for home in shortlists]
        return [(home[-1], home[0]) for home in ranked]

    def _shortlist(self, home: Sequence[Receiver], glanced_db: dict[Receiver, float]) -> list[Receiver]:
        levels_db = np.array([glanced_db[receiver] for receiver in home])
        order = np.argsort(levels_db, kind="stable")
        return [
            home[index]
            for extreme in (order, order[::-1])
            for index in extreme[: self.shortlist]
            if abs(levels_db[index] - levels_db[extreme[0]]) <= self.shortlist_margin_db
        ]


def _loudness(heard: Heard[Paths]) -> float:
    return heard.lden_energy
