"""Columns: recognising their names however they are spelled, typing their cells, and joining ours to the user's."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

import geopandas as gpd
import pandas as pd

from quietside.support.errors import InputError

_UNIT_OR_REPEAT = re.compile(r"[(\[].*?[)\]]|(?:__|\.+)\d+$")  # "(deg)"; our "__2", pandas' ".1", R's "...3"
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")

_DTYPES = {
    "integer": "Int64",
    "floating": "float64",
    "mixed-integer-float": "float64",
    "boolean": "boolean",
    "string": "str",
    "empty": "str",
    "datetime": "datetime64[us]",
}


def header_words(header: object) -> list[str]:
    """The lower-case words of a header, without accents, a bracketed unit or the mark of a repeat."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", str(header)) if not unicodedata.combining(c))
    return [word.casefold() for word in _WORD_BREAK.split(_UNIT_OR_REPEAT.sub("", letters)) if word]


def header_key(header: object) -> str:
    """What all spellings of a header share: `Receiver Floor`, `receiverFloor` and `receiver_floor` have one key."""
    return "".join(header_words(header))


def matching_columns(headers: Iterable[str], names: Iterable[str]) -> list[str]:
    """The headers that spell one of the names, in the order of the names."""
    rank = {header_key(name): position for position, name in enumerate(names)}
    return sorted((header for header in headers if header_key(header) in rank), key=lambda h: rank[header_key(h)])


def find_column(frame: pd.DataFrame, names: Iterable[str]) -> pd.Series | None:
    """The column that goes by one of the names, if any. Several with different contents raise InputError."""
    frame = with_unique_names(frame)
    return sole_column(frame, matching_columns(frame.columns, names))


def sole_column(frame: pd.DataFrame, candidates: list[str]) -> pd.Series | None:
    if not candidates:
        return None
    if not all(frame[candidate].equals(frame[candidates[0]]) for candidate in candidates[1:]):
        raise InputError(
            f"The columns {quoted(candidates)} name the same thing but differ. Rename or remove all but one."
        )
    return frame[candidates[0]]


def unique_names(names: Iterable[str], taken: Iterable[str] = (), key: Callable[[str], str] = str) -> list[str]:
    """The names, with `__2`, `__3`... added to each that repeats an earlier or a taken one."""
    names = list(names)
    used = set(map(key, taken))
    originals = set(map(key, names))
    unique = []
    for name in names:
        candidate, repeat = name, 1
        while key(candidate) in used or (repeat > 1 and key(candidate) in originals):
            repeat += 1
            candidate = f"{name}__{repeat}"
        used.add(key(candidate))
        unique.append(candidate)
    return unique


def column_names(header: Iterable[object]) -> list[str]:
    """Distinct names for all columns, also for those whose header is empty."""
    return unique_names(str(cell) if str(cell).strip() else _unnamed(position) for position, cell in enumerate(header))


def without_margins(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop the columns that have neither a header nor a value."""
    unnamed = [name for position, name in enumerate(frame.columns) if name == _unnamed(position)]
    return frame.drop(columns=[name for name in unnamed if frame[name].isna().all()])


def _unnamed(position: int) -> str:
    return f"unnamed_{position + 1}"


def with_unique_names(frame: pd.DataFrame) -> pd.DataFrame:
    """A plain DataFrame over the same data, whose column labels are distinct strings."""
    return pd.DataFrame(frame).set_axis(column_names(frame.columns), axis="columns")


def quoted(names: Iterable[str], most: int = 12) -> str:
    names = list(names)
    return ", ".join(f"'{name[:40]}'" for name in names[:most]) + (", ..." if len(names) > most else "")


def typed_column(values: Sequence[object]) -> pd.Series:
    """A column of one type gets that type; in a mixed column each cell keeps its own. None is a null."""
    cells = pd.Series(values, dtype=object)
    try:
        return cells.astype(_DTYPES.get(pd.api.types.infer_dtype(cells), "object"))
    except (OverflowError, TypeError):  # Integers past 64 bits.
        return cells


def names_beside(theirs: list[str], ours: Iterable[str]) -> list[str]:
    """The user's names. One that is like one of ours, in any case, becomes `input_<name>`."""
    taken = {name.casefold() for name in ours}
    clashing = [name for name in theirs if name.casefold() in taken]
    free = unique_names((f"input_{name}" for name in clashing), taken=[*theirs, *taken], key=str.casefold)
    renamed = dict(zip(clashing, free, strict=True))
    return [renamed.get(name, name) for name in theirs]


def join_result(frame: pd.DataFrame, result: pd.DataFrame) -> pd.DataFrame:
    """The user's columns, then the result's, row by row in order and under the user's index.

    If the result is a GeoDataFrame, so is the outcome, and its active geometry is the result's.
    """
    if len(frame) != len(result):
        raise ValueError(f"{len(result)} results for {len(frame)} rows")
    theirs = with_unique_names(frame)
    theirs = theirs.set_axis(names_beside(list(theirs.columns), result.columns), axis="columns")
    parts = [pd.DataFrame(part).reset_index(drop=True) for part in (theirs, result)]
    joined = pd.concat(parts, axis="columns").set_axis(frame.index)
    geometry = result.active_geometry_name if isinstance(result, gpd.GeoDataFrame) else None
    return gpd.GeoDataFrame(joined, geometry=geometry) if geometry else joined
