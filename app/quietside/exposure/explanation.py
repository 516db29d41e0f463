"""Why a façade is as loud as it is."""

from typing import Any

import numpy as np

from quietside.exposure.engine import Engine, Heard
from quietside.exposure.scene import Scene

_ROADS = 5


def _loudest_roads(heard: Heard[Any], scene: Scene) -> list[dict[str, Any]]:
    """Ways of one name count as one road, which its most audible section describes."""
    energy = np.bincount(heard.sections, heard.energy)
    audible = np.argsort(-energy, kind="stable")[: np.count_nonzero(energy)]
    names, ways = scene.sections.name[audible], scene.sections.osm_id[audible]
    _, first, road = np.unique(np.where(names == "", ways, names), return_index=True, return_inverse=True)
    shares = np.bincount(road, energy[audible]) / energy.sum() if len(audible) else np.zeros(0)
    return [
        _describe(scene, int(audible[first[index]])) | {"share": round(float(shares[index]), 3)}
        for index in np.argsort(-shares, kind="stable")[:_ROADS]
    ]


def _describe(scene: Scene, section: int) -> dict[str, Any]:
    flows = scene.roads.daily_flow[section]
    return {
        "name": str(scene.sections.name[section]) or None,
        "osm_id": str(scene.sections.osm_id[section]),
        "highway": str(scene.sections.highway[section]),
        "aadt": round(float(flows.sum())),
        "heavy_share": round(float(flows[1:].sum() / flows.sum()), 3),
        "speed_kmh": round(float(scene.roads.speed_kmh[section, 0])),
        "own_traffic": bool(scene.sections.users_traffic[section]),
    }


def explain(engine: Engine[Any], heard: Heard[Any], scene: Scene) -> dict[str, Any]:
    corrections = engine.corrections_db(heard).items()
    return {
        "roads": _loudest_roads(heard, scene),
        "corrections": [{"cause": cause, "effect_db": round(effect_db, 2)} for cause, effect_db in corrections],
    }
