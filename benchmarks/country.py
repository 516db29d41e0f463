"""A national cohort from an empty data directory. The country is a grid of moved copies of all the extracts."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import osmium
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from benchmarks.bench import Bench
from quietside.osm.grid import cell_ids
from quietside.support.arrays import Floats
from training.cities import City
from training.validation.study import shuffled_homes

HOMES_A_CELL = 20

_COPIES, _CELLS = 40, 5000
_CORNER, _APART_DEGREES, _COLUMNS = (0.0, 43.0), (0.6, 0.4), 28
_COPY = b"\x00"
"""Stands for a copy's number at the start of each id."""


class _Original(NamedTuple):
    """An extract as OPL text, with its ids counted anew. The nodes lack their places."""

    middle: Floats
    places: Floats
    nodes: pa.Array
    ways: bytes
    relations: bytes
    homes: Floats

    def moved(self, degrees: Floats, slot: int) -> Floats:
        """To a place in the grid, with the same size in metres."""
        middle = _CORNER + np.multiply(_APART_DEGREES, divmod(slot, _COLUMNS)[::-1])
        stretch = np.cos(np.radians(self.middle[1])) / np.cos(np.radians(middle[1]))
        return (middle + (degrees - self.middle) * (stretch, 1)).round(7)


def _original(city: City, scratch: Path) -> _Original:
    with osmium.SimpleWriter(
        osmium.io.File(str(path := scratch / "one.opl"), "opl,add_metadata=false"), overwrite=True
    ) as writer:
        osmium.apply(city.path, writer)
    numbers: dict[bytes, bytes] = {}

    def renamed(name: bytes) -> bytes:
        name, at, role = name.partition(b"@")
        return numbers.setdefault(name, b"%c%b%07d" % (name[0], _COPY, len(numbers))) + at + role

    lines: dict[bytes, list[bytes]] = {b"n": [], b"w": [], b"r": []}
    places = []
    for name, tags, *rest in map(bytes.split, path.read_bytes().splitlines()):
        if name.startswith(b"n"):
            places.append([float(field[1:]) for field in rest])
            lines[b"n"].append(b"%b %b" % (renamed(name), tags))
        else:
            parts = rest[0][:1] + b",".join(map(renamed, filter(None, rest[0][1:].split(b","))))
            lines[name[:1]].append(b"%b %b %b\n" % (renamed(name), tags, parts))
    middle, nodes = np.reshape(city.box, (2, 2)).mean(axis=0), pa.array(lines[b"n"], pa.string())
    return _Original(
        middle, np.array(places), nodes, b"".join(lines[b"w"]), b"".join(lines[b"r"]), shuffled_homes(city)
    )


def _nodes(original: _Original, slot: int) -> bytes:
    lon, lat = (compute.cast(degrees, pa.string()) for degrees in original.moved(original.places, slot).T.copy())
    return compute.binary_join_element_wise(original.nodes, " x", lon, " y", lat, "\n", "").buffers()[2].to_pybytes()


def _write_country(copies: list[_Original], path: Path) -> None:
    sections: list[Callable[[_Original, int], bytes]] = [_nodes, lambda one, _: one.ways, lambda one, _: one.relations]
    with osmium.SimpleWriter(osmium.io.File(str(path), "pbf,add_metadata=false")) as writer:
        for text_of in sections:
            for slot, original in enumerate(copies):
                text = text_of(original, slot).replace(_COPY, b"%d" % (slot + 1))
                osmium.apply(osmium.io.FileBuffer(text, "opl"), writer)


def _cohort(copies: list[_Original], cells: int) -> pd.DataFrame:
    """The same number of homes in each of some cells, in no order."""
    places = np.concatenate([original.moved(original.homes, slot) for slot, original in enumerate(copies)])
    homes = (
        pd.DataFrame(places, columns=["lon", "lat"]).assign(cell=cell_ids(*places.T)).groupby("cell").head(HOMES_A_CELL)
    )
    counts = homes.cell.value_counts().sort_index()
    chosen = counts[counts == HOMES_A_CELL].sample(cells, random_state=0).index
    return homes[homes.cell.isin(chosen)].drop(columns="cell").sample(frac=1, random_state=0)


def _prepared(bench: Bench, share: float) -> tuple[Path, pd.DataFrame]:
    """The extract is kept in the work folder."""
    cities = bench.study.cities("train") + bench.study.cities("test")
    copies = [_original(city, bench.scratch) for city in cities] * round(share * _COPIES)
    if not (path := bench.study.work_dir / f"country-{len(copies)}.osm.pbf").exists():
        _write_country(copies, draft := path.with_name("draft.osm.pbf"))
        draft.rename(path)
    return path, _cohort(copies, round(share * _CELLS))


@contextmanager
def _scenes_written(folder: Path) -> Iterator[list[str]]:
    """The name of each file that appears or is replaced, by whichever process. It looks ten times a second."""
    written, stop = list[str](), threading.Event()

    def watch() -> None:
        before: set[tuple[str, int]] = set()
        while not stop.wait(0.1):
            now = {(entry.name, entry.inode()) for entry in os.scandir(folder) if entry.name.endswith(".scene")}
            written.extend(name for name, _ in now - before)
            before = now

    folder.mkdir()
    (watcher := threading.Thread(target=watch)).start()
    try:
        yield written
    finally:
        stop.set()
        watcher.join()


def _from_nothing(bench: Bench, share: float, *options: object) -> dict[str, Any]:
    (path, homes), data_dir = _prepared(bench, share), bench.scratch / "country"
    added = bench.run("osm", "add", path, data_dir=data_dir)
    stored_gb = sum(one.stat().st_size for one in (data_dir / "cache").rglob("*") if one.is_file()) / 1e9
    with _scenes_written(data_dir / "cache" / "scenes") as scenes:
        run = bench.estimate(homes, [], *options, data_dir=data_dir)
    answered = int((pd.read_csv(bench.scratch / "out.csv", usecols=["status"]).status == "ok").sum())
    sizes = {"gigabytes": path.stat().st_size / 1e9, "stored_gb": stored_gb, "homes": len(homes), "ok": answered}
    return sizes | {"import": added._asdict(), "estimate": run._asdict(), "twice": len(scenes) - len(set(scenes))}


def country(bench: Bench) -> dict[str, Any]:
    return _from_nothing(bench, 1.0)


def tenth(bench: Bench) -> dict[str, Any]:
    return _from_nothing(bench, 0.1)


@contextmanager
def _cluster() -> Iterator[str]:
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster.scheduler_address


def country_on_dask(bench: Bench) -> dict[str, Any]:
    with _cluster() as scheduler:
        return _from_nothing(bench, 1.0, "--scheduler", scheduler)
