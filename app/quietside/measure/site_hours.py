"""The A-weighted level of many sites, in clock hours that are each cut into the same slots."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from quietside.measure.indicators import file_label
from quietside.measure.logs.samples import HOUR, SECOND, LogOptions
from quietside.measure.logs.table import TableLog, open_table
from quietside.measure.logs.timeline import Timeline
from quietside.support.arrays import Floats
from quietside.support.errors import InputError
from quietside.support.progress import Progress, silent

LEAST_HOURS_A_DAY = 20
"""Of a day that counts as whole."""

_FINEST_SLOTS = 60
_LEAST_FILLED = 0.8
_ROWS_AT_ONCE = 100_000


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
