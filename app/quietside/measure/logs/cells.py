"""The cells of a log in batches, from text, a workbook or Parquet. Text and Parquet are never held whole."""

import gzip
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from quietside.measure.logs.layout import Layout, find_layout
from quietside.measure.logs.samples import LogOptions
from quietside.support.errors import InputError, LimitError
from quietside.tables.columns import quoted
from quietside.tables.read_excel import filled_rows, visible_sheets
from quietside.tables.reading import TEXT_SUFFIXES, WORKBOOK_SUFFIXES
from quietside.tables.rows import SAMPLE_ROWS, encoding_of, find_header, is_number, split_lines

Rows = Iterator[list[str]]
Batch = Callable[[int], pa.Array]
"""Gives the cells of the column at a position."""

_BATCH_CELLS = 500_000
_SAMPLE_BYTES = 200_000
_LONGEST_LINE = 100_000


class Cells(NamedTuple):
    """The rows below a log's header."""

    layout: Layout
    batches: Iterator[Batch]


@contextmanager
def open_cells(path: Path, log_options: LogOptions) -> Iterator[Cells]:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        with pyarrow.parquet.ParquetFile(path) as table:
            if not (layout := find_layout(table.schema_arrow.names, log_options)):
                raise _no_header(table.schema_arrow.names)
            yield Cells(layout, (batch.column for batch in table.iter_batches(_BATCH_CELLS // len(layout.header))))
    elif suffix in WORKBOOK_SUFFIXES:
        yield _of_workbook(path, log_options)
    elif suffix in (*TEXT_SUFFIXES, ".gz", ".log", ".dat"):
        with gzip.open(path) if suffix == ".gz" else path.open("rb") as file:
            yield _of_text(file, log_options)
    else:
        raise InputError("A log is a .csv, .tsv, .txt, .gz, .xlsx or .parquet file, or audio such as .wav or .flac.")


def _no_header(fullest: Sequence[str]) -> InputError:
    return InputError(
        "The log needs a header with a time (`time`, or `date` and `time`) and a level (`laeq`, or bands such as "
        "`1000 Hz`), or those that --time-column, --level-column and --site-column name. "
        f"Found: {quoted(cell.strip() for cell in fullest) or 'nothing'}."
    )


def _of_workbook(path: Path, log_options: LogOptions) -> Cells:
    """A meter's workbook also has sheets of summaries, so the longest log is taken."""
    first: list[str] = []
    for sheet in sorted(visible_sheets(path).values(), key=lambda sheet: -sheet.height):
        rows = (list(map(str, row)) for row in filled_rows(sheet))
        if top := list(islice(rows, SAMPLE_ROWS)):
            position = find_header(top, partial(find_layout, log_options=log_options))
            if layout := find_layout(top[position], log_options):
                return Cells(layout, _batches(chain(top[position + 1 :], rows), top[position]))
            first = first or top[position]
    raise _no_header(first)


def _lines(file: IO[bytes] | gzip.GzipFile) -> Iterator[str]:
    encoding = encoding_of(file.read(_SAMPLE_BYTES) or b" ")
    file.seek(0)
    text = io.TextIOWrapper(file, encoding, errors="replace")
    while line := text.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            raise LimitError(f"A line is longer than {_LONGEST_LINE:,} characters, so this is no log.")
        # A row ends with its line, so that a stray quote cannot swallow those after it.
        yield (line.replace('"', "") if line.count('"') % 2 else line).strip("\ufeff\x1a\x00")


def _of_text(file: IO[bytes] | gzip.GzipFile, log_options: LogOptions) -> Cells:
    lines = _lines(file)
    is_xl2 = (title := next(lines, "")).lstrip('"').startswith("XL2")
    if is_xl2 and "Reporting" in title:
        raise InputError("This is an XL2 report, which has no level history. Use the file that ends in _Log.txt.")
    top, rows = split_lines(chain([title], lines), partial(find_layout, log_options=log_options), strict=False)
    header, is_xl2 = top[-1] if top else [], is_xl2 and len(top) > 1
    if not (layout := find_layout(_with_xl2_quantities(header, top[-2]) if is_xl2 else header, log_options)):
        raise _no_header(header)
    if is_xl2:
        layout, rows = layout._replace(edge="end"), _xl2_history(rows)
    return Cells(layout, _batches(rows, header))


def _with_xl2_quantities(header: list[str], above: list[str]) -> list[str]:
    """The XL2 names the quantity of its bands in the line above them: once, or over each column."""
    named = [cell.split()[-1] if cell.strip() else "" for cell in above]
    quantities = named if len(list(filter(None, named))) > 1 else named[:1] * len(header)
    quantities += [""] * len(header)
    return [f"{above} {cell}" if cell[:1].isdigit() else cell for above, cell in zip(quantities, header, strict=False)]


def _xl2_history(rows: Rows) -> Rows:
    """Other sections, such as the totals, have rows that look the same."""
    wanted = True
    for row in rows:
        if row and row[0].startswith("#"):
            wanted = "LOG Results" in row[0] and "whole" not in row[0]
        elif wanted:
            yield row


def _batches(rows: Rows, header: list[str]) -> Iterator[Batch]:
    width = len(header)
    while some := list(islice(rows, _BATCH_CELLS // width + 1)):
        for row in some:
            if len(row) != width:
                _fit_to_header(row, width)
        flat = pc.utf8_trim_whitespace(pa.array(some, pa.list_(pa.string())).flatten())
        yield _columns_of(flat, width)


def _columns_of(flat: pa.Array, width: int) -> Batch:
    return lambda position: flat.take(np.arange(position, len(flat), width))


def _fit_to_header(row: list[str], width: int) -> None:
    if any(is_number(cell) for cell in row[width:]):
        raise InputError(
            f"The row that starts with {quoted(row[:2])} has more cells than the header, so its levels may be in the "
            "wrong columns. With decimal commas, use semicolons between the cells."
        )
    row[:] = row[:width] + [""] * (width - len(row))
