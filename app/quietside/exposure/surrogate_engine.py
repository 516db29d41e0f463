"""The default engine: a sparse trace of the paths, corrected and completed by trees."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np
from scipy.spatial.distance import cdist

from quietside.acoustics.paths import Receiver
from quietside.exposure.engine import Candidates, Engine, Extremes, Immission
from quietside.exposure.facades import SAME_SIDE_COSINE
from quietside.exposure.options import FAVOURABLE_BY_HOUR, Conditions
from quietside.exposure.provenance import model_version
from quietside.exposure.rail_engines import RailSurrogate
from quietside.indicators.catalogue import HOURLY_NAMES
from quietside.indicators.decibels import to_db
from quietside.scene.scene import Scene
from quietside.support.arrays import Bools, Floats
from quietside.surrogate.correction import Corrected, by_cause, correct, mean_level_db
from quietside.surrogate.features import POINT_FEATURES, SourceTerms, prepare_sources
from quietside.surrogate.hourly import describe_hours, join_hours, predict_hours
from quietside.surrogate.sparse_tracing import path_energy, summarise_points, trace_coarsely
from quietside.surrogate.trees import COARSE_LEVEL, LEVEL, MAP_LEVEL, Target, Trees, load_rail_trees

# Chosen on the training places.
_CLOSE_DB = 1.5
_NEXT_ALONG_M = 6.0
_NEIGHBOUR_WEIGHT = 0.35
_TIE_DB = 0.5

_IN_VIEW, _LAEQ = POINT_FEATURES.index("in_view"), HOURLY_NAMES.index("laeq")


def _on_one_side(points: Floats) -> Bools:
    """[point, point], for rows of a `Receiver`'s fields."""
    return points[:, 3:5] @ points[:, 3:5].T > SAME_SIDE_COSINE


def _smoothed_db(home: Sequence[Receiver], levels_db: Floats) -> Floats:
    """Coarse levels at neighbouring points of one wall differ mostly by sampling noise."""
    points = np.array(home)
    weights = _NEIGHBOUR_WEIGHT * (_on_one_side(points) & (cdist(points[:, :2], points[:, :2]) < _NEXT_ALONG_M))
    np.fill_diagonal(weights, 1.0)
    return weights @ levels_db / weights.sum(axis=1)


def shortlist(home: Sequence[Receiver], levels_db: Floats) -> list[Receiver]:
    """The loudest and the quietest by coarse level, and for each the best on another side if that is as good as tied.

    That one may be a yard against a street, with the same Lden but other events and map levels.
    """
    same_side, chosen = _on_one_side(np.array(home)), []
    for score_db in (levels_db, -levels_db):
        best = int(score_db.argmax())
        behind_db = np.where(same_side[best], np.inf, score_db[best] - score_db)
        chosen += [best, int(behind_db.argmin())] if behind_db.min() < _TIE_DB else [best]
    return [home[index] for index in dict.fromkeys(chosen)]


def correct_selection_bias(
    immission: Immission[Corrected], others_db: Floats, sign: int, factor: float
) -> Immission[Corrected]:
    """Shift the level of the chosen façade to the expected extreme of all candidates.

    The greatest of several uncertain levels is, on average, above that of the likeliest one; the least is below.
    The gap grows with the number of close candidates and with the error of each. Map levels stay as they are, since the
    façade is not chosen by them.

    `others_db` are all the candidates' levels over this one's. `sign` is 1 for the loud side and -1 for the quiet.
    `factor` is fitted to the physics engine by `training.choice`.
    """
    crowding_db = _CLOSE_DB * np.logaddexp.reduce(sign * others_db / _CLOSE_DB)
    shift_db = sign * factor * immission.engine_sd_db * float(crowding_db)
    gain, point = 10 ** (shift_db / 10), immission.trace
    shifted = point._replace(
        correction_db=point.correction_db + shift_db, energy=point.energy * gain, choice_db=shift_db
    )
    return replace(immission, lden_energy=immission.lden_energy * gain, trace=shifted)


class SurrogateEngine(Engine[Corrected]):
    """Traces few paths, and lets trees supply the rest."""

    homes_per_task = 32

    def __init__(self, trees: Trees, choice_factor: float | None = None) -> None:
        self.version = model_version("surrogate")
        self._trees, self.rail = trees, RailSurrogate(load_rail_trees())
        self._choice_factor = trees.manifest["choice_factor"] if choice_factor is None else choice_factor
        self._prepared: WeakKeyDictionary[Scene, SourceTerms] = WeakKeyDictionary()
        self._ranges = dict(trees.manifest["training"]["greatest"])
        self._loudest_lden_db = trees.manifest["training"]["loudest_lden_db"]

    def _terms(self, scene: Scene) -> SourceTerms:
        if scene not in self._prepared:
            self._prepared[scene] = prepare_sources(scene.geometry, scene.sources)
        return self._prepared[scene]

    def coarse_levels_db(self, scene: Scene, receivers: Sequence[Receiver], conditions: Conditions) -> Floats:
        energy, features = trace_coarsely(scene.geometry, self._terms(scene), receivers)
        return mean_level_db(energy) + self._trees.predict(COARSE_LEVEL, features)

    def immissions(
        self, scene: Scene, receivers: Sequence[Receiver], conditions: Conditions
    ) -> list[Immission[Corrected]]:
        terms, weights = self._terms(scene), conditions.lden_weights(scene.sources.kinds)
        summaries = summarise_points(scene.geometry, terms, receivers)
        found = []
        for receiver, point in zip(receivers, correct(summaries, self._trees.predict), strict=True):
            summary, lden_energy = point.summary, float((point.energy * weights).sum())
            sections = terms.sources.section[summary.paths.segment]
            sd_db = self._error_db(LEVEL, summary.features)
            energy = path_energy(terms, summary, point.correction_db)
            unusual = self._is_unusual(summary.features, lden_energy)
            found.append(Immission(receiver, lden_energy, sections, energy, sd_db, point, unusual))
        return found

    def choose_facades(self, scene: Scene, candidates: Candidates, conditions: Conditions) -> list[Extremes[Corrected]]:
        """Only the extremes of a coarse trace are traced again, with more rays."""
        coarse_db = list(map(_smoothed_db, candidates, self.coarse_levels_of_each(scene, candidates, conditions)))
        traced = self._immissions_of_each(scene, list(map(shortlist, candidates, coarse_db)), conditions)
        sides = []
        for home, candidates_db, found in zip(candidates, coarse_db, traced, strict=True):
            index = [home.index(immission.receiver) for immission in found]
            levels_db = candidates_db.copy()  # coarse, but for the points that were traced again
            levels_db[index] = mean_level_db(np.array([immission.trace.energy for immission in found]))
            most, least = (
                correct_selection_bias(found[end], levels_db - levels_db[index[end]], sign, self._choice_factor)
                for end, sign in ((0, 1), (-1, -1))
            )
            sides.append((replace(most, candidates_db=candidates_db), least))
        return sides

    def _error_db(self, target: Target, features: Floats) -> float:
        error = self._trees.manifest["level_error"]
        return float(np.interp(features[_IN_VIEW], error["in_view_db"], error[target.name]))

    def _is_unusual(self, features: Floats, lden_energy: float) -> bool:
        return bool(to_db(lden_energy) > self._loudest_lden_db) or any(
            features[POINT_FEATURES.index(name)] > greatest for name, greatest in self._ranges.items()
        )

    def hourly_indicators(
        self, scene: Scene, immissions: Sequence[Immission[Corrected]], conditions: Sequence[Conditions]
    ) -> Floats:
        terms, days = self._terms(scene), {one: one.hours(scene.sources.kinds) for one in set(conditions)}
        rows_of = defaultdict[int, list[int]](list)  # a point's vehicles are counted once for all its conditions
        for row, point in enumerate(immissions):
            rows_of[id(point)].append(row)
        hours = [
            describe_hours(
                terms,
                immissions[rows[0]].trace,
                *map(np.concatenate, zip(*(days[conditions[row]] for row in rows), strict=True)),
            )
            for rows in rows_of.values()
        ]
        found = predict_hours(join_hours(hours), self._trees.predict)
        return found.reshape(len(immissions), len(FAVOURABLE_BY_HOUR), -1)[np.argsort([*chain(*rows_of.values())])]

    def hourly_levels(
        self, scene: Scene, immissions: Sequence[Immission[Corrected]], conditions: Sequence[Conditions]
    ) -> Floats:
        hours = np.full((len(immissions), len(FAVOURABLE_BY_HOUR), len(HOURLY_NAMES)), np.nan)
        for own_hours, point, own in zip(hours, immissions, conditions, strict=True):
            own_hours[:, _LAEQ] = own.hourly_laeq_db(point.trace.energy.sum(axis=0), scene.sources.kinds)
        return hours

    def map_energy(self, scene: Scene, immission: Immission[Corrected]) -> tuple[Floats, float]:
        return immission.trace.map_energy, self._error_db(MAP_LEVEL, immission.trace.summary.features)

    def corrections_db(self, immission: Immission[Corrected]) -> dict[str, float]:
        return by_cause(self._trees.contributions(LEVEL, immission.trace.summary.features), immission.trace.choice_db)
