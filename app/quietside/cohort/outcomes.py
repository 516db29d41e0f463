"""Results and outcomes, joined by id."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from quietside.exposure.columns import indicator_columns
from quietside.support.errors import InputError, LimitError
from quietside.tables.columns import matching_columns, quoted
from quietside.tables.location_columns import location_columns
from quietside.tables.numbers import clean_text
from quietside.tables.receivers import ID_NAMES
from quietside.tables.variables import (
    MissingCodes,
    choose_column,
    choose_columns,
    holds_numbers,
    read_variable,
    refuse_shifted_rows,
    spelling_of,
)

LEAST_PEOPLE = 20
MAX_OUTCOMES = 200

FACADE_INDICATORS, _POINT_INDICATORS = (
    [column.name for column in indicator_columns(facades) if not column.name.endswith(("_lo", "_hi"))]
    for facades in (("most", "least"), ("point",))
)


class Cohort(NamedTuple):
    """A row for each person who is in both tables."""

    indicators: pd.DataFrame
    outcomes: pd.DataFrame
    notes: list[str]


def _id_columns(results: pd.DataFrame, outcomes: pd.DataFrame, name: str | None) -> tuple[str, str]:
    if name:
        return choose_column(results, name), choose_column(outcomes, name)
    ours, theirs = (matching_columns(table.columns, ID_NAMES) for table in (results, outcomes))
    if not (ours and theirs):
        raise InputError(f"The {'outcomes' if ours else 'results'} have no column `id`. Name the shared one with --id.")
    if shared := [(one, other) for one in ours for other in matching_columns(theirs, [one])]:
        return shared[0]
    raise InputError(
        f"The results have the id '{ours[0]}' and the outcomes '{theirs[0]}', which may number different things. "
        "If they are the same, give them one name."
    )


def _ids(cells: pd.Series, what: str) -> pd.Series:
    ids = clean_text(cells).str.replace(r"^(\d+)\.0$", r"\1", regex=True).str.removeprefix("'")
    if (repeated := ids.duplicated() & (ids != "")).any():
        first = int((ids == ids[repeated.idxmax()]).idxmax())
        raise InputError(
            f"Rows {first + 1} and {repeated.idxmax() + 1} of the {what} have the same '{cells.name}'. "
            "Keep one row for each person: the tests take the rows as independent."
        )
    return ids.mask(ids == "")


def _pairs(ours: pd.Series, theirs: pd.Series) -> tuple[pd.DataFrame, list[str]]:
    """A spreadsheet turns 007 into 7. Leading zeros are ignored if that merges no two ids of a table."""

    def join(one: pd.Series, other: pd.Series) -> pd.DataFrame:
        sides = (ids.dropna().rename("id").reset_index() for ids in (one, other))
        return pd.merge(*sides, on="id", suffixes=("_ours", "_theirs"), sort=True)

    exact, bare = join(ours, theirs), [ids.str.replace(r"^0+(\d+)$", r"\1", regex=True) for ids in (ours, theirs)]
    if all(ids.dropna().is_unique for ids in bare) and len(loose := join(*bare)) > len(exact):
        return loose, [f"{len(loose) - len(exact):,} ids match only without their leading zeros."]
    return exact, []


def _outcome_names(outcomes: pd.DataFrame, id_column: str, only: str | None) -> tuple[list[str], list[str]]:
    others = [name for name in outcomes.columns if name != id_column]
    if only:
        return choose_columns(outcomes, only, others), []
    location = location_columns(others)
    keys = {
        *matching_columns(others, [*ID_NAMES, "unnamed_1"]),
        *(name for axis in (location.candidates if location else ()) for name in axis),
    }
    names = [name for name in others if name not in keys and holds_numbers(outcomes[name])]
    skipped = [name for name in others if name not in names]
    return names, [f"These columns are not taken as outcomes: {quoted(skipped)}."] if skipped else []


def join_cohort(
    results: pd.DataFrame,
    outcomes: pd.DataFrame,
    id_column: str | None = None,
    only_indicators: str | None = None,
    only_outcomes: str | None = None,
    missing: str | None = None,
) -> Cohort:
    """Indicators are the columns with our names. With façades, a user's own `lden` is not one of them."""
    for table in (results, outcomes):
        refuse_shifted_rows(table)
    results = results.rename(
        columns={spelling_of(results, name): name for name in (*FACADE_INDICATORS, *_POINT_INDICATORS)}
    )
    has_facades = any(name in results for name in FACADE_INDICATORS if name != "arp")
    known = [name for name in (FACADE_INDICATORS if has_facades else _POINT_INDICATORS) if name in results]
    if not known:
        raise InputError("The first table has none of Quietside's indicators. Name the results first.")
    our_id, their_id = _id_columns(results, outcomes, id_column)
    pairs, notes = _pairs(_ids(results[our_id], "results"), _ids(outcomes[their_id], "outcomes"))
    names, skipped = _outcome_names(outcomes, their_id, only_outcomes)
    if not names:
        raise InputError("The outcomes have no column of numbers beside the id.")
    if len(names) > MAX_OUTCOMES:
        raise LimitError(f"There are more than {MAX_OUTCOMES} outcomes. Choose some with --outcomes.")
    chosen = choose_columns(results, only_indicators, known) if only_indicators else known
    exposure = pd.DataFrame({name: read_variable(results, name, thousands=False)[pairs.index_ours] for name in chosen})
    codes = MissingCodes(missing)
    health = codes.blank(pd.DataFrame({name: read_variable(outcomes, name) for name in names}))
    health = health.iloc[pairs.index_theirs].reset_index(drop=True)
    answered = exposure.notna().any(axis="columns")
    joined = (
        f"{len(pairs):,} ids are in both tables, and {np.sum(answered):,} of them have indicators. "
        f"{len(results) - len(pairs):,} results and {len(outcomes) - len(pairs):,} outcomes have no match."
    )
    if answered.sum() < LEAST_PEOPLE:
        raise InputError(f"Correlations need {LEAST_PEOPLE} people. {joined}")
    return Cohort(exposure[answered], health[answered], [joined, *notes, *skipped, *codes.notes])
