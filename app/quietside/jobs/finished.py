"""Write the stored results of a batch out as the user's table."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from quietside.exposure.columns import HOURLY_COLUMNS, result_columns
from quietside.exposure.estimates import Estimates, Options
from quietside.jobs.results import ResultStore
from quietside.tables import write_table
from quietside.tables.results import dictionary, hourly_table, result_table

_ROWS_AT_A_TIME = 20_000
_DAYS_AT_A_TIME = 1_000
_SPATIAL = (".gpkg", ".geojson", ".parquet")


@dataclass(frozen=True)
class FinishedBatch:
    """A user's table, its stored results, and what goes with them."""

    frame: pd.DataFrame
    store: ResultStore
    options: Options
    about: dict[str, Any]

    def _chunks(self, size: int, *, hours: bool = False) -> Iterator[tuple[int, pd.DataFrame, Estimates]]:
        for start in range(0, max(len(self.frame), 1), size):
            rows = self.frame.iloc[start : start + size]
            yield start + 1, rows, self.store.read(start, start + len(rows), hours=hours)

    def write(self, path: Path) -> None:
        version, spatial = self.about["model_version"], path.suffix.lower() in _SPATIAL
        tables = (
            result_table(rows, estimates, self.options, version, first_row, spatial=spatial)
            for first_row, rows, estimates in self._chunks(_ROWS_AT_A_TIME)
        )
        write_table(tables, path, metadata=self.about, dictionary=dictionary(result_columns(self.options)))

    def write_hours(self, path: Path) -> None:
        chunks = self._chunks(_DAYS_AT_A_TIME, hours=True)
        tables = (hourly_table(rows, estimates, self.options, first_row) for first_row, rows, estimates in chunks)
        write_table(tables, path, metadata=self.about, dictionary=dictionary(HOURLY_COLUMNS))

    def tally(self) -> dict[str, Counter[str]]:
        """How many rows have each status, each reason and each flag."""
        counts: dict[str, Counter[str]] = {"statuses": Counter(), "reasons": Counter(), "flags": Counter()}
        for *_, estimates in self._chunks(_ROWS_AT_A_TIME):
            counts["statuses"].update(estimates.status)
            counts["reasons"].update(filter(None, estimates.reason))
            counts["flags"].update(flag for flags in filter(None, estimates.flags) for flag in flags.split(";"))
        return counts
