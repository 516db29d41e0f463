"""A log that is a table. Its levels wait in a scratch file, so that only its times are held in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from quietside.measure.logs.cells import Batch, Cells, open_cells
from quietside.measure.logs.energies import Energies, make_converter
from quietside.measure.logs.layout import find_layout
from quietside.measure.logs.samples import LogOptions
from quietside.measure.logs.stamps import StampReader, Times, as_codes, as_text, is_stamped, text_of
from quietside.measure.logs.timeline import Timeline, make_timeline
from quietside.support.arrays import Bools, Floats, Ints
from quietside.support.errors import InputError, LimitError
from quietside.support.progress import Progress, silent
from quietside.tables.columns import header_key, quoted
from quietside.tables.numbers import parse_numbers
from quietside.tables.reading import as_input_error

MAX_ROWS = 25_000_000

_SAMPLE_ROWS = 2000
_ROWS_AT_ONCE = 100_000
_SET = r"(?i)^(1(\.0)?|y|yes|j|ja|oui|si|true|x|\*+|!|pause.*|invalid|over.*|ovl.*)$"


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
        self._converter = make_converter(self._layout, self._read(sample), log_options)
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
            raise LimitError(f"The log has more than {MAX_ROWS:,} rows. Split it, and pass the parts with --site.")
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
