"""An OSM file, imported into a folder of the cell cache."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import osmium
import shapely

from quietside.arrays import Floats
from quietside.errors import ExtractError
from quietside.osm import store
from quietside.osm.coverage import derive_coverage
from quietside.osm.grid import Cell
from quietside.osm.layers import BUILDINGS, LAYERS, ROADS, Feature, Layer
from quietside.osm.reader import Reader
from quietside.osm.source import MapSource
from quietside.progress import Progress

_STORE = "cells.sqlite"
_SUMMARY = "summary.json"
_PROGRESS_EVERY = 2000


class Extract(MapSource):
    """An imported file. Its folder never changes once it exists."""

    def __init__(self, folder: Path, name: str) -> None:
        summary = json.loads((folder / _SUMMARY).read_text(encoding="utf-8"))
        self.name = name
        self.folder = folder
        self.key = folder.name
        self.checksum = folder.name.partition("-")[0]
        self.osm_date = summary["osm_date"]
        self.counts: dict[str, int] = summary["counts"]
        self.problems: dict[str, int] = summary["problems"]
        self.coverage = shapely.from_wkt(summary["coverage"])

    def stored(self, layer: Layer, cells: Sequence[int]) -> list[store.StoredFeature]:
        return store.read_cells(self.folder / _STORE, layer, cells)

    def cells_with(self, layer: Layer) -> list[Cell]:
        return [Cell(cell_id) for cell_id in store.occupied_cells(self.folder / _STORE, layer)]

    def edge_m(self, cell: Cell, lon: Floats, lat: Floats) -> Floats:
        edge_m = np.zeros(len(lon))
        inside = shapely.contains_xy(self.coverage, lon, lat)
        if inside.any():
            boundary = cell.project(shapely.segmentize(self.coverage.boundary, 0.01))
            edge_m[inside] = shapely.distance(boundary, shapely.points(*cell.to_metres(lon[inside], lat[inside])))
        return edge_m


def import_extract(path: Path, folder: Path, name: str, progress: Progress) -> None:
    """Read `path` into `folder`, which appears whole or not at all."""
    task = f"Reading {name}"
    counts = Counter({layer.name: 0 for layer in LAYERS})

    def counted(features: Iterator[Feature]) -> Iterator[Feature]:
        for done, feature in enumerate(features):
            counts[feature.layer.name] += 1
            if done % _PROGRESS_EVERY == 0:
                progress(task, done, None)
            yield feature

    with TemporaryDirectory(dir=folder.parent, prefix="importing-") as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        try:
            reader = Reader(path, Path(scratch))
            store.write_store(draft / _STORE, counted(reader.features()))
        except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
            raise ExtractError(
                f"{name} is not a whole .osm.pbf, .osm, .osm.gz or .osm.bz2 file ({error}). Download it again."
            ) from error
        except sqlite3.OperationalError as error:
            raise ExtractError(f"{name} cannot be stored in {folder.parent}: {error}.") from error
        if not counts[ROADS.name]:
            raise ExtractError(
                f"{name} holds {counts[BUILDINGS.name]} buildings and no drivable road, so every home in it would seem"
                " silent. Use an extract that has the roads and their nodes."
            )
        summary = {
            "osm_date": reader.date,
            "counts": counts,
            "problems": dict(sorted(reader.problems.items())),
            "coverage": derive_coverage(reader.evidence).wkt,
        }
        (draft / _SUMMARY).write_text(json.dumps(summary), encoding="utf-8")
        draft.rename(folder)
    progress(task, counts.total(), counts.total())
