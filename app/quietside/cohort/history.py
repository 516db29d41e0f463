"""From address histories to each person's mean exposure in each window.

Each home is traced once. Its indicators are computed for traffic STEP_DB apart, and a year's lie between two of those.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from quietside.cohort.history_columns import WINDOW_FLAGS, age_sources, mean_columns
from quietside.cohort.spells import spells_of
from quietside.cohort.stays import History
from quietside.cohort.windows import Design
from quietside.exposure.columns import RAIL_COLUMNS, decimals, health_values, indicator_columns, indicator_values
from quietside.exposure.estimates import Part
from quietside.exposure.flags import FLAGS
from quietside.exposure.options import Options
from quietside.exposure.receivers import SIDE, TRAFFIC_DB, WINDOW_DB, YEAR, Receivers
from quietside.geocode.address import NEAR
from quietside.indicators.catalogue import DISTANCES, FLOOR_DB, RAIL_LEVELS
from quietside.indicators.decibels import to_db, to_energy
from quietside.support.arrays import Floats, Ints, or_none
from quietside.support.progress import in_parallel
from quietside.tables.columns import join_result
from quietside.tables.dates import EPOCH
from quietside.tables.results import typed_frame
from quietside.traffic.years import countries_at, index_of

Result = TypeVar("Result")

STEP_DB = 1.5
_OVERSHOOT_DB = 0.5
"""How far above the base year's traffic the step below it is carried on, to spare another."""
_STEPS = 64
"""More than any index spans, in both directions."""
_PEOPLE_AT_A_TIME, _MOST_THREADS = 2000, 2
_TEXTS = ("status", "reason", "flags", "match", "matched_address", "building_id", "terrain")
_NOT_NEEDED = ("outside_windows", "None of the stay's days lies in a window.")


class Plan:
    """What must be estimated for a history whose homes are `located`: the rows `to_estimate`, under `options`."""

    def __init__(self, history: History, located: Receivers, design: Design, options: Options, workers: int) -> None:
        self._workers = min(workers, _MOST_THREADS)
        self.history, self.design, self.options = history, design, without_year(options)
        self._until = float((design.until - EPOCH).days)
        place = np.where(located.problem.astype(bool), -1 - history.homes.places(), located.places())
        bedroom = np.nan_to_num(located.own[:, [WINDOW_DB, SIDE]], nan=-1)
        _, first, self.home = np.unique(
            np.column_stack([place, bedroom]), return_index=True, return_inverse=True, axis=0
        )
        self._fixed_year = np.nan_to_num(located.own[:, YEAR], nan=options.conditions.year or np.nan)
        self._country, self._countries = pd.factorize(
            countries_at(*np.nan_to_num([located.lon[first], located.lat[first]]))
        )
        self.indexes: set[str] = set()
        below = np.unique(np.concatenate([np.zeros(0, int), *self.for_each(lambda _, spells: np.unique(spells.key))]))
        self.keys = np.union1d(below, below + 1)
        """For each row to estimate, its home and its step of traffic."""
        self.to_estimate = located.take(first[self.keys // _STEPS])
        self.to_estimate.own[:, YEAR] = np.nan
        self.to_estimate.own[:, TRAFFIC_DB] = STEP_DB * (self.keys % _STEPS - _STEPS // 2)

    def _spells(self, rows: Ints) -> pd.DataFrame:
        """With the `key` of the step below, and how far `beyond` it each lies."""
        spells = spells_of(self.history, self.home, rows, self._until)
        home, fixed = self.home[spells.row], self._fixed_year[spells.row]
        year = np.where(np.isnan(fixed), spells.year, fixed)
        pairs, pair = np.unique(self._country[home] * 10_000 + year.astype(int), return_inverse=True)
        indexes = [index_of(self._countries[one // 10_000], one % 10_000) for one in pairs.tolist()]
        self.indexes.update([source for _, source in indexes])
        steps = to_db(np.array([factor for factor, _ in indexes]))[pair] / STEP_DB
        below = np.where((steps >= 0) & (steps <= _OVERSHOOT_DB / STEP_DB), -1, np.floor(steps)).astype(int)
        return spells.assign(key=home * _STEPS + below + _STEPS // 2, beyond=steps - below)

    def for_each(self, work: Callable[[Ints, pd.DataFrame], Result]) -> Iterator[Result]:
        """What `work` makes of some people's rows and their spells, until all the people have had their turn."""
        by_person = np.argsort(self.history.person, kind="stable")
        starts = np.searchsorted(self.history.person[by_person], range(0, len(self.history.ids), _PEOPLE_AT_A_TIME))
        found = in_parallel(lambda rows: work(rows, self._spells(rows)), np.split(by_person, starts[1:]), self._workers)
        return (result for _, result in found)


def without_year(options: Options) -> Options:
    return replace(options, conditions=replace(options.conditions, year=None), keep_hours=False, explain=False)


class Means:
    """The tables of a history, from the estimates of its plan's rows."""

    def __init__(self, plan: Plan, parts: Iterable[Part], version: str) -> None:
        self._plan, self._version, options = plan, version, plan.options
        self._names = [column.name for column in indicator_columns(options.facades, options.bedroom)]
        self._values = np.full((len(plan.keys), len(self._names)), np.nan, np.float32)
        self._texts = {name: np.full(len(plan.keys), None) for name in _TEXTS}
        known: dict[str, str] = {}
        for rows, estimates in parts:
            self._values[rows] = np.column_stack(list(indicator_values(estimates, options).values()))
            for name, texts in self._texts.items():
                texts[rows] = [known.setdefault(text, text) for text in getattr(estimates, name)]
        self.columns = mean_columns(options)
        self._by_energy = np.array([one.unit == "dB(A)" and plan.design.average == "energy" for one in self.columns])
        self._of_trains = np.array([one in RAIL_LEVELS or "_rail" in one.name for one in self.columns])

    def _spell_values(self, spells: pd.DataFrame) -> Floats:
        """[spell, column], as they are to be summed. Days far from any track count as free of trains."""
        below, options = np.searchsorted(self._plan.keys, spells.key), self._plan.options
        lower, upper = self._values[below], self._values[below + 1]
        between = np.maximum(0, lower + spells.beyond.to_numpy(np.float32)[:, None] * (upper - lower))
        values = dict(zip(self._names, between.T.astype(float), strict=True))
        far_from_tracks = np.isnan(values["rail_m"]) & np.isfinite(values["arp"])
        for column in RAIL_COLUMNS[: -len(DISTANCES)]:
            values[column.name][far_from_tracks] = FLOOR_DB * (column.unit == "dB(A)")
        values |= health_values(
            values | {name: values[name + "_most" * (not options.at_point)] for name in ("lden_map", "lnight_map")}
        )
        for name, by_age in age_sources(options).items():
            choices = [values[source] if source else np.nan for source in by_age]
            values[name] = np.choose(spells.age_group.to_numpy() + 1, choices)
        table = np.array([values[column.name] for column in self.columns])
        table[self._by_energy] = to_energy(table[self._by_energy])
        return np.ascontiguousarray(table.T)

    def _means(self, spells: pd.DataFrame, group: Ints, size: int) -> tuple[dict[str, Floats], Floats]:
        """Each column's mean over the days that have it, and those days as [group, column]."""
        values = self._spell_values(spells)
        weights = sparse.csr_array((spells.days.to_numpy(), (group, np.arange(len(group)))), (size, len(group)))
        days = weights @ (is_known := np.isfinite(values))
        values[~is_known] = 0
        means = weights @ values / np.where(days > 0, days, np.nan)
        means[:, self._by_energy] = to_db(means[:, self._by_energy])
        means[np.ix_(days[:, self.columns.index(DISTANCES[0])] == 0, self._of_trains)] = np.nan
        return {one.name: mean.round(decimals(one)) for one, mean in zip(self.columns, means.T, strict=True)}, days

    def _text(self, name: str, spells: pd.DataFrame) -> Any:
        return self._texts[name][np.searchsorted(self._plan.keys, spells.key)]

    def _people(self, rows: Ints, spells: pd.DataFrame) -> pd.DataFrame:
        history, design = self._plan.history, self._plan.design
        people, count = np.unique(history.person[rows]), len(design.windows)
        size, until = len(people) * count, (design.until - EPOCH).days
        problem, spans = np.repeat(history.problem[people], count), history.windows[people].reshape(-1, 2)
        length = np.where(problem.astype(bool), np.nan, np.diff(np.minimum(spans, until))[:, 0])
        group = np.searchsorted(people, spells.person) * count + spells.window.to_numpy()
        answered = self._text("status", spells) == "ok"
        means, days = self._means(spells, group, size)
        coverage = (np.bincount(group, spells.days * answered, size) / np.where(length > 0, length, np.nan)).round(4)
        status = np.select(
            [problem.astype(bool), length == 0, (coverage < design.min_coverage) | (coverage == 0)],
            ["invalid_input", "not_reached", "low_coverage"],
            "ok",
        ).astype(object)
        lost, gaps = np.bincount(group, spells.days * ~answered, size), length - np.bincount(group, spells.days, size)
        why = np.where(lost > gaps, "Too many days are at homes without an estimate.", "Too many days have no stay.")
        reason = np.select(
            [status == "not_reached", status == "low_coverage"], ["The window has not begun.", why], problem
        )
        enough = (status == "ok")[:, None] & (days >= (design.min_coverage - 1e-4) * length[:, None])
        homes = pd.DataFrame(
            {"group": group, "home": self._plan.home[spells.row], "flags": self._text("flags", spells)}
        )
        homes = homes[answered].drop_duplicates(["group", "home"])
        flags = (homes["flags"].astype(object) + ";").groupby(homes.group).sum().reindex(range(size), fill_value="")
        at_once = spells.assign(group=group, home=self._plan.home[spells.row]).query("days < end - start")
        shared = at_once.groupby(["group", "start"]).home.nunique().loc[lambda homes: homes > 1].index
        flags += np.where(flags.index.isin(shared.get_level_values("group")), "overlapping_stays;", "")
        flags += np.where(spans[:, 1] > until, "window_not_over", "")
        order = [*FLAGS, *WINDOW_FLAGS]
        tidy = {text: ";".join(sorted(set(text.split(";")) - {""}, key=order.index)) for text in flags.unique()}
        table = {
            "id": np.repeat(history.ids[people], count),
            "age_window": np.tile(np.array([window.name for window in design.windows], object), len(people)),
            "status": status,
            "reason": reason,
            "flags": or_none(flags.map(tidy).to_numpy(object), status == "ok"),
            "days": pd.array(length, "Int64"),
            "coverage": coverage,
            "homes": np.bincount(homes.group, minlength=size),
            **{name: np.where(enough[:, index], mean, np.nan) for index, (name, mean) in enumerate(means.items())},
        }
        return typed_frame(table | {"model_version": np.full(size, self._version, object)})

    def people(self) -> Iterator[pd.DataFrame]:
        """A row for each person and window."""
        return self._plan.for_each(self._people)

    def _described_stays(self, rows: Ints, spells: pd.DataFrame) -> tuple[pd.DataFrame, Ints]:
        """A row for each stay in each of its windows, or one if it has none; and the row of each spell."""
        history, windows = self._plan.history, np.array([window.name for window in self._plan.design.windows], object)
        grouped = spells.groupby(["row", "window"])
        stays = grouped.agg(start=("start", "min"), end=("end", "max"), days=("days", "sum"), key=("key", "first"))
        stays = stays.reset_index()
        table = stays.assign(age_window=windows[stays.window], **{name: self._text(name, stays) for name in _TEXTS})
        problem = history.problem[history.person[unused := np.setdiff1d(rows, stays.row)]]
        status, reason = (
            np.where(problem.astype(bool), ["invalid_input"], _NOT_NEEDED[0]),
            np.where(problem.astype(bool), problem, _NOT_NEEDED[1]),
        )
        rest = pd.DataFrame({"row": unused, "days": 0.0, "status": status, "reason": reason})
        return pd.concat([table, rest], ignore_index=True), grouped.ngroup().to_numpy()

    def stays(self, frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
        """Each after its row of the user's table. A window's mean is that of its stays, weighted by their `days`."""

        def of_some(rows: Ints, spells: pd.DataFrame) -> pd.DataFrame:
            table, group = self._described_stays(rows, spells)
            first, last = (
                pd.to_datetime(days, unit="D").dt.strftime("%Y-%m-%d") for days in (table.start, table.end - 1)
            )
            texts = table.assign(first_day=first, last_day=last)[["age_window", "first_day", "last_day", *_TEXTS]]
            numbers = {"days": table.days.round(3), **self._means(spells, group, len(table))[0]}
            whole = pd.concat([table[["row"]] + 1, texts.astype("str"), pd.DataFrame(numbers)], axis="columns")
            order = np.lexsort((table.window, table.row, self._plan.history.person[table.row]))
            return join_result(frame.iloc[table.row.to_numpy()[order]], whole.iloc[order])

        return self._plan.for_each(of_some)

    def tally(self) -> dict[str, dict[str, int]]:
        """How many of the stays have each status, reason, match and flag. Each counts once."""
        counts: dict[str, Counter[str]] = {
            name: Counter() for name in ("statuses", "reasons", "matches", "flags", "terrain")
        }
        for stays, _ in self._plan.for_each(self._described_stays):
            table = stays.drop_duplicates("row")
            counts["statuses"].update(table.status)
            counts["reasons"].update(plain_reason(reason) for reason in table.reason.dropna())
            counts["terrain"].update(table.terrain.dropna())
            counts["matches"].update(table.match.dropna())
            counts["flags"].update(flag for flags in table["flags"].dropna() for flag in flags.split(";") if flag)
        return {name: dict(counter.most_common()) for name, counter in counts.items()}

    def about(self) -> dict[str, Any]:
        """For the metadata."""
        plan = self._plan
        sizes = {"people": len(plan.history.ids), "homes": len(np.unique(plan.keys // _STEPS)), "stays": self.tally()}
        return {
            "rows": len(plan.history.ids) * len(plan.design.windows),
            "history": plan.design.summary() | sizes | {"traffic_indexes": sorted(plan.indexes)},
        }


def plain_reason(reason: str) -> str:
    """Without its row number, or the addresses that it offers."""
    return re.sub(r"^Row \d+: ", "", reason.partition(NEAR)[0])
