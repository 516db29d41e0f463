"""Open water that the map outlines only in part: the sea, and lakes and rivers that an extract cuts."""

import numpy as np
import pandas as pd
import shapely

from quietside.acoustics.geometry import line_segments
from quietside.osm.grid import Box
from quietside.support.arrays import Floats, Objects

_OFF_SHORE_M = 0.05
_LEAST_SEAWARD_SHARE = 0.9
"""Of a face's coastline. A gap in the shore joins land and water in one face, which then counts as land."""
_MOST_ROAD_PER_BANK = 0.02
"""Metres of road in the water for each metre of its bank, to allow for piers, fords and rough drawing."""
_ROAD_M_PER_BUILDING = 10.0
_SHORTEST_BANK_M = 500.0
"""A shorter one is a pond with a broken outline, and says nothing of the land around."""


def _rays_from_loose_ends(shores: Objects, streets: Objects, box_m: Box) -> Objects:
    """Where a shore ends because the data does, it is taken on out of the scene, away from the middle of the data."""
    chains = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(shores)))
    loose = chains[~shapely.is_closed(chains)]
    ends = shapely.get_coordinates(np.concatenate([shapely.get_point(loose, 0), shapely.get_point(loose, -1)]))
    outward = ends - shapely.total_bounds(streets if len(streets) else shores).reshape(2, 2).mean(axis=0)
    outward *= 2 * (box_m[2] - box_m[0]) / np.maximum(np.hypot(*outward.T), 1e-9)[:, None]
    return shapely.linestrings(np.stack([ends, ends + outward], axis=1))


def open_water(shores: pd.DataFrame, links: pd.DataFrame, buildings: pd.DataFrame, box_m: Box) -> Objects:
    """The shores cut the box into faces. Water is on the right of a coastline, or beside a bank and not built on."""
    length_m = pd.Series(shapely.length(shores.geometry.to_numpy())).groupby(shores.osm_id.to_numpy()).transform("sum")
    shores = shores[shores.is_coast.to_numpy(bool) | (length_m.to_numpy() >= _SHORTEST_BANK_M)]
    if shores.empty:
        return np.empty(0, object)
    lines, box = shores.geometry.to_numpy(), shapely.box(*box_m)
    streets = links.geometry[~(links.bridge | links.tunnel).to_numpy(bool)].to_numpy()
    cuts = shapely.union_all([*lines, *_rays_from_loose_ends(lines, streets, box_m), box.boundary])
    faces = shapely.get_parts(shapely.polygonize(shapely.get_parts(cuts)))

    def summed_by_face(points: Objects, length_m: Floats) -> Floats:
        face, point = shapely.STRtree(points).query(faces, predicate="contains")
        return np.bincount(face, length_m[point], len(faces)).astype(float)

    segments, shore = line_segments(lines)
    along = segments[:, 2:] - segments[:, :2]
    length_m, is_coast = np.hypot(*along.T), shores.is_coast.to_numpy(bool)[shore]
    middles, rightward = segments[:, :2] + along / 2, along[:, ::-1] * [1, -1] / length_m[:, None]
    right, left = (shapely.points(middles + side * _OFF_SHORE_M * rightward) for side in (1, -1))
    seaward_m, landward_m = (summed_by_face(side, length_m * is_coast) for side in (right, left))
    bank_m = summed_by_face(np.concatenate([right, left]), np.tile(length_m * ~is_coast, 2))
    road_m = summed_by_face(shapely.line_interpolate_point(streets, 0.5, normalized=True), shapely.length(streets))
    corners = shapely.points(shapely.bounds(buildings.geometry[buildings.use != "outbuilding"].to_numpy())[:, :2])
    road_m += summed_by_face(corners, np.full(len(corners), _ROAD_M_PER_BUILDING))
    is_sea = seaward_m > _LEAST_SEAWARD_SHARE * (seaward_m + landward_m)
    return faces[is_sea | (road_m < _MOST_ROAD_PER_BANK * bank_m)]
