"""From one site's time stamps to samples in order, on the local clock, with their step."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from quietside.arrays import Ints
from quietside.errors import InputError
from quietside.measure.logs.stamps import Times
from quietside.measure.logs.stretch import HOUR, SECOND, Reading

_MINUTE = 60 * SECOND
_MOST_CONFLICTS = 0.01
_ENOUGH_STEPS = 200_000


class Timeline(NamedTuple):
    """The start of each sample."""

    rows: Ints
    """Its row in the log."""
    local: Ints
    running: Ints
    """As `local`, but never put back."""
    step: int
    has_clock: bool


def make_timeline(rows: Ints, times: Times, fingerprints: Ints, reading: Reading, *, stamps_end: bool) -> Timeline:
    """`times` and `fingerprints`, which tell rows with the same levels, are those of the `rows`."""
    clock, zones = times.clock, times.zone_minutes
    if np.count_nonzero(clock[1:] < clock[:-1]) > np.count_nonzero(clock[1:] > clock[:-1]):  # newest first
        rows, clock, fingerprints = rows[::-1], clock[::-1], fingerprints[::-1]
        zones = None if zones is None else zones[::-1]
    clock = _spread_repeats(clock, fingerprints, reading)
    running = _undo_fall_back(clock) if zones is None else clock - zones.astype(np.int64) * _MINUTE
    kept = _in_order_once(running, fingerprints, reading)
    rows, clock, running = rows[kept], clock[kept], running[kept]
    step = _step(running)
    if not times.has_dates:
        running = running - running[0] + (pd.Timestamp(reading.start).value // 1000 if reading.start else 0)
        local = on_local_clock(running, reading, never_changed=True)
        return Timeline(rows, local, running, step, reading.start is not None)
    if stamps_end:
        clock, running = clock - step, running - step
    if zones is None:
        local = clock if (clock != running).any() else on_local_clock(clock, reading)
    elif reading.timezone:
        local = _in_zone(running, reading.timezone)
    elif not zones.any():
        raise InputError(
            "The times are in UTC, but the indicators need local hours. Pass --timezone Europe/Paris or such."
        )
    else:
        local = clock
    return Timeline(rows, local, running + (local[0] - running[0]), step, has_clock=True)


def _in_zone(utc: Ints, zone: str) -> Ints:
    return pd.DatetimeIndex(utc.view("M8[us]"), tz="UTC").tz_convert(zone).tz_localize(None).asi8


def on_local_clock(clock: Ints, reading: Reading, *, never_changed: bool = False) -> Ints:
    """Many meters keep the time that they were set to when the clocks change. Only a time zone can correct that."""
    if not reading.timezone:
        return clock
    first = pd.Timestamp(clock[0], unit="us").tz_localize(reading.timezone, True, "shift_forward")
    local = _in_zone(clock - int(first.utcoffset().total_seconds()) * SECOND, reading.timezone)
    changes = np.flatnonzero(np.diff(local - clock)) + 1
    if never_changed or not len(changes):
        return local
    before, after = clock[changes[0] - 1], clock[changes[0]]
    went_forward = local[changes[0]] > after
    usual = np.median(np.diff(clock[:_ENOUGH_STEPS]))
    if went_forward and abs(after - before - usual - HOUR) <= usual / 2 + SECOND:
        return clock
    if after - before > max(2 * usual, 10 * _MINUTE) or usual >= HOUR:
        reading.note("The log does not show whether its clock followed the change of time. It is taken to have.")
        return clock
    reading.note("The meter's clock did not follow the change of time, so later times were moved to the local clock.")
    return local


def _spread_repeats(clock: Ints, fingerprints: Ints, reading: Reading) -> Ints:
    """Exports drop the fraction of a second, and spreadsheets the seconds. Rows with one stamp then share its time."""
    is_first = np.concatenate([[True], clock[1:] != clock[:-1]])
    if is_first.mean() > 0.75:
        return clock
    firsts = np.flatnonzero(is_first)
    counts = np.diff(firsts, append=len(clock))
    if len(firsts) < 2 or (counts.max() == 2 and (fingerprints == np.repeat(fingerprints[firsts], counts)).all()):
        return clock
    unit = int(np.median(np.diff(clock[firsts])))
    if unit not in (SECOND, _MINUTE):
        raise InputError(
            "Most times stand on several rows. If those are several microphones, name each in a column `site`. "
            "Otherwise write the times in full."
        )
    usual = int(np.median(counts[1:-1])) if len(counts) > 2 else int(counts.max())
    place = np.arange(len(clock)) - np.repeat(firsts, counts)
    place[: counts[0]] += max(0, usual - counts[0])
    reading.note(f"Each time stands on {usual} rows, which are taken to follow one another at even steps.")
    return clock + place * unit // np.repeat(np.maximum(counts, usual), counts)


def _undo_fall_back(clock: Ints) -> Ints:
    """Where the clock goes back an hour on a weekend night, and runs on from there, an hour is added."""
    steps = np.diff(clock)
    if not (steps < 0).any() or (steps > 0).mean() < 0.9:
        return clock
    usual = np.median(steps[:_ENOUGH_STEPS])
    landings = np.flatnonzero(np.abs(steps - usual + HOUR) <= usual + 2 * SECOND) + 1
    running = clock.copy()
    for landing in landings:
        at = pd.Timestamp(clock[landing], unit="us")
        if at.day_of_week >= 3 and (at.hour < 4 or at.hour == 23) and clock[landing] % HOUR <= usual + 2 * SECOND:
            running[landing:] += HOUR
    return running


def _in_order_once(running: Ints, fingerprints: Ints, reading: Reading) -> Ints | slice:
    if (running[1:] > running[:-1]).all():
        return slice(None)
    order = np.argsort(running, kind="stable")
    repeats = np.flatnonzero(np.diff(running[order]) == 0) + 1
    conflicts = repeats[fingerprints[order[repeats]] != fingerprints[order[repeats - 1]]]
    if len(conflicts) > max(1, _MOST_CONFLICTS * len(order)):
        raise InputError(
            f"{len(conflicts):,} times have rows with different levels. If those are several microphones, name each in "
            "a column `site`. If the clocks went back, keep the rows in the order in which they were measured. If AM "
            "and PM were lost, write the hours from 0 to 23."
        )
    if len(repeats):
        reading.note("Where several rows have the same time, only the first counts.")
    return np.delete(order, repeats)


def _step(running: Ints) -> int:
    """Stamps may be rounded more coarsely than the step, as 0.06 and 0.07 s are for 1/16 s."""
    if len(running) < 2:
        raise InputError("A level history needs at least two times for each site.")
    steps = np.diff(running)
    usual = np.quantile(steps, 0.5, method="lower")
    near = steps[(steps >= 0.45 * usual) & (steps < 1.75 * usual)]
    seconds = near.mean() / SECOND
    if usual == SECOND // 10 and abs(steps[steps <= 2 * usual].mean() / (SECOND / 8) - 1) < 0.01:
        seconds = 1 / 8  # written to one decimal, its steps are 0.1, 0.1, 0.1 and 0.2 s
    if seconds > 1.02 * 3600:
        raise InputError("The rows are more than an hour apart. Use a log with steps of an hour or less.")
    if seconds >= 0.95:
        return round(seconds) * SECOND
    if abs(round(1 / seconds) * seconds - 1) > 0.04:
        raise InputError(f"The rows are {seconds:.3g} s apart. A whole number of steps must make one second.")
    return round(SECOND / round(1 / seconds))
