"""Comparisons as files."""

from pathlib import Path

import pandas as pd

from quietside.exposure.columns import HOURLY_COLUMNS
from quietside.indicators.catalogue import HOURLY, HOURLY_NAMES
from quietside.scenarios.comparing import Comparison, comparison_columns, in_each_case
from quietside.tables import write_table
from quietside.tables.results import dictionary, holds_geometry, hourly_table, table_of


def write_comparison(frame: pd.DataFrame, found: Comparison, path: Path) -> None:
    table = table_of(frame, found.values(), found.before.location, spatial=holds_geometry(path))
    write_table(table, path, metadata=found.about, dictionary=dictionary(comparison_columns(found.options)))


def write_compared_hours(frame: pd.DataFrame, found: Comparison, path: Path) -> None:
    keys = hourly_table(frame, found.before, found.options).drop(columns=list(HOURLY_NAMES))
    cases = {case: hours[found.before.status == "ok"] for case, hours in found.hours().items()}
    values = {
        f"{name}_{case}": hours[..., index].ravel()
        for index, name in enumerate(HOURLY_NAMES)
        for case, hours in cases.items()
    }
    columns = (*HOURLY_COLUMNS[: keys.shape[1]], *in_each_case(HOURLY))
    write_table(keys.join(pd.DataFrame(values)), path, metadata=found.about, dictionary=dictionary(columns))
