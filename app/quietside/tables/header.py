"""Finding the header among the first rows of a text file or a sheet."""

import re
from collections.abc import Sequence
from statistics import mode

from quietside.tables.address_columns import address_columns
from quietside.tables.location_columns import location_columns

SAMPLE_ROWS = 60
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*")


def is_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip()


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def names_location(row: Sequence[str]) -> bool:
    cells = [cell for cell in row if len(cell) < 80]
    return location_columns(cells, projected=True) is not None or address_columns(cells) is not None


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The position of the header in a sample of rows that are not blank; titles and notes stand above it."""
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    labels = [sum(not is_number(cell) for cell in cells) for cells in filled]
    usual = mode(len(cells) for cells in reversed(filled))
    full = [i for i, cells in enumerate(filled) if len(cells) >= usual]
    first_data = next((i for i in full if labels[i] < len(filled[i])), len(rows))
    naming = [i for i, row in enumerate(rows[: first_data + 1]) if names_location(row)]
    return max(naming or range(full[0] + 1), key=lambda i: labels[i])
