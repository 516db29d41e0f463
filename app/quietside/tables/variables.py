"""Columns that an analysis takes as variables. One bad cell refuses the table: leaving it out would go unseen."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from quietside.support.arrays import Floats
from quietside.support.errors import InputError
from quietside.tables.columns import find_column, quoted
from quietside.tables.numbers import clean_text, parse_numbers
from quietside.tables.read_text import overlong_rows

_TRUTHS = {"yes": "1", "y": "1", "true": "1", "no": "0", "n": "0", "false": "0"}


def choose_columns(frame: pd.DataFrame, patterns: str, among: Sequence[str] | None = None) -> list[str]:
    """The columns that a list such as `age,*_300m` names, in any case. A name that finds none is an error."""
    names = list(frame.columns if among is None else among)
    chosen: list[str] = []
    for pattern in [patterns] if patterns in names else map(str.strip, patterns.split(",")):
        found = [pattern] if pattern in names else [n for n in names if fnmatchcase(n.casefold(), pattern.casefold())]
        if not found:
            raise InputError(f"No column matches '{pattern}'. There are {quoted(names)}.")
        chosen += found
    return list(dict.fromkeys(chosen))


def choose_column(frame: pd.DataFrame, name: str) -> str:
    if len(found := choose_columns(frame, name)) > 1:
        raise InputError(f"'{name}' must be one column, but it matches {quoted(found)}.")
    return found[0]


def spelling_of(frame: pd.DataFrame, name: str) -> str | None:
    """The column that has this name, or else that spells it in another way."""
    cells = frame[name] if name in frame else find_column(frame, [name])
    return None if cells is None else cells.name


def refuse_shifted_rows(frame: pd.DataFrame) -> None:
    too_long = overlong_rows(frame)
    if too_long.any():
        raise InputError(
            f"Row {too_long.argmax() + 1} has more cells than the header, so its values may be in the wrong columns. "
            "Put quotes around cells that contain the delimiter."
        )


def _as_digits(cells: pd.Series) -> pd.Series:
    if pd.api.types.is_any_real_numeric_dtype(cells):
        return cells
    text = clean_text(cells).str.lower().str.replace(" ?%$", "", regex=True)
    return text.replace(_TRUTHS)


def holds_numbers(cells: pd.Series) -> bool:
    """Whether enough of the filled cells do that the others must be slips."""
    values, unreadable = parse_numbers(_as_digits(cells), thousands=False)
    return 4 * np.isfinite(values).sum() > unreadable.sum()


def _decimal_mark(frame: pd.DataFrame) -> str | None:
    """The one that the table's text shows, in cells that can be read in only one way."""
    texts = [clean_text(cells[:1000]) for _, cells in frame.select_dtypes("str").items()]
    clear = r"-?(?:0{0}\d+|\d+{0}(?:\d\d?|\d{{4,}}))"
    marks = [mark for mark in ".," if any(text.str.fullmatch(clear.format(f"[{mark}]")).any() for text in texts)]
    return marks[0] if len(marks) == 1 else None


def read_variable(frame: pd.DataFrame, name: str, *, thousands: bool = True) -> Floats:
    """Numbers, NaN where there is none; yes and no are 1 and 0.

    A column such as `1.234, 2.500` follows the decimal mark of the other columns.
    """
    digits = _as_digits(frame[name])
    values, unreadable = parse_numbers(digits, thousands=thousands)
    if unreadable.any() and (mark := _decimal_mark(frame)):
        shown = parse_numbers(pd.concat([digits, pd.Series([f"0{mark}5"])]), thousands=thousands)
        values, unreadable = shown.values[:-1], shown.unreadable[:-1]
    if unreadable.any():
        raise InputError(
            f"Row {unreadable.argmax() + 1} of '{name}' is no number, yes or no, or can be read in two ways. "
            "Write numbers like 1234.5, and leave a cell without an answer empty."
        )
    return values
