"""Summer time."""

import numpy as np
import pandas as pd

from quietside.arrays import Ints
from quietside.errors import InputError
from quietside.measure.logs.stretch import HOUR, SECOND

_ENOUGH_STEPS = 200_000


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
