"""Selection by Boruta and tuned gradient boosting. Whole areas are held out wherever anything is scored."""

from itertools import product
from typing import Any, NamedTuple

import lightgbm as lgb
import numpy as np

from quietside.support.arrays import Floats, Ints

FOLDS = 5

_QUIET = {"verbose": -1, "num_threads": 1, "deterministic": True, "force_col_wise": True, "max_bin": 63}
_FIXED = _QUIET | {
    "learning_rate": 0.03,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "feature_fraction": 0.5,
    "seed": 0,
}
_GRID = [{"max_depth": depth, "min_data_in_leaf": leaf} for depth, leaf in product((2, 3, 4, 6), (5, 20))]
_MOST_TREES = 1500
_PATIENCE = 50
_BORUTA_ROUNDS = 50


class Boosted(NamedTuple):
    """A fitted model, which takes the `chosen` columns."""

    booster: lgb.Booster
    chosen: Ints
    settings: dict[str, Any]
    any_relevant: bool


def area_folds(areas: Ints) -> list[tuple[Ints, Ints]]:
    """Rows to fit on and rows to score, with folds as even in size as whole areas allow."""
    from sklearn.model_selection import GroupKFold

    return list(GroupKFold(min(FOLDS, len(np.unique(areas)))).split(areas, groups=areas))


def _relevant(predictors: Floats, target: Floats) -> Ints:
    """The columns that Boruta confirms or leaves tentative. Its forest takes no gaps, so medians fill them here."""
    from boruta import BorutaPy

    forest = lgb.LGBMRegressor(
        boosting_type="rf", max_depth=6, min_child_samples=5, subsample=0.632, subsample_freq=1, importance_type="gain"
    ).set_params(feature_fraction_bynode=1 / 3, **_QUIET)
    filled = np.where(np.isnan(predictors), np.nanmedian(predictors, axis=0), predictors)
    boruta = BorutaPy(forest, n_estimators=60, max_iter=_BORUTA_ROUNDS, random_state=0).fit(filled, target)
    return np.flatnonzero(boruta.support_ | boruta.support_weak_)


def fit_boosted(predictors: Floats, target: Floats, areas: Ints) -> Boosted:
    """If Boruta finds nothing relevant, every column that varies is kept, and tuning keeps the trees few."""
    varying = np.flatnonzero(np.fmax.reduce(predictors) > np.fmin.reduce(predictors))
    relevant = varying[_relevant(predictors[:, varying], target)] if len(varying) else varying
    chosen = next(some for some in (relevant, varying, np.array([0])) if len(some))
    trials, folds = [], area_folds(areas)
    for settings in _GRID:
        data = lgb.Dataset(predictors[:, chosen], target)
        stopping: list[Any] = [lgb.early_stopping(_PATIENCE, verbose=False)]
        errors: Any = lgb.cv(_FIXED | settings, data, _MOST_TREES, folds, callbacks=stopping)["valid l2-mean"]
        trials.append((min(errors), int(np.argmin(errors)) + 1, settings))
    _, trees, settings = min(trials, key=lambda trial: trial[0])
    booster = lgb.train(_FIXED | settings, lgb.Dataset(predictors[:, chosen], target), trees)
    return Boosted(
        booster, chosen, settings | {"trees": trees, "learning_rate": _FIXED["learning_rate"]}, len(relevant) > 0
    )
