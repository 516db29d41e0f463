"""The features of one map on disk, in one SQLite file.

Features are stored by area: those of one layer that start in one small square make one packed table. An R-tree holds
the box around each area. Its pages lie in the same file, which is only read once it is written, so any thread or
process may open it.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from pyarrow import compute
from rtree import index

from quietside.osm.grid import Box
from quietside.osm.layers import Features, Layer
from quietside.support.arrays import Ints, in_chunks
from quietside.support.errors import DamagedError
from quietside.support.files import is_whole_database, open_database
from quietside.support.packing import PACKED, pack_batch, unpack_batch
from quietside.support.progress import in_parallel

FORMAT_VERSION = 7

COLUMNS = pa.schema({"osm_id": pa.string(), "tags": pa.string(), "wkb": pa.binary(), "nodes": pa.binary()})
"""Of stored features, as in `Features`."""

_SQUARE_DEGREES = 0.01
_FILE_BYTES_A_PILE, _MOST_PILES = 20_000_000, 200
_AREAS_A_TASK, _THREADS = 200, 2
_SIDES = ["west", "south", "east", "north"]
_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE areas (area INTEGER PRIMARY KEY, layer TEXT, west, south, east, north);
CREATE INDEX areas_by_layer ON areas (layer);
CREATE TABLE features (area INTEGER PRIMARY KEY, packed BLOB);
CREATE TABLE pages (layer TEXT, page INTEGER, data BLOB, PRIMARY KEY (layer, page));
"""
_AREAS = "SELECT area, west, south, east, north FROM areas WHERE layer = ? AND west IS NOT NULL"


class _Pages(index.CustomStorage):
    """One layer's R-tree. It rewrites its header whenever it is closed, so what it writes is only kept in memory."""

    hasData = property(lambda self: self._database is not None)  # noqa: N815

    def __init__(self, database: sqlite3.Connection | None = None, layer: str = "") -> None:
        self._database, self._layer = database, layer
        self.written: dict[int, bytes] = {}
        self._count = 0

    def loadByteArray(self, page: int, _: Any) -> bytes:  # noqa: N802
        if self._database is None:
            return self.written[page]
        sql = "SELECT data FROM pages WHERE layer = ? AND page = ?"
        return self._database.execute(sql, (self._layer, page)).fetchone()[0]

    def storeByteArray(self, page: int, data: bytes, _: Any) -> int:  # noqa: N802
        if page == self.NewPage:
            page, self._count = self._count, self._count + 1
        self.written[page] = data
        return page

    def deleteByteArray(self, page: int, _: Any) -> None:  # noqa: N802
        del self.written[page]

    def create(self, *_: Any) -> None:
        """There is nothing to open, flush or close."""

    destroy = flush = clear = create


def _as_batch(features: Features) -> pa.RecordBatch:
    """COLUMNS, the box, the layer and the square. A feature without a shape is in a square of its own."""
    boxes, size = shapely.bounds(features.geometry), len(features.geometry)
    square = np.nan_to_num(boxes[:, 1] // _SQUARE_DEGREES * 100_001 + boxes[:, 0] // _SQUARE_DEGREES, nan=2**40)
    wkb, nodes = pa.array(shapely.to_wkb(features.geometry), pa.binary()), features.nodes or pa.nulls(size, pa.binary())
    columns = [
        features.osm_id,
        features.tags,
        wkb,
        nodes,
        *boxes.T,
        pa.repeat(features.layer.name, size),
        square.astype(np.int64),
    ]
    return pa.record_batch(columns, [*COLUMNS.names, *_SIDES, "layer", "square"])


def _piles(features: Iterable[Features], folder: Path, count: int) -> Iterator[pa.Table]:
    """A file's objects come in no order of place. So they are dealt by their square onto piles that fit in memory."""
    batches = (_as_batch(some) for some in features if len(some.geometry))
    if count == 1:
        yield from [pa.Table.from_batches(every)] if (every := list(batches)) else []
        return
    with ExitStack() as files:
        piles, writers = [files.enter_context(TemporaryFile(dir=folder)) for _ in range(count)], {}
        for batch in batches:
            pile = batch["square"].to_numpy() % count
            for one in np.unique(pile).tolist():
                if one not in writers:
                    writers[one] = pa.ipc.new_stream(piles[one], batch.schema, options=PACKED)
                writers[one].write_batch(batch.take(np.flatnonzero(pile == one)))
        for one, writer in writers.items():
            writer.close()
            piles[one].seek(0)
            yield pa.ipc.open_stream(piles[one]).read_all()
            piles[one].close()


def _add(database: sqlite3.Connection, pile: pa.Table) -> None:
    pile = pile.sort_by([("layer", "ascending"), ("square", "ascending")]).combine_chunks()
    sides = zip(_SIDES, ("min", "min", "max", "max"), strict=True)
    areas = pile.group_by(["layer", "square"], use_threads=False).aggregate([*sides, ([], "count_all")])
    areas, [stored] = (
        areas.sort_by([("layer", "ascending"), ("square", "ascending")]),
        pile.select(COLUMNS.names).to_batches(),
    )
    starts = np.r_[0, areas["count_all"].to_numpy().cumsum()]

    def pack(some: Ints) -> list[pa.Buffer]:
        return [pack_batch(stored[starts[area] : starts[area + 1]]) for area in some]

    parts = in_parallel(pack, in_chunks(np.arange(len(areas)), _AREAS_A_TASK), _THREADS)
    blobs = chain.from_iterable(some for _, some in parts)
    for layer, _, *box, _, blob in zip(*areas.to_pydict().values(), blobs, strict=True):
        area = database.execute("INSERT INTO areas VALUES (NULL, ?, ?, ?, ?, ?)", (layer, *box)).lastrowid
        database.execute("INSERT INTO features VALUES (?, ?)", (area, blob))


def write_store(path: Path, features: Iterable[Features], file_bytes: int = 0) -> None:
    """Write a new store, from a file of that size. The caller moves it into place once it is whole."""
    with closing(sqlite3.connect(path)) as database:
        database.executescript(_SCHEMA)
        for pile in _piles(features, path.parent, min(_MOST_PILES, 1 + file_bytes // _FILE_BYTES_A_PILE)):
            _add(database, pile)
        for (layer,) in database.execute("SELECT DISTINCT layer FROM areas WHERE west IS NOT NULL").fetchall():
            pages = _Pages()
            index.Index(pages, ((area, box, None) for area, *box in database.execute(_AREAS, (layer,)))).close()
            database.executemany("INSERT INTO pages VALUES (?, ?, ?)", ((layer, *one) for one in pages.written.items()))
        database.commit()


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    """SQLite reads zeros where a page is cut off, and the R-tree swallows errors, so the file is checked afterwards."""
    try:
        with closing(open_database(path)) as database:
            yield database
    finally:
        if not is_whole_database(path):
            raise DamagedError("A cached map is damaged or gone. It is built again, so try once more.")


def _unpacked(database: sqlite3.Connection, areas: Iterable[int]) -> pa.Table:
    sql = "SELECT packed FROM features WHERE area IN (SELECT value FROM json_each(?)) ORDER BY area"
    rows = database.execute(sql, (json.dumps(list(areas)),))
    return pa.Table.from_batches((unpack_batch(packed) for (packed,) in rows), COLUMNS)


def read_box(path: Path, layer: Layer, box: Box) -> pa.Table:
    """The features of a layer in the areas that touch a box. Longitudes may pass ±180°."""
    west, south, east, north = box
    with _reading(path) as database:
        if not database.execute("SELECT 1 FROM pages WHERE layer = ?", (layer.name,)).fetchone():
            return COLUMNS.empty_table()
        with closing(index.Index(_Pages(database, layer.name))) as tree:
            turns = (-360, 0, 360)
            areas = {one for turn in turns for one in tree.intersection((west + turn, south, east + turn, north))}
        return _unpacked(database, areas)


def read_layer(path: Path, layer: Layer) -> Iterator[pa.Table]:
    """Some areas at a time."""
    with _reading(path) as database:
        areas = database.execute("SELECT area FROM areas WHERE layer = ?", (layer.name,))
        while some := areas.fetchmany(50):
            yield _unpacked(database, (area for (area,) in some))


def area_boxes(path: Path, layer: Layer) -> list[Box]:
    with _reading(path) as database:
        return [row[1:] for row in database.execute(_AREAS, (layer.name,))]


def known_ids(path: Path, layer: Layer, osm_ids: Iterable[str]) -> set[str]:
    wanted = pa.array(list(osm_ids), pa.string())
    found = (table["osm_id"].filter(compute.is_in(table["osm_id"], wanted)) for table in read_layer(path, layer))
    return {osm_id for some in found for osm_id in some.to_pylist()}
