"""A fitted land-use model at other places."""

from functools import partial
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from quietside.exposure.receivers import Receivers
from quietside.indicators.catalogue import Indicator
from quietside.landuse.cover import share_names
from quietside.landuse.predictors import (
    LAYER_PREFIX,
    LAYER_REACH,
    ROAD_LEVEL,
    PredictorFinder,
    Predictors,
    PredictorSources,
)
from quietside.osm.grid import Box
from quietside.planning.raster import Raster, blank_raster
from quietside.support.errors import InputError
from quietside.support.fitted import Fitted
from quietside.tables.columns import join_result, quoted
from quietside.tables.findings import MAIN, Findings, Sheet

_PIXELS_AT_ONCE = 200_000
_BEYOND_RANGE = 0.1
_UNSEEN_SHARE = 0.02
_COLUMNS = (
    Indicator("predicted", "", "The model's value of its target."),
    Indicator("beyond_fit", "", "The name of a predictor that is unlike any in the fit. Doubt such a value."),
    Indicator("reason", "", "Why there is no value."),
)


class LandUseModel:
    """What `fit_points` saved."""

    def __init__(self, fitted: Fitted) -> None:
        self._about, used = fitted.about, fitted.about["predictors"]
        self._low, self._high = (pd.Series(end, fitted.about["candidates"]) for end in fitted.arrays["ranges"])
        self._booster = lgb.Booster(model_str=fitted.arrays["trees"].tobytes().decode())
        sources = PredictorSources(**fitted.about["sources"])
        columns = [name for name in sources.columns if name in used]
        self.sources = sources._replace(columns=columns, road_level=ROAD_LEVEL in used)
        self.target = Indicator(fitted.about["target"], "", "Predicted from land use.")
        self._scores = fitted.about["scores"]["boosting"]
        self.accuracy = f"On held-out areas: RMSE {self._scores['rmse']:.3g}, R² {self._scores['r2']:.2f}."

    def describe(self, finder: PredictorFinder) -> dict[str, Any]:
        return {"land_use_model": self._about, **finder.describe()}

    def cautions(self, finder: PredictorFinder) -> list[str]:
        notes = [self.accuracy]
        if self._scores["r2"] <= 0:
            notes.append("The model is no better than the mean of its measurements.")
        if self.sources.road_level and self._about.get("model_version") != finder.describe().get("model_version"):
            notes.append("The road levels come from another release than in the fit. Fit again to be exact.")
        if finder.layer:
            notes += self._compare_classes(finder.layer.classes)
        return notes

    def _compare_classes(self, classes: list[str]) -> list[str]:
        fitted, used = self._about["layer_classes"], set(self._about["predictors"])
        new = [name for name in classes if name not in fitted]
        gone = [
            name
            for name in fitted
            if name not in classes and used & {LAYER_PREFIX + one for one in share_names([name])}
        ]
        if new and gone:
            raise InputError(
                f"The layer lacks the model's classes {quoted(gone)}, and has {quoted(new)}, which it does not know. "
                "Name the classes as in the fit."
            )
        lacking = [f"The layer has no {quoted(gone)}, which the model uses, so their shares are 0."] if gone else []
        return lacking + ([f"The model does not know the layer's classes {quoted(new)}."] if new else [])

    def _beyond_fit(self, values: pd.DataFrame) -> pd.Series:
        """A predictor in use that is well outside its range, or land use that the fit never met."""
        width = self._high - self._low
        margin = (_BEYOND_RANGE * width).where(width.index.isin(self._about["predictors"]))
        margin = margin.mask(self._high.eq(0) & width.eq(0), _UNSEEN_SHARE)[values.columns]
        beyond = values.lt(self._low[values.columns] - margin) | values.gt(self._high[values.columns] + margin)
        return pd.Series(values.columns[beyond.to_numpy().argmax(axis=1)], dtype="str").where(
            beyond.any(axis="columns")
        )

    def predict(self, found: Predictors) -> pd.DataFrame:
        names, problems = self._about["predictors"], found.problems
        absent = {name: 0.0 for name in names if name.startswith(LAYER_PREFIX) and name not in found.predictors}
        values = found.predictors.assign(**absent).filter(self._about["candidates"])
        for name in sorted(set(names) - set(self._about["fitted_with_gaps"])):
            problems.note(values[name].isna().to_numpy(), f"'{name}' is empty.")
        if self.sources.layer:
            is_bare = values[LAYER_REACH] < self._low[LAYER_REACH] - _BEYOND_RANGE
            problems.note(is_bare.to_numpy(), "Your layer covers less around this place than around any in the fit.")
        predicted = np.round(self._booster.predict(values[names].to_numpy(float)), 4)
        table = pd.DataFrame({"predicted": predicted, "beyond_fit": self._beyond_fit(values)})
        return table.where(pd.Series(problems.valid), axis="index").assign(reason=pd.array(problems.sentences, "str"))

    def check_units(self, found: Predictors) -> None:
        for name in self.sources.columns:
            values = found.predictors[name]
            if values.nunique() >= 20 and self._high[name] > 10 and values.min() >= 0 and values.max() <= 1:
                raise InputError(f"'{name}' reached {self._high[name]:g} in the fit, but is at most 1. Use one unit.")


def predict_points(frame: pd.DataFrame, model: LandUseModel, finder: PredictorFinder) -> Findings:
    if frame.empty:
        raise InputError("The table has no rows.")
    notes, found = model.cautions(finder), finder.of_table(frame)
    model.check_units(found)
    result = model.predict(found)
    if result.predicted.isna().all():
        raise InputError(f"No point has a value. {result.reason.mode()[0]}")
    notes += finder.notes() + [f"{count:,} points: {why}" for why, count in result.reason.value_counts().items()]
    notes.append(
        f"{result.predicted.count():,} of {len(result):,} points have a value; "
        f"{result.beyond_fit.count():,} lie beyond the fit."
    )
    sheets = {MAIN: Sheet(join_result(frame, result), _COLUMNS)}
    return Findings(sheets, partial(_draw, model, result.predicted.dropna()), model.describe(finder), notes)


def predict_pixels(
    box: Box, pixel_m: float, model: LandUseModel, finder: PredictorFinder
) -> tuple[Raster, Sheet, list[str]]:
    """The raster is empty beyond the fit, since it cannot flag a value. The table has those pixels too."""
    if model.sources.columns:
        raise InputError("The model uses columns of your table, which a map's pixels do not have. Use `predict`.")
    notes = model.cautions(finder)
    raster, lon, lat = blank_raster(box, pixel_m)
    parts = np.array_split(np.arange(len(lon)), len(lon) // _PIXELS_AT_ONCE + 1)
    pixels = pd.concat([model.predict(finder.of_places(Receivers.at(lon[part], lat[part]))) for part in parts])
    if pixels.predicted.isna().all():
        raise InputError(f"No pixel of this bbox has a value. {pixels.reason.mode()[0]}")
    raster.values.flat[:] = pixels.predicted.where(pixels.beyond_fit.isna()).to_numpy()
    table = pixels.assign(lon=lon.round(7), lat=lat.round(7)).dropna(subset="predicted")
    return raster, Sheet(table[["lon", "lat", "predicted", "beyond_fit"]], _COLUMNS[:2]), notes + finder.notes()


def _draw(model: LandUseModel, predicted: pd.Series, figure: Figure) -> None:
    figure.set_size_inches(8, 5)
    axes = figure.subplots()
    axes.hist(predicted, bins=30, color="#0072b2")
    axes.set(title=model.accuracy, xlabel=f"{model.target.name}, predicted", ylabel="Points")
