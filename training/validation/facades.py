"""Whether the façades are the right ones: a home against its building, and against the house next door."""

from typing import Any

import numpy as np
import shapely

from quietside.exposure.columns import result_values
from quietside.exposure.estimates import WITH_INTERVAL
from quietside.exposure.options import Options
from quietside.exposure.physics_engine import PhysicsEngine
from quietside.indicators.decibels import to_db
from quietside.osm.grid import Cell
from quietside.scene.scene import Scene
from quietside.support.arrays import Floats
from training.sampling import dwellings_in
from training.validation.study import Study, as_receivers, extreme_facades, levels_db, shuffled_homes
from training.workspace import cached, fingerprint, in_parallel, random_for

_HOMES_PER_CITY = 1000
_TERRACES = (-6.27, 53.362)
_PAIRS = 60
_TERRACE_HOUSE_M2 = 120.0
_SAME_LINE_M = 1.0


def _homes(study: Study, name: str) -> dict[str, Any]:
    city = study.city(name)
    estimator, receivers = study.estimator(city.path), as_receivers(shuffled_homes(city)[:_HOMES_PER_CITY])
    homes, buildings = (estimator.estimate(receivers, Options(whole_buildings=whole)) for whole in (False, True))
    answered = homes.status == "ok"
    ours = {column: values[answered] for column, values in result_values(homes, Options(), "").items()}
    flagged = np.array(["one_outside_wall" in flags for flags in ours["flags"]])
    out_of_order = [
        (ours[f"{level}_most"] - ours[f"{level}_least"]) * (ours[f"{level}_most_{end}"] - ours[f"{level}_least_{end}"])
        < 0
        for level in WITH_INTERVAL
        for end in ("lo", "hi")
    ]
    return {
        "homes": int(answered.sum()),
        "under_building": ((levels_db(buildings, "lden") - levels_db(homes, "lden"))[answered, 0] >= 10).mean(),
        "one_outside_wall": flagged.mean(),
        "equal_unflagged": ((homes.position[answered, 0] == homes.position[answered, 1]).all(axis=1) & ~flagged).mean(),
        "out_of_order": np.any(out_of_order, axis=0).mean(),
        "loud_on_street": ours["faces_street_most"].astype(bool).mean(),
        "quiet_on_street": ours["faces_street_least"].astype(bool).mean(),
    }


def _adjoining_houses(study: Study) -> tuple[Scene, Floats]:
    """[pair, house, x or y]: small houses that share a wall, and each have one more neighbour."""
    city = study.city("dublin")
    scene = study.estimator(city.path).scenes.get(city.open(), Cell.at(*_TERRACES))
    buildings, points = dwellings_in(scene, city)
    footprints = scene.footprints[buildings]
    pairs = shapely.STRtree(footprints).query(footprints, "touches").T
    in_terrace = (np.bincount(pairs[:, 0], minlength=len(points)) == 2) & (shapely.area(footprints) < _TERRACE_HOUSE_M2)
    pairs = pairs[(pairs[:, 0] < pairs[:, 1]) & in_terrace[pairs].all(axis=1)]
    return scene, points[random_for("terraces").permutation(pairs)[:_PAIRS]]


def _terraces(study: Study) -> dict[str, Any]:
    """The median, 95th percentile and greatest difference at the back, by whether the quiet walls are in one line."""
    scene, pairs = _adjoining_houses(study)

    def at_the_back(engine: Any, pair: Floats) -> tuple[float, bool]:
        one, other = (sides[1] for sides in filter(None, extreme_facades(engine, scene, pair)))
        (x, y, _, normal_x, normal_y, _), beside = one.receiver, other.receiver
        offset_m = (beside.x_m - x) * normal_x + (beside.y_m - y) * normal_y
        in_line = abs(offset_m) < _SAME_LINE_M and normal_x * beside.normal_x + normal_y * beside.normal_y > 0.9
        return abs(float(to_db(one.lden_energy / other.lden_energy))), in_line

    def differences(engine: Any) -> Floats:
        return np.array(in_parallel("Adjoining houses", lambda pair: at_the_back(engine, pair), list(pairs)))

    version = fingerprint(pairs, at_the_back(PhysicsEngine(), pairs[0]))
    physics = cached(study.work_dir / "terraces", version, lambda: differences(PhysicsEngine()))
    by_engine = {"physics": physics[:, 0], "surrogate": differences(study.estimator().engines["surrogate"])[:, 0]}
    in_line = physics[:, 1] > 0
    return {
        kind: {"pairs": int(which.sum())}
        | {engine: np.quantile(found_db[which], [0.5, 0.95, 1.0]).tolist() for engine, found_db in by_engine.items()}
        for kind, which in (("in_line", in_line), ("stepped", ~in_line))
    }


def check_facades(study: Study) -> dict[str, Any]:
    return {
        "cities": {city.name: _homes(study, city.name) for city in study.cities("test")},
        "terraces": _terraces(study),
    }
