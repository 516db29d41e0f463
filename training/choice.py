"""Fit the one factor of the allowance for façades that the surrogate traces only coarsely."""

from typing import Any

import numpy as np

from quietside.acoustics.paths import Receiver
from quietside.acoustics.tracing import REFERENCE_SAMPLING
from quietside.exposure.engine import Engine
from quietside.exposure.facades import facade_candidates
from quietside.exposure.options import Conditions
from quietside.exposure.physics_engine import PhysicsEngine
from quietside.exposure.surrogate_engine import SurrogateEngine
from quietside.indicators.decibels import to_db
from quietside.scene.scene import Scene
from quietside.support.arrays import Floats
from quietside.surrogate.trees import Trees
from training.sampling import Batch, dwellings_in, sampled_points
from training.workspace import cached, fingerprint, in_parallel, random_for

_POINTS_PER_HOME = 70


def _levels_db(engine: Engine[Any], scene: Scene, homes: list[list[Receiver]]) -> Floats:
    return to_db(
        [side.lden_energy + 1e-9 for sides in engine.choose_facades(scene, homes, Conditions()) for side in sides]
    )


def _compare(batch: Batch, trees: Trees) -> Floats:
    """[façade, what a factor of 1 adds, or what the physics engine finds more]."""
    scene = sampled_points(batch)[0]
    buildings, points = dwellings_in(scene, batch.city)
    chosen = random_for("choice", batch.name).permutation(len(points))[: -(-batch.points // _POINTS_PER_HOME)]
    found = facade_candidates(scene, buildings[chosen], points[chosen], np.full(len(chosen), np.nan))
    homes = [home.receivers for home in found if home.receivers]
    without, with_1 = (_levels_db(SurrogateEngine(trees, factor), scene, homes) for factor in (0.0, 1.0))
    version = fingerprint(
        homes, REFERENCE_SAMPLING, PhysicsEngine().coarse_levels_db(scene, homes[0][:1] if homes else [], Conditions())
    )
    reference = cached(
        batch.city.work_dir / "choice" / batch.name, version, lambda: _levels_db(PhysicsEngine(), scene, homes)
    )
    return np.column_stack([with_1 - without, reference - without])


def fit_choice_factor(batches: list[Batch], trees: Trees) -> float:
    real = [batch for batch in batches if not batch.thinned]
    added, missing = np.concatenate(in_parallel("Choosing façades", lambda batch: _compare(batch, trees), real)).T
    return round(float(added @ missing / (added @ added)), 3)
