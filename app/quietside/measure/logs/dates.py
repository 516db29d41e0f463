"""Dates, whose order of day, month and year is settled from all of them together."""

import re
from datetime import date, datetime

import numpy as np
from dateutil import parser  # type: ignore[import-untyped]

from quietside.arrays import Ints
from quietside.errors import InputError

EXCEL_DAYS_TO_1970 = 25569

_EPOCH = date(1970, 1, 1)


def _days(texts: list[str], order: str) -> Ints | None:
    """None if a date does not fit this order."""
    days = []
    for text in texts:
        if len(text) == 5 and text.isdigit():
            days.append(int(text) - EXCEL_DAYS_TO_1970)
            continue
        numbers = re.fullmatch(r"(\d\d?)\D\d\d?\D\d+", text)
        firsts = {"dayfirst": order == "dmy", "yearfirst": order == "ymd"} if numbers else {}
        try:
            day = parser.parse(text, default=datetime(1970, 1, 1), **firsts)
        except (ValueError, OverflowError):
            raise InputError(f"The date '{text[:40]}' cannot be read. Write it like 2024-03-31.") from None
        if numbers and int(numbers[1]) != {"dmy": day.day, "mdy": day.month, "ymd": day.year % 100}[order]:
            return None
        days.append((day.date() - _EPOCH).days)
    return np.array(days, np.int64)


def days_since_1970(texts: list[str], order: str | None) -> Ints:
    """Dots mean that the month is not first. Where several orders fit, a day that follows another tells."""
    orders = [order] if order else ["dmy", "ymd"] if "." in texts[0] else ["dmy", "mdy", "ymd"]
    fitting = {one: days for one in orders if (days := _days(texts, one)) is not None}
    in_turn = [days for days in fitting.values() if (np.diff(np.unique(days)) == 1).any()]
    readings = in_turn or [days for one, days in fitting.items() if one != "ymd" or order]
    if not readings:
        raise InputError(f"The dates from '{texts[0]}' on do not keep one order of day and month, or not that given.")
    if any((days != readings[0]).any() for days in readings):
        raise InputError(f"In '{texts[0]}' either number could be the day. Pass --dates dmy or --dates mdy.")
    return readings[0]
