"""Columns that an analysis takes as variables. One bad cell refuses the table: leaving it out would go unseen."""

import re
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

_CODE_LIKE = re.compile(r"-\d|-?(?:[789]|9+[0-8]|([5-9])\1+)")
_ENOUGH_TO_JUDGE = 10
_MOST_NAMED = 8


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


def _is_code_like(value: float) -> bool:
    return _CODE_LIKE.fullmatch(f"{value:.10g}") is not None


def _above(distinct: Floats) -> Floats:
    """The code-like values at the top that a gap parts from the rest."""
    first = next((index for index in range(len(distinct), 0, -1) if not _is_code_like(distinct[index - 1])), 1)
    for index in range(first, len(distinct)):
        if distinct[index] - distinct[index - 1] >= max(2, (distinct[index - 1] - distinct[0]) / 2):
            return distinct[index:]
    return distinct[:0]


def suspects(values: Floats) -> list[float]:
    """Code-like values that lie apart at either end, or are negative where nothing else is; and 0 among levels."""
    distinct = np.unique(values[np.isfinite(values)])
    if np.isfinite(values).sum() < _ENOUGH_TO_JUDGE or len(distinct) < 2:
        return []
    negative = distinct[distinct < 0]
    is_scale = np.array_equal(distinct, np.arange(-len(negative), len(negative) + 1))  # such as -3 to 3
    only_codes = all(map(_is_code_like, negative)) and len(negative) < len(distinct) and not is_scale
    below = negative if only_codes else -_above(-distinct[::-1])[::-1]
    above = _above(distinct[len(below) :])
    rest = distinct[len(below) : len(distinct) - len(above)]
    lone_zero = [0.0] if len(rest) > 2 and rest[0] == 0 and rest[1] > max(10, np.ptp(rest[1:]) / 2) else []
    return [*below.tolist(), *lone_zero, *above.tolist()]


class MissingCodes:
    """Numbers such as 9 or -99 that stand for no value. What looks like one is refused until the user says what it is.

    From a list such as `-99,999,asthma=9,hours_*=none`. `none` says that every value is a true one.
    """

    def __init__(self, text: str | None = None) -> None:
        self.notes: list[str] = []
        self._entries: list[tuple[str, float | None]] = []
        for entry in text.split(",") if text else ():
            column, _, code = entry.strip().casefold().rpartition("=")
            try:
                self._entries.append((column, None if code == "none" else float(code)))
            except ValueError:
                raise InputError("Write the codes for no value like --missing=-99,999,asthma=9,age=none.") from None

    def _of(self, name: str) -> tuple[list[float | None], bool]:
        """A column's codes, and whether they are its own."""
        own = [
            code for column, code in self._entries if column == name.casefold() or fnmatchcase(name.casefold(), column)
        ]
        return own or [code for column, code in self._entries if not column], bool(own)

    def blank(self, table: pd.DataFrame) -> pd.DataFrame:
        """The columns of numbers, with NaN for their codes."""
        doubtful, blanked = [], {}
        for name, cells in table.items():
            (codes, are_own), odd = self._of(name), suspects(cells.to_numpy())
            blanked[name] = cells.mask(cells.isin(codes))
            if not are_own and (usual := [code for code in cells[cells.isin(codes)].unique() if code not in odd]):
                raise InputError(
                    f"{usual[0]:g} lies among the values of '{name}', so it may be a true one there. Say which columns "
                    f"a code is for, like --missing={name}={usual[0]:g} or --missing={name}=none."
                )
            if None not in codes:
                doubtful += [f"{name}={code:g}" for code in odd if code not in codes]
            if count := cells.count() - blanked[name].count():
                self.notes.append(f"Codes for no value in '{name}': {count:,}.")
        if doubtful:
            raise InputError(
                "Some values look like codes for no value. If they are, add them to --missing, like --missing="
                f"{','.join(doubtful[:_MOST_NAMED])}. For a column whose values are all true, add NAME=none."
            )
        return pd.DataFrame(blanked, table.index)
