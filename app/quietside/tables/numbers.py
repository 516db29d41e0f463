"""Numbers and degrees as people write them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from quietside.support.arrays import Bools, Floats
from quietside.support.errors import InputError
from quietside.tables.columns import find_column

_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", ".", "-")
_SPACE = "[\\s\u00a0\u2009\u202f\u200b\u200e\u200f\ufeff]"
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_SPACED_THOUSANDS = "[+-]?[1-9][0-9]{0,2}(?:[ '\u2019][0-9]{3})+(?:[.,][0-9]+)?"

METRES = "m|metres?|meters?"
"""A `unit`."""

_OTHER_UNIT = re.compile(r"(?i)[(\[].*(\b(ft|feet|foot|cm|mph|m/s|k|tsd|hour)\b|thousand|1\W?000|(?<!km)/h\b)")
_PART = r"\d{1,3}(?:[.,]\d+)?"
_SEXAGESIMAL = (
    rf"^(?P<before>[-+A-Z])? ?(?P<degrees>{_PART}) ?"
    rf"(?:[°º] ?(?:(?P<minutes>{_PART}) ?['\u2032\u2019] ?(?:(?P<seconds>{_PART}) ?(?:[\"\u2033\u201d]|'')? ?)?)?)?"
    r"(?P<after>[A-Z])?$"
)


class ParsedNumbers(NamedTuple):
    """One entry per cell."""

    values: Floats
    """NaN where the cell is empty, holds a marker such as NA, or is unreadable."""
    unreadable: Bools
    """The cell holds something, but no finite number, or one that can be read in two ways."""


def clean_text(cells: pd.Series) -> pd.Series:
    """Trimmed text under a fresh index; "" for nulls and for markers such as NA."""
    text = cells.reset_index(drop=True).astype("str").fillna("").str.replace(f"{_SPACE}+", " ", regex=True).str.strip()
    return text.mask(text.str.lower().isin(_MISSING), "")


def parse_numbers(cells: pd.Series, *, thousands: bool = True, whole: bool = False, unit: str = "") -> ParsedNumbers:
    """Read a column with decimal points or commas, and with or without separators between thousands.

    `1.234` and `1,234` can be read in two ways. They follow the decimal mark that the rest of the column shows, and
    are unreadable if it shows none or both. With `thousands=False`, for quantities that stay under a thousand such as
    degrees and heights, they are always decimals; with `whole`, for counts, they are thousands unless the column
    shows otherwise. `unit` is a pattern for what may follow a number.
    """
    if pd.api.types.is_any_real_numeric_dtype(cells):
        values = cells.to_numpy(dtype=float, na_value=np.nan)
        filled = ~np.isnan(values)
    else:
        text = clean_text(cells)
        bare = text.str.replace(rf"(?i)(\d) ?(?:{unit})$", r"\1", regex=True) if unit else text
        values, filled = _parse_text(bare, thousands, whole), (text != "").to_numpy()
        if cells.dtype == object:  # A float among text is no spelling, so it is never in doubt.
            is_float = np.array([isinstance(cell, float) for cell in cells], dtype=bool)
            values[is_float] = cells.to_numpy()[is_float]
    finite = np.isfinite(values)
    return ParsedNumbers(np.where(finite, values, np.nan), filled & ~finite)


def optional_numbers(
    frame: pd.DataFrame, names: Iterable[str], *, is_count: bool = False, unit: str = ""
) -> ParsedNumbers:
    """The numbers of the column that goes by one of the names; all NaN if there is none. Only counts pass 1,000."""
    cells = find_column(frame, names)
    if cells is None:
        cells = pd.Series(np.full(len(frame), np.nan))
    elif _OTHER_UNIT.search(str(cells.name)):
        raise InputError(
            f"The column '{cells.name}' names a unit that is not read. Convert it, and leave the unit out."
        )
    return parse_numbers(cells, thousands=is_count, whole=is_count, unit=unit)


def _parse_text(text: pd.Series, thousands: bool, whole: bool) -> Floats:
    text = text.str.replace("^'", "", regex=True).str.replace("[\u2212\u2013]", "-", regex=True)
    wide = text.str.contains("[\uff01-\uff5e]")
    text[wide] = text[wide].str.translate(_FULL_WIDTH)
    text = text.mask(text.str.fullmatch("[0-9.,]+-"), "-" + text.str.removesuffix("-"))
    spaced = text.str.fullmatch(_SPACED_THOUSANDS)
    text = text.mask(spaced, text.str.replace("[ '\u2019]", "", regex=True))
    point, comma = _read_with(text, ".", ",", thousands), _read_with(text, ",", ".", thousands)
    only_point, only_comma = np.isnan(comma) & ~np.isnan(point), np.isnan(point) & ~np.isnan(comma)
    if whole and not (only_point.any() or only_comma.any()):
        return np.fmax(point, comma)
    if only_point.any() == only_comma.any():
        return np.where(only_comma, comma, np.where(only_point | (point == comma), point, np.nan))
    usual, other = (point, comma) if only_point.any() else (comma, point)
    return np.where(np.isnan(usual), other, usual)


def _read_with(text: pd.Series, decimal: str, separator: str, thousands: bool) -> Floats:
    """The value of each cell if `decimal` is the decimal mark; NaN where it cannot be."""
    plain = f"(?:[0-9]+[{decimal}]?[0-9]*|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    grouped = f"[1-9][0-9]{{0,2}}(?:[{separator}][0-9]{{3}})+(?:[{decimal}][0-9]*)?"
    fitting = text.where(text.str.fullmatch(f"[+-]?(?:{plain}|{grouped})" if thousands else f"[+-]?{plain}"))
    standard = fitting.str.replace(separator, "").str.replace(decimal, ".").str.lstrip("+")
    return standard.astype("double[pyarrow]").to_numpy(dtype=float, na_value=np.nan)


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
