"""A fitted land-use model at other places."""

from functools import partial
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from quietside.errors import InputError
from quietside.exposure.receivers import Receivers
from quietside.findings import MAIN, Findings, Sheet
from quietside.fitted import Fitted
from quietside.indicators.catalogue import Indicator
from quietside.landuse.predictors import LAYER_PREFIX, Sources, Survey, Surveyor
from quietside.maps.layers import Raster, blank_raster
from quietside.osm.grid import Box
from quietside.tables import join_result
from quietside.tables.columns import quoted

_PIXELS_AT_ONCE = 200_000
_COLUMNS = (
    Indicator("predicted", "", "The model's value of its target."),
    Indicator("beyond_fit", "", "A predictor that lies outside all that the model was fitted on. Doubt such a value."),
    Indicator("reason", "", "Why there is no value."),
)


class LandUseModel:
    """What `fit_points` saved."""

    def __init__(self, fitted: Fitted) -> None:
        self._about, self._ranges = fitted.about, fitted.arrays["ranges"]
        self._booster = lgb.Booster(model_str=fitted.arrays["trees"].tobytes().decode())
        self.sources = Sources(**fitted.about["sources"])
        self.target = Indicator(fitted.about["target"], "", "Predicted from land use.")
        self._scores = fitted.about["scores"]["boosting"]
        self.accuracy = f"On held-out areas: RMSE {self._scores['rmse']:.3g}, R² {self._scores['r2']:.2f}."

    def describe(self, surveyor: Surveyor) -> dict[str, Any]:
        return {"land_use_model": self._about, **surveyor.describe()}

    def cautions(self, surveyor: Surveyor) -> list[str]:
        notes = [self.accuracy]
        if self._scores["r2"] <= 0:
            notes.append("The model is no better than the mean of its measurements.")
        if self._about.get("model_version") != surveyor.describe().get("model_version"):
            notes.append("The road levels come from another release than in the fit. Fit again to be exact.")
        if surveyor.layer and (new := sorted(set(surveyor.layer.classes) - set(self._about["layer_classes"]))):
            if len(new) == len(surveyor.layer.classes):
                raise InputError("The layer has none of the classes that the model was fitted with.")
            notes.append(f"The model does not know the layer's classes {quoted(new)}.")
        return notes

    def predict(self, survey: Survey) -> pd.DataFrame:
        names = self._about["predictors"]
        absent = {name: 0.0 for name in names if name.startswith(LAYER_PREFIX) and name not in survey.predictors}
        inputs = survey.predictors.assign(**absent)[names].to_numpy(float)
        for name in sorted(set(names) - set(self._about["fitted_with_gaps"])):
            survey.problems.note(np.isnan(inputs[:, names.index(name)]), f"'{name}' is empty.")
        low, high = self._ranges
        beyond = np.maximum(low - inputs, inputs - high) > 0.1 * (high - low)
        table = pd.DataFrame(
            {
                "predicted": np.round(self._booster.predict(inputs), 4) if len(inputs) else [],
                "beyond_fit": pd.Series(np.array(names)[beyond.argmax(axis=1)], dtype="str").where(beyond.any(axis=1)),
            }
        )
        return table.where(pd.Series(survey.problems.sound), axis="index").assign(
            reason=pd.array(survey.problems.sentences, "str")
        )


def predict_points(frame: pd.DataFrame, model: LandUseModel, surveyor: Surveyor) -> Findings:
    notes, result = model.cautions(surveyor), model.predict(surveyor.of_table(frame))
    notes.append(
        f"{result.predicted.count():,} of {len(result):,} points have a value; "
        f"{result.beyond_fit.count():,} lie beyond the fit."
    )
    sheets = {MAIN: Sheet(join_result(frame, result), _COLUMNS)}
    return Findings(sheets, partial(_draw, model, result.predicted.dropna()), model.describe(surveyor), notes)


def predict_pixels(box: Box, pixel_m: float, model: LandUseModel, surveyor: Surveyor) -> tuple[Raster, Sheet]:
    """The raster is empty beyond the fit, since it cannot flag a value. The table has those pixels too."""
    if model.sources.columns:
        raise InputError("The model uses columns of your table, which a map's pixels do not have. Use `predict`.")
    model.cautions(surveyor)
    raster, lon, lat = blank_raster(box, pixel_m)
    parts = np.array_split(np.arange(len(lon)), len(lon) // _PIXELS_AT_ONCE + 1)
    pixels = pd.concat([model.predict(surveyor.of_places(Receivers.at(lon[part], lat[part]))) for part in parts])
    if pixels.predicted.isna().all():
        raise InputError(f"No pixel of this bbox has a value. {pixels.reason.mode()[0]}")
    raster.values.flat[:] = pixels.predicted.where(pixels.beyond_fit.isna()).to_numpy()
    table = pixels.assign(lon=lon.round(7), lat=lat.round(7)).dropna(subset="predicted")
    return raster, Sheet(table[["lon", "lat", "predicted", "beyond_fit"]], _COLUMNS[:2])


def _draw(model: LandUseModel, predicted: pd.Series, figure: Figure) -> None:
    figure.set_size_inches(8, 5)
    axes = figure.subplots()
    axes.hist(predicted, bins=30, color="#0072b2")
    axes.set(title=model.accuracy, xlabel=f"{model.target.name}, predicted", ylabel="Points")
