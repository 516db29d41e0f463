"""What must not depend on the trees' luck: doubling the traffic, and turning the map."""

from typing import Any

import numpy as np
import pandas as pd
import shapely

from quietside.arrays import Floats
from quietside.exposure.conditions import Conditions
from quietside.exposure.overrides import NO_OVERRIDES
from quietside.exposure.place import Place
from quietside.exposure.scene import assemble_scene, map_around, other_layers
from quietside.indicators.catalogue import FLOOR_DB, HOURLY_NAMES
from quietside.osm.grid import Cell
from training.validation.errors import change_figures
from training.validation.study import Study, extreme_facades, shuffled_homes

TURN_DEGREES = 37.0

_HOMES_PER_CITY = 100
_CENTRE_M = 950.0
_LAEQ = HOURLY_NAMES.index("laeq")


def _turn(points: Floats) -> Floats:
    cosine, sine = np.cos(np.radians(TURN_DEGREES)), np.sin(np.radians(TURN_DEGREES))
    return points @ np.array([[cosine, sine], [-sine, cosine]])


def _changed(place: Place, layers: list[pd.DataFrame]) -> dict[str, Place]:
    buildings, links, *others = layers
    turned = [layer.assign(geometry=shapely.transform(layer.geometry.to_numpy(), _turn)) for layer in layers]
    scenes = {"doubled": [buildings, links.assign(aadt=2 * links.aadt), *others], "turned": turned}
    return {name: Place(place.cell, assemble_scene(place.cell, *scene)) for name, scene in scenes.items()}


def check_invariance(study: Study) -> dict[str, Any]:
    """Changes of hourly LAeq above the floor, at both façades of homes in one cell of each test city."""
    changes: dict[str, list[Floats]] = {"doubled": [], "turned": []}
    homes_checked = 0
    for city in study.cities("test"):
        estimator, source, homes = study.estimator(city.path), city.open(), shuffled_homes(city)
        engine, place = estimator.engines["surrogate"], estimator.scenes.place(source, Cell.at(*homes[0]))
        points = np.column_stack(place.cell.to_metres(*homes.T))
        points = points[np.hypot(*points.T) < _CENTRE_M][:_HOMES_PER_CITY]
        layers = [*map_around(source, place.cell, NO_OVERRIDES), *other_layers(source, place.cell)]
        levels_db = {}
        for name, scene in ({"same": place} | _changed(place, layers)).items():
            levels_db[name] = np.full((len(points), 2, 24), np.nan)
            for row, sides in enumerate(extreme_facades(engine, scene, _turn(points) if name == "turned" else points)):
                if sides:
                    levels_db[name][row] = engine.hours(scene, sides, Conditions())[..., _LAEQ]
        for name, parts in changes.items():
            parts.append((levels_db[name] - levels_db["same"])[levels_db["same"] > FLOOR_DB])
        homes_checked += int(np.isfinite(levels_db["same"][:, 0, 0]).sum())
    doubled, turned = (np.concatenate(parts) for parts in changes.values())
    return {
        "homes": homes_checked,
        "doubled": {"least": float(doubled.min()), "greatest": float(doubled.max())}
        | {"inside": float((np.abs(doubled - 3) <= 0.3).mean())},
        "turned": change_figures(turned) | {"inside": float((np.abs(turned) < 0.5).mean())},
    }
