"""Estimate the rows that a store lacks, and write the store out as the user's table."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from quietside.exposure.columns import HOURLY_COLUMNS, result_columns
from quietside.exposure.estimates import Estimates, Options
from quietside.exposure.estimator import Part
from quietside.exposure.receivers import Receivers
from quietside.jobs.results import ResultStore
from quietside.progress import Progress
from quietside.tables import write_table
from quietside.tables.results import dictionary, hourly_table, result_table

Parts = Callable[[Receivers, Options], Iterable[Part]]
"""Something that estimates receivers, part by part."""

_SAVE_EVERY_S = 1.0
_ROWS_AT_A_TIME = 20_000
_DAYS_AT_A_TIME = 1_000
_SPATIAL = (".gpkg", ".geojson", ".parquet")


def complete(store: ResultStore, parts: Parts, receivers: Receivers, options: Options, progress: Progress) -> None:
    """Whatever stops this, at most the last seconds of work are lost."""
    missing = np.setdiff1d(np.arange(len(receivers)), store.finished_rows())
    done, saved_s = len(receivers) - len(missing), time.monotonic()
    unsaved: list[Part] = []
    progress("Estimating", done, len(receivers))
    for rows, estimates in parts(receivers.take(missing), options):
        unsaved.append((missing[rows], estimates))
        done += len(rows)
        if time.monotonic() - saved_s >= _SAVE_EVERY_S or done == len(receivers):
            store.add(unsaved)
            unsaved, saved_s = [], time.monotonic()
            progress("Estimating", done, len(receivers))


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
