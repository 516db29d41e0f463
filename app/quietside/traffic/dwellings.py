"""How many dwellings each link serves. Flats and workplaces count as the houses that would make as many trips."""

import numpy as np
import pandas as pd
import shapely

from quietside.osm.tags import STOREY_M
from quietside.support.arrays import Bools, Floats, nearest
from quietside.traffic.links import points_along

_DWELLINGS_PER_M_BY_DENSITY = ((4.0, 12.0), (0.13, 0.3))
"""By km of street per km². About what the mapped buildings of the training places come to, from villages to cities."""

# Assumed, not fitted.
_RURAL_FRONTAGE = 0.1
_LEAST_FOOTPRINT_M2 = 35.0
_HOUSE_FOOTPRINT_M2 = 400.0
_HOUSE_FLOOR_M2 = 400.0
_FLOOR_M2_PER_DWELLING = 240.0  # two flats make the car trips of one house
_OTHER_FOOTPRINT_M2_PER_DWELLING = 240.0
_FARTHEST_STREET_M = 150.0
_MAPPED_WITHIN_M = 80.0
_SPACING_M = 20.0


def _has_frontage(links: pd.DataFrame) -> pd.Series:
    return ~(links.slip | links.tunnel | links.bridge | (links.road_class == "motorway") | (links.access == "bus"))


def dwellings_by_length(links: pd.DataFrame) -> Floats:
    """A guess from the streets alone."""
    residential = links.road_class.isin(["residential", "living_street"])
    frontage = np.where(residential, 1.0, links.road_share * np.maximum(links.urbanity, _RURAL_FRONTAGE))
    frontage = np.where(links.road_class == "service", _RURAL_FRONTAGE, frontage)
    per_m = np.interp(links.density, *_DWELLINGS_PER_M_BY_DENSITY)
    return (_has_frontage(links) * frontage * per_m * links.length_m).to_numpy()


def _dwellings_in(buildings: pd.DataFrame) -> Floats:
    footprint_m2 = shapely.area(buildings.geometry.to_numpy())
    floor_m2 = footprint_m2 * np.maximum(1, buildings.height_m.to_numpy() // STOREY_M)
    use = buildings.use.to_numpy()
    house_sized = (footprint_m2 <= _HOUSE_FOOTPRINT_M2) & (floor_m2 <= _HOUSE_FLOOR_M2)
    return np.select(
        [
            (use == "outbuilding") | ((footprint_m2 < _LEAST_FOOTPRINT_M2) & (use != "house")),
            use == "other",
            house_sized & np.isin(use, ["house", "unknown"]),
        ],
        [0.0, footprint_m2 / _OTHER_FOOTPRINT_M2_PER_DWELLING, 1.0],
        np.maximum(1, floor_m2 / _FLOOR_M2_PER_DWELLING),
    )


def _centres_m(buildings: pd.DataFrame) -> Floats:
    boxes = shapely.bounds(buildings.geometry.to_numpy())
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def far_from_buildings(points_m: Floats, buildings: pd.DataFrame) -> Bools:
    return np.isinf(nearest(_centres_m(buildings), points_m, within=_MAPPED_WITHIN_M)[0])


def dwellings_served(links: pd.DataFrame, buildings: pd.DataFrame) -> tuple[Floats, Floats]:
    """The dwellings and the number of mapped buildings that are nearest to each link.

    Stretches with no mapped building near them take the guess by length.
    """
    guess = dwellings_by_length(links)
    fronted = np.flatnonzero(_has_frontage(links))
    if buildings.empty or not len(fronted):
        return guess, np.zeros(len(links))
    points_m, line = points_along(links.geometry.iloc[fronted], _SPACING_M)
    link = fronted[line]
    distance_m, point = nearest(points_m, _centres_m(buildings), within=_FARTHEST_STREET_M)
    served = np.isfinite(distance_m)
    dwellings, own_link = _dwellings_in(buildings)[served], link[point[served]]
    bare = far_from_buildings(points_m, buildings)
    bare_share = np.bincount(link, bare, len(links)) / np.maximum(1, np.bincount(link, minlength=len(links)))
    mapped = np.bincount(own_link, dwellings, len(links))
    return np.maximum(mapped, bare_share * guess), np.bincount(own_link, dwellings > 0, len(links)).astype(float)
