"""The objects of an OSM file as columns, from libosmium's OPL text (https://osmcode.org/opl-file-format/)."""

import io
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from quietside.osm import dump
from quietside.support.arrays import Bools, Floats, Ints
from quietside.support.errors import ExtractError, OutputError

_LOCATIONS_IN_MEMORY_BYTES = 200_000_000
_READ_WHOLE_BYTES = 1_000_000_000
_IS_WINDOWS = os.name == "nt"
_BLOCK_BYTES = 8_000_000
_ESCAPED = re.compile(r"%([0-9a-f]+)%")
_TO_ROWS = bytes.maketrans(b",xy", b"\n  ")


def parse_tags(text: str) -> dict[str, str]:
    """From `key=value,key=value`, in which a character may stand as its code, like %20%."""
    pairs = (tag.split("=") for tag in text.split(",") if tag)
    if "%" not in text:
        return dict(pairs)
    return dict([_ESCAPED.sub(lambda code: chr(int(code[1], 16)), part) for part in pair] for pair in pairs)


def _read_ahead(stream: IO[bytes]) -> Iterator[bytes]:
    """The next block is read while this one is used, so that the other process need not wait."""

    def read() -> bytes:
        return stream.read(_BLOCK_BYTES) + stream.readline()

    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(read)
        while block := coming.result():
            coming = reader.submit(read)
            yield block


def _blocks(stream: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    """Whole lines, with the name of their section."""
    section = ""
    for block in _read_ahead(stream):
        if not block.endswith(b"\n"):  # the other process has failed, and will say why
            return
        for index, part in enumerate((b"\n" + block).split(b"\n#")):
            name, _, lines = part.partition(b"\n")
            section = name.decode() if index else section
            if lines:
                yield section, lines


def sections_of(path: Path, scratch_dir: Path, wanted: dict[str, Any] | None) -> Iterator[tuple[str, bytes]]:
    """What `dump` prints. Raises ValueError for a file that libosmium cannot read."""
    in_memory = _IS_WINDOWS and not str(path).isascii()  # there libosmium takes a path in the system's code page
    if in_memory and path.stat().st_size > _READ_WHOLE_BYTES:
        raise ExtractError(f"On Windows, a file as large as {path.name} needs a path without accents. Move it.")
    is_large = path.stat().st_size >= _LOCATIONS_IN_MEMORY_BYTES
    asked = {"path": str(path), "in_memory": in_memory, "index": "sparse_file_array" if is_large else "flex_mem"}
    asked |= {"index_dir": str(scratch_dir) if is_large and not _IS_WINDOWS else None, "wanted": wanted}
    pipes: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process: Any
    with subprocess.Popen([sys.executable, "-P", dump.__file__], **pipes) as process:
        try:
            with process.stdin:
                process.stdin.write(json.dumps(asked).encode())
            yield from _blocks(process.stdout)
            said = process.stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
            if process.wait() == dump.BAD_FILE:
                raise ValueError(said)
            if process.returncode:
                raise OutputError(f"Reading {path.name} was broken off, perhaps for want of memory or space. {said}")
        finally:
            process.kill()


def _table(text: bytes, types: dict[str, Any]) -> pa.Table:
    return csv.read_csv(
        io.BytesIO(text),
        csv.ReadOptions(column_names=list(types), block_size=len(text) + 1, use_threads=False),
        csv.ParseOptions(delimiter=" ", quote_char=False),
        csv.ConvertOptions(column_types=types, null_values=[""]),
    )


class TagLists:
    """The tags of many objects. Each distinct key is looked at once."""

    def __init__(self, texts: pa.Array) -> None:
        lists = compute.split_pattern(texts, ",")
        self._tags, self._starts = lists.values, lists.offsets.to_numpy()
        keys = compute.list_element(compute.split_pattern(self._tags, "=", max_splits=1), 0).dictionary_encode()
        self._keys, self._key = keys.dictionary.to_pylist(), keys.indices.to_numpy()

    def _counted(self, is_wanted: Callable[[str], bool]) -> tuple[Bools, Ints]:
        chosen = np.array(list(map(is_wanted, self._keys)), bool)[self._key]
        return chosen, np.r_[0, chosen.cumsum()][self._starts].astype(np.int32)

    def has(self, key: str) -> Bools:
        return np.diff(self._counted(key.__eq__)[1]) > 0

    def only(self, is_wanted: Callable[[str], bool]) -> pa.Array:
        """As text for `parse_tags`."""
        chosen, starts = self._counted(is_wanted)
        return compute.binary_join(pa.ListArray.from_arrays(starts, self._tags.filter(chosen)), ",")


class Objects(NamedTuple):
    """Of one kind. `rest` is a node's x and y, a way's nodes or a relation's members, as text."""

    id: pa.Array
    edited: pa.Array
    tags: pa.Array
    rest: list[pa.Array]

    def where(self, chosen: Any) -> "Objects":
        number, edited, tags, *rest = (one.filter(chosen) for one in (*self[:3], *self.rest))
        return Objects(number, edited, tags, rest)


def parse_objects(lines: bytes) -> Objects:
    names = "idtTxy" if lines.startswith(b"n") else "idtTN"
    columns = _table(lines, dict.fromkeys(names, pa.string())).columns
    number, _, edited, tags, *rest = (compute.utf8_slice_codeunits(one.combine_chunks(), 1) for one in columns)
    return Objects(number, edited, tags, rest)


def node_places(nodes: Objects) -> Floats:
    """[node, longitude or latitude], NaN for one without."""
    given = (compute.if_else(compute.equal(axis, ""), None, axis).cast(pa.float64()) for axis in nodes.rest)
    return np.column_stack([axis.to_numpy(zero_copy_only=False) for axis in given])


class Outlines(NamedTuple):
    """The nodes of some ways, end to end. A node that the file lacks is NaN."""

    node_ids: Ints
    points: Floats
    starts: Ints
    """Of each way, and the end of the last."""

    def of(self, way: int) -> tuple[Ints, Floats]:
        span = slice(*self.starts[way : way + 2])
        return self.node_ids[span], self.points[span]


def way_outlines(ways: Objects) -> Outlines:
    [listed] = ways.rest
    starts = np.r_[0, compute.count_substring(listed, "n").to_numpy().cumsum()]
    if not starts[-1]:
        return Outlines(np.zeros(0, np.int64), np.zeros((0, 2)), starts)
    joined = compute.binary_join(pa.ListArray.from_arrays([0, len(listed)], listed), ",")[0].as_buffer().to_pybytes()
    table = _table(joined.translate(_TO_ROWS, b"n"), {"id": pa.int64(), "lon": pa.float64(), "lat": pa.float64()})
    return Outlines(table["id"].to_numpy(), np.column_stack([table["lon"].to_numpy(), table["lat"].to_numpy()]), starts)
