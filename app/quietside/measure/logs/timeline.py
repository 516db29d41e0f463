"""From one site's time stamps to samples in order, on the local clock, with their step."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from quietside.measure.logs.samples import HOUR, SECOND, LogOptions
from quietside.measure.logs.stamps import Times
from quietside.support.arrays import Ints
from quietside.support.errors import InputError

_MINUTE = 60 * SECOND
_MOST_CONFLICTS = 0.01
_LEAST_RUN = 10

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

    @property
    def to_middle(self) -> int:
        """A sample belongs where its middle lies; or just before, for stamps that mark the middle themselves."""
        return 49 * self.step // 100


def make_timeline(
    rows: Ints, times: Times, fingerprints: Ints, log_options: LogOptions, *, stamps_end: bool
) -> Timeline:
    """`times` and `fingerprints`, which tell rows with the same levels, are those of the `rows`."""
    clock, zones = times.clock, times.zone_minutes
    if np.count_nonzero(clock[1:] < clock[:-1]) > np.count_nonzero(clock[1:] > clock[:-1]):  # newest first
        rows, clock, fingerprints = rows[::-1], clock[::-1], fingerprints[::-1]
        zones = None if zones is None else zones[::-1]
    clock = _spread_repeats(clock, fingerprints, log_options)
    running = undo_fall_back(clock) if zones is None else clock - zones.astype(np.int64) * _MINUTE
    ahead = clock - running
    kept, running = _in_order_once(running, fingerprints, log_options)
    step, rows, ahead = _step(running), rows[kept], ahead[kept]
    if not times.has_dates:
        running = running - running[0] + log_options.start_time
        return Timeline(
            rows, on_local_clock(running, log_options.timezone), running, step, log_options.start is not None
        )
    if stamps_end:
        running = running - step
    if zones is None:
        local = running + ahead
        if log_options.timezone and not ahead.any():
            check_follows_changes(local, step, log_options.timezone)
    elif log_options.timezone:
        local = in_zone(running, log_options.timezone)
    elif not zones.any() or log_options.utc_offset_h is not None:
        raise InputError(
            "The times are not local, but the indicators need local hours. Pass --timezone Europe/Paris or such."
        )
    else:
        local = running + ahead
    return Timeline(rows, local, running + (local[0] - running[0]), step, has_clock=True)


def _spread_repeats(clock: Ints, fingerprints: Ints, log_options: LogOptions) -> Ints:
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
    log_options.note(f"Each time stands on {usual} rows, which are taken to follow one another at even steps.")
    return clock + place * unit // np.repeat(np.maximum(counts, usual), counts)


def _in_order_once(running: Ints, fingerprints: Ints, log_options: LogOptions) -> tuple[Ints | slice, Ints]:
    """The rows to keep, and their times."""
    if (running[1:] > running[:-1]).all():
        return slice(None), running
    order = np.argsort(running, kind="stable")
    ascending = running[order]
    repeats = np.flatnonzero(np.diff(ascending) == 0) + 1
    conflicts = repeats[fingerprints[order[repeats]] != fingerprints[order[repeats - 1]]]
    if len(conflicts) > max(1, _MOST_CONFLICTS * len(order)):
        ticks = SECOND * np.arange(len(running))
        evened = np.maximum.accumulate(running - ticks) + ticks
        if (running[1:] >= running[:-1]).all() and (evened - running).max() <= 2 * SECOND:  # a log of 1 s that jitters
            return slice(None), evened
        raise InputError(
            f"{len(conflicts):,} times have rows with different levels. If those are several microphones, name each in "
            "a column `site`. If the clocks went back, keep the rows in the order in which they were measured. If "
            "fractions of a second, or AM and PM, were lost, write the times in full."
        )
    if len(conflicts):
        log_options.note("Times that have rows with different levels are left out.")
    kept = ~np.isin(ascending, ascending[conflicts])
    kept[repeats] = False
    return order[kept], ascending[kept]


def _check_one_step(steps: Ints, usual: float, running: Ints) -> None:
    """Gaps are irregular, so a run of like steps of another length is another setting of the meter."""
    other = np.flatnonzero((steps < 0.45 * usual) | ((steps > 1.75 * usual) & (steps < 1.02 * HOUR)))
    goes_on = (np.diff(other) == 1) & (np.abs(np.diff(steps[other])) <= 0.2 * steps[other[1:]])
    if (at := goes_on.tobytes().find(b"\1" * _LEAST_RUN)) >= 0:
        when = pd.Timestamp(running[other[at]], unit="us")
        raise InputError(
            f"Most steps are {usual / SECOND:g} s, but those from {when} on are {steps[other[at]] / SECOND:g} s. Split "
            "the log where the step changes."
        )


def _step(running: Ints) -> int:
    """Stamps may be rounded more coarsely than the step, as 0.06 and 0.07 s are for 1/16 s."""
    if len(running) < 2:
        raise InputError("A level history needs at least two times for each site.")
    steps = np.diff(running)
    usual = np.quantile(steps, 0.5, method="lower")
    _check_one_step(steps, usual, running)
    near = steps[(steps >= 0.45 * usual) & (steps < 1.75 * usual)]
    seconds = near.mean() / SECOND
    if usual == SECOND // 10 and abs(steps[steps <= 2 * usual].mean() / (SECOND / 8) - 1) < 0.01:
        seconds = 1 / 8  # written to one decimal, its steps are 0.1, 0.1, 0.1 and 0.2 s
    if seconds > 1.02 * 3600:
        raise InputError("The rows are more than an hour apart. Use a log with steps of an hour or less.")
    if seconds >= 0.95:
        whole = round(seconds / 60) * 60 if seconds > 290 else round(seconds)
        return whole * SECOND if abs(whole / seconds - 1) <= 0.05 else round(seconds * SECOND)
    if abs(round(1 / seconds) * seconds - 1) > 0.04:
        raise InputError(f"The rows are {seconds:.3g} s apart. A whole number of steps must make one second.")
    return round(SECOND / round(1 / seconds))


def in_zone(utc: Ints, zone: str) -> Ints:
    return pd.DatetimeIndex(utc.view("M8[us]"), tz="UTC").tz_convert(zone).tz_localize(None).asi8


def _offset_at(local: int, zone: str) -> int:
    return (
        int(pd.Timestamp(local, unit="us").tz_localize(zone, True, "shift_forward").utcoffset().total_seconds())
        * SECOND
    )


def on_local_clock(running: Ints, zone: str | None) -> Ints:
    """Of a clock that shows the local time at first, and is never changed."""
    return in_zone(running - _offset_at(running[0], zone), zone) if zone else running


def undo_fall_back(clock: Ints) -> Ints:
    """Where the clock goes back an hour on a weekend night, and runs on from there, an hour is added."""
    steps = np.diff(clock)
    if not (steps < 0).any() or (steps > 0).mean() < 0.9:
        return clock
    usual = np.median(steps[:_ENOUGH_STEPS])
    running = clock.copy()
    for landing in np.flatnonzero(np.abs(steps - usual + HOUR) <= usual + 2 * SECOND) + 1:
        at = pd.Timestamp(clock[landing], unit="us")
        if at.day_of_week >= 3 and (at.hour < 4 or at.hour == 23) and clock[landing] % HOUR <= usual + 2 * SECOND:
            running[landing:] += HOUR
    return running


def check_follows_changes(clock: Ints, step: int, zone: str) -> None:
    """Refuse ascending times that run straight through a change of the zone's clocks."""
    changes = np.flatnonzero(np.diff(on_local_clock(clock, zone) - clock)) + 1
    if len(changes) and clock[changes[0]] - clock[changes[0] - 1] < 1.5 * step:
        raise InputError(
            "The times run straight through a change of the clocks. If the meter kept its time, pass --utc-offset "
            f"{_offset_at(clock[0], zone) / HOUR:g}. If it shows local time throughout, leave out --timezone."
        )
