"""What both engines do, and how what they find is explained."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from quietside.acoustics.paths import Receiver
from quietside.exposure.options import Conditions
from quietside.exposure.rail_engines import RailEngine
from quietside.scene.scene import Scene
from quietside.support.arrays import Floats, Ints

Trace = TypeVar("Trace")

Candidates = Sequence[Sequence[Receiver]]
"""For each dwelling, the points on its outside walls."""

_ROADS = 5


@dataclass(frozen=True)
class Immission(Generic[Trace]):
    """The sound that reaches one receiver, before it is spread over the hours."""

    receiver: Receiver
    lden_energy: float
    """Without the floor, so that very quiet façades still differ."""
    sections: Ints
    energy: Floats
    """What each entry of `sections` adds, in proportion only. A section may repeat."""
    engine_sd_db: float
    """The engine's error to expect in Lden, against the converged physics."""
    trace: Trace
    """What the engine keeps of the paths."""
    outside_training: bool = False
    candidates_db: Floats | None = None
    """On the surrogate's most exposed façade: the coarse levels of all the candidates that it was chosen from."""


Extremes = tuple[Immission[Trace], Immission[Trace]]
"""The most and the least exposed façade."""


class Engine(ABC, Generic[Trace]):
    """Turns points in a scene into hourly indicators. Threads may share one."""

    version: str
    rail: RailEngine
    homes_per_task: int

    @abstractmethod
    def coarse_levels_db(self, scene: Scene, receivers: Sequence[Receiver], conditions: Conditions) -> Floats:
        """A quick level in dB at each point, good enough to rank the façades of one dwelling."""

    @abstractmethod
    def immissions(self, scene: Scene, receivers: Sequence[Receiver], conditions: Conditions) -> list[Immission[Trace]]:
        """The sound at each point."""

    @abstractmethod
    def hourly_indicators(
        self, scene: Scene, immissions: Sequence[Immission[Trace]], conditions: Sequence[Conditions]
    ) -> Floats:
        """[point, hour, hourly indicator], each point under its own conditions."""

    def hourly_levels(
        self, scene: Scene, immissions: Sequence[Immission[Trace]], conditions: Sequence[Conditions]
    ) -> Floats:
        """The same, but all except LAeq may be NaN."""
        return self.hourly_indicators(scene, immissions, conditions)

    @abstractmethod
    def map_energy(self, scene: Scene, immission: Immission[Trace]) -> tuple[Floats, float]:
        """Under the map convention: [kind, condition] at a day's flow per hour, and its error to expect in dB."""

    def corrections_db(self, immission: Immission[Trace]) -> dict[str, float]:
        """What a learnt model added to the level, by its cause in plain words."""
        return {}

    @abstractmethod
    def choose_facades(self, scene: Scene, candidates: Candidates, conditions: Conditions) -> list[Extremes[Trace]]:
        """Each dwelling's candidates with the highest and the lowest Lden."""

    def coarse_levels_of_each(self, scene: Scene, candidates: Candidates, conditions: Conditions) -> list[Floats]:
        """Homes in one building share the work, here and in `_immissions_of_each`."""
        distinct = _distinct(candidates)
        level_db = dict(zip(distinct, self.coarse_levels_db(scene, distinct, conditions).tolist(), strict=True))
        return [np.array([level_db[receiver] for receiver in home]) for home in candidates]

    def _immissions_of_each(
        self, scene: Scene, candidates: Candidates, conditions: Conditions
    ) -> list[list[Immission[Trace]]]:
        """Each home's candidates, the loudest first."""
        distinct = _distinct(candidates)
        immission = dict(zip(distinct, self.immissions(scene, distinct, conditions), strict=True))
        return [
            sorted((immission[receiver] for receiver in home), key=lambda one: -one.lden_energy) for home in candidates
        ]


def _distinct(candidates: Candidates) -> list[Receiver]:
    return list(dict.fromkeys(receiver for home in candidates for receiver in home))


def _loudest_roads(immission: Immission[Any], scene: Scene) -> list[dict[str, Any]]:
    """Ways of one name count as one road, which its most audible section describes."""
    energy = np.bincount(immission.sections, immission.energy)
    audible = np.argsort(-energy, kind="stable")[: np.count_nonzero(energy)]
    names, ways = scene.sections.name[audible], scene.sections.osm_id[audible]
    _, first, road = np.unique(np.where(names == "", ways, names), return_index=True, return_inverse=True)
    shares = np.bincount(road, energy[audible]) / energy.sum() if len(audible) else np.zeros(0)
    return [
        _describe(scene, int(audible[first[index]])) | {"share": round(float(shares[index]), 3)}
        for index in np.argsort(-shares, kind="stable")[:_ROADS]
    ]


def _describe(scene: Scene, section: int) -> dict[str, Any]:
    flows, is_heavy = scene.sources.daily_flow[section], scene.sources.kinds.is_heavy[scene.sources.kind[section]]
    return {
        "name": str(scene.sections.name[section]) or None,
        "osm_id": str(scene.sections.osm_id[section]),
        "highway": str(scene.sections.highway[section]),
        "aadt": round(float(flows.sum())),
        "heavy_share": round(float(flows[is_heavy].sum() / flows.sum()), 3),
        "speed_kmh": round(float(scene.sources.speed_kmh[section, 0])),
        "own_traffic": bool(scene.sections.users_traffic[section]),
    }


def explain(engine: Engine[Any], immission: Immission[Any], scene: Scene) -> dict[str, Any]:
    corrections = engine.corrections_db(immission).items()
    return {
        "roads": _loudest_roads(immission, scene),
        "corrections": [{"cause": cause, "effect_db": round(effect_db, 2)} for cause, effect_db in corrections],
    }
