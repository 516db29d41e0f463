"""The figures of a report. Every count is rounded to five, so that no small one follows from the others."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from quietside.cohort.history import plain_reason
from quietside.cohort.history_columns import AGE_WINDOW, WINDOW_FLAGS, people_columns
from quietside.cohort.typical_day import LEAST_HOMES, QUARTILES
from quietside.exposure.columns import result_columns
from quietside.exposure.flags import FLAGS
from quietside.exposure.options import Options
from quietside.indicators.catalogue import Indicator
from quietside.indicators.health import WHO_LDEN_DB, WHO_LNIGHT_DB, WHO_RAIL_LDEN_DB, WHO_RAIL_LNIGHT_DB
from quietside.support.errors import InputError
from quietside.tables.columns import with_unique_names
from quietside.tables.numbers import clean_text
from quietside.tables.variables import read_variable, refuse_shifted_rows

LEAST_COUNT = 5
_VAGUE_PERCENT = 1.5
NEAR_COPY_RHO = 0.98
BANDS_DB = {"lden_map": range(45, 80, 5), "lnight_map": range(40, 75, 5)}
QUIET_SIDES_DB = (10, 20)
MAIN_INDICATORS = (
    "lden",
    "lden_age",
    "lnight",
    "lden_map",
    "lnight_map",
    "la50_evening",
    "sdi_age",
    "sdi_6_12",
    "arp",
    "lden_total",
)

_ALL = "All rows"
_STATUSES = {
    "ok": "Answered",
    "invalid_input": "The input cannot be used",
    "not_found": "The address was not found",
    "ambiguous": "The address fits several homes",
    "no_building": "No dwelling is there",
    "no_data": "No map covers the place",
    "low_coverage": "Too few days are covered",
    "not_reached": "The window has not begun",
    "outside_windows": "Outside every window",
}
_FLAGS = FLAGS | WINDOW_FLAGS


class Table(NamedTuple):
    """Cells are text."""

    header: list[str]
    rows: list[list[str]]


def rounded(count: float) -> int:
    return 0 if count < LEAST_COUNT else int(LEAST_COUNT * round(count / LEAST_COUNT))


def count_text(count: float) -> str:
    return f"{rounded(count):,}" if rounded(count) else f"<{LEAST_COUNT}"


def share_text(count: float, total: float) -> str:
    """Such as `120 (20 %)`. In a small group it is the range that the rounded counts allow, which tells no more."""
    if not (shown := rounded(count)):
        return count_text(count)
    slack, whole = LEAST_COUNT // 2, rounded(total)
    low, high = (
        100 * max(LEAST_COUNT, shown - slack) / (whole + slack),
        min(100, 100 * (shown + slack) / (whole - slack)),
    )
    share = f"{math.floor(low)} to {math.ceil(high)}" if high - low > _VAGUE_PERCENT else f"{100 * shown / whole:.0f}"
    return f"{shown:,} ({share} %)"


def _expected(name: str) -> Any:
    """A cell for a column of percentages. Their mean is no count of people, so it is exact."""
    return lambda group: f"{count_text(group[name].sum() / 100)} ({group[name].sum() / len(group):.1f} %)"


class Results:
    """A table from `estimate` or `history`, with only those of its columns that say nothing of who or where."""

    def __init__(self, frame: pd.DataFrame) -> None:
        frame = with_unique_names(frame)
        refuse_shifted_rows(frame)
        if "status" not in frame or not {"lden_most", "lden"} & {*frame}:
            raise InputError("The table is no result of `quietside estimate` or `history`: it lacks status or lden.")
        self.is_history = {AGE_WINDOW.name, "coverage", "homes"} <= {*frame}
        if not self.is_history and {AGE_WINDOW.name, "first_day"} <= {*frame}:
            raise InputError("These are a history's stays. Make the report from its table by person and window.")
        self.options = Options(at_point="lden_most" not in frame, bedroom="lnight_bedroom" in frame)
        known = people_columns(self.options) if self.is_history else result_columns(self.options)
        self.columns = [column for column in known if column.name in frame]
        texts = [name for name in ("status", "reason", "flags", "match", "model_version") if name in frame]
        self.texts = pd.DataFrame({name: clean_text(frame[name]) for name in texts})
        self.texts["group"] = clean_text(frame[AGE_WINDOW.name]) if self.is_history else _ALL
        names = [
            one.name
            for one in self.columns
            if one.unit and not one.name.startswith(("facade_", "faces_", "snap", "edge", "rail_m", "airport"))
        ]
        is_ok = (self.texts.status == "ok").to_numpy()
        numbers = {name: np.asarray(read_variable(frame, name, thousands=False))[is_ok] for name in names}
        self.answered = pd.DataFrame(numbers, self.texts.index[is_ok], copy=False)
        if len(self.answered) < LEAST_HOMES:
            raise InputError(f"A report needs at least {LEAST_HOMES} answered rows, so that it shows no single home.")
        groups = self.answered.groupby(self.texts.group)
        self.groups: dict[str, pd.DataFrame] = {
            name: groups.get_group(name)
            for name in self.texts.group.unique()
            if len(groups.indices.get(name, ())) >= LEAST_HOMES
        }
        if not self.groups:
            raise InputError(f"A report needs a window with at least {LEAST_HOMES} answered people.")
        self.loud = "" if self.options.at_point else "_most"

    def by_group(self, first: str, rows: Mapping[str, Any]) -> Table:
        """`rows` make a cell from a group's answered rows."""
        return Table([first, *self.groups], [[name, *map(cell, self.groups.values())] for name, cell in rows.items()])

    def flow(self) -> Table:
        counts = pd.crosstab(self.texts.status, self.texts.group)[self.texts.group.unique()]
        rows = [["Rows", *(f"{total:,}" if total >= LEAST_COUNT else count_text(total) for total in counts.sum())]]
        for status in (*[name for name in _STATUSES if name in counts.index and name != "ok"], "ok"):
            rows.append([_STATUSES[status], *map(share_text, counts.loc[status], counts.sum())])
        return Table(["", *counts.columns], rows)

    def tally(self) -> dict[str, dict[str, int]]:
        """As a history's metadata has it for the stays."""
        texts = self.texts.reindex(columns=["status", "reason", "flags", "match"], fill_value="")
        return {
            "statuses": Counter(texts.status),
            "reasons": Counter(map(plain_reason, filter(None, texts.reason))),
            "matches": Counter(filter(None, texts.match)),
            "flags": Counter(flag for flags in texts["flags"] for flag in flags.split(";") if flag),
        }

    def distributions(self) -> Table:
        def cell(column: Indicator) -> Any:
            def text(group: pd.DataFrame) -> str:
                if group[column.name].count() < LEAST_HOMES:
                    return ""
                low, middle, high = (
                    f"{one:.{1 + (column.unit == 'index')}f}" for one in group[column.name].quantile(QUARTILES)
                )
                return f"{middle} ({low} to {high})"

            return text

        shown = [
            one
            for name in MAIN_INDICATORS
            for one in self.columns
            if one.name in (name, f"{name}_most", f"{name}_least", f"{name}_bedroom")
        ]
        return self.by_group("Indicator", {f"{one.name}, {one.unit}": cell(one) for one in shown})

    def bands(self, level: str) -> Table:
        name, edges = level + self.loud, [-np.inf, *BANDS_DB[level], np.inf]
        labels = [f"Under {edges[1]}", *(f"{low} to {low + 5}" for low in edges[1:-2]), f"{edges[-2]} or more"]

        def cell(low: float, high: float) -> Any:
            return lambda group: share_text(group[name].between(low, high, "left").sum(), len(group))

        return self.by_group(f"{name}, dB", dict(zip(labels, map(cell, edges, edges[1:]), strict=False)))

    def over_who(self) -> Table:
        def above(name: str, limit_db: float) -> Any:
            return lambda group: share_text((group[name] > limit_db).sum(), len(group))

        def between(name: str, limit_db: float) -> Any:
            return lambda group: " to ".join(
                count_text((group[f"{name}_{end}"] > limit_db).sum()) for end in ("lo", "hi")
            )

        rows: dict[str, Any] = {}
        for level, limit_db in (("Lden", WHO_LDEN_DB), ("Lnight", WHO_LNIGHT_DB)):
            name = f"{level.lower()}_map{self.loud}"
            rows |= {
                f"{level} over {limit_db:.0f} dB": above(name, limit_db),
                f"Interval for {level}": between(name, limit_db),
            }
        return self.by_group("", rows)

    def rail(self) -> Table:
        def count(name: str, limit: float) -> Any:
            return lambda group: share_text((group[name] > limit).sum(), len(group))

        rows = {
            "With a track in range": count("lden_rail", 0),
            f"Lden over {WHO_RAIL_LDEN_DB:.0f} dB": count("lden_map_rail", WHO_RAIL_LDEN_DB),
            f"Lnight over {WHO_RAIL_LNIGHT_DB:.0f} dB": count("lnight_map_rail", WHO_RAIL_LNIGHT_DB),
            "Expected to be highly annoyed": _expected("highly_annoyed_rail"),
            "Expected to be highly sleep-disturbed": _expected("highly_sleep_disturbed_rail"),
        }
        return self.by_group("", rows)

    def quiet_sides(self) -> Table:
        def cell(least_db: float) -> Any:
            return lambda group: share_text((group.lden_most - group.lden_least >= least_db).sum(), len(group))

        return self.by_group("The quiet side is quieter by", {f"{db} dB or more": cell(db) for db in QUIET_SIDES_DB})

    def health(self) -> Table:
        rows = {
            "Highly annoyed": _expected("highly_annoyed"),
            "Highly sleep-disturbed": _expected("highly_sleep_disturbed"),
        }
        rows["Mean relative risk of heart disease"] = lambda group: f"{group.ihd_relative_risk.mean():.3f}"
        return self.by_group("Expected", rows)

    def correlations(self) -> pd.DataFrame:
        """Spearman's, between the indicators that vary and that every answered row has."""
        names = [
            name
            for name, values in self.answered.items()
            if name not in ("days", "coverage") and not name.endswith(("_lo", "_hi"))
            if values.notna().all() and values.ne(values.median()).sum() >= LEAST_HOMES / 2
        ]
        names.sort(key=lambda name: name.endswith("_least") or name == "arp")
        return pd.DataFrame({name: self.answered[name].rank() for name in names}, copy=False).corr()


def near_copies(rho: pd.DataFrame) -> list[list[str]]:
    """Sets of indicators that chains of correlations over NEAR_COPY_RHO join."""
    sets = pd.Series(rho.index).groupby(connected_components(rho.to_numpy() >= NEAR_COPY_RHO)[1]).agg(list)
    return [names for names in sets if len(names) > 1]


def tally_table(first: str, counts: Mapping[str, int], total: int, labels: Mapping[str, str] | None = None) -> Table:
    """The commonest first. With `labels`, what has none is left out."""
    ordered = sorted(counts.items(), key=lambda pair: (-rounded(pair[1]), pair[0]))
    rows = [
        [labels[name] if labels else name, share_text(count, total)]
        for name, count in ordered
        if not labels or name in labels
    ]
    return Table([first, "Number"], rows)


def quality_tables(tally: Mapping[str, Mapping[str, int]]) -> dict[str, Table]:
    total, answered = sum(tally["statuses"].values()), tally["statuses"].get("ok", 0)
    return {
        "statuses": tally_table("Stays", tally["statuses"], total, _STATUSES),
        "reasons": tally_table("Reason", tally["reasons"], total),
        "matches": tally_table("Match of the address", tally["matches"], total),
        "flags": tally_table(
            "Flag", tally["flags"], answered, {name: f"{name}: {text}" for name, text in _FLAGS.items()}
        ),
    }
