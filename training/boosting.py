"""Fit one set of trees."""

from typing import Any, NamedTuple

import lightgbm
import numpy as np

from quietside.support.arrays import Floats
from quietside.surrogate.trees import FAR_ODDS, LEVEL, MAP_LEVEL, RAIL_TARGETS, Target

_COMMON = {
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "seed": 1,
    "verbose": -1,
    "max_bin": 127,
    "feature_fraction": 0.6,
    "min_data_in_leaf": 40,
    "lambda_l2": 2.0,
}
_OBJECTIVES = {"plain": "regression", "log": "regression", "rate": "poisson", "share": "cross_entropy"}


class Examples(NamedTuple):
    """Rows of a target's features, and its true value for each."""

    rows: Floats
    truth: Floats


def _size(target: Target) -> dict[str, Any]:
    """An hour's trees run 48 times as often as a point's, so they are kept few."""
    if target in (LEVEL, MAP_LEVEL):
        return {
            "num_iterations": 900,
            "num_leaves": 32,
            "extra_trees": True,
            "learning_rate": 0.04,
            "feature_fraction": 0.4,
            "min_data_in_leaf": 15,
        }
    if (
        target is FAR_ODDS
    ):  # a sparse trace that misses the far roads is tens of dB off, which would swamp a square loss
        return {"num_iterations": 300, "num_leaves": 24, "learning_rate": 0.15, "objective": "huber", "alpha": 1.0}
    if target in RAIL_TARGETS:
        return {
            "num_iterations": 400,
            "num_leaves": 20,
            "extra_trees": True,
            "learning_rate": 0.08,
            "objective": "huber",
            "alpha": 2.0,
            "min_data_in_leaf": 15,
        }
    if target.table == "point":
        return {"num_iterations": 100, "num_leaves": 24, "learning_rate": 0.12}
    return {"num_iterations": 24, "num_leaves": 31, "learning_rate": 0.25, "feature_fraction": 0.8}


def fit(target: Target, examples: Examples) -> lightgbm.Booster:
    parameters = _COMMON | {"objective": _OBJECTIVES[target.link]} | _size(target)
    theory, names = target.theory(examples.rows), list(target.features)
    if target.link in ("plain", "log"):
        label = (np.log(examples.truth) if target.link == "log" else examples.truth) - theory
        return lightgbm.train(parameters, lightgbm.Dataset(examples.rows, label, feature_name=names))
    data = lightgbm.Dataset(examples.rows, examples.truth / target.full_scale, init_score=theory, feature_name=names)
    if target.link == "rate":
        # Weigh errors relative to the count, as they are judged, and take whole Newton steps.
        data.set_weight(1 / np.sqrt(1 + np.exp(theory)))
        parameters["poisson_max_delta_step"] = 0.05
    return lightgbm.train(parameters | {"max_delta_step": 3.0}, data)
