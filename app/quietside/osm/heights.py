"""Estimate the height of buildings that have no tag for it.

A regression on use, footprint and surroundings gives a first guess of ln(height). Tagged neighbours of similar size
then pull it towards their own departure from that guess.
"""

import json
from functools import cache
from typing import get_args

import numpy as np
import pandas as pd
import shapely

from quietside.osm.tags import BuildingUse
from quietside.support.arrays import Floats, nearest
from quietside.support.installation import MODELS_DIR

MODEL_PATH = MODELS_DIR / "heights.json"

_NEIGHBOURS = 24
_TAGGED_NEIGHBOURS = 12
_NEIGHBOUR_REACH_M = 400.0
_HALF_WEIGHT_M = 30.0
_GUESS_WEIGHT = 0.15
_LEAST_HEIGHT_M = 2.5


@cache
def _coefficients() -> pd.Series:
    return pd.Series(json.loads(MODEL_PATH.read_text(encoding="utf-8"))["coefficients"])


def _centres_and_areas(buildings: pd.DataFrame) -> tuple[Floats, Floats]:
    footprints = buildings.geometry.to_numpy()
    return shapely.get_coordinates(shapely.centroid(footprints)), np.maximum(shapely.area(footprints), 1.0)


def _is_attached(buildings: pd.DataFrame, area_m2: Floats) -> Floats:
    """Whether each building shares a corner with another that is larger than a garage."""
    corners, owner = shapely.get_coordinates(buildings.geometry.to_numpy(), return_index=True)
    is_large = area_m2[owner] > 45.0
    (x_mm, y_mm), owner = np.rint(1000 * corners.compress(is_large, axis=0)).astype(np.int64).T, owner[is_large]
    corner, distinct = pd.factorize((x_mm << 32) + y_mm)
    last_owner = np.zeros(len(distinct), int)
    last_owner[corner] = owner
    shared = np.bincount(corner, owner != last_owner[corner], len(distinct)) > 0
    return np.minimum(np.bincount(owner, shared[corner], len(buildings)), 1.0)


def height_predictors(buildings: pd.DataFrame, sizes: tuple[Floats, Floats] | None = None) -> pd.DataFrame:
    centres, area_m2 = sizes or _centres_and_areas(buildings)
    distance_m, neighbour = nearest(centres, centres, _NEIGHBOURS, _NEIGHBOUR_REACH_M)
    neighbour_m2, neighbour_m = (np.append(size, 0.0)[neighbour] for size in (area_m2, np.sqrt(area_m2)))
    radius_m = np.clip(distance_m[:, -1], 10.0, _NEIGHBOUR_REACH_M)
    built_share = np.minimum(neighbour_m2.sum(axis=1) / (np.pi * radius_m**2), 0.7)
    typical_m2 = ((summed_m := neighbour_m.sum(axis=1)) / np.count_nonzero(neighbour_m2, axis=1)) ** 2
    attached = _is_attached(buildings, area_m2)
    attached_share = np.vecdot(np.append(attached, 0.0)[neighbour], neighbour_m) / summed_m
    full_size = np.clip(np.log(area_m2 / 20.0) / np.log(4.0), 0.0, 1.0) * (buildings.use != "outbuilding").to_numpy()
    return pd.DataFrame(
        {use: (buildings.use == use).to_numpy(float) for use in get_args(BuildingUse)}
        | {
            "full_size": full_size,
            "footprint": full_size * np.log(np.clip(area_m2, 80.0, 800.0) / 80.0),
            "hall": np.log(np.clip(area_m2, 800.0, 8000.0) / 800.0),
            "attached": full_size * attached,
            "attached_share": full_size * attached_share,
            "attached_built_share": full_size * attached_share * built_share,
            "attached_footprint": full_size * attached_share * np.log(np.clip(area_m2, 80.0, 800.0) / 80.0),
            "neighbours_footprint": full_size * np.log(np.clip(typical_m2, 40.0, 600.0) / 100.0),
        }
    )


def estimate_heights_m(buildings: pd.DataFrame, coefficients: pd.Series | None = None) -> Floats:
    """Each building's `tagged_height_m`, or an estimate where that is NaN."""
    height_m = buildings.tagged_height_m.to_numpy(float, copy=True)
    missing = np.isnan(height_m)
    if not missing.any():
        return height_m
    centres, area_m2 = sizes = _centres_and_areas(buildings)
    guess = (
        height_predictors(buildings, sizes).dot(_coefficients() if coefficients is None else coefficients).to_numpy()
    )
    pull = 0.0
    if not missing.all():
        distance_m, tagged = nearest(centres[~missing], centres[missing], _TAGGED_NEIGHBOURS, _NEIGHBOUR_REACH_M)
        neighbour = np.append(np.flatnonzero(~missing), np.argmin(missing))[tagged]
        likeness = np.exp(-(np.log(area_m2[neighbour] / area_m2[missing, None]) ** 2))
        use = pd.factorize(buildings.use)[0]
        likeness *= np.where(use[neighbour] == use[missing, None], 1.0, 0.4)
        weight = likeness / (1 + (distance_m / _HALF_WEIGHT_M) ** 2)
        departure = np.clip(np.log(height_m[neighbour]) - guess[neighbour], -1.0, 1.0)
        pull = (weight * departure).sum(axis=1) / (weight.sum(axis=1) + _GUESS_WEIGHT)
    height_m[missing] = np.maximum(np.exp(guess[missing] + pull), _LEAST_HEIGHT_M)
    return height_m
