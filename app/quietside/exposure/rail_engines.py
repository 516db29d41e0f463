"""The sound of trains at points, by the physics and by its surrogate."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from quietside.acoustics.geometry import with_wall_loss
from quietside.acoustics.paths import Paths, Receiver, Sampling
from quietside.acoustics.tracing import find_map_transfer, sum_paths, total_energy, trace
from quietside.exposure.options import Conditions
from quietside.indicators.decibels import to_db, to_energy
from quietside.scene.scene import Scene
from quietside.support.arrays import Floats
from quietside.surrogate.features import (
    MEAN_WEATHER,
    POINT_FEATURES,
    PathSummary,
    SourceTerms,
    prepare_sources,
    summarise,
)
from quietside.surrogate.rail_tracing import FINE, ROUGH, RailTrace, direct_energy, trace_tracks
from quietside.surrogate.trees import Trees

_IN_VIEW, _PLAIN_VIEW_DB = POINT_FEATURES.index("in_view"), -1.5
_FINE_WITHIN_M = 500.0


class RailSound(NamedTuple):
    """At one point. Energies are [kind, condition], at a day's trains per hour."""

    receiver: Receiver
    paths: Paths
    gain: float
    """What the paths' sum is corrected by."""
    energy: Floats
    map_energy: Callable[[], Floats]
    sd_db: float = 0.3
    """The error to expect against the converged physics."""
    is_rough: bool = False


class RailEngine(ABC):
    """Threads may share one."""

    @abstractmethod
    def likeliest(self, scene: Scene, home: Sequence[Receiver], conditions: Conditions) -> list[Receiver]:
        """The few of a home's candidates that may be the most exposed to trains."""

    @abstractmethod
    def sounds(self, scene: Scene, receivers: Sequence[Receiver], conditions: Conditions) -> list[RailSound]:
        """The sound at each point."""

    def refined(self, scene: Scene, sounds: Sequence[RailSound], rail_m: Floats) -> list[RailSound]:
        """At the most exposed façades, once they are chosen. `rail_m` is how far each is from a track."""
        return list(sounds)


class RailPhysics(RailEngine):
    """All paths, as for roads."""

    def __init__(self, sampling: Sampling, coarse: Sampling, seed: Callable[[Receiver], int]) -> None:
        self._sampling, self._coarse, self._seed = sampling, coarse, seed

    def _sound(self, scene: Scene, receiver: Receiver, conditions: Conditions, sampling: Sampling) -> RailSound:
        geometry, sources, seed = scene.rail_geometry, scene.railway.sources, self._seed(receiver)
        varied = geometry if conditions.wall_loss is None else with_wall_loss(geometry, conditions.wall_loss)
        orders = sampling.max_order if conditions.reflections is None else int(conditions.reflections)
        paths = trace(varied, sources.stroke, receiver, sampling._replace(max_order=orders), seed)
        energy = total_energy(sum_paths(paths, sources.section, sources.stroke), sources)
        return RailSound(
            receiver,
            paths,
            1.0,
            energy,
            lambda: total_energy(find_map_transfer(geometry, sources, receiver, sampling, seed), sources),
        )

    def likeliest(self, scene: Scene, home: Sequence[Receiver], conditions: Conditions) -> list[Receiver]:
        coarse = (self._sound(scene, point, conditions, self._coarse) for point in home)
        levels_db = to_db([one.energy.sum(axis=0) @ MEAN_WEATHER + 1e-9 for one in coarse])
        return [home[index] for index in np.argsort(-levels_db)[:2] if levels_db[index] > levels_db.max() - 1.5]

    def sounds(self, scene: Scene, receivers: Sequence[Receiver], conditions: Conditions) -> list[RailSound]:
        return [self._sound(scene, receiver, conditions, self._sampling) for receiver in receivers]


class SparseTracks:
    """The surrogate's paths from the tracks, before any trees."""

    def __init__(self) -> None:
        self._prepared: WeakKeyDictionary[Scene, SourceTerms] = WeakKeyDictionary()

    def _terms(self, scene: Scene) -> SourceTerms:
        if scene not in self._prepared:
            self._prepared[scene] = prepare_sources(scene.rail_geometry, scene.railway.sources)
        return self._prepared[scene]

    def likeliest(self, scene: Scene, home: Sequence[Receiver], conditions: Conditions) -> list[Receiver]:
        energy = direct_energy(scene.rail_geometry, self._terms(scene), np.array(home, float), ROUGH.sampling)
        return [home[int(energy.argmax())]]

    def summaries(self, scene: Scene, receivers: Sequence[Receiver], how: RailTrace) -> list[PathSummary]:
        geometry, terms = scene.rail_geometry, self._terms(scene)
        return [
            summarise(geometry, terms, one, trace_tracks(geometry, one, how.points, how.sampling)) for one in receivers
        ]


class RailSurrogate(SparseTracks, RailEngine):
    """Trees correct a sparse trace, from the same features as for roads."""

    def __init__(self, trees: Trees) -> None:
        super().__init__()
        self._trees = trees

    def _corrected(self, scene: Scene, receivers: Sequence[Receiver], how: RailTrace) -> list[RailSound]:
        summaries, error = self.summaries(scene, receivers, how), self._trees.manifest["level_error"]
        features = np.array([one.features for one in summaries]).reshape(-1, len(POINT_FEATURES))
        gains, map_gains = (to_energy(self._trees.predict(target, features)) for target in (how.level, how.map_level))
        sd_db = np.interp(features[:, _IN_VIEW], error["in_view_db"], error[how.level.name])
        rest = zip(sd_db.tolist(), (features[:, _IN_VIEW] < _PLAIN_VIEW_DB).tolist(), strict=True)
        return [
            RailSound(receiver, one.paths, gain, gain * one.energy.sum(axis=0), (map_gain * one.map_energy).copy, *more)
            for receiver, one, gain, map_gain, more in zip(receivers, summaries, gains, map_gains, rest, strict=True)
        ]

    def sounds(self, scene: Scene, receivers: Sequence[Receiver], conditions: Conditions) -> list[RailSound]:
        return self._corrected(scene, receivers, ROUGH)

    def refined(self, scene: Scene, sounds: Sequence[RailSound], rail_m: Floats) -> list[RailSound]:
        wanted = [one.is_rough and away_m < _FINE_WITHIN_M for one, away_m in zip(sounds, rail_m.tolist(), strict=True)]
        fine = iter(self._corrected(scene, [one.receiver for one in compress(sounds, wanted)], FINE))
        return [next(fine) if is_wanted else one for one, is_wanted in zip(sounds, wanted, strict=True)]
