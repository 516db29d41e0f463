"""What other walls, more reflections, more distance, finer sources or more rays do to the physics engine's answer."""

from typing import Any

import numpy as np

from quietside.acoustics.geometry import WALL_LOSS_RANGE
from quietside.acoustics.paths import Receiver
from quietside.acoustics.tracing import MAP_REFLECTIONS, MAP_WALL_ABSORPTION, REFERENCE_SAMPLING
from quietside.exposure.options import Conditions
from quietside.exposure.physics_engine import PhysicsEngine
from quietside.exposure.uncertainty import WALL_MARGIN_PER_DB
from quietside.indicators.decibels import to_db
from quietside.osm.grid import Cell
from quietside.scene.scene import Scene
from quietside.support.arrays import Floats
from training.traffic.scores import rms
from training.validation.errors import change_figures
from training.validation.study import Study, extreme_facades, shuffled_homes
from training.workspace import cached, fingerprint, in_parallel

CITIES = ("aachen", "copenhagen", "queens")
HOMES_PER_CITY = 20
MAP_CONVENTION = "The map convention"
WALL_LOSSES = [f"Walls that lose {loss}" for loss in WALL_LOSS_RANGE]
_FINER = REFERENCE_SAMPLING._replace(
    sources_per_distance=2 * REFERENCE_SAMPLING.sources_per_distance, rays=2 * REFERENCE_SAMPLING.rays
)
VARIANTS = {
    MAP_CONVENTION: (REFERENCE_SAMPLING, Conditions(reflections=MAP_REFLECTIONS, wall_loss=MAP_WALL_ABSORPTION)),
    **{
        name: (REFERENCE_SAMPLING, Conditions(wall_loss=loss))
        for name, loss in zip(WALL_LOSSES, WALL_LOSS_RANGE, strict=True)
    },
    "No reflection": (REFERENCE_SAMPLING, Conditions(reflections=0)),
    **{f"{order} reflections": (REFERENCE_SAMPLING, Conditions(reflections=order)) for order in (2, 4, 16)},
    "200 reflections": (REFERENCE_SAMPLING._replace(max_order=200), Conditions()),
    "Roads within 1.5 km": (REFERENCE_SAMPLING._replace(range_m=1500.0, dominant_range_m=1500.0), Conditions()),
    "Roads within 3.3 km": (REFERENCE_SAMPLING._replace(range_m=3300.0, dominant_range_m=3300.0), Conditions()),
    "Twice the sources and rays": (_FINER, Conditions()),
}

_CENTRE_M = 400.0  # from there a scene reaches 3.3 km in every direction


def _changes_db(scene: Scene, facades: list[Receiver]) -> Floats:
    """[façade, variant]: the change of Lden."""
    runs = [
        (PhysicsEngine(sampling=sampling), setting)
        for sampling, setting in ((REFERENCE_SAMPLING, Conditions()), *VARIANTS.values())
    ]

    def levels_db(facade: Receiver) -> Floats:
        return to_db([engine.immissions(scene, [facade], conditions)[0].lden_energy for engine, conditions in runs])

    levels = np.array(in_parallel("Tracing with other settings", levels_db, facades))
    return levels[:, 1:] - levels[:, :1]


def _city_changes_db(study: Study, name: str) -> Floats:
    """[home, most or least, variant]."""
    city = study.city(name)
    homes, estimator = shuffled_homes(city), study.estimator(city.path)
    scene = estimator.scenes.get(city.open(), Cell.at(*np.median(homes, axis=0)))
    points = np.column_stack(scene.cell.to_metres(*homes.T))
    points = points[np.hypot(*points.T) < _CENTRE_M][: 2 * HOMES_PER_CITY]
    found = list(filter(None, extreme_facades(estimator.engines["surrogate"], scene, points)))[:HOMES_PER_CITY]
    facades = [immission.receiver for sides in found for immission in sides]
    version = fingerprint(
        facades, repr(VARIANTS), PhysicsEngine().immissions(scene, facades[:1], Conditions())[0].energy
    )
    changes_db = cached(study.work_dir / "convergence" / name, version, lambda: _changes_db(scene, facades))
    return changes_db.reshape(-1, 2, len(VARIANTS))


def check_convergence(study: Study) -> dict[str, Any]:
    changes_db = np.concatenate([_city_changes_db(study, name) for name in CITIES])
    by_name = dict(zip(VARIANTS, changes_db.reshape(-1, len(VARIANTS)).T, strict=True))
    margin_db = (by_name[WALL_LOSSES[0]] - by_name[WALL_LOSSES[1]]) / 2
    over_map_db = np.maximum(-by_name[MAP_CONVENTION], 0.0)
    return {
        "homes": len(changes_db),
        "wall_margin": {
            "fitted": margin_db @ over_map_db / (over_map_db @ over_map_db),
            "rmse": rms(WALL_MARGIN_PER_DB * over_map_db - margin_db),
            "least_mean": margin_db[1::2].mean(),
        },
        "changes": {
            name: {side: change_figures(changes_db[:, index, variant]) for index, side in enumerate(("most", "least"))}
            for variant, name in enumerate(VARIANTS)
        },
    }
