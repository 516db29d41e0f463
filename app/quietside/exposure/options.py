"""What a caller may choose: the engine, the conditions, their own data, and how much detail."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from inspect import signature
from numbers import Real
from typing import Literal, get_args

import numpy as np

from quietside.acoustics.passby import FLOOR_ENERGY
from quietside.acoustics.sources import Kinds
from quietside.acoustics.tracing import REFERENCE_SAMPLING
from quietside.exposure.receivers import TRAFFIC_DB, WINDOW_DB, YEAR, Receivers
from quietside.indicators.daily import DIRECTIVE_PERIODS, Periods
from quietside.indicators.decibels import to_db, to_energy
from quietside.indicators.sleep import WINDOWS_DB
from quietside.scene.overrides import NO_OVERRIDES, Overrides
from quietside.support.arrays import Floats, Objects
from quietside.support.errors import InputError
from quietside.traffic.years import YEARS, traffic_index

EngineName = Literal["surrogate", "physics"]
DayName = Literal["all", "weekday", "weekend"]

FAVOURABLE_SHARES = (0.5, 0.75, 1.0)
"""Share of the time with downward refraction by day, in the evening and at night. Assumed for every place."""
FAVOURABLE_BY_HOUR = DIRECTIVE_PERIODS.by_hour(*FAVOURABLE_SHARES)
_WEATHER = np.column_stack([1 - FAVOURABLE_BY_HOUR, FAVOURABLE_BY_HOUR])
"""[hour, condition]: the share of the time."""

_DAYS = {"all": slice(7), "weekday": slice(5), "weekend": slice(5, 7)}

MAX_REFLECTIONS = REFERENCE_SAMPLING.max_order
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
    reflections: int | None = None
    """The highest reflection order of a sensitivity run. Like `wall_loss`, it leaves the map convention alone."""
    wall_loss: float | None = None
    day: DayName = "all"
    year: int | None = None
    """For homes that have none of their own."""
    year_factor: float = 1.0
    """What a year's index does to the traffic. It differs by country, so `at_homes` sets it."""

    def __post_init__(self) -> None:
        if not TRAFFIC_SCALES[0] <= self.traffic_scale <= TRAFFIC_SCALES[1]:
            raise InputError(f"The traffic scale is a factor from {TRAFFIC_SCALES[0]} to {TRAFFIC_SCALES[1]:.0f}.")
        if self.day not in _DAYS:
            raise InputError("The day is all, weekday or weekend.")
        if self.year is not None and self.year not in range(YEARS[0], YEARS[1] + 1):
            raise InputError(f"The year is a whole number from {YEARS[0]} to {YEARS[1]}.")
        if self.reflections is not None and self.reflections not in range(MAX_REFLECTIONS + 1):
            raise InputError(f"The number of reflections is a whole number from 0 to {MAX_REFLECTIONS}.")
        if self.wall_loss is not None and not (isinstance(self.wall_loss, Real) and 0 <= self.wall_loss <= 1):
            raise InputError("The wall loss is the share of the energy that a reflection takes, from 0 to 1.")

    def at_homes(self, receivers: Receivers) -> tuple[list["Conditions"], Objects]:
        """Those of each receiver, with its own year and window; and what its traffic index is from, or None."""
        own = receivers.own
        year = np.nan_to_num(own[:, YEAR], nan=self.year or np.nan)
        index = traffic_index(receivers.lon, receivers.lat, year)
        factor = index.factor * to_energy(np.nan_to_num(own[:, TRAFFIC_DB]))
        pairs = list(zip(factor.tolist(), np.nan_to_num(own[:, WINDOW_DB], nan=self.window_db).tolist(), strict=True))
        distinct = {pair: replace(self, year_factor=pair[0], window_db=pair[1]) for pair in set(pairs)}
        return [distinct[pair] for pair in pairs], index.source

    def hour_shares(self, kinds: Kinds) -> Floats:
        """[hour, kind]: the hour's flow over the daily flow of the scene."""
        return kinds.hourly_share[_DAYS[self.day]].mean(axis=0) * (self.traffic_scale * self.year_factor)

    def hours(self, kinds: Kinds) -> tuple[Floats, Floats, Floats]:
        """For each hour: its shares of the daily flows, its share of favourable conditions, and the window in dB."""
        return self.hour_shares(kinds), FAVOURABLE_BY_HOUR, np.full(len(FAVOURABLE_BY_HOUR), self.window_db)

    def hourly_laeq_db(self, energy: Floats, kinds: Kinds) -> Floats:
        """[.., hour], held at the floor, from energies [.., kind, condition] at a day's flow per hour."""
        return to_db(
            np.maximum(FLOOR_ENERGY, np.einsum("...cw,hc,hw->...h", energy, self.hour_shares(kinds), _WEATHER))
        )

    def _weights(self, kinds: Kinds, by_hour: Floats) -> Floats:
        return (self.hour_shares(kinds) * by_hour[:, None]).T @ _WEATHER

    def lden_weights(self, kinds: Kinds) -> Floats:
        """[kind, condition]: what turns energies at a day's flow per hour into the energy of Lden."""
        return self._weights(kinds, 10 ** (self.periods.penalties_db() / 10)) / 24

    def day_weights(self, kinds: Kinds) -> Floats:
        """The same for Lday."""
        is_day = self.periods.by_hour(1.0, 0.0, 0.0)
        return self._weights(kinds, is_day / is_day.sum())


def parse_conditions(
    window: str | float = "open",
    periods: str | Sequence[int] = "7,19,23",
    traffic_scale: float = 1.0,
    reflections: int | None = None,
    wall_loss: float | None = None,
    day: DayName = "all",
    year: int | None = None,
) -> Conditions:
    return Conditions(parse_window_db(window), parse_periods(periods), traffic_scale, reflections, wall_loss, day, year)


CONDITION_NAMES = tuple(signature(parse_conditions).parameters)


@dataclass(frozen=True)
class Options:
    """How to answer."""

    engine: EngineName = "surrogate"
    at_point: bool = False
    conditions: Conditions = field(default_factory=Conditions)
    overrides: Overrides = NO_OVERRIDES
    explain: bool = False
    keep_hours: bool = False
    bedroom: bool = False
    """Whether the results have bedroom columns, for receivers that name a side."""
    whole_buildings: bool = False
    """Take the extremes over all of a building's walls, and not only over those of the home at the point."""
    levels_only: bool = False
    """The indicators that do not follow from the hours' LAeq may be left as NaN."""

    def __post_init__(self) -> None:
        if self.engine not in get_args(EngineName):
            raise InputError("The engine is surrogate or physics.")
        if self.engine != "physics" and (self.conditions.reflections, self.conditions.wall_loss) != (None, None):
            raise InputError("Only the physics engine can vary the reflections or the wall loss. Choose that engine.")

    @property
    def facades(self) -> tuple[str, ...]:
        return ("point",) if self.at_point else ("most", "least")
