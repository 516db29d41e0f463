"""The evidence on which the loss at a façade was chosen. Geneva has no part in it."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from quietside.acoustics.tracing import REFERENCE_SAMPLING, total_energy
from quietside.exposure.facades import open_point
from quietside.exposure.options import Conditions
from quietside.exposure.physics_engine import PhysicsEngine
from quietside.indicators.daily import map_levels_db
from quietside.osm.grid import Cell
from quietside.support.arrays import Floats
from training.validation.official import LOWEST_BAND_DB, MAP_HEIGHT_M, pixels_beside_walls, quiet_courtyards
from training.validation.study import Study
from training.workspace import cached, fingerprint, in_parallel

LOSSES = (0.1, 0.15, 0.2, 0.25, 0.3, 0.35)

_PIXELS = 200
_QUICK = PhysicsEngine(sampling=REFERENCE_SAMPLING._replace(rays=120))
_THOROUGH = PhysicsEngine(sampling=REFERENCE_SAMPLING._replace(rays=2880))
_PARK, _COURTYARD = "DUB-12", "BCN-5387"
_LDEN, _LNIGHT = 0, 1


def _levels_db(study: Study, name: str, path: Path, places: pd.DataFrame, height_m: float) -> Floats:
    """[place, loss, Lden or Lnight]. Many places make up for few rays; single microphones get many."""
    estimator, locations = study.estimator(path), places[["lon", "lat"]].to_numpy()
    source, engine = estimator.catalogue.current().extracts()[0], _QUICK if len(places) > 20 else _THOROUGH

    def at(location: Floats) -> Floats:
        scene = estimator.scenes.get(source, Cell.at(*location))
        receiver = open_point(scene, np.array(scene.cell.to_metres(*location)), height_m)
        assert receiver, "every place is outdoors"
        immission = (engine.immissions(scene, [receiver], Conditions(wall_loss=loss))[0] for loss in LOSSES)
        energy = np.array([total_energy(one.trace, scene.sources) for one in immission])
        return map_levels_db(Conditions().hourly_laeq_db(energy, scene.sources.kinds))

    version = fingerprint(locations, at(locations[0]))
    return cached(study.work_dir / "walls" / name, version, lambda: np.array(in_parallel(name, at, list(locations))))


def check_wall_loss(study: Study) -> dict[str, Any]:
    """Each row has the reference, and then a figure for each of LOSSES."""
    noise, copenhagen = study.data_dir / "noise", study.city("copenhagen").path
    pixels, yards = pixels_beside_walls(study)[:_PIXELS], quiet_courtyards(study)
    walls_db = _levels_db(study, "pixels", copenhagen, pixels, MAP_HEIGHT_M)[..., _LDEN]
    yards_db = _levels_db(study, "courtyards", copenhagen, yards, MAP_HEIGHT_M)[..., _LDEN]
    park = pd.read_csv(noise / "dublin_stations.csv").set_index("id").loc[[_PARK]]
    park_db = _levels_db(study, "park", study.city("dublin").path, park, np.nan)[0, :, _LDEN]
    pairs = pd.read_csv(noise / "barcelona_street_minus_courtyard.csv").query("courtyard == @_COURTYARD")
    stations = pd.read_csv(noise / "barcelona_stations.csv").set_index("id").loc[[_COURTYARD, *pairs.street]]
    nights_db = _levels_db(study, "nights", noise / "barcelona_eixample.osm.pbf", stations, np.nan)[..., _LNIGHT]
    return {
        "losses": LOSSES,
        "pixels": len(pixels),
        "streets": len(pairs),
        "beside_walls": [(pixels.band_db > 0).mean(), *(walls_db >= LOWEST_BAND_DB).mean(axis=0)],
        "courtyards": [0.0, *(yards_db >= LOWEST_BAND_DB).mean(axis=0)],
        "park": [park.lden_typical_db.item(), *park_db],
        "courtyard_night": [stations.lnight_typical_db[_COURTYARD], *nights_db[0]],
        "street_minus_courtyard": [
            pairs.lnight_difference_db.median(),
            *np.median(nights_db[1:] - nights_db[0], axis=0),
        ],
    }
