"""Find the other half of a dual carriageway, since a count covers both."""

import numpy as np
import pandas as pd
import shapely

from quietside.osm.grid import Box, Cell
from quietside.osm.layers import ROADS, Layer
from quietside.osm.source import MapSource
from quietside.osm.store import StoredFeature
from quietside.support.arrays import Floats, Ints, Objects
from quietside.traffic.links import points_along

_WIDEST_M = 50.0
_LEAST_COSINE = 0.85


def _place_and_heading(lines: Objects, points: Objects) -> tuple[Floats, Floats]:
    along_m = shapely.line_locate_point(lines, points)
    behind, place, ahead = (
        shapely.get_coordinates(shapely.line_interpolate_point(lines, np.maximum(0, along_m + step_m))) @ [1, 1j]
        for step_m in (-5, 0, 5)
    )
    return place, np.exp(1j * np.angle(ahead - behind))


def other_carriageway(roads: pd.DataFrame, road: Ints, points: Objects) -> Ints:
    """For points beside roads, the nearest line abreast that is drawn the other way with the same class; else -1.

    The two share a name (or have none) or a number, and are one-way or numbered: parallel side streets are no pair.
    """
    lines = roads.geometry.to_numpy()
    place, heading = _place_and_heading(lines[road], points)
    feet = shapely.points(place.real, place.imag)
    point, other = shapely.STRtree(lines).query(feet, "dwithin", _WIDEST_M)
    highway, name, ref = (
        roads[column].to_numpy()[road[point]] == roads[column].to_numpy()[other]
        for column in ("highway", "name", "ref")
    )
    alike = highway & (name | (ref & (roads.ref.to_numpy()[other] != ""))) & (other != road[point])
    carriageway = ((roads.oneway | (roads.ref != "")) & ~roads.roundabout).to_numpy()
    alike &= carriageway[other] & carriageway[road[point]]
    point, other = point[alike], other[alike]
    other_place, other_heading = _place_and_heading(lines[other], feet[point])
    offset_m = (other_place - place[point]) / heading[point]
    opposed = (other_heading / heading[point]).real < -_LEAST_COSINE
    abreast = np.flatnonzero(opposed & (np.abs(offset_m.imag) > np.maximum(2, 2 * np.abs(offset_m.real))))
    farthest_first = abreast[np.argsort(-np.abs(offset_m[abreast]))]
    found = np.full(len(road), -1)
    found[point[farthest_first]] = other[farthest_first]
    return found


class WithCarriageways(MapSource):
    """A map that has lost its one-way tags, with those of its dual carriageways and slip roads put back.

    Its lines are still drawn with the traffic. No count is used.
    """

    def __init__(self, source: MapSource, roads: pd.DataFrame) -> None:
        self._source = source
        self.key, self.osm_date = f"{source.key}-carriageways", source.osm_date
        numbered = roads[(roads.ref != "") & ~roads.roundabout].assign(oneway=False)
        points_m, road = points_along(numbered.geometry, 50.0)
        paired = other_carriageway(numbered, road, shapely.points(points_m)) >= 0
        mostly_paired = np.bincount(road, paired) > np.bincount(road) / 2
        self.oneway_ids = {*numbered.osm_id[mostly_paired], *roads.osm_id[roads.highway.str.endswith("_link")]}

    def stored(self, layer: Layer, box: Box) -> list[StoredFeature]:
        return self._source.stored(layer, box)

    def edge_m(self, cell: Cell, lon: Floats, lat: Floats) -> Floats:
        return self._source.edge_m(cell, lon, lat)

    def around(self, cell: Cell, layer: Layer, halo_m: float) -> pd.DataFrame:
        found = self._source.around(cell, layer, halo_m)
        if layer is ROADS:
            found.loc[[osm_id in self.oneway_ids for osm_id in found.osm_id], "direction"] = 1
        return found
