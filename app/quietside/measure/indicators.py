"""From logs to their epochs, the hours of an average day, and one row for each site."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from quietside.exposure.columns import decimals
from quietside.exposure.options import Conditions
from quietside.indicators.catalogue import DWELLING_NAMES, HOURLY_NAMES, Indicator
from quietside.indicators.daily import HOURS, Periods, dwelling_indicators
from quietside.indicators.decibels import to_db, to_energy
from quietside.measure import comparing
from quietside.measure.columns import EPOCH_COLUMNS, HOUR_COLUMNS, MEASURED, SITE_COLUMNS, SOUNDSCAPE, SPECTRUM
from quietside.measure.epoch import Epoch
from quietside.measure.logs.reading import read_epoch_samples, xl2_broadband_log
from quietside.measure.logs.samples import SECOND, EpochSamples, LogOptions
from quietside.measure.spectrum import AUDIBLE, BANDS_HZ
from quietside.support.arrays import Floats
from quietside.support.errors import InputError, LimitError
from quietside.support.progress import Progress, silent
from quietside.tables.findings import MAIN, Findings, Sheet
from quietside.tables.problems import first_problems

LEAST_FOR_AN_HOUR_S = 600

MAX_EPOCHS = 200_000

_NAMES = [indicator.name for indicator in MEASURED]
_SHOWN = {"la10": "#d55e00", "laeq": "#222222", "la50": "#009e73", "la90": "#0072b2"}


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
        "The log has no clock, and no start is given.": ~hours.site.isin(timed.site),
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


def file_label(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def _stretches(
    logs: Sequence[Path], log_options: LogOptions, site: str | None, epoch_s: int | None, progress: Progress
) -> Iterator[EpochSamples]:
    twins = set(map(xl2_broadband_log, logs))
    logs = [path for path in dict.fromkeys(logs) if path not in twins]
    labels = list(map(file_label, logs))
    for path, label in zip(logs, labels if len(set(labels)) == len(labels) else map(str, logs), strict=True):
        try:
            for samples in read_epoch_samples(path, log_options, epoch_s, progress):
                yield samples._replace(site=samples.site or site or label)
        except InputError as error:
            raise type(error)(f"{path.name}: {error}" if len(logs) > 1 else str(error)) from None


def epochs_of(epoch_samples: Iterator[EpochSamples], window_db: float, most: int = MAX_EPOCHS) -> pd.DataFrame:
    """A row for each epoch, unrounded."""
    keys: list[dict[str, Any]] = []
    values = []
    for samples in epoch_samples:
        if len(keys) == most:
            raise LimitError(f"There are more than {most:,} epochs. Pass fewer sites or a shorter time.")
        epoch = Epoch(samples, window_db)
        values.append(np.array([epoch.values.get(name, np.nan) for name in _NAMES]))
        start_s = samples.running_start / SECOND
        keys.append(
            {
                "site": samples.site,
                "start": samples.local_start,
                "elapsed_s": start_s,
                "seconds": epoch.seconds,
                "coverage": min(1.0, epoch.seconds / samples.length_s),
                "step_s": samples.step_s,
                "reason": " ".join(epoch.reasons) or None,
                "from_s": start_s + samples.offsets_s[0],
                "until_s": start_s + samples.offsets_s[-1],
            }
        )
    if not keys:
        raise InputError("The log holds no level that can be used.")
    epochs = pd.concat([pd.DataFrame(keys), pd.DataFrame(values, columns=_NAMES)], axis="columns")
    epochs = epochs.iloc[np.lexsort([epochs.from_s, pd.factorize(epochs.site)[0]])].reset_index(drop=True)
    if (overlaps := epochs.from_s <= epochs.groupby("site").until_s.shift()).any():
        raise InputError(f"Two files of the site '{epochs.site[overlaps.idxmax()]}' cover the same time. Pass one.")
    return epochs.astype({"site": "str", "reason": "str"}).assign(
        start=pd.to_datetime(epochs.start.astype("Int64"), unit="us"),
        elapsed_s=epochs.elapsed_s - epochs.groupby("site").elapsed_s.transform("first"),
    )


def measure_logs(
    logs: Sequence[Path],
    log_options: LogOptions,
    conditions: Conditions,
    *,
    site: str | None = None,
    epoch_s: int | None = None,
    modelled: comparing.Modelled | None = None,
    most_epochs: int = MAX_EPOCHS,
    progress: Progress = silent,
) -> Findings:
    """`site` joins the files into one site. Epochs of `epoch_s` do not follow the clock, and give no hours."""
    epochs = epochs_of(_stretches(logs, log_options, site, epoch_s, progress), conditions.window_db, most_epochs)
    sheets, hours = {MAIN: Sheet(laid_out(epochs, EPOCH_COLUMNS), EPOCH_COLUMNS)}, None
    if not epoch_s:
        hours = hours_of(epochs)
        sites = sites_of(epochs, hours, conditions.periods)
        sheets["hours"] = Sheet(laid_out(hours, HOUR_COLUMNS), HOUR_COLUMNS)
        sheets["sites"] = Sheet(laid_out(sites, SITE_COLUMNS), SITE_COLUMNS)
        if modelled:
            sheets["compared"] = Sheet(comparing.compare(hours, sites, modelled), comparing.COLUMNS)
    settings = {name: value for name, value in vars(log_options).items() if name not in ("notes", "scratch_dir")}
    settings |= {"window_db": conditions.window_db, "periods": list(astuple(conditions.periods)), "epoch_s": epoch_s}
    about = {"settings": settings} | ({"model": modelled.about} if modelled else {})
    steps = ", ".join(f"{step_s:g}" for step_s in sorted(epochs.step_s.unique()))
    read = (
        f"Read {epochs.seconds.sum():,.0f} s in steps of {steps} s. "
        f"Epochs: {len(epochs):,}. Sites: {epochs.site.nunique():,}."
    )
    return Findings(sheets, partial(_draw, epochs, hours, modelled), about, [read, *log_options.notes])


def _draw(
    epochs: pd.DataFrame, hours: pd.DataFrame | None, modelled: comparing.Modelled | None, figure: Figure
) -> None:
    site, sites = epochs.site.value_counts(sort=False).idxmax(), epochs.site.nunique()
    figure.suptitle(site[:80] + (f" (the longest of {sites} sites)" if sites > 1 else ""))
    panels = figure.subplot_mosaic("tt;hs")
    own = epochs[epochs.site == site]
    has_clock = own.start.notna().all()
    for name, colour in _SHOWN.items():
        if own[name].notna().any():
            panels["t"].plot(own.start if has_clock else own.elapsed_s / 60, own[name], ".", color=colour, label=name)
    if has_clock:
        panels["t"].xaxis.set_major_formatter(ConciseDateFormatter(panels["t"].xaxis.get_major_locator()))
        panels["t"].set_xlim(own.start.min() - pd.Timedelta("15min"), own.start.max() + pd.Timedelta("15min"))
    panels["t"].set(title="Epochs", xlabel="Local time" if has_clock else "Minutes", ylabel="dB(A)")
    panels["t"].legend(ncols=4)
    for name in ("laeq", "la50"):
        if hours is not None and (day := hours[hours.site == site])[name].notna().any():
            panels["h"].plot(day.hour + 0.5, day[name], "o-", color=_SHOWN[name], label=f"{name}, measured")
        if modelled:
            levels_db = modelled.hours[:, HOURLY_NAMES.index(name)]
            panels["h"].plot(np.arange(24) + 0.5, levels_db, "--", color=_SHOWN[name], label=f"{name}, modelled")
    panels["h"].set(title="The average day", xlabel="Hour", ylabel="dB(A)", xlim=(0, 24), xticks=range(0, 25, 3))
    if panels["h"].lines:
        panels["h"].legend()
    spectrum_db = own[[band.name for band in SPECTRUM]].replace(-np.inf, np.nan).median()
    if spectrum_db.notna().any():
        panels["s"].plot(np.arange(len(spectrum_db)), spectrum_db, "o-", color="#222222")
    panels["s"].set_xticks(range(2, len(spectrum_db), 6), [f"{hz:g}" for hz in BANDS_HZ[AUDIBLE][2::6]])
    panels["s"].set(title="The epochs' median spectrum", xlabel="Hz", ylabel="dB")
    for panel in panels.values():
        if not panel.lines:
            panel.set_axis_off()
            panel.text(0.5, 0.5, "The log does not give this.", ha="center", transform=panel.transAxes)
