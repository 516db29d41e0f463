"""Fit the first guess of building heights, and measure the error of the whole estimate."""

import json
from typing import Any

import numpy as np
import pandas as pd
import shapely

from quietside.osm.heights import MODEL_PATH, estimate_heights_m, height_predictors
from training.arguments import parser_for
from training.cities import City, load_cities

_FULL_WEIGHT_BUILDINGS = 1000
_BLOCK_M = 200.0
_FOLDS = 5
_LEAST_TAGGED = 400


def fit_coefficients(cities: list[pd.DataFrame]) -> pd.Series:
    """Least squares on ln(height). No city counts for more than 1,000 buildings, or Queens would decide alone."""
    predictors, targets = [], []
    for buildings in cities:
        tagged = buildings.tagged_height_m.notna().to_numpy()
        root_weight = min(1.0, _FULL_WEIGHT_BUILDINGS / max(tagged.sum(), 1)) ** 0.5
        predictors.append(height_predictors(buildings)[tagged] * root_weight)
        targets.append(np.log(np.clip(buildings.tagged_height_m[tagged].to_numpy(float), 2.0, 40.0)) * root_weight)
    table = pd.concat(predictors)
    return pd.Series(np.linalg.lstsq(table, np.concatenate(targets))[0], index=table.columns)


def fit_heights(cities: list[City]) -> None:
    coefficients = fit_coefficients([city.buildings()[1] for city in cities]).round(4)
    model = {"format_version": 1, "coefficients": coefficients.to_dict()}
    MODEL_PATH.write_text(json.dumps(model, indent=2) + "\n", encoding="utf-8")


def height_errors(buildings: pd.DataFrame, coefficients: pd.Series | None = None) -> dict[str, Any]:
    """Mean absolute error in metres on tagged buildings: with tags hidden by 200 m blocks, and with all hidden."""
    truth = buildings.tagged_height_m.astype(float)
    block = (shapely.get_coordinates(shapely.centroid(buildings.geometry.to_numpy())) // _BLOCK_M).astype(int)
    fold = (block[:, 0] + 2 * block[:, 1]) % _FOLDS
    by_blocks = np.empty(len(truth))
    for hidden in (fold == index for index in range(_FOLDS)):
        by_blocks[hidden] = estimate_heights_m(buildings.assign(tagged_height_m=truth.mask(hidden)), coefficients)[
            hidden
        ]
    alone = estimate_heights_m(buildings.assign(tagged_height_m=np.nan), coefficients)
    return {
        "tagged": int(truth.count()),
        "block_hidden": (by_blocks - truth).abs().mean(),
        "all_hidden": (alone - truth).abs().mean(),
        "bias": (alone - truth).mean(),
        "constant": (truth.median() - truth).abs().mean(),
    }


def check_heights(train: list[City], test: list[City]) -> dict[str, dict[str, Any]]:
    """The errors in every city with enough tagged heights, each with a fit that leaves that city out."""
    buildings = {city: city.buildings()[1] for city in train + test}
    return {
        city.name: height_errors(table, fit_coefficients([buildings[other] for other in train if other != city]))
        for city, table in buildings.items()
        if table.tagged_height_m.count() >= _LEAST_TAGGED
    }


if __name__ == "__main__":
    arguments = parser_for("training.heights", __doc__).parse_args()
    fit_heights(load_cities(arguments.data, arguments.work, "train"))
