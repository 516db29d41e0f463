"""The whole chain against 17 kerbside microphones in Geneva. Nothing is fitted to them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from quietside.exposure.columns import result_values
from quietside.exposure.options import EngineName, Options
from quietside.indicators.catalogue import HOURLY_NAMES
from quietside.support.arrays import Floats
from training.validation.errors import error_figures
from training.validation.study import Study, as_receivers

_SIDE_STREETS = ("residential", "living_street")


def _agreement(estimate: Floats, measured: Floats) -> dict[str, float]:
    return error_figures(estimate, measured) | {"rank": float(spearmanr(estimate, measured).statistic)}


def _compare(study: Study, engine: EngineName) -> dict[str, Any]:
    stations = pd.read_csv(study.data_dir / "noise/geneva_stations.csv")
    hourly = pd.read_csv(study.data_dir / "noise/geneva_hourly.csv")
    options = Options(engine, at_point=True, explain=True, keep_hours=True)
    estimator = study.estimator(study.city("geneva").path)
    estimates = estimator.estimate(as_receivers(stations[["lon", "lat"]].to_numpy()), options)
    ours = pd.DataFrame(result_values(estimates, options, ""))
    measured_la50 = hourly.pivot(index="id", columns="hour", values="la50_db").loc[stations.id].to_numpy()
    la50 = estimates.hours[:, 0, :, HOURLY_NAMES.index("la50")].astype(float)
    side_street = stations.near_highway.isin(_SIDE_STREETS).to_numpy()

    def by_street(estimate: Floats, measured: Floats) -> dict[str, Any]:
        return _agreement(estimate.ravel(), measured.ravel()) | {
            kind: error_figures(estimate[which], measured[which]) | {"stations": int(which.sum())}
            for kind, which in (("main_roads", ~side_street), ("side_streets", side_street))
        }

    figures = {"la50": by_street(la50, measured_la50)}
    for name in ("lden", "lnight"):
        measured = stations[f"{name}_typical_db"]
        inside = measured.between(ours[f"{name}_lo"], ours[f"{name}_hi"])
        figures[name] = by_street(ours[name].to_numpy(), measured.to_numpy()) | {"inside": int(inside.sum())}
    listed = stations[["id", "near_highway", "near_building_m"]].assign(
        measured=stations.lden_typical_db,
        **ours[["lden", "lden_lo", "lden_hi", "flags"]],
        aadt=[explanation["roads"][0]["aadt"] for explanation in ours.explanation],
    )
    by_hour = {"measured": np.mean(measured_la50, axis=0).tolist(), "estimated": np.mean(la50, axis=0).tolist()}
    return figures | {"stations": listed.to_dict("records"), "la50_by_hour": by_hour}


def check_microphones(study: Study) -> dict[str, Any]:
    return {"surrogate": _compare(study, "surrogate"), "physics": _compare(study, "physics")}
