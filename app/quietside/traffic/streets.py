"""Describe the streets around a cell: all that the flows are computed from, and nothing that is fitted."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import ndimage, sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from quietside.osm.grid import Cell
from quietside.osm.source import MapSource
from quietside.support.arrays import Bools, Floats
from quietside.traffic.betweenness import dead_ends, link_betweenness, merge_exits, street_graph
from quietside.traffic.dwellings import dwellings_by_length, dwellings_served, far_from_buildings
from quietside.traffic.links import assumed, junction_positions_m, points_along, split_into_links, sum_at_junctions

ROUTING_HALO_M = 5000.0
_TRIP_LIMIT_S = 300
_ACCESS_LIMIT_S = 600
_RURAL_AND_URBAN_KM_PER_KM2 = (3.0, 7.0)
_ORIGIN_SQUARE_M = 250.0
_LANE_RATIOS = (0.5, 2.0)
_EXPRESSWAY_KMH = 105.0

_PIXEL_M = 200.0
_SPACING_M = 100.0
_NEAR_M, _WIDE_M = 250.0, 1500.0
# Were the area any smaller, a lone road that runs out of the map would look like a town.
_LEAST_MAPPED_NEAR, _LEAST_MAPPED_WIDE = 0.7, 0.15

_SMOOTHING_M = 300.0


def _dwellings_behind(links: pd.DataFrame, dwellings: Floats, exits: Bools) -> Floats:
    """The dwellings on each side street, and those whose quickest way to or from an exit runs along it."""
    side_street = ~links.main.to_numpy()
    if not exits.any():
        return dwellings * side_street
    merged, outside = merge_exits(links, exits)
    graph = street_graph(merged, side_street & (links.access != "bus").to_numpy())
    homes = sum_at_junctions(links, dwellings * side_street / 2)[: len(graph)]
    sent = np.arange(len(graph)) == outside
    home, away = (
        link_betweenness(way, len(links), sent, homes, _ACCESS_LIMIT_S) for way in (graph, graph.reverse(copy=False))
    )
    # A two-way link gets the flow at its busier end. A one-way link sees one leg of its own round trips.
    share = links.road_share.to_numpy()
    return np.maximum(dwellings * share, (home + away) / 2 + dwellings * (share - 0.5)) * side_street


def _origins(dwellings: Floats, positions_m: Floats, rank: Floats) -> Floats:
    """The dwellings, moved to the nearest junction with a rank and then to the highest in its small square.

    This bounds the work in a city, and no side street is singled out as the way out of a neighbourhood.
    """
    ranked = np.argsort(-rank, kind="stable")[: np.count_nonzero(rank)]
    if not len(ranked):
        return np.zeros(len(dwellings))
    squares = (positions_m[ranked] // _ORIGIN_SQUARE_M) @ np.array([1, 1j])
    _, first, square = np.unique(squares, return_index=True, return_inverse=True)
    nearest = KDTree(positions_m[ranked]).query(positions_m)[1]
    return np.bincount(ranked[first][square][nearest], dwellings, len(dwellings)).astype(float)


def _through_trips(links: pd.DataFrame, usable: Bools, cut_ends: Bools) -> Floats:
    """Betweenness of the whole road at each link, when every dwelling sends one trip to the others in reach.

    The dwellings are guessed from the streets, since buildings are not at hand in the halo.
    """
    homes = sum_at_junctions(links, usable * dwellings_by_length(links) / 2)
    beyond = cut_ends * sum_at_junctions(links, usable * assumed(links, "dwellings_beyond"))
    fronted = ~links.for_access & ~links.slip & (links.road_class != "motorway")
    rank = sum_at_junctions(links, fronted * links.road_share * assumed(links, "routing_kmh") ** 2)
    sent = _origins(homes, junction_positions_m(links), rank) + beyond
    trips = link_betweenness(street_graph(links, usable), len(links), sent, homes + beyond, _TRIP_LIMIT_S, shared=True)
    return trips / links.road_share.to_numpy()


def describe_streets(source: MapSource, cell: Cell, roads: pd.DataFrame, buildings: pd.DataFrame) -> pd.DataFrame:
    """The links of `roads`, those of a cell and its halo, with their setting and their place in the network.

    `for_access` marks the streets that are there to reach the buildings on them, not to get somewhere else.
    """

    def is_mapped(points_m: Floats) -> Bools:
        return source.covers(cell, *cell.to_degrees(*points_m.T))

    links = split_into_links(roads)
    near, wide = street_density_km_per_km2(links, cell.box_m(ROUTING_HALO_M), is_mapped)
    links = links.assign(density=wide, urbanity=np.interp(near, _RURAL_AND_URBAN_KM_PER_KM2, (0, 1)))

    open_to_all = ((links.access == "public") & (links.road_class != "service")).to_numpy()
    links["for_access"] = ~(links.main | (open_to_all & (links.road_class == "unclassified")))
    on_main_road = sum_at_junctions(links, links.main) > 0
    # A main road that just stops goes on beyond the data. A side street does if it runs out of the data and past the
    # last buildings; with no buildings at all, the edge is too vague to tell such a street from a cul-de-sac.
    cut_ends = sum_at_junctions(links, open_to_all) == 1
    doubtful = np.flatnonzero(cut_ends & ~on_main_road)
    ends_m = junction_positions_m(links)[doubtful]
    cut_ends[doubtful] = ~is_mapped(ends_m) & far_from_buildings(ends_m, buildings) & (len(buildings) > 0)
    exits = on_main_road | cut_ends

    dwellings, building_count = dwellings_served(links, buildings)
    lane_ratio = links.lanes / (2 * links.road_share * assumed(links, "lanes_each_way"))
    along_roads = smooth_along_roads(
        links,
        trips=_through_trips(links, open_to_all, cut_ends),
        lane_ratio=lane_ratio.clip(*_LANE_RATIOS).where(links.main & ~links.roundabout).fillna(1).to_numpy(),
        expressway=((links.road_class == "trunk") & (links.maxspeed_kmh >= _EXPRESSWAY_KMH)).to_numpy(float),
    )
    return links.assign(
        buildings=building_count,
        dwellings_behind=_dwellings_behind(links, dwellings, exits),
        dead_end=dead_ends(links, open_to_all, exits),
        **along_roads,
    )


def street_density_km_per_km2(
    links: pd.DataFrame, box_m: Sequence[float], is_mapped: Callable[[Floats], Bools]
) -> tuple[Floats, Floats]:
    """Length of street per area near each link and in its wider district, under Gaussian weights.

    Only the mapped part of the box counts as area, so a town does not thin out towards the edge of an extract.
    """
    corner_m = np.array(box_m[:2])
    shape = np.ceil((box_m[2:] - corner_m) / _PIXEL_M).astype(int)
    points_m, link = points_along(links.geometry, _SPACING_M)
    points_on = np.bincount(link)
    pixels = (points_m - corner_m) / _PIXEL_M
    is_street = (links.road_class != "service") & ~links.slip
    # One-way side streets are whole streets; one-way main roads are mostly carriageways.
    street_km = (is_street * np.where(links.main, links.road_share, 1) * links.length_m / 1000 / points_on).to_numpy()
    length_km = np.histogramdd(pixels, [np.arange(size + 1) for size in shape], weights=street_km[link])[0]
    mapped = is_mapped(corner_m + (np.indices(shape).reshape(2, -1).T + 0.5) * _PIXEL_M).reshape(shape)
    covered = np.where(mapped | (length_km > 0), 1.0, 0.0)

    def around_links(raster: Floats, scale_m: float) -> Floats:
        blurred = ndimage.gaussian_filter(raster, scale_m / _PIXEL_M, mode="constant")
        return np.bincount(link, ndimage.map_coordinates(blurred, pixels.T - 0.5, order=1, mode="nearest")) / points_on

    def density(scale_m: float, least_mapped: float) -> Floats:
        area_km2 = np.maximum(around_links(covered, scale_m), least_mapped) * (_PIXEL_M / 1000) ** 2
        return around_links(length_km, scale_m) / area_km2

    return density(_NEAR_M, _LEAST_MAPPED_NEAR), density(_WIDE_M, _LEAST_MAPPED_WIDE)


def smooth_along_roads(links: pd.DataFrame, **columns: Floats) -> dict[str, Floats]:
    """Let values diffuse between main links of one class that meet. Other links keep theirs.

    Traffic does not jump at a turning lane, and drivers do not all take one route.
    Links and their joints form a network of resistors, in which each link leaks towards its own value.
    """
    link = np.arange(len(links))
    kind = np.where(links.main & ~links.slip, pd.factorize(links.road_class)[0], -1 - link)
    joint = len(links) + np.unique(np.r_[links.start, links.end] + 1j * np.r_[kind, kind], return_inverse=True)[1]
    size = joint.max() + 1
    length_m, share = links.length_m.to_numpy(), links.road_share.to_numpy()
    conductance = 2 * share * _SMOOTHING_M**2 / length_m
    joined = sparse.coo_array((np.r_[conductance, conductance], (np.r_[link, link], joint)), (size, size))
    leak = np.pad(share * length_m, (0, size - len(links)))
    solve = splu((laplacian(joined + joined.T) + sparse.diags_array(leak)).tocsc()).solve
    return {name: solve(leak * np.pad(values, (0, size - len(links))))[link] for name, values in columns.items()}
