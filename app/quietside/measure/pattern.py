"""Long-term patterns of sites, after the study of Barcelona's sensors that docs/measured-analyses.md names."""

from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from quietside.indicators.catalogue import DWELLING, Indicator
from quietside.indicators.daily import HOURS, Periods
from quietside.indicators.decibels import to_db, to_energy
from quietside.measure.columns import REASON, SITE
from quietside.measure.indicators import file_label
from quietside.measure.logs.samples import HOUR, SECOND, LogOptions
from quietside.measure.logs.table import TableLog, open_table
from quietside.measure.logs.timeline import Timeline
from quietside.measure.network import class_chances, fit_network
from quietside.support.arrays import Bools, Floats, Ints
from quietside.support.errors import InputError
from quietside.support.fitted import Fitted
from quietside.support.progress import Progress, silent
from quietside.tables.findings import MAIN, Findings, Sheet

LEAST_HOURS_A_DAY = 20
"""Of a day that counts as whole."""

_FINEST_SLOTS = 60
_LEAST_FILLED = 0.8
_ROWS_AT_ONCE = 100_000

LEAST_DAYS = 14
LEAST_SITES_A_PATTERN = 3

_TRAITS = (
    *(one for one in DWELLING if one.name in ("lday", "levening", "lnight")),
    Indicator("lden_sd", "dB", "The standard deviation of the daily Lden."),
)
_NAMES = [trait.name for trait in _TRAITS]
_PATTERN = Indicator("pattern", "", "From 1, the loudest by day first.")

_FOLDS = 5
_LAYERS = (64, 32, 16)
_MOST_EXAMPLES = 100_000

SPLITS = {"same_sites": "Hours held out at random, as the study does", "new_sites": "Whole sites held out"}
ACCURACY_COLUMNS = (
    Indicator("measured", "", "The hour of the day; `any` for all single hours; `day` for a whole day's together."),
    *(
        column
        for split, meaning in SPLITS.items()
        for column in (
            Indicator(split, "share", f"{meaning}: how often the pattern is right."),
            Indicator(f"{split}_baseline", "share", "The same for always naming the commonest pattern."),
        )
    ),
)


class SiteHours(NamedTuple):
    """One entry per measured hour."""

    keys: pd.DataFrame
    """`site`, and the hour's `start` on the local clock."""
    energy: Floats
    """[hour, slot], NaN in a slot that was not measured."""
    sites: list[str]
    """All, also those without a whole hour."""


def _slots_of(step: int) -> int:
    """The most slots, up to one a minute, that are each a whole number of steps."""
    fitting = (slots for slots in range(_FINEST_SLOTS, 0, -1) if HOUR % (slots * max(step, SECOND)) == 0)
    return next(fitting, 1)


def _hours(log: TableLog, timeline: Timeline, slots: int, *, on_the_clock: bool) -> tuple[pd.Series, Floats]:
    chunks = np.array_split(timeline.rows, len(timeline.rows) // _ROWS_AT_ONCE + 1)
    a_energy = pd.Series(np.concatenate([log.energies(rows).a_energy for rows in chunks]))
    running = timeline.running
    if not on_the_clock:  # a short visit is moved back to a whole hour
        visits = pd.Series(running).groupby(np.cumsum(np.diff(running, prepend=running[0]) > HOUR + timeline.step))
        first, last = (visits.transform(end).to_numpy() for end in ("first", "last"))
        running = np.where(last - first <= 3 * HOUR, running - first % HOUR, running)
    slot = (running + timeline.to_middle) // (HOUR // slots)
    by_slot = a_energy.groupby([slot // slots, slot % slots]).agg(["mean", "count"])
    filled = by_slot["count"].groupby(level=0).sum() * timeline.step >= _LEAST_FILLED * HOUR
    energy = by_slot["mean"].unstack().reindex(columns=range(slots))[filled]
    middles = pd.Series(timeline.local).groupby(slot // slots).median()[filled]
    return pd.to_datetime(middles.astype("int64"), unit="us").dt.floor("h"), energy.to_numpy()


def read_site_hours(
    path: Path, log_options: LogOptions, year: int | None = None, slots: int | None = None, progress: Progress = silent
) -> SiteHours:
    """`slots` are those of a fitted model. A measurement of up to three hours is then cut from its own start."""
    with open_table(path, log_options, progress) as log:
        timelines = {site or file_label(path): timeline for site, timeline in log.timelines()}
        if not all(timeline.has_clock for timeline in timelines.values()):
            raise InputError("Patterns need the date and time of each level.")
        steps = pd.Series([timeline.step for timeline in timelines.values()])
        cut_into = slots or int(np.gcd.reduce(list(map(_slots_of, steps))))
        if (coarsest := steps.max()) > HOUR // cut_into:
            raise InputError(f"The model takes steps of {3600 // cut_into} s or less, not {coarsest // SECOND} s.")
        keys, energies = [], []
        for site, timeline in timelines.items():
            start, energy = _hours(log, timeline, cut_into, on_the_clock=slots is None)
            wanted = (start.dt.year == year).to_numpy() | (year is None)
            keys.append(pd.DataFrame({"site": site, "start": start[wanted]}))
            energies.append(energy[wanted])
    if year and not any(map(len, keys)):
        raise InputError(f"The log has no whole hour in {year}.")
    return SiteHours(pd.concat(keys, ignore_index=True), np.concatenate(energies), list(timelines))


def site_traits(hours: SiteHours, periods: Periods) -> pd.DataFrame:
    """Energy means of the periods, and the spread of Lden over the days that are nearly whole."""
    start = hours.keys.start
    table = hours.keys.assign(energy=np.nanmean(hours.energy, axis=1), hour=start.dt.hour, date=start.dt.floor("D"))
    period = periods.by_hour(0, 1, 2).astype(int)
    by_hour = table.groupby(["site", "hour"]).energy.mean().unstack().reindex(columns=range(HOURS))
    traits = pd.DataFrame(
        {name: to_db(by_hour.loc[:, period == index].mean(axis=1)) for index, name in enumerate(_NAMES[:3])}
    )
    days = table.assign(period=period[table.hour]).groupby(["site", "date", "period"]).energy
    weights = np.bincount(period, to_energy(periods.penalties_db())) / HOURS
    lden = to_db(days.mean().unstack().reindex(columns=range(3)) @ weights)
    lden = lden[days.size().groupby(["site", "date"]).sum() >= LEAST_HOURS_A_DAY].groupby("site")
    return traits.assign(lden_sd=lden.std(), days=lden.count()).reindex(hours.sites).fillna({"days": 0})


def find_patterns(sites: pd.DataFrame, patterns: int) -> pd.Series:
    """By k-means on the unscaled traits of the sites that were measured for long enough. They count from 0."""
    from sklearn.cluster import KMeans

    long_term = sites[sites.days >= LEAST_DAYS][_NAMES].sort_index()
    if len(long_term.drop_duplicates()) < (needed := LEAST_SITES_A_PATTERN * patterns):
        raise InputError(
            f"{patterns} patterns need {needed} sites with {LEAST_DAYS} nearly whole days each. There are "
            f"{len(long_term)}. To classify short measurements, pass a fitted --model."
        )
    means = KMeans(patterns, n_init=100, random_state=0).fit(long_term)
    return pd.Series(np.argsort(np.argsort(-means.cluster_centers_[:, 0]))[means.labels_], long_term.index)


def fit_patterns(hours: SiteHours, patterns: int, periods: Periods, progress: Progress = silent) -> Findings:
    sites = site_traits(hours, periods) if len(hours.energy) else pd.DataFrame(columns=[*_NAMES, "days"])
    pattern = find_patterns(sites, patterns)
    truth = hours.keys.site.map(pattern).fillna(-1).to_numpy(int)
    accuracy = held_out_accuracy(hours, truth, pattern, progress)
    centres = (
        sites.loc[pattern.index, _NAMES].groupby(pattern + 1).mean().round(2).assign(sites=(pattern + 1).value_counts())
    )
    centres = centres.rename_axis("pattern").reset_index()
    too_short = pd.Series(f"It has fewer than {LEAST_DAYS} nearly whole days.", sites.index).mask(
        sites.days >= LEAST_DAYS
    )
    sites = sites.round(2).astype({"days": int}).assign(pattern=(pattern + 1).astype("Int64"), reason=too_short)
    scores = accuracy.set_index("measured")
    about = {
        "slots": hours.energy.shape[1],
        "periods": list(astuple(periods)),
        "patterns": centres.to_dict("records"),
        "new_sites": scores.new_sites.dropna().to_dict(),
    }
    sheets = {
        MAIN: Sheet(
            sites.rename_axis("site").reset_index(),
            (SITE, *_TRAITS, Indicator("days", "", "How many nearly whole days it has."), _PATTERN, REASON),
        ),
        "patterns": Sheet(centres, (_PATTERN, *_TRAITS, Indicator("sites", "", "How many sites it has."))),
        "accuracy": Sheet(accuracy, ACCURACY_COLUMNS),
    }
    note = (
        f"{len(pattern)} sites in {patterns} patterns. One hour at a new site gives the right one in "
        f"{scores.new_sites['any']:.0%} of cases, against {scores.new_sites_baseline['any']:.0%} for the commonest."
    )
    model = Fitted("pattern", about, train_network(hours, truth, truth >= 0))
    return Findings(sheets, partial(_draw_fit, sites, accuracy), {"settings": about}, [note], model)


def classify_sites(hours: SiteHours, model: Fitted) -> Findings:
    """The chances of a site's hours are averaged."""
    if not len(hours.energy):
        raise InputError("No site has an hour of which 48 minutes or more were measured.")
    names = [f"chance_{one['pattern']}" for one in model.about["patterns"]]
    chances = pd.DataFrame(hour_chances(model.arrays, hours, np.arange(len(hours.energy)), len(names)), columns=names)
    by_site = chances.groupby(hours.keys.site)
    means = by_site.mean()
    sites = pd.DataFrame({"hours": by_site.size(), "pattern": means.to_numpy().argmax(axis=1) + 1}, dtype="Int64")
    sites = sites.join(means.round(3)).reindex(hours.sites).fillna({"hours": 0}).rename_axis("site").reset_index()
    sites["reason"] = pd.Series("It has no hour of which 48 minutes were measured.", sites.index).where(
        sites.hours == 0
    )
    columns = (
        *(SITE, Indicator("hours", "h", "How many were measured."), _PATTERN),
        *(Indicator(name, "share", "The network's chance of that pattern.") for name in names),
        REASON,
    )
    tested = model.about["new_sites"]
    note = (
        f"At sites that it had not seen, the model was right in {tested['any']:.0%} of single hours "
        f"and {tested['day']:.0%} of whole days."
    )
    return Findings(
        {MAIN: Sheet(sites, columns)}, partial(_draw_chances, means[:50]), {"settings": model.about}, [note]
    )


def _draw_fit(sites: pd.DataFrame, accuracy: pd.DataFrame, figure: Figure) -> None:
    figure.set_size_inches(14, 5)
    levels, spread, right = figure.subplots(1, 3)
    for pattern, own in sites.groupby("pattern"):
        levels.plot(own.lday, own.lnight, "o", label=f"Pattern {pattern}")
        spread.plot(own.lday, own.lden_sd, "o")
    levels.set(title="Sites", xlabel="Lday, dB(A)", ylabel="Lnight, dB(A)")
    spread.set(title="Sites", xlabel="Lday, dB(A)", ylabel="Spread of the daily Lden, dB")
    levels.legend()
    by_hour = accuracy[accuracy.measured.str.isdigit()]
    for split, colour in zip(SPLITS, ("#999999", "#222222"), strict=True):
        label = split.replace("_", " ")
        right.plot(by_hour.measured.astype(int), by_hour[split], "o-", color=colour, label=label)
        right.plot(
            by_hour.measured.astype(int), by_hour[f"{split}_baseline"], "--", color=colour, label=f"{label}, baseline"
        )
    right.set(title="The pattern from one hour", xlabel="Hour", ylabel="Share that is right", ylim=(0, 1.02))
    right.legend()


def _draw_chances(chances: pd.DataFrame, figure: Figure) -> None:
    figure.set_size_inches(9, 2 + 0.25 * len(chances))
    shown = chances[::-1].rename(index=lambda site: site[:40], columns=lambda name: name.replace("chance_", "Pattern "))
    shown.plot.barh(ax=figure.subplots(), stacked=True, xlabel="Chance", ylabel="", xlim=(0, 1), legend=False)
    figure.legend(loc="outside lower center", ncols=6)


def _inputs(hours: SiteHours, rows: Ints) -> Floats:
    """An hour's level, its slots' levels in order of size, the hour of the day and the day of the week."""
    energy, start = hours.energy[rows], hours.keys.start.iloc[rows].dt
    ascending, filled = np.sort(to_db(energy), axis=1), np.isfinite(energy).sum(axis=1, keepdims=True)
    ranks = np.rint(np.linspace(0, 1, energy.shape[1]) * (filled - 1)).astype(int)
    level_db = to_db(np.nanmean(energy, axis=1, keepdims=True))
    shape_db = np.take_along_axis(ascending, ranks, axis=1) - level_db
    return np.column_stack([level_db, shape_db, np.eye(HOURS)[start.hour], np.eye(7)[start.day_of_week]])


def hour_chances(network: dict[str, Any], hours: SiteHours, rows: Ints, patterns: int) -> Floats:
    chunks = np.array_split(rows, len(rows) // _MOST_EXAMPLES + 1)
    return np.concatenate([class_chances(network, _inputs(hours, chunk), patterns) for chunk in chunks])


def train_network(hours: SiteHours, truth: Ints, among: Bools) -> dict[str, Any]:
    rows = np.random.default_rng(0).permutation(np.flatnonzero(among))[:_MOST_EXAMPLES]
    return fit_network(_inputs(hours, rows), truth[rows], _LAYERS)


def _held_out(hours: SiteHours, truth: Ints, tests: list[Bools], *, by_day: bool) -> pd.DataFrame:
    """How often the network and the baseline are right, by what was measured."""
    tried, days, commonest = [], [], np.bincount(truth[truth >= 0]).argmax()
    for test in tests:
        rest, rows = (truth >= 0) & ~test, np.flatnonzero(test)
        chances = hour_chances(train_network(hours, truth, rest), hours, rows, truth.max() + 1)
        keys, baseline = hours.keys.iloc[rows], truth[rows] == commonest
        right = chances.argmax(axis=1) == truth[rows]
        tried.append(pd.DataFrame({"measured": keys.start.dt.hour, "network": right, "baseline": baseline}))
        whole = pd.DataFrame(chances, keys.index).assign(truth=truth[rows], baseline=baseline)
        grouped = whole.groupby([keys.site, keys.start.dt.floor("D")])
        means = grouped.mean()[grouped.size() >= LEAST_HOURS_A_DAY]
        days.append(means[["baseline"]].assign(network=means.iloc[:, :-2].to_numpy().argmax(axis=1) == means.truth))
    single = pd.concat(tried)
    scores = single.groupby("measured").mean().rename(index=str)
    scores.loc["any"] = single[["network", "baseline"]].mean()
    scores.loc["day"] = pd.concat(days).mean() if by_day else np.nan
    return scores


def held_out_accuracy(hours: SiteHours, truth: Ints, pattern: pd.Series, progress: Progress) -> pd.DataFrame:
    random = np.random.default_rng(0)
    in_turn = pattern.sample(frac=1, random_state=0).sort_values(kind="stable")  # each fold gets its share of a pattern
    fold = hours.keys.site.map(pd.Series(np.arange(len(in_turn)) % _FOLDS, in_turn.index)).to_numpy()
    tests = {
        "same_sites": [(truth >= 0) & (random.random(len(truth)) < 0.2)],
        "new_sites": [fold == one for one in range(_FOLDS)],
    }
    scores: list[pd.DataFrame] = []
    for split in SPLITS:
        progress("Training networks", len(scores), len(SPLITS))
        found = _held_out(hours, truth, tests[split], by_day=split == "new_sites")
        scores.append(found.rename(columns={"network": split, "baseline": f"{split}_baseline"}))
    return pd.concat(scores, axis="columns").round(3).rename_axis("measured").reset_index()
