"""From measured epochs to the hours of an average day, and to one row for each site."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from quietside.exposure.columns import decimals
from quietside.indicators.catalogue import DWELLING_NAMES, HOURLY_NAMES, Indicator
from quietside.indicators.dwelling import HOURS, Periods, dwelling_indicators
from quietside.indicators.levels import to_db, to_energy
from quietside.measure.columns import HOUR_COLUMNS, SITE_COLUMNS, SOUNDSCAPE
from quietside.support.arrays import Floats
from quietside.tables.problems import first_problems

LEAST_FOR_AN_HOUR_S = 600


def laid_out(table: pd.DataFrame, columns: Iterable[Indicator]) -> pd.DataFrame:
    """With all the columns, in order and rounded. A silent band's level of minus infinity becomes empty."""
    places = {one.name: 4 if one.unit in ("share", "s") else decimals(one) for one in columns}
    numbers = table.reindex(columns=list(places)).replace(-np.inf, np.nan)
    return numbers.round({name: places[name] for name in numbers.select_dtypes("float")})


def _means(epochs: pd.DataFrame, keys: list[pd.Series], names: Iterable[str], least_s: float) -> pd.DataFrame:
    """Weighted by the measured seconds: `laeq` by energy and the rest arithmetically, as the model's hours are."""
    values = epochs[list(names)].assign(laeq=to_energy(epochs.laeq))
    weights = values.notna().mul(epochs.seconds, axis="index")
    seconds = weights.groupby(keys, sort=False).sum()
    means = ((values * weights).groupby(keys, sort=False).sum() / seconds).where(seconds >= least_s)
    return means.assign(laeq=to_db(means.laeq), seconds=seconds.laeq)


def hours_of(epochs: pd.DataFrame) -> pd.DataFrame:
    """24 rows for each site, unrounded."""
    timed = epochs[epochs.start.notna()]
    every_hour = pd.MultiIndex.from_product([epochs.site.unique(), range(HOURS)], names=["site", "hour"])
    hours = _means(timed, [timed.site, timed.start.dt.hour], HOURLY_NAMES, LEAST_FOR_AN_HOUR_S).reindex(every_hour)
    hours = hours.fillna({"seconds": 0.0}).reset_index()
    reasons = {
        "The log has no clock. Pass --start.": ~hours.site.isin(timed.site),
        f"Less than {LEAST_FOR_AN_HOUR_S // 60} minutes of this hour were measured.": hours.laeq.isna(),
        "The epochs lack these indicators, and say why.": hours[list(HOURLY_NAMES)].isna().any(axis="columns"),
    }
    hours["reason"] = first_problems(reasons)
    return hours[[column.name for column in HOUR_COLUMNS]]


def _why_incomplete(day: pd.DataFrame, values: Floats) -> str | None:
    missing = day.hour[day.laeq.isna()]
    reasons = day.reason[:1].tolist() if len(missing) == HOURS and not day.seconds.any() else []
    if len(missing) and not reasons:
        reasons.append(f"Indicators are empty if they need one of the unmeasured hours {', '.join(map(str, missing))}.")
    if np.isnan(values).any() and (day.laeq.notna() & day.reason.notna()).any():
        reasons.append("Indicators are empty if the epochs lack what they are made from. The epochs say why.")
    return " ".join(reasons) or None


def sites_of(epochs: pd.DataFrame, hours: pd.DataFrame, periods: Periods) -> pd.DataFrame:
    sites = _means(epochs, [epochs.site], (index.name for index in SOUNDSCAPE), least_s=0)
    values = dwelling_indicators(hours[list(HOURLY_NAMES)].to_numpy(float).reshape(len(sites), HOURS, -1), periods)
    days = (day for _, day in hours.groupby("site", sort=False))
    sites[list(DWELLING_NAMES)] = values
    sites["reason"] = pd.array(list(map(_why_incomplete, days, values)), "str")
    return sites.reset_index()[[column.name for column in SITE_COLUMNS]]
