"""From measured points to a land-use model, its scores on unseen areas, and what drives it.

Boruta selects the predictors, and gradient boosting is tuned. Whole areas are held out wherever anything is scored.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import lightgbm as lgb
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from quietside.exposure.receivers import Receivers
from quietside.indicators.catalogue import Indicator
from quietside.landuse.predictors import PredictorFinder, Predictors
from quietside.osm.grid import METRES_PER_DEGREE
from quietside.support.arrays import Floats, Ints
from quietside.support.errors import InputError, LimitError
from quietside.support.fitted import Fitted
from quietside.support.progress import Progress, silent
from quietside.support.settings import available_cores
from quietside.tables.columns import join_result
from quietside.tables.findings import MAIN, Findings, Sheet
from quietside.tables.numbers import clean_text
from quietside.tables.variables import choose_column, read_variable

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

LEAST_PLACES = 50
MAX_POINTS = 50_000

_MOST_DRAWN = 10
_POINT_COLUMNS = (
    Indicator("reason", "", "Why the point was left out."),
    Indicator("fold", "", "The fold that held the point's whole area out."),
    Indicator("held_out", "", "The prediction of the model that was selected, tuned and fitted without that fold."),
)
_SCORE_COLUMNS = (
    Indicator("model", "", "The boosted trees, or the mean of the other folds as a baseline."),
    Indicator("mae", "", "The mean absolute error of the held-out predictions, in the target's unit."),
    Indicator("rmse", "", "Their root mean square error."),
    Indicator("r2", "", "One minus their mean square error over the target's variance."),
)
_IMPORTANCE_COLUMNS = (
    Indicator("predictor", "", "A share is named by its class and its radius."),
    Indicator("selected", "", "Whether Boruta kept it. If it keeps none, the model uses all."),
    Indicator("folds_selected", "", f"In how many of the {FOLDS} folds it was selected."),
    Indicator("mean_abs_shap", "", "The mean size of its SHAP value, in the target's unit."),
)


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


def _blocks(places: Receivers, block_m: float) -> pd.Series:
    row = np.floor(places.lat * METRES_PER_DEGREE / block_m)
    row_lat = np.radians((row + 0.5) * block_m / METRES_PER_DEGREE)
    column = np.floor(places.lon * METRES_PER_DEGREE * np.cos(row_lat) / block_m)
    return pd.Series(row + 1j * column)


def _usable(found: Predictors, values: Floats, areas: pd.Series) -> tuple[Ints, Ints]:
    """The rows to fit on, in an order that is not the file's, and the area of each."""
    rows = np.flatnonzero(found.problems.valid)
    rows = rows[np.lexsort([values[rows], *found.predictors.to_numpy(float)[rows].T])]
    places = len(found.predictors.iloc[rows].drop_duplicates())
    if places < LEAST_PLACES:
        reasons = pd.Series(found.problems.sentences).value_counts()
        left_out = f" {reasons.iloc[0]:,} rows were left out: {reasons.index[0]}" if len(reasons) else ""
        raise InputError(
            f"A model needs measurements at {LEAST_PLACES} places whose predictors differ, and there are {places}. "
            f"Add {LEAST_PLACES - places} more.{left_out}"
        )
    codes, names = pd.factorize(areas.iloc[rows])
    if len(names) < FOLDS or np.bincount(codes).max() > 0.6 * len(rows):
        raise InputError(
            f"Holding out whole areas needs {FOLDS} of them, none with over 60 % of the points. There are "
            f"{len(names)}, and the largest has {100 * np.bincount(codes).max() / len(rows):.0f} %. Measure more "
            "widely, name the areas with --area, or pass a smaller --block."
        )
    if np.ptp(values[rows]) == 0:
        raise InputError("The target is the same at every point.")
    return rows, codes


def _scores(truth: Floats, guesses: dict[str, Floats]) -> pd.DataFrame:
    errors = pd.DataFrame(guesses).sub(truth, axis="index")
    squares = (errors**2).mean()
    scores = pd.DataFrame({"mae": errors.abs().mean(), "rmse": squares**0.5, "r2": 1 - squares / truth.var()})
    return scores.round(4).rename_axis("model").reset_index()


def fit_points(
    frame: pd.DataFrame,
    target: str,
    finder: PredictorFinder,
    area: str | None,
    block_m: float,
    progress: Progress = silent,
) -> Findings:
    """Selection and tuning are repeated within each fold, so the scores owe nothing to the held-out areas."""
    if len(frame) > MAX_POINTS:
        raise LimitError(f"There are more than {MAX_POINTS:,} points. Average the measurements of each place.")
    target = choose_column(frame, target)
    if target in finder.sources.columns:
        raise InputError(f"The target '{target}' is among the predictors. Narrow --columns.")
    values = finder.codes.blank(pd.DataFrame({target: read_variable(frame, target)}))[target].to_numpy()
    named = clean_text(frame[choose_column(frame, area)]).str.casefold() if area else None
    found = finder.of_table(frame, with_places=area is None)
    found.problems.note(np.isnan(values), f"'{target}' is empty.")
    if named is not None:
        found.problems.note((named == "").to_numpy(), f"'{area}' is empty.")
    rows, areas = _usable(found, values, _blocks(found.places, block_m) if named is None and found.places else named)
    inputs, truth, folds = found.predictors.to_numpy(float)[rows], values[rows], area_folds(areas)

    models = []
    with ThreadPoolExecutor(available_cores()) as pool:
        subsets = [*(rest for rest, _ in folds), np.arange(len(rows))]
        for model in pool.map(lambda some: fit_boosted(inputs[some], truth[some], areas[some]), subsets):
            models.append(model)
            progress("Selecting and tuning", len(models), len(subsets))
    final, (fold_of, held_out, mean) = models.pop(), np.empty((3, len(rows)))
    for fold, (model, (rest, test)) in enumerate(zip(models, folds, strict=True), 1):
        fold_of[test], mean[test] = fold, truth[rest].mean()
        held_out[test] = model.booster.predict(inputs[test][:, model.chosen])

    scores, names = _scores(truth, {"boosting": held_out, "mean": mean}), found.predictors.columns
    used = pd.DataFrame(inputs[:, final.chosen], columns=names[final.chosen])
    shap = pd.DataFrame(
        np.asarray(final.booster.predict(used.to_numpy(), pred_contrib=True))[:, :-1], columns=used.columns
    )
    importance = pd.DataFrame(
        {
            "predictor": names,
            "selected": names.isin(used.columns) & final.any_relevant,
            "folds_selected": np.bincount(
                [column for model in models if model.any_relevant for column in model.chosen], minlength=len(names)
            ),
            "mean_abs_shap": shap.abs().mean().reindex(names).round(4).to_numpy(),
        }
    ).sort_values("mean_abs_shap", ascending=False, kind="stable")
    result = pd.DataFrame({"reason": pd.array(found.problems.sentences, "str")})
    result = result.assign(fold=pd.Series(fold_of, rows).astype("Int64"), held_out=pd.Series(held_out.round(4), rows))
    result = result.join(found.predictors.drop(columns=finder.sources.columns).astype(float).round(4))

    about = {
        "target": target,
        "sources": finder.sources._asdict(),
        "predictors": list(used.columns),
        "candidates": list(names),
        "fitted_with_gaps": list(used.columns[used.isna().any()]),
        "layer_classes": finder.layer.classes if finder.layer else [],
        "settings": final.settings,
        "points": len(rows),
        "areas": int(areas.max()) + 1,
        "scores": scores.set_index("model").to_dict("index"),
        **finder.describe(),
    }
    arrays = {
        "trees": np.frombuffer(final.booster.model_to_string().encode(), np.uint8),
        "ranges": np.array([np.fmin.reduce(inputs), np.fmax.reduce(inputs)]),
    }
    sheets = {
        MAIN: Sheet(join_result(frame, result), _POINT_COLUMNS),
        "scores": Sheet(scores, _SCORE_COLUMNS),
        "importance": Sheet(importance, _IMPORTANCE_COLUMNS),
    }
    ours, baseline = scores.itertuples()
    notes = [
        f"{len(rows):,} of {len(frame):,} points in {about['areas']:,} areas; "
        f"{used.shape[1]} of {len(names)} predictors.",
        f"On held-out areas: MAE {ours.mae:.3g}, RMSE {ours.rmse:.3g}, R² {ours.r2:.2f}. "
        f"The mean has RMSE {baseline.rmse:.3g}.",
    ]
    notes += finder.notes()
    if ours.r2 <= 0 or not final.any_relevant:
        notes.append("These predictors do not explain the target. Do not use this model.")
    draw = partial(_draw, target, truth, held_out, used, shap, notes[1])
    return Findings(sheets, draw, about, notes, Fitted("landuse", about, arrays))


def _draw(
    target: str, truth: Floats, held_out: Floats, used: pd.DataFrame, shap: pd.DataFrame, title: str, figure: Figure
) -> None:
    figure.set_size_inches(12, 5.5)
    figure.suptitle(title)
    fit, swarm = figure.subplots(1, 2)
    fit.plot(truth, held_out, ".", color="#0072b2", alpha=0.6)
    fit.axline((truth.mean(), truth.mean()), slope=1, color="#999999")
    fit.set(xlabel=f"{target}, measured", ylabel="Predicted with its area held out")
    names = shap.abs().mean().nlargest(_MOST_DRAWN).index[::-1]
    heights = np.arange(len(names)) + np.random.default_rng(0).uniform(-0.3, 0.3, (len(truth), len(names)))
    dots = swarm.scatter(
        shap[names], heights, 6, used[names].rank(pct=True).to_numpy(), cmap="coolwarm", vmin=0, vmax=1
    )
    swarm.set_yticks(range(len(names)), [name[:40] for name in names])
    swarm.set_xlabel("SHAP value")
    figure.colorbar(dots, label="The predictor's rank among the points")
