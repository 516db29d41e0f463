"""Time stamps as meters, spreadsheets and databases write them."""

import re
from datetime import date, datetime
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser  # type: ignore[import-untyped]

from quietside.arrays import Bools, Ints
from quietside.errors import InputError
from quietside.measure.logs.stretch import DAY, SECOND, Reading

_TIME = r"(?P<h>\d\d?)[:.](?P<m>\d\d)(?:[:.](?P<s>\d\d(?:[.,:]\d+)?))?"
_STAMP = (
    r"^'?(?P<date>\d{8}|[3-7]\d{4}|\d+[-/.]\d+[-/.]\d+|(?:\pL+,? )?(?:\d+[- ]\pL+\.?[- ]|\pL+\.? \d+,? )\d+)"
    rf"(?: 00:00:00 )?(?:[T ,_]*{_TIME})? *(?P<half>[AaPp])?\.?(?:[Mm]\.?)? *(?P<zone>Z|UTC|GMT|[+-]\d\d:?(?:\d\d)?)?$"
)
_NUMBER = r"^\d+([.,]\d*)?$"
_EPOCH = date(1970, 1, 1)
_EXCEL_EPOCH_DAYS = 25569
_NO_ZONE = np.iinfo(np.int16).min


class Times(NamedTuple):
    """One entry per row, as written."""

    clock: Ints
    zone_minutes: Ints | None
    """Ahead of UTC, if the stamps say."""
    has_dates: bool


def _numbers(text: pa.Array) -> np.ndarray:
    digits = pc.replace_substring_regex(text, "[,:]", ".")
    return pc.cast(pc.if_else(pc.equal(digits, ""), "0", digits), pa.float64()).to_numpy(zero_copy_only=False)


def _zone_minutes(zone: str) -> int:
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    return (int(digits[:2]) * 60 + int(digits[2:])) * (-1 if zone[0] == "-" else 1) if zone else _NO_ZONE


def text_of(columns: list[pa.Array]) -> pa.Array:
    """Of a stamp, or a date and a time. Parquet's own stamps stay as they are."""
    if len(columns) == 1 and pa.types.is_timestamp(columns[0].type):
        return columns[0]
    text = pc.binary_join_element_wise(*(pc.fill_null(column.cast(pa.string()), "") for column in columns), " ")
    return pc.utf8_trim_whitespace(pc.replace_substring(text, "\u202f", " "))


def is_stamped(stamps: pa.Array) -> Bools:
    """Headers, units and totals have no digit where the time stands."""
    filled = stamps.is_valid() if pa.types.is_timestamp(stamps.type) else pc.match_substring_regex(stamps, r"\d")
    return filled.to_numpy(zero_copy_only=False)


class StampReader:
    """Takes batches. The order of day and month is settled at the end, from all the dates."""

    def __init__(self, header: str, reading: Reading) -> None:
        self._header, self._reading = header, reading
        self._dates: dict[str, int] = {}
        self._date_codes: list[Ints] = []
        self._clock: list[Ints] = []
        self._zones: list[Ints] = []
        self._are_numbers: bool | None = None

    def add(self, stamps: pa.Array) -> None:
        if not len(stamps):
            return
        if pa.types.is_timestamp(stamps.type):
            stamps = stamps.cast(pa.timestamp("us", stamps.type.tz), safe=False)
            instants = stamps.cast(pa.int64()).to_numpy()
            clock = pc.local_timestamp(stamps).cast(pa.int64()).to_numpy() if stamps.type.tz else instants
            zones = (clock - instants) // (60 * SECOND) if stamps.type.tz else np.full(len(clock), _NO_ZONE)
            self._clock.append(clock)
            self._zones.append(zones.astype(np.int16))
            return
        if self._are_numbers is None:
            self._are_numbers = re.match(_NUMBER, stamps[0].as_py()) is not None
        (self._add_numbers if self._are_numbers else self._add_text)(stamps)

    def _check(self, stamps: pa.Array, readable: pa.Array) -> None:
        if (first := pc.index(readable, False).as_py()) >= 0:
            raise InputError(
                f"The time '{stamps[first].as_py()[:40]}' cannot be read. Write a date and a time of day, like "
                "2024-03-31 14:05:09.125."
            )

    def _add_numbers(self, stamps: pa.Array) -> None:
        """Unix time in seconds or milliseconds, a spreadsheet's days, or seconds since the start."""
        self._check(stamps, pc.match_substring_regex(stamps, r"^\d{1,13}([.,]\d*)?$"))
        values = _numbers(stamps)
        if not self._clock:
            is_days = 30_000 < values[0] < 80_000 and not re.search(r"(?i)sec|elapsed|\bs\b|_s$", self._header)
            self._unit = DAY if is_days else SECOND / 1000 if values[0] > 1e11 else SECOND
            self._is_unix = values[0] > 5e8
        days = _EXCEL_EPOCH_DAYS if self._unit == DAY else 0
        self._clock.append(np.round((values - days) * self._unit, -3).astype(np.int64))
        self._zones.append(np.full(len(values), 0 if self._is_unix else _NO_ZONE, np.int16))

    def _add_text(self, stamps: pa.Array) -> None:
        parts = pc.extract_regex(stamps, _STAMP)
        self._check(stamps, parts.is_valid())
        hour, minute, second = (_numbers(parts.field(name)) for name in "hms")
        self._check(stamps, pa.array((hour <= 24) & (minute < 60) & (second < 61)))
        half = pc.ascii_lower(parts.field("half")).to_numpy(zero_copy_only=False)
        hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
        self._clock.append(np.round((hour * 3600 + minute * 60 + second) * SECOND).astype(np.int64))
        dates, zones = parts.field("date").dictionary_encode(), parts.field("zone").dictionary_encode()
        codes = [self._dates.setdefault(text, len(self._dates)) for text in dates.dictionary.to_pylist()]
        self._date_codes.append(np.array(codes, np.int32)[dates.indices.to_numpy()])
        minutes = list(map(_zone_minutes, zones.dictionary.to_pylist()))
        self._zones.append(np.array(minutes, np.int16)[zones.indices.to_numpy()])

    def finish(self) -> Times:
        clock, zones = np.concatenate(self._clock), np.concatenate(self._zones)
        self._clock.clear()
        if self._dates:
            clock += (_days_since_1970(list(self._dates), self._reading) * DAY)[np.concatenate(self._date_codes)]
        has_dates = not self._are_numbers or self._is_unix or self._unit == DAY
        if has_dates and not (clock.min() >= 0 and clock.max() < 200 * 365 * DAY):
            raise InputError("The log has times before 1970 or in the far future. Correct or remove those rows.")
        if (zones == _NO_ZONE).all():
            in_utc = self._reading.utc or re.search("(?i)utc|gmt", self._header)
            return Times(clock, np.zeros_like(zones) if in_utc and has_dates else None, has_dates)
        if (zones == _NO_ZONE).any():
            raise InputError("Some times state their offset from UTC and others do not. Write them all alike.")
        return Times(clock, zones, has_dates)


def _days(texts: list[str], *, day_first: bool) -> Ints | None:
    """None if a date does not fit this order."""
    days = []
    for text in texts:
        if len(text) == 5 and text.isdigit():
            days.append(int(text) - _EXCEL_EPOCH_DAYS)
            continue
        year_first = re.match(r"\d{4}", text) is not None
        try:
            day = parser.parse(text, default=datetime(1970, 1, 1), dayfirst=day_first and not year_first)
        except (ValueError, OverflowError):
            raise InputError(f"The date '{text[:40]}' cannot be read. Write it like 2024-03-31.") from None
        numbers = re.fullmatch(r"(\d\d?)\D\d\d?\D\d+", text)
        if numbers and int(numbers[1]) != (day.day if day_first else day.month):
            return None
        days.append((day.date() - _EPOCH).days)
    return np.array(days, np.int64)


def _days_since_1970(texts: list[str], reading: Reading) -> Ints:
    orders = [reading.dates == "dmy"] if reading.dates else [True] if "." in texts[0] else [True, False]
    readings = [days for day_first in orders if (days := _days(texts, day_first=day_first)) is not None]
    if not readings:
        raise InputError(f"The dates from '{texts[0]}' on do not keep one order of day and month, or not that given.")
    if len(readings) == 2 and (readings[0] != readings[1]).any():
        readings = [days for days in readings if (pd.Series(np.unique(days)).diff() == 1).any()]
        if len(readings) != 1:
            raise InputError(f"In '{texts[0]}' either number could be the day. Pass --dates dmy or --dates mdy.")
    return readings[0]
