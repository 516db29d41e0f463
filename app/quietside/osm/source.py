"""A source of map data, and the surroundings of a cell read from it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from pyarrow import compute

from quietside.osm.grid import Box, Cell
from quietside.osm.layers import Layer
from quietside.osm.opl import parse_tags
from quietside.osm.store import COLUMNS
from quietside.support.arrays import Bools, Floats, Objects
from quietside.terrain.rasters import Terrain

CREDIT = "© OpenStreetMap contributors, ODbL (https://www.openstreetmap.org/copyright)"

_SKEW_M = 200.0  # a box on the plane is turned a little against one in degrees


class MapSource(ABC):
    """One consistent snapshot of the map. A home is answered from a single source."""

    key: str
    """Changes whenever the data does."""
    osm_date: str | None
    terrain: Terrain | None = None

    @abstractmethod
    def stored(self, layer: Layer, box: Box) -> pa.Table:
        """At least the features of a layer that touch a box of degrees, each once."""

    @abstractmethod
    def edge_m(self, cell: Cell, lon: Floats, lat: Floats) -> Floats:
        """Distance from points of a cell to the edge of the data; 0 outside it."""

    def covers(self, cell: Cell, lon: Floats, lat: Floats) -> Bools:
        return self.edge_m(cell, lon, lat) > 0

    def around(self, cell: Cell, layer: Layer, halo_m: float) -> pd.DataFrame:
        """The features that reach into a cell or its halo, whole, on the cell's plane and in a fixed order.

        The columns are `osm_id`, `geometry`, `nodes` (ids of a road's vertices or of a point) and the layer's own.
        """
        stored = self.stored(layer, cell.bounds_with(halo_m + _SKEW_M)).combine_chunks()
        geometry = shapes_of(stored)
        shapely.set_coordinates(geometry, np.column_stack(cell.to_metres(*shapely.get_coordinates(geometry).T)))
        least_x, least_y, greatest_x, greatest_y = cell.box_m(halo_m)
        west, south, east, north = shapely.bounds(geometry).T
        is_near = (east >= least_x) & (west <= greatest_x) & (north >= least_y) & (south <= greatest_y)
        order = compute.sort_indices(stored, [("osm_id", "ascending"), ("wkb", "ascending")]).to_numpy()
        stored = stored.drop_columns("wkb").take(near := order[is_near[order]])
        nodes, known = np.full(len(near), None), stored["nodes"].is_valid()
        for row, ids in zip(np.flatnonzero(known), stored["nodes"].filter(known).to_pylist(), strict=True):
            nodes[row] = np.frombuffer(ids, "<i8")
        return table_of_features(layer, stored).assign(geometry=geometry[near], nodes=pd.Series(nodes, dtype=object))


class OnTerrain(MapSource):
    """A map, with the rasters under one cell's scene."""

    def __init__(self, source: MapSource, terrain: Terrain) -> None:
        self._source, self.terrain = source, terrain
        self.key, self.osm_date = f"{source.key}-z{terrain.key}", source.osm_date

    def stored(self, layer: Layer, box: Box) -> pa.Table:
        return self._source.stored(layer, box)

    def edge_m(self, cell: Cell, lon: Floats, lat: Floats) -> Floats:
        return self._source.edge_m(cell, lon, lat)


def shapes_of(stored: pa.Table) -> Objects:
    return shapely.from_wkb(stored["wkb"].to_numpy())


@lru_cache(100_000)
def _meaning(layer: Layer, tags: str) -> Any:
    return layer.read(parse_tags(tags))


def table_of_features(layer: Layer, stored: pa.Table) -> pd.DataFrame:
    """The layer's own columns, and `osm_id`."""
    tags = stored["tags"].combine_chunks().dictionary_encode()
    meanings = [_meaning(layer, text) for text in tags.dictionary.to_pylist()]
    frame = pd.DataFrame(meanings, columns=list(layer.columns), index=range(len(meanings))).take(
        tags.indices.to_numpy()
    )
    return frame.reset_index(drop=True).assign(osm_id=stored["osm_id"].to_pandas().astype("str"))


def from_first_source(sources: Iterable[MapSource], layer: Layer, box: Box) -> pa.Table:
    """An object that several sources have is taken from the first."""
    found = COLUMNS.empty_table()
    for stored in (source.stored(layer, box) for source in sources):
        is_new = compute.invert(compute.is_in(stored["osm_id"], found["osm_id"].combine_chunks()))
        found = pa.concat_tables([found, stored.filter(is_new)])
    return found
