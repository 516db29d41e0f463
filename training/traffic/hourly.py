"""Fit the daily profile of each vehicle category to Helsinki's hourly counts."""

from pathlib import Path

import numpy as np
import pandas as pd

from quietside.indicators.daily import DIRECTIVE_PERIODS
from quietside.indicators.decibels import to_energy
from quietside.support.arrays import Bools, Floats

_CATEGORIES = (["cars", "vans", "motorcycles"], ["lorries", "buses"], ["articulated"])
_HIGHWAY_NAMES = "VÄYLÄ|KEHÄ"  # radial and ring highways; the counts carry no road class
_HOUR_WEIGHTS = {
    "day": DIRECTIVE_PERIODS.by_hour(1, 0, 0),
    "evening": DIRECTIVE_PERIODS.by_hour(0, 1, 0),
    "night": DIRECTIVE_PERIODS.by_hour(0, 0, 1),
    "lden": to_energy(DIRECTIVE_PERIODS.penalties_db()),
}


def read_hourly(data_dir: Path) -> tuple[Floats, Bools]:
    """Vehicles as [site, hour, kind], without empty and repeated sites; and which sites are on a highway."""
    table = pd.read_csv(data_dir / "traffic" / "helsinki_hourly.csv").sort_values(["id", "hour"])
    vehicles = np.column_stack([table[columns].sum(axis=1) for columns in _CATEGORIES]).reshape(-1, 24, 3)
    on_highway = table.road_name.str.contains(_HIGHWAY_NAMES).to_numpy()[::24]
    distinct = np.unique(vehicles, axis=0, return_index=True)[1]
    kept = distinct[vehicles[distinct].any(axis=(1, 2))]
    return vehicles[kept].astype(float), on_highway[kept]


def fit_hourly_shares(vehicles: Floats) -> list[list[float]]:
    pooled = vehicles.sum(axis=0)
    return (pooled / pooled.sum(axis=0)).round(5).tolist()


def fit_category_3_share(vehicles: Floats, on_highway: Bools) -> dict[str, float]:
    groups = {"highway": vehicles[on_highway], "street": vehicles[~on_highway]}
    return {name: round(float(group[..., 2].sum() / group[..., 1:].sum()), 3) for name, group in groups.items()}


def profile_residuals_db(vehicles: Floats, on_highway: Bools) -> dict[str, dict[str, Floats]]:
    """Each site's error of 10 lg(a period's share of the day's flow), when it is left out."""
    errors = {}
    for period, weights in _HOUR_WEIGHTS.items():
        part, whole = vehicles.sum(axis=2) @ weights, vehicles.sum(axis=(1, 2))
        others = ~np.eye(len(whole), dtype=bool)
        peers = others & (on_highway[:, None] == on_highway)
        shares = {
            "flat": weights.mean(),
            "one_profile": (others @ part) / (others @ whole),
            "two_profiles": (peers @ part) / (peers @ whole),
        }
        errors[period] = {name: 10 * np.log10(share * whole / part) for name, share in shares.items()}
    return errors
