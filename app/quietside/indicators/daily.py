"""From a façade's 24 hours to the indicators of a dwelling. Hour 0 is 00:00-01:00, and ranges are half-open."""

from dataclasses import dataclass
from functools import partial
from numbers import Integral

import numpy as np

from quietside.indicators.catalogue import AGE_GROUPS, DWELLING_NAMES, HOURLY_NAMES
from quietside.indicators.decibels import to_db, to_energy
from quietside.indicators.hourly import QUARTERS_PER_HOUR
from quietside.support.arrays import Floats, Ints
from quietside.support.errors import InputError

HOURS = 24

_SCHOOL_AGES = ("3_12", "12_18")

_NIGHT_WEIGHTS = np.array([1.0, 1.5, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 1.5])
_RESTORATION_LIMIT_DB = 50.0

_FIRST_QUARTER_ASLEEP = dict(zip(AGE_GROUPS, (0, 7, 13, 19), strict=True))  # 17:00, 18:45, 20:15, 21:45
_QUARTER_AT_FIVE = 48
_TOLERATED_PSD = 0.05


def _hours(start: int, end: int) -> Ints:
    """Return the hours from `start` up to `end`, across midnight if need be."""
    return (start + np.arange((end - start) % HOURS)) % HOURS


@dataclass(frozen=True)
class Periods:
    """The hours at which day, evening and night start. A night that starts at midnight has `night=24`."""

    day: int = 7
    evening: int = 19
    night: int = 23

    def __post_init__(self) -> None:
        starts = (self.day, self.evening, self.night)
        whole = all(isinstance(start, Integral) for start in starts)
        if not (whole and 0 <= self.day < self.evening < self.night <= HOURS and self.night - self.day < HOURS):
            raise InputError(
                "Day, evening and night must start in that order, at whole hours from 0 to 24, and each last at least "
                f"an hour, such as 7, 19, 23; got {self.day!r}, {self.evening!r}, {self.night!r}."
            )

    def by_hour(self, day: float, evening: float, night: float) -> Floats:
        """Spread one value per period over the 24 hours."""
        values = np.full(HOURS, night, dtype=np.float64)
        values[self.day : self.evening] = day
        values[self.evening : self.night] = evening
        return values

    def penalties_db(self) -> Floats:
        """Return what Lden adds to each of the 24 hours (Directive 2002/49/EC, Annex I)."""
        return self.by_hour(0.0, 5.0, 10.0)


DIRECTIVE_PERIODS = Periods()

_CHILD_PERIODS = {"0_3": Periods(8, 16, 19), "3_12": Periods(8, 16, 21), "12_18": Periods(8, 17, 22)}
_WHOLE_DAY = np.arange(HOURS)
_CHILD_EVENING = _hours(16, 21)
_CHILD_NIGHT = _hours(21, 7)
_EVENING_WEIGHTS = (_CHILD_EVENING - 11) / 5

# The sleep disturbance index numbers the quarter-hours of 17-07 h from 0 to 55.
_SLEEP_HOURS = _hours(17, 7)


def dwelling_indicators(hourly: Floats, periods: Periods = DIRECTIVE_PERIODS) -> Floats:
    """Return one façade's indicators [..., len(DWELLING)] from its hours [..., 24, len(HOURLY)].

    `periods` governs lday, levening, lnight, lden and nden only. `arp` is meant for the least exposed façade.
    """
    if hourly.shape[-2:] != (HOURS, len(HOURLY_NAMES)):
        raise InputError(f"A day of hourly indicators has shape (..., 24, {len(HOURLY_NAMES)}), not {hourly.shape}.")
    columns = dict(zip(HOURLY_NAMES, np.moveaxis(hourly.astype(np.float64, copy=False), -1, 0), strict=True))
    values = _equivalent_levels(columns["laeq"], periods) | _evening(columns) | _night(columns)
    values["nden"] = (columns["n"] * periods.by_hour(1.0, 1.41, 2.0)).mean(axis=-1)
    return np.stack([values[name] for name in DWELLING_NAMES], axis=-1)


def map_levels_db(laeq_db: Floats, periods: Periods = DIRECTIVE_PERIODS) -> Floats:
    """Return MAP_LEVELS [..., 2] from the hourly levels [..., 24] under the map convention."""
    energy, night = to_energy(laeq_db), _hours(periods.night, periods.day)
    return np.stack([_level_db(energy, _WHOLE_DAY, periods.penalties_db()), _level_db(energy, night)], axis=-1)


def _level_db(energy: Floats, hours: Ints, penalties_db: Floats | float = 0.0) -> Floats:
    return to_db((energy * to_energy(penalties_db))[..., hours].mean(axis=-1))


def _equivalent_levels(laeq_db: Floats, periods: Periods) -> dict[str, Floats]:
    level_over = partial(_level_db, to_energy(laeq_db))
    values = {
        "laeq24": level_over(_WHOLE_DAY),
        "lday": level_over(_hours(periods.day, periods.evening)),
        "levening": level_over(_hours(periods.evening, periods.night)),
        "lnight": level_over(_hours(periods.night, periods.day)),
        "lden": level_over(_WHOLE_DAY, periods.penalties_db()),
        "lnight_children": level_over(_CHILD_NIGHT),
        "laeq_evening": level_over(_CHILD_EVENING),
    }
    for ages, child in _CHILD_PERIODS.items():
        values[f"lden_{ages}"] = level_over(_WHOLE_DAY, child.penalties_db())
        if ages in _SCHOOL_AGES:
            values[f"len_{ages}"] = level_over(_hours(child.evening, child.day), child.penalties_db())
    return values


def _evening(columns: dict[str, Floats]) -> dict[str, Floats]:
    values = {
        f"{name}_evening": columns[name][..., _CHILD_EVENING].mean(axis=-1)
        for name in ("la50", "la90", "n50", "n90", "en70", "et70")
    }
    values["npe"] = _weighted_time(_loud_s(columns), _CHILD_EVENING, _EVENING_WEIGHTS)
    values["epe"] = _weighted_time(columns["et_la50_3"] + columns["et_la50_10"], _CHILD_EVENING, _EVENING_WEIGHTS)
    values["arp"] = np.maximum(0.0, columns["la50"][..., _CHILD_EVENING] - _RESTORATION_LIMIT_DB).mean(axis=-1)
    return values


def _night(columns: dict[str, Floats]) -> dict[str, Floats]:
    values = {
        "npn": _weighted_time(_loud_s(columns), _CHILD_NIGHT, _NIGHT_WEIGHTS),
        "et70_night": columns["et70"][..., _CHILD_NIGHT].mean(axis=-1),
        "et70_deep_sleep": columns["et70"][..., _hours(1, 5)].mean(axis=-1),
        "la05_bedtime": columns["la05"][..., _hours(20, 22)].max(axis=-1),
        "la05_waking": columns["la05"][..., _hours(5, 7)].max(axis=-1),
    }
    for group, first_quarter in _FIRST_QUARTER_ASLEEP.items():
        values[f"sdi_{group}"] = _sleep_disturbance_index(columns[f"psd_{group}"], first_quarter)
    return values


def _loud_s(columns: dict[str, Floats]) -> Floats:
    return columns["et65"] + columns["et70"] + columns["et75"] + columns["et80"]


def _weighted_time(seconds_per_hour: Floats, hours: Ints, weights: Floats) -> Floats:
    """Sum over the hours in seconds per quarter-hour, which is Equal-Life's scale."""
    return (seconds_per_hour[..., hours] * weights).sum(axis=-1) / QUARTERS_PER_HOUR


def _sleep_disturbance_index(psd: Floats, first_quarter: int) -> Floats:
    """Average the PSD beyond 0.05 over the quarter-hours asleep, with a weight that rises by 1/8 each from 05:00."""
    quarters = np.arange(first_quarter, len(_SLEEP_HOURS) * QUARTERS_PER_HOUR)
    weights = 1.0 + np.maximum(0, quarters - _QUARTER_AT_FIVE) / 8.0
    excess = np.maximum(0.0, psd[..., _SLEEP_HOURS[quarters // QUARTERS_PER_HOUR]] - _TOLERATED_PSD)
    return (excess * weights).mean(axis=-1)
