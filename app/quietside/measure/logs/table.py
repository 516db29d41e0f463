"""A log in text, a workbook or Parquet. Its levels wait in a scratch file, and only its times in memory."""

import gzip
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from quietside.measure.logs.energies import Energies, make_converter
from quietside.measure.logs.layout import Layout, find_layout
from quietside.measure.logs.samples import LogOptions
from quietside.measure.logs.stamps import StampReader, Times, as_codes, as_text, is_stamped, text_of
from quietside.measure.logs.timeline import Timeline, make_timeline
from quietside.support.arrays import Bools, Floats, Ints
from quietside.support.errors import InputError, LimitError
from quietside.support.progress import Progress, silent
from quietside.tables.columns import header_key, quoted
from quietside.tables.numbers import parse_numbers
from quietside.tables.read_excel import filled_rows, visible_sheets
from quietside.tables.reading import TEXT_SUFFIXES, WORKBOOK_SUFFIXES, as_input_error
from quietside.tables.rows import SAMPLE_ROWS, encoding_of, find_header, is_number, split_lines

Rows = Iterator[list[str]]
Batch = Callable[[int], pa.Array]
"""Gives the cells of the column at a position."""

_BATCH_CELLS = 500_000
_SAMPLE_BYTES = 200_000
_LONGEST_LINE = 100_000
_HEADER_ROWS = 4
_HAS_TIME = re.compile(r"\d:\d\d")

MAX_ROWS = 25_000_000

_SAMPLE_ROWS = 2000
_FIRST_ROWS = 300
_ROWS_AT_ONCE = 100_000
_SET = r"(?i)^(1(\.0)?|y|yes|j|ja|oui|si|true|x|\*+|!|pause.*|invalid|over.*|ovl.*)$"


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


def _below_header(top: list[list[str]], rows: Rows, log_options: LogOptions) -> tuple[Layout, Rows]:
    """`top` ends in the likeliest header. If that names too little, the rows above the first time fill its gaps."""
    if top and (layout := find_layout(top[-1], log_options)):
        return layout, rows
    sample = [*top, *islice(rows, SAMPLE_ROWS)]
    timed = [[at for at, cell in enumerate(row) if _HAS_TIME.search(cell)] for row in sample]
    first = next((at for at in range(len(sample) - 2) if timed[at] and timed[at] == timed[at + 1] == timed[at + 2]), 0)
    above = sample[max(first - _HEADER_ROWS, 0) : first]
    for row in above:
        labels = ([cell * (not is_number(cell)) for cell in other] for other in reversed(above))
        names = zip_longest(row, *labels, [""] * timed[first][0] + ["Time"], fillvalue="")
        if layout := find_layout([next(filter(str.strip, cells), "") for cells in names], log_options):
            return layout, chain(sample[first:], rows)
    raise _no_header(top[-1] if top else [])


def _of_workbook(path: Path, log_options: LogOptions) -> Cells:
    """The longest log, and the sheets that carry it on. Others hold summaries, or other microphones."""
    logs: dict[str, tuple[Layout, list[str], Rows]] = {}
    sheets, errors = visible_sheets(path), []
    for name in sorted(sheets, key=lambda name: -sheets[name].height):
        rows: Rows = (list(map(str, row)) for _, row in filled_rows(sheets[name]))
        if top := list(islice(rows, SAMPLE_ROWS)):
            below = 1 + find_header(top, partial(find_layout, log_options=log_options), strict=False)
            try:
                layout, rows = _below_header(top[:below], chain(top[below:], rows), log_options)
            except InputError as error:
                errors.append(error)
                continue
            first = list(islice(rows, 1))
            logs[name] = layout, [row[at] for row in first for at in layout.stamp], chain(first, rows)
    if not logs:
        raise errors[0] if errors else _no_header([])
    layout = next(iter(logs.values()))[0]
    by_start = {tuple(start): name for name, (own, start, _) in reversed(logs.items()) if own == layout}
    used = [name for name in sheets if name in by_start.values()]
    if len(logs) > 1:
        left_out = [name for name in logs if name not in used]
        log_options.note(f"Sheets read as one log: {quoted(used)}. Left out: {quoted(left_out) or 'none'}.")
    return Cells(layout, _batches(chain.from_iterable(logs[name][2] for name in used), len(layout.header)))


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
    if is_xl2 and len(top) > 1:
        layout, rows = _below_header([_with_xl2_quantities(top[-1], top[-2])], _xl2_history(rows), log_options)
        return Cells(layout._replace(edge="end"), _batches(rows, len(layout.header)))
    layout, rows = _below_header(top, rows, log_options)
    return Cells(layout, _batches(rows, len(layout.header)))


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


def _batches(rows: Rows, width: int) -> Iterator[Batch]:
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


def _levels_db(cells: pa.Array, name: str) -> Floats:
    """A garbled cell here and there is a gap. Many mean that the column is not understood."""
    try:
        return cells.cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        text = pc.replace_substring_regex(cells.cast(pa.string()), r"(?i)\s*dB.{0,3}$", "")
    plain = pc.match_substring_regex(text, r"^-?\d+([.,]\d+)?$|^-(?i:inf)$")
    values = pc.replace_substring(pc.if_else(plain, text, None), ",", ".").cast(pa.float32())
    values = values.to_numpy(zero_copy_only=False, writable=True)
    odd = pc.fill_null(pc.and_not(pc.match_substring_regex(text, r"\pN"), plain), False).to_numpy(zero_copy_only=False)
    if odd.any():
        values[odd] = parse_numbers(text.filter(odd).to_pandas(), thousands=False).values
        if len(garbled := np.flatnonzero(odd & np.isnan(values))) > max(3, 0.01 * len(values)):
            raise InputError(f"'{name.strip()}' has no levels in cells such as '{text[garbled[-1]].as_py()[:20]}'.")
    return values


def _marked(batch: Batch, positions: list[int], rows: int) -> Bools:
    marked = np.zeros(rows, bool)
    for position in positions:
        marked |= pc.match_substring_regex(as_text(batch(position)), _SET).to_numpy(zero_copy_only=False)
    return marked


class TableLog:
    """Made by `open_table`."""

    def __init__(self, cells: Cells, scratch: IO[bytes], log_options: LogOptions, progress: Progress) -> None:
        self._layout, self._scratch, self.log_options = cells.layout, scratch, log_options
        self._stamps = StampReader(" ".join(self._layout.header[at] for at in self._layout.stamp), log_options)
        self._site_names: dict[str, int] = {}
        self._sites: list[Ints] = []
        self._fingerprints: list[Ints] = []
        self.rows = self._unusable = self._overloaded = 0
        for batch in cells.batches:
            self._add(batch)
            progress("Reading rows", self.rows, None)
        if not self.rows:
            raise InputError("No row of the log has both a time and a level.")
        sample = np.unique(np.linspace(0, self.rows - 1, _SAMPLE_ROWS).astype(int))
        first_db = self._read(np.arange(min(self.rows, _FIRST_ROWS)))
        self._converter = make_converter(self._layout, self._read(sample), first_db, log_options)
        self.from_octaves = self._converter.is_octaves
        used = {"Time": self._layout.stamp, "Sites": [] if self._layout.site is None else [self._layout.site]}
        used["Level"] = [] if self._converter.a_column is None else [self._layout.levels[self._converter.a_column]]
        said = [f"{role}: {quoted(map(self._layout.name, columns))}." for role, columns in used.items() if columns]
        log_options.note(" ".join(said) + ("" if used["Level"] else " Level: the sum of the bands."))
        if self._unusable:
            log_options.note(f"Rows that are paused or invalid, or have no time, are left out: {self._unusable:,}.")
        if self._overloaded:
            log_options.note(f"The meter was overloaded in {self._overloaded:,} rows, whose true levels are higher.")

    def _add(self, batch: Batch) -> None:
        layout = self._layout
        stamps = text_of(
            [batch(position) for position in layout.stamp], None if layout.zone is None else batch(layout.zone)
        )
        levels_db = np.column_stack(
            [_levels_db(batch(position), layout.header[position]) for position in layout.levels]
        )
        stamped, has_level = is_stamped(stamps), np.isfinite(levels_db).any(axis=1)
        self._check_later_headers(batch, stamps, ~stamped)
        usable = stamped & has_level & ~_marked(batch, layout.faults, len(stamps))
        self._unusable += int(np.sum(~usable & has_level))
        self._overloaded += int(np.sum(usable & _marked(batch, layout.overload, len(stamps))))
        if not self.rows and layout.site is None and self.log_options.site_column is None:
            self._check_one_site(batch, stamps.filter(usable), usable)
        self.rows += int(usable.sum())
        if self.rows > MAX_ROWS:
            raise LimitError(f"The log has more than {MAX_ROWS:,} rows. Split it.")
        self._stamps.add(stamps.filter(usable))
        levels_db = np.ascontiguousarray(levels_db[usable])
        self._scratch.write(levels_db.tobytes())
        self._fingerprints.append(
            (levels_db.view(np.uint32) * np.arange(1, 2 * len(layout.levels), 2)).sum(axis=1, dtype=np.uint32)
        )
        if layout.site is not None:
            self._sites.append(as_codes(as_text(batch(layout.site)).filter(usable), self._site_names))

    def _check_one_site(self, batch: Batch, stamps: pa.Array, usable: Bools) -> None:
        """A column of a few values may name sites if it is an id, or if it tells apart the rows of one time."""
        layout, times = self._layout, stamps.to_pandas()
        times_repeat, most_at_once = times.duplicated().mean() > 0.3, times.value_counts().max()
        for position in sorted(set(range(len(layout.header))) - {*layout.stamp, *layout.levels}):
            is_id = header_key(layout.header[position]) == "id"
            if not (is_id or times_repeat):
                continue
            cells = as_text(batch(position)).filter(usable).to_pandas()
            names = cells.nunique()
            tells_apart = names <= most_at_once and not pd.MultiIndex.from_arrays([times, cells]).has_duplicates
            if 1 < names <= len(cells) / 5 and (is_id or tells_apart):
                raise InputError(
                    f"'{layout.name(position)}' may name different microphones. If so, pass it as --site-column. "
                    "If not, pass --site-column none."
                )

    def _check_later_headers(self, batch: Batch, stamps: pa.Array, unstamped: Bools) -> None:
        """Exports that were joined end to end must have the same columns."""
        if not unstamped.any() or not pa.types.is_string(stamps.type):
            return
        columns = [batch(at).filter(unstamped).cast(pa.string()).to_pylist() for at in range(len(self._layout.header))]
        for row in set(zip(*columns, strict=True)):
            other = find_layout([cell or "" for cell in row], self.log_options)
            if other and (other.stamp, other.broadband, other.bands) != (
                self._layout.stamp,
                self._layout.broadband,
                self._layout.bands,
            ):
                raise InputError("A second header has other columns than the first. Keep each export in its own file.")

    def _read(self, rows: Ints) -> Floats:
        """Rows that lie close together are read at once."""
        width = len(self._layout.levels)
        order = np.argsort(rows, kind="stable")
        levels_db, ascending = np.empty((len(rows), width), np.float32), rows[order]
        breaks = (np.diff(ascending) * width > 1000) | (np.diff(ascending // _ROWS_AT_ONCE) > 0)
        for run in np.split(order, np.flatnonzero(breaks) + 1):
            first, last = int(rows[run[0]]), int(rows[run[-1]])
            self._scratch.seek(4 * width * first)
            span = np.frombuffer(self._scratch.read(4 * width * (last + 1 - first)), np.float32).reshape(-1, width)
            levels_db[run] = span[rows[run] - first]
        return levels_db

    def energies(self, rows: Ints) -> Energies:
        return self._converter.convert(self._read(rows))

    def timelines(self) -> Iterator[tuple[str | None, Timeline]]:
        """Of each site, once. A log without a column of sites has one, which is None."""
        times, fingerprints = self._stamps.finish(), np.concatenate(self._fingerprints)
        stamps_end = (self._layout.edge or self.log_options.stamps) == "end"
        if list(self._site_names) in ([], [""]):
            rows = np.arange(self.rows, dtype=np.int32)
            yield None, make_timeline(rows, times, fingerprints, self.log_options, stamps_end=stamps_end)
            return
        if "" in self._site_names:
            raise InputError(f"Some rows have no '{self._layout.header[self._layout.site or 0]}'. Fill it in for all.")
        rows_of = pd.RangeIndex(self.rows).to_series().groupby(np.concatenate(self._sites)).indices
        for name, code in self._site_names.items():
            rows = rows_of[code]
            if len(rows) == 1 and 2 * len(rows_of) < self.rows:
                self.log_options.note("Sites with a single row are left out.")
                continue
            zones = None if times.zone_minutes is None else times.zone_minutes[rows]
            own = Times(times.clock[rows], zones, times.has_dates)
            try:
                yield name, make_timeline(rows, own, fingerprints[rows], self.log_options, stamps_end=stamps_end)
            except InputError as error:
                if len(rows_of) == 1:
                    raise
                raise InputError(f"At the site '{name[:40]}': {error}") from None


@contextmanager
def open_table(path: Path, log_options: LogOptions, progress: Progress = silent) -> Iterator[TableLog]:
    with TemporaryFile(dir=log_options.scratch_dir) as scratch:
        with as_input_error(path), open_cells(path, log_options) as cells:
            log = TableLog(cells, scratch, log_options, progress)
        yield log
