"""Numbers such as 9 or -99 that stand for no value. What looks like one is refused until the user says what it is."""

import re
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from quietside.support.arrays import Floats
from quietside.support.errors import InputError

_CODE_LIKE = re.compile(r"-\d|-?(?:[789]|9+[0-8]|([5-9])\1+)")
_ENOUGH_TO_JUDGE = 10
_MOST_NAMED = 8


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
    """From a list such as `-99,999,asthma=9,hours_*=none`. `none` says that every value is a true one."""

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
