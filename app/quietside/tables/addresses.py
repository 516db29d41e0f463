"""The address of each row, from one column or from several."""

import re

import numpy as np
import pandas as pd

from quietside.geocode.address import Address
from quietside.support.arrays import Bools, Objects, or_none
from quietside.tables.columns import sole_column, with_unique_names
from quietside.tables.location_columns import Part, address_columns
from quietside.tables.numbers import clean_text
from quietside.tables.problems import Problems
from quietside.tables.read_text import overflow_cells, overlong_rows

_LIKE_A_DATE = r"\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{4}|(?i:\d\d?[-. ]+[a-z]{3}(?<!bis)(?<!ter)|[a-z]{3}[-. ]+\d\d?)"

_COUNTY_WORD = r"(?i)^(?:co\.?|county|kreis|landkreis) | county$"
_LONGEST_SUFFIX = 5


def _text(cells: pd.Series) -> pd.Series:
    """A line break parts an address as a comma does. A whole number that became a float loses its `.0`."""
    text = clean_text(cells.astype("str").str.replace(r"\s*[\r\n]\s*", ", ", regex=True))
    return text.str.replace(r"^'?(\d+)(?:\.0+)?$", r"\1", regex=True)


def read_addresses(frame: pd.DataFrame, problems: Problems, wanted: Bools) -> Objects | None:
    """An `Address` for each wanted row and None for the others; or None if the table has no addresses."""
    frame = with_unique_names(frame)
    columns = address_columns(list(frame.columns))
    if columns is None or (len(frame) and not wanted.any()):
        return None
    blank = pd.Series([""] * len(frame), dtype="str")
    cells: dict[Part, pd.Series] = {
        part: _text(sole_column(frame, candidates)) if candidates else blank for part, candidates in columns.items()
    }
    overflow = overflow_cells(frame)
    used = [candidates[0] for candidates in columns.values() if candidates]
    last = frame.columns[-1 - overflow.shape[1]]
    if used == columns["line"] == [last]:  # the commas of an unquoted address
        cells["line2"] = sum((_text(overflow[name]) + "," for name in overflow), blank)
    else:
        problems.note(
            wanted & overlong_rows(frame),
            "The row has more cells than the header, so its address may be in the wrong columns. "
            "Put quotes around cells that contain the delimiter.",
        )
    problems.note(
        wanted & cells["number"].str.fullmatch(_LIKE_A_DATE).to_numpy(bool),
        "A spreadsheet has turned the house number into a date. Format that column as text, and type it again.",
    )
    parts = (cells[part] for part in ("street", "number", "suffix", "line", "line2", "line3", "line4", "line5"))
    lines = [_line(*row) for row in zip(*parts, strict=True)]
    problems.note(wanted & np.array([not line for line in lines], bool), "The row has no coordinates and no address.")
    counties = (
        f", county {name}" if name and len(name) > 3 else f", {name}"
        for name in cells["county"].str.replace(_COUNTY_WORD, "", regex=True)
    )
    lines = [(line + county).removesuffix(", ") for line, county in zip(lines, counties, strict=True)]
    found = zip(lines, cells["postcode"], cells["town"], cells["country"], strict=True)
    return or_none(np.fromiter(map(Address._make, found), object, len(frame)), wanted)


def _line(street: str, number: str, suffix: str, first_line: str, *other_lines: str) -> str:
    """A street with its number goes before a whole address, and that before a street alone."""
    suffix = suffix if len(suffix) <= _LONGEST_SUFFIX else ""
    number = f"{number}{'/' if suffix[:1].isdigit() else ' '}{suffix}".strip()
    if street and (number or not first_line):
        return f"{street} {number}".strip()
    if number and number not in re.split(r"[\s,]+", first_line):
        name, comma, rest = first_line.partition(",")
        first_line = f"{name} {number}{comma}{rest}" if name else ""
    return ", ".join(filter(None, [first_line, *other_lines])).strip(", ")
