"""Run an address history as a resumable batch, and write its two tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from quietside.cohort.history import Means, Plan
from quietside.cohort.history_columns import people_columns, stay_columns
from quietside.cohort.stays import History
from quietside.cohort.windows import Design
from quietside.exposure.options import Options
from quietside.exposure.provenance import provenance
from quietside.jobs.batch import Batch
from quietside.support.progress import Progress
from quietside.support.settings import Settings
from quietside.tables import write_table


@dataclass(frozen=True)
class FinishedHistory:
    """A user's table, its means, and what goes with them."""

    frame: pd.DataFrame
    means: Means
    options: Options
    about: dict[str, Any]

    def write(self, path: Path, stays_path: Path) -> dict[str, int]:
        """Returns how many of the rows by person and window have each status."""
        statuses = pd.Series(dtype=int)

        def counted() -> Iterator[pd.DataFrame]:
            nonlocal statuses
            for table in self.means.people():
                statuses = statuses.add(table.status.value_counts(), fill_value=0)
                yield table

        write_table(self.means.stays(self.frame), stays_path, metadata=self.about, columns=stay_columns(self.options))
        write_table(counted(), path, metadata=self.about, columns=people_columns(self.options))
        return statuses.astype(int).sort_values(ascending=False).to_dict()


def run_history(
    batch: Batch,
    settings: Settings,
    frame: pd.DataFrame,
    history: History,
    design: Design,
    options: Options,
    progress: Progress,
) -> FinishedHistory:
    """The batch's own options are `without_year`."""
    started = batch.start(settings, history.homes, progress)
    progress("Sharing out the days", 0, None)
    plan = Plan(history, started.located, design, options, settings.workers)
    sample = batch.complete(started, plan.to_estimate, progress)
    about = provenance(options, started.maps, history.notes)
    progress("Writing", 0, None)
    means = Means(plan, batch.results.parts(len(plan.to_estimate)), about["model_version"])
    return FinishedHistory(frame, means, options, about | means.about() | sample)
