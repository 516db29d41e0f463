"""The whole chain against official noise maps: Copenhagen's map, and the people by band that Aachen reported."""

from typing import Any

import numpy as np
import pandas as pd
import rasterio
import shapely
from scipy.stats import spearmanr

from quietside.exposure.options import Options
from quietside.exposure.receivers import Receivers
from quietside.osm.heights import estimate_heights_m
from quietside.osm.tags import STOREY_M
from quietside.scene.scene import likely_dwellings
from quietside.support.arrays import Floats
from training.validation.study import Study, as_receivers, levels_db
from training.workspace import random_for

MAP_HEIGHT_M = 1.5
LOWEST_BAND_DB = 53.0
BESIDE_WALLS_M = (2.0, 6.0)
BANDS_DB = (55, 60, 65, 70, 75)

_POINTS = 3000
_BUILDINGS = 4000
_LEVELS = ("lden_map", "lden")


def pixels_beside_walls(study: Study) -> pd.DataFrame:
    """`lon`, `lat` and `band_db` of the official map's pixels whose middle is beside a building, in a seeded order."""
    with rasterio.open(study.data_dir / "noise/copenhagen_west_lden_2022.tif") as raster:
        bands = raster.read(1)
        lon, lat = raster.xy(*np.indices(bands.shape).reshape(2, -1))
    cell, buildings = study.city("copenhagen").buildings()
    (pixel, _), distance_m = shapely.STRtree(buildings.geometry.to_numpy()).query_nearest(
        shapely.points(*cell.to_metres(lon, lat)), BESIDE_WALLS_M[1], return_distance=True, all_matches=False
    )
    pixel = random_for("pixels").permutation(pixel[distance_m >= BESIDE_WALLS_M[0]])
    return pd.DataFrame({"lon": lon, "lat": lat, "band_db": bands.ravel()}).iloc[pixel]


def quiet_courtyards(study: Study) -> pd.DataFrame:
    """The middles of the closed, roadless courtyards that the official map has under its lowest band."""
    return pd.read_csv(study.data_dir / "noise/copenhagen_courtyards.csv").query("band_db == 0")


def _copenhagen(study: Study) -> dict[str, Any]:
    estimator = study.estimator(study.city("copenhagen").path)

    def compared(places: pd.DataFrame) -> pd.DataFrame:
        receivers = Receivers.at(places.lon.to_numpy(), places.lat.to_numpy(), MAP_HEIGHT_M)
        estimates = estimator.estimate(receivers, Options(at_point=True))
        return places.assign(**{name: levels_db(estimates, name)[:, 0] for name in _LEVELS}).dropna()

    walls, yards = compared(pixels_beside_walls(study)[:_POINTS]), compared(quiet_courtyards(study))
    figures: dict[str, Any] = {"points": len(walls), "courtyards": len(yards), "official": (walls.band_db > 0).mean()}
    for name in _LEVELS:
        # The bands are 53-58, 58-63 and so on up to 73 and over, and are stored as 55, 60 and so on.
        bands_apart = np.digitize(walls[name], np.array(BANDS_DB) - 2) - np.digitize(walls.band_db, BANDS_DB)
        figures[name] = {
            "rank": spearmanr(walls[name], walls.band_db).statistic,
            "loud": (walls[name] >= LOWEST_BAND_DB).mean(),
            "same_band": (bands_apart == 0).mean(),
            "within_a_band": (np.abs(bands_apart) <= 1).mean(),
            "loud_courtyards": (yards[name] >= LOWEST_BAND_DB).mean(),
            "courtyard_median": yards[name].median(),
        }
    return figures


def _shares_by_band(level_db: Floats, people: Floats) -> list[float]:
    """Under the first band, and then in each."""
    return (np.bincount(np.digitize(level_db, BANDS_DB), people, len(BANDS_DB) + 1) / people.sum()).tolist()


def _aachen(study: Study) -> dict[str, Any]:
    """Residents are taken to go by floor area, and to live at the point in the middle of their building."""
    city = study.city("aachen")
    cell, buildings = city.buildings()
    area_m2 = shapely.area(buildings.geometry.to_numpy())
    buildings["floor_m2"] = area_m2 * np.maximum(1, estimate_heights_m(buildings) // STOREY_M)
    homes = buildings[likely_dwellings(buildings.use.to_numpy(), area_m2) & (buildings.use != "commercial")]
    homes = homes.sample(_BUILDINGS, random_state=random_for("bands"))
    middles = shapely.get_coordinates(shapely.point_on_surface(homes.geometry.to_numpy()))
    receivers = as_receivers(np.column_stack(cell.to_degrees(*middles.T)))
    estimates = study.estimator(city.path).estimate(receivers, Options())
    answered = estimates.status == "ok"
    weights = {"buildings": np.ones(answered.sum()), "floor_area": homes.floor_m2.to_numpy()[answered]}
    reported = (
        pd.read_csv(study.data_dir / "health/eea_road_exposure_2022.csv").set_index("agglomeration").loc["Aachen"]
    )
    in_bands = reported.filter(regex=r"^lden_(55|60|65|70|75)").to_numpy(float) / reported.inhabitants
    return {"homes": int(answered.sum()), "reported": [1 - in_bands.sum(), *in_bands]} | {
        name: {by: _shares_by_band(levels_db(estimates, name)[answered, 0], weight) for by, weight in weights.items()}
        for name in _LEVELS
    }


def check_official_maps(study: Study) -> dict[str, Any]:
    return {"copenhagen": _copenhagen(study), "aachen": _aachen(study)}
