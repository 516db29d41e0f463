"""Latitudes and longitudes as people write them."""

import numpy as np
import pandas as pd

from quietside.tables.numbers import ParsedNumbers, clean_text, parse_numbers

_PART = r"\d{1,3}(?:[.,]\d+)?"
_SEXAGESIMAL = (
    rf"^(?P<before>[-+A-Z])? ?(?P<degrees>{_PART}) ?"
    rf"(?:[°º] ?(?:(?P<minutes>{_PART}) ?['\u2032\u2019] ?(?:(?P<seconds>{_PART}) ?(?:[\"\u2033\u201d]|'')? ?)?)?)?"
    r"(?P<after>[A-Z])?$"
)


def parse_degrees(cells: pd.Series, positive: str, negative: str) -> ParsedNumbers:
    """Read decimal degrees, and also `51.06°`, `6.26 W` and `51°03'36"N`, given the letters of the hemispheres."""
    values, unreadable = parse_numbers(cells, thousands=False)
    if not unreadable.any():
        return ParsedNumbers(values, unreadable)
    parts = clean_text(cells[unreadable]).str.upper().str.replace("\u2212", "-").str.extract(_SEXAGESIMAL)
    degrees, minutes, seconds = (
        parse_numbers(parts[name], thousands=False).values for name in ("degrees", "minutes", "seconds")
    )
    minutes, seconds = np.nan_to_num(minutes), np.nan_to_num(seconds)
    signs = {"": 1.0, "+": 1.0, "-": -1.0, positive: 1.0, negative: -1.0}
    sign = (parts["before"].fillna("") + parts["after"].fillna("")).map(signs).to_numpy(dtype=float)
    angle = sign * (degrees + minutes / 60 + seconds / 3600)
    values[unreadable] = np.where((minutes < 60) & (seconds < 60), angle, np.nan)
    return ParsedNumbers(values, unreadable & np.isnan(values))
