"""Describe the streets around a cell: all that the flows are computed from, and nothing that is fitted."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from quietside.arrays import Bools, Floats
from quietside.osm.grid import Cell
from quietside.osm.source import MapSource
from quietside.traffic.betweenness import link_betweenness
from quietside.traffic.classes import assumed
from quietside.traffic.density import street_density_km_per_km2
from quietside.traffic.dwellings import dwellings_by_length, dwellings_served, far_from_buildings
from quietside.traffic.graph import dead_ends, merge_exits, street_graph
from quietside.traffic.links import junction_positions_m, split_into_links, sum_at_junctions
from quietside.traffic.smoothing import smooth_along_roads

HALO_M = 5000.0
_TRIP_LIMIT_S = 300
_ACCESS_LIMIT_S = 600
_RURAL_AND_URBAN_KM_PER_KM2 = (3.0, 7.0)
_ORIGIN_SQUARE_M = 250.0
_LANE_RATIOS = (0.5, 2.0)
_EXPRESSWAY_KMH = 105.0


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
    near, wide = street_density_km_per_km2(links, cell.box_m(HALO_M), is_mapped)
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
