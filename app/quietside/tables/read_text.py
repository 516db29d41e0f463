"""Delimited text. Every cell stays text."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from statistics import mode

import chardet
import pandas as pd

from quietside.arrays import Bools
from quietside.errors import InputError
from quietside.tables import limits
from quietside.tables.columns import column_names, unique_names, without_margins
from quietside.tables.header import SAMPLE_ROWS, find_header, is_blank, names_location

DELIMITERS = "\t;|, "  # On a tie the first wins: commas also occur inside numbers and addresses.

_OVERFLOW_PREFIX = "extra_cell_"
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman", "cp874", "cp932"]
_ENCODINGS += ["cp949", "gb18030", "big5", *(f"cp{page}" for page in range(1250, 1259))]
_SEP_LINE = re.compile(r'"?sep=(.)[^\w\r\n]*[\r\n]', re.IGNORECASE)
_SAMPLE_CHARACTERS = 1_000_000
_BATCH_ROWS = 20_000


def encoding_of(data: bytes) -> str:
    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError("The file does not hold text. Give it the suffix of its real format, or save it as UTF-8.")
    return encoding


def decode(data: bytes) -> str:
    return data.decode(encoding_of(data)).lstrip("\ufeff").rstrip("\x1a\x00")


def read_delimited(path: Path) -> pd.DataFrame:
    csv.field_size_limit(limits.MAX_BYTES)  # An outline in WKT can pass the default of 128 kB.
    frame = _parse(decode(path.read_bytes()))
    # A spreadsheet that expected another delimiter has put each whole line into one cell, and saved that in quotes.
    if frame.shape[1] == 1 and _fit(frame.columns[0], ",")[0] and "," in frame.columns[0]:
        return _parse("\n".join([frame.columns[0], *frame.iloc[:, 0]]))
    return frame


def _parse(text: str) -> pd.DataFrame:
    declared = _SEP_LINE.match(text)
    if declared:
        text = text[declared.end() - 1 :]
    delimiter = declared[1] if declared else max(DELIMITERS, key=lambda candidate: _fit(text, candidate))
    sample = _sample(text, delimiter)
    if not sample or not text.strip(DELIMITERS + "\r\n"):
        raise InputError("The file is empty. It needs a header row and a row for each record.")
    position = find_header(sample)
    padded = delimiter == " " or (len(sample[position]) > 1 and all(c.startswith(" ") for c in sample[position][1:]))
    rows = _rows(text, delimiter, padded=padded, first_checked=position)
    header, *first_rows = islice(rows, position, position + SAMPLE_ROWS)
    return _frame(header, chain(first_rows, rows), usual_length=mode(map(len, first_rows or [header])))


def _sample(text: str, delimiter: str) -> list[list[str]]:
    lines = io.StringIO(text[:_SAMPLE_CHARACTERS], newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter == " ")
    return list(islice((row for row in reader if not is_blank(row)), SAMPLE_ROWS))


def _fit(text: str, delimiter: str) -> tuple[bool, int]:
    """Whether the delimiter reveals a header that we know, and how many rows it splits evenly."""
    sample = _sample(text, delimiter)
    if not sample:
        return False, 0
    header, *rows = sample[find_header(sample) :]
    known = names_location(header)
    if delimiter == " ":  # Spaces are everywhere, so they count only under a known header with no other delimiter.
        return known and set(DELIMITERS).isdisjoint("".join(header).replace(" ", "")), -1
    return known, 0 if len(header) == 1 else 1 + sum(len(row) == len(header) for row in rows)


def _rows(text: str, delimiter: str, *, padded: bool, first_checked: int) -> Iterator[list[str]]:
    """Rows that are not blank. Quoting is strict, because a stray quote would swallow the rows after it."""
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", newline="")
    titles = csv.reader(lines, delimiter=delimiter, skipinitialspace=padded)
    yield from islice((row for row in titles if not is_blank(row)), first_checked)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=padded, strict=True)
    last_line = 0
    try:
        for row in reader:
            last_line = reader.line_num
            if not is_blank(row):
                yield row
    except csv.Error:
        raise InputError(
            f"Line {titles.line_num + last_line + 1} has a quotation mark that does not enclose a whole cell. "
            'Remove it, or put the cell in quotes and double the quotes inside it ("").'
        ) from None


def _frame(header: list[str], rows: Iterator[list[str]], usual_length: int) -> pd.DataFrame:
    while not header[-1].strip() and len(header) > usual_length:
        header.pop()
    width = len(header)
    batches, count, widest = [pd.DataFrame(columns=range(width), dtype="str")], 0, width
    while batch := list(islice(rows, _BATCH_ROWS)):
        count, widest = count + len(batch), max(widest, *map(len, batch))
        limits.check_shape(count, widest)
        for row in batch:
            if width < len(row) <= usual_length and is_blank(row[width:]):  # All rows end in a delimiter.
                del row[width:]
        cells = pd.DataFrame(dict(enumerate(zip_longest(*batch))), dtype="str")
        # An empty overflow cell stays "", which shows that its row was too long.
        batches.append(cells.mask((cells == "") & (cells.columns < width)))
    frame = pd.concat(batches, ignore_index=True).astype("str")
    names = column_names(map(str.strip, header))
    overflow = unique_names((f"{_OVERFLOW_PREFIX}{n + 1}" for n in range(frame.shape[1] - width)), taken=names)
    frame.columns = names + overflow
    return without_margins(frame)


def overflow_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """The columns for cells beyond the header's last."""
    return frame.filter(regex=f"^{_OVERFLOW_PREFIX}")


def overlong_rows(frame: pd.DataFrame) -> Bools:
    return overflow_cells(frame).notna().any(axis="columns").to_numpy()
