"""What a caller may vary without changing the map."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from quietside.arrays import Floats
from quietside.errors import InputError
from quietside.indicators.dwelling import DIRECTIVE_PERIODS, Periods
from quietside.indicators.sleep import WINDOWS_DB
from quietside.traffic.profiles import hourly_shares

EngineName = Literal["surrogate", "physics"]

FAVOURABLE_SHARES = (0.5, 0.75, 1.0)
"""Share of the time with downward refraction by day, in the evening and at night."""
FAVOURABLE_BY_HOUR = DIRECTIVE_PERIODS.by_hour(*FAVOURABLE_SHARES)

MAX_WINDOW_DB = 50.0
TRAFFIC_SCALES = (0.01, 100.0)


def parse_window_db(window: str | float) -> float:
    """The outdoor level minus the bedroom's, from a window's state or a number of dB."""
    try:
        window_db = WINDOWS_DB.get(str(window).strip().lower()) or float(window)
    except (ValueError, TypeError):
        window_db = math.nan
    if not 0 <= window_db <= MAX_WINDOW_DB:
        raise InputError(f"The window is open, tilted, closed, or a number of dB from 0 to {MAX_WINDOW_DB:.0f}.")
    return window_db


def parse_periods(starts: str | Sequence[int]) -> Periods:
    """From the starting hours of day, evening and night, such as `7,19,23`."""
    try:
        day, evening, night = map(int, starts.split(",")) if isinstance(starts, str) else starts
    except (ValueError, TypeError):
        raise InputError("The periods are the starting hours of day, evening and night, such as 7,19,23.") from None
    return Periods(day, evening, night)


@dataclass(frozen=True)
class Conditions:
    """The periods only weigh the hours. The weather of each hour stays the same."""

    window_db: float = WINDOWS_DB["open"]
    periods: Periods = DIRECTIVE_PERIODS
    traffic_scale: float = 1.0

    def __post_init__(self) -> None:
        if not TRAFFIC_SCALES[0] <= self.traffic_scale <= TRAFFIC_SCALES[1]:
            raise InputError(f"The traffic scale is a factor from {TRAFFIC_SCALES[0]} to {TRAFFIC_SCALES[1]:.0f}.")

    def hour_shares(self) -> Floats:
        """[hour, category]: the hour's flow over the daily flow of the scene."""
        return hourly_shares() * self.traffic_scale

    def _weights(self, by_hour: Floats) -> Floats:
        return (self.hour_shares() * by_hour[:, None]).T @ np.column_stack([1 - FAVOURABLE_BY_HOUR, FAVOURABLE_BY_HOUR])

    def lden_weights(self) -> Floats:
        """[category, condition]: what turns energies at a day's flow per hour into the energy of Lden."""
        return self._weights(10 ** (self.periods.penalties_db() / 10)) / 24

    def day_weights(self) -> Floats:
        """The same for Lday."""
        is_day = self.periods.by_hour(1.0, 0.0, 0.0)
        return self._weights(is_day / is_day.sum())


def parse_conditions(window: str | float, periods: str | Sequence[int], traffic_scale: float) -> Conditions:
    return Conditions(parse_window_db(window), parse_periods(periods), traffic_scale)
