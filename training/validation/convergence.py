"""Whether more reflections, more distance, finer sources or more rays would change the physics engine's answer."""

from typing import Any

import numpy as np

from quietside.acoustics.arrivals import Receiver
from quietside.acoustics.tracing import FULL_EFFORT
from quietside.arrays import Floats
from quietside.exposure.conditions import Conditions
from quietside.exposure.physics import PhysicsEngine
from quietside.exposure.place import Place
from quietside.indicators.levels import to_db
from quietside.osm.grid import Cell
from training.validation.errors import change_figures
from training.validation.study import Study, extreme_facades, shuffled_homes
from training.workspace import cached, fingerprint, in_parallel

CITIES = ("aachen", "copenhagen", "queens")
HOMES_PER_CITY = 20
EFFORTS = {
    "No reflection": FULL_EFFORT._replace(max_order=0),
    "1 reflection": FULL_EFFORT._replace(max_order=1),
    "2 reflections": FULL_EFFORT._replace(max_order=2),
    "4 reflections": FULL_EFFORT._replace(max_order=4),
    "16 reflections": FULL_EFFORT._replace(max_order=16),
    "200 reflections": FULL_EFFORT._replace(max_order=200, max_canyons=200),
    "Roads within 1.5 km": FULL_EFFORT._replace(range_m=1500.0),
    "Roads within 3.3 km": FULL_EFFORT._replace(range_m=3300.0),
    "Twice the sources and rays": FULL_EFFORT._replace(
        sources_per_distance=2 * FULL_EFFORT.sources_per_distance, rays=2 * FULL_EFFORT.rays
    ),
}

_CENTRE_M = 400.0  # from there a scene reaches 3.3 km in every direction


def _changes_db(place: Place, facades: list[Receiver]) -> Floats:
    """[façade, effort]: the change of Lden."""
    engines = [PhysicsEngine(effort=effort) for effort in (FULL_EFFORT, *EFFORTS.values())]

    def levels_db(facade: Receiver) -> Floats:
        return to_db([engine.listen(place, [facade], Conditions())[0].lden_energy for engine in engines])

    levels = np.array(in_parallel("Tracing with other efforts", levels_db, facades))
    return levels[:, 1:] - levels[:, :1]


def _city_changes_db(study: Study, name: str) -> Floats:
    """[home, most or least, effort]."""
    city = study.city(name)
    homes, estimator = shuffled_homes(city), study.estimator(city.path)
    place = estimator.scenes.place(city.open(), Cell.at(*np.median(homes, axis=0)))
    points = np.column_stack(place.cell.to_metres(*homes.T))
    points = points[np.hypot(*points.T) < _CENTRE_M][: 2 * HOMES_PER_CITY]
    found = list(filter(None, extreme_facades(estimator.engines["surrogate"], place, points)))[:HOMES_PER_CITY]
    facades = [heard.receiver for sides in found for heard in sides]
    version = fingerprint(facades, EFFORTS, PhysicsEngine().listen(place, facades[:1], Conditions())[0].energy)
    changes_db = cached(study.work_dir / "convergence" / name, version, lambda: _changes_db(place, facades))
    return changes_db.reshape(-1, 2, len(EFFORTS))


def check_convergence(study: Study) -> dict[str, Any]:
    changes_db = np.concatenate([_city_changes_db(study, name) for name in CITIES])
    return {
        "homes": len(changes_db),
        "changes": {
            name: {side: change_figures(changes_db[:, index, effort]) for index, side in enumerate(("most", "least"))}
            for effort, name in enumerate(EFFORTS)
        },
    }
