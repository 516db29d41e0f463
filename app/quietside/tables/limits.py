"""How large a table may be."""

from pathlib import Path

from quietside.support.errors import LimitError

MAX_ROWS = 2_000_000
MAX_COLUMNS = 1_500  # With ours added, this stays under the 2,000 of a GeoPackage.
MAX_CELLS = 100_000_000
MAX_BYTES = 2_000_000_000
MAX_PACKING, ALWAYS_UNPACKED_BYTES = 200, 100_000_000
MAX_EXCEL_ROWS = 1_048_575  # Below the header.
MAX_EXCEL_CHARACTERS = 32_767


def check_shape(rows: int, columns: int) -> None:
    for count, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise LimitError(f"The table has more than {limit:,} {unit}. Split it, or remove what is not needed.")


def check_size(size: int, what: str = "The file") -> None:
    if size > MAX_BYTES:
        raise LimitError(f"{what} is larger than {MAX_BYTES / 1e9:g} GB. Split it, or remove what is not needed.")


def check_unpacked(size: int, packed: Path) -> None:
    """`size` is that of its contents, with every repeated value written out."""
    check_size(size, "Unzipped or unpacked, the file")
    if size > ALWAYS_UNPACKED_BYTES + MAX_PACKING * packed.stat().st_size:
        raise LimitError(
            f"Unpacked, the file is over {MAX_PACKING} times as large. Remove the columns that only repeat."
        )


def check_excel_rows(rows: int) -> None:
    if rows > MAX_EXCEL_ROWS:
        raise LimitError(f"An Excel sheet holds at most {MAX_EXCEL_ROWS:,} rows. Write .csv or .parquet instead.")
