"""Errors on held-out counts, for the model, for the model with parts taken away, and for the baselines."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm

from quietside.support.arrays import Bools, Floats
from quietside.traffic.flows import ERROR_KINDS, error_kind
from quietside.traffic.model import TrafficModel
from training.traffic.baselines import BASELINES, predict_baseline
from training.traffic.counted_streets import CountedStreets
from training.traffic.counts import CAMBRIDGESHIRE, COPENHAGEN, FOLDS, REGIONS
from training.traffic.fitting import fit_flow, fit_heavy
from training.traffic.scores import level_db, rms

Predictor = Callable[[Bools], Floats]
"""Fits on the marked counts, and predicts all."""

_ABLATIONS: dict[str, dict[str, Any]] = {
    "model": {},
    "without_betweenness": {"trips": 300.0},
    "without_density": {"density": 0.5},
    "without_prior": {"for_access": False, "dwellings_behind": 0.0},
    "without_prior_or_betweenness": {"for_access": False, "dwellings_behind": 0.0, "trips": 0.0},
}
_UNSTATED_SD_DB = dict.fromkeys(ERROR_KINDS, np.nan)
_GROSS_ERROR_DB = 15.0


def _flow_db(counted: CountedStreets, train: Bools) -> Floats:
    return level_db(
        counted.predict(TrafficModel(fit_flow(counted, train), {"constant": 0}, _UNSTATED_SD_DB, {}, [], {})).aadt
    )


def _heavy_share(counted: CountedStreets, train: Bools) -> Floats:
    model = TrafficModel(fit_flow(counted, train), fit_heavy(counted, train), _UNSTATED_SD_DB, {}, [], {})
    return counted.predict(model).heavy_share.to_numpy()


def _held_out(predict: Predictor, counts: pd.DataFrame, usable: Bools) -> Floats:
    """Each count's prediction from the usable counts of the other folds."""
    fold = counts.fold.to_numpy()
    return np.choose(fold, [predict(usable & (fold != left_out)) for left_out in range(FOLDS)])


def _trials(predict: Predictor, counts: pd.DataFrame, counted: Floats) -> dict[str, pd.Series]:
    """The errors of each trial, indexed by count."""
    inside = {region.name: (counts.region == region.name).to_numpy() for region in REGIONS}
    trials = {name: (_held_out(predict, counts, usable), usable) for name, usable in inside.items()}
    trials["transfer"] = predict(inside[CAMBRIDGESHIRE.name]), inside[COPENHAGEN.name]
    pooled = _held_out(predict, counts, np.ones(len(counts), bool))
    trials |= {f"pooled_{name}": (pooled, scored) for name, scored in inside.items()}
    return {name: pd.Series(predicted - counted)[scored] for name, (predicted, scored) in trials.items()}


def _score(errors: pd.Series) -> dict[str, float]:
    return {"counts": len(errors), "rmse": rms(errors), "bias": errors.mean(), "median": errors.abs().median()}


def _by_kind(counted: CountedStreets, errors: pd.Series) -> dict[str, dict[str, float]]:
    """Errors by kind of road. A count's 90 % interval is made from the errors of the other folds."""
    kind, fold = error_kind(counted.nearest_links()), counted.counts.fold.to_numpy()
    sd_db = np.array([rms(errors[(kind == k) & (fold != f)]) for k, f in zip(kind, fold, strict=True)])
    covered = errors.abs() <= norm.ppf(0.95) * sd_db
    groups = {name: kind == name for name in ERROR_KINDS}
    groups |= {region.name: (counted.counts.region == region.name).to_numpy() for region in REGIONS}
    groups["all"] = np.ones(len(kind), bool)
    counted_db = level_db(counted.counts.counted_aadt)
    return {
        name: _score(errors[rows]) | {"constant_rmse": counted_db[rows].std(), "coverage": covered[rows].mean()}
        for name, rows in groups.items()
    }


def _pooled(trials: dict[str, pd.Series]) -> pd.Series:
    return pd.concat([trials[f"pooled_{region.name}"] for region in REGIONS]).sort_index()


def validate(counted: CountedStreets, baseline_columns: pd.DataFrame) -> dict[str, Any]:
    counts = counted.counts
    counted_db = level_db(counts.counted_aadt)
    predictors: dict[str, Predictor] = {
        **{name: partial(predict_baseline, name, baseline_columns, counted_db) for name in BASELINES},
        **{
            name: partial(_flow_db, replace(counted, links=counted.links.assign(**blanked)))
            for name, blanked in _ABLATIONS.items()
        },
    }
    errors = {name: _trials(predict, counts, counted_db) for name, predict in predictors.items()}
    nearest = counted.nearest_links()
    on_dead_end = nearest.dead_end & nearest.for_access
    subsets = {"all": pd.Series(True, counts.index), "checked": counts.checked, "off_dead_ends": ~on_dead_end}
    gross = errors["model"][CAMBRIDGESHIRE.name].abs().loc[lambda error: error > _GROSS_ERROR_DB]

    share = counts.counted_heavy_share.to_numpy()
    heavy = {
        "constant": _trials(lambda train: np.full(len(share), np.nanmean(share[train])), counts, share),
        "model": _trials(partial(_heavy_share, counted), counts, share),
    }
    return {
        "flow_db": {
            subset: {
                name: {trial: _score(error[rows[error.index]]) for trial, error in trials.items()}
                for name, trials in errors.items()
            }
            for subset, rows in subsets.items()
        },
        "gross_errors": {
            "above_db": _GROSS_ERROR_DB,
            "counts": len(gross),
            "on_side_streets": int((~nearest.main[gross.index]).sum()),
            "share_of_squared_error": (gross**2).sum() / (errors["model"][CAMBRIDGESHIRE.name] ** 2).sum(),
        },
        "by_kind_db": _by_kind(counted, _pooled(errors["model"])),
        "heavy_points": {
            name: {trial: _score(100 * error.dropna()) for trial, error in trials.items()}
            for name, trials in heavy.items()
        },
    }
