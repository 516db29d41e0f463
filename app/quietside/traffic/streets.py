"""Describe the streets around a cell: all that the flows are computed from, and nothing that is fitted."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import spsolve

from quietside.arrays import Bools, Floats
from quietside.osm.grid import Cell
from quietside.osm.source import MapSource
from quietside.traffic.betweenness import link_betweenness
from quietside.traffic.classes import assumed
from quietside.traffic.density import street_density_km_per_km2
from quietside.traffic.dwellings import dwellings_by_length, dwellings_served
from quietside.traffic.graph import dead_ends, merge_exits, street_graph
from quietside.traffic.links import junction_positions_m, split_into_links, sum_at_junctions

HALO_M = 5000.0
TRIP_LIMITS_S = (75, 150, 300, 600)
_ACCESS_LIMIT_S = 600
_DENSITY_SCALES_M = (250.0, 1500.0)
_RURAL_AND_URBAN_KM_PER_KM2 = (3.0, 7.0)
_ORIGIN_SQUARE_M = 250.0
_SMOOTHING_M = 300.0


def _dwellings_behind(links: pd.DataFrame, dwellings: Floats, exits: Bools) -> Floats:
    """The dwellings on each side street, and those whose quickest way to an exit runs along it."""
    side_street = ~links.main.to_numpy()
    if not exits.any():
        return dwellings * side_street
    merged, outside = merge_exits(links, exits)
    graph = street_graph(merged, side_street & (links.access != "bus").to_numpy())
    homes = sum_at_junctions(links, dwellings * side_street / 2)[: len(graph)]
    passing = link_betweenness(graph, len(links), np.arange(len(graph)) == outside, homes, [_ACCESS_LIMIT_S])[:, 0]
    return np.maximum(dwellings, passing + dwellings / 2) * side_street


def _origins(dwellings: Floats, positions_m: Floats, rank: Floats) -> Floats:
    """The dwellings of each small square, gathered on its junction of highest rank. This bounds the work in a city."""
    order = np.argsort(-rank, kind="stable")
    squares = (positions_m[order] // _ORIGIN_SQUARE_M) @ np.array([1, 1j])
    _, first, square = np.unique(squares, return_index=True, return_inverse=True)
    return np.bincount(order[first][square], dwellings[order], len(dwellings))


def _smoothed_along_roads(links: pd.DataFrame, values: Floats) -> Floats:
    """Let values on main roads diffuse along links of the same class, since drivers do not all take one route."""
    ends = np.r_[links.start, links.end].astype(np.int64)
    kind = np.where(links.main & ~links.slip, pd.factorize(links.road_class)[0], -1 - np.arange(len(links)))
    joint = np.unique(ends + 1j * np.r_[kind, kind], return_inverse=True)[1]
    start, end = joint.reshape(2, -1)
    length_m, share = links.length_m.to_numpy(), links.road_share.to_numpy()
    link = np.arange(len(links))
    # Links and their joints form a network of resistors, in which each link leaks towards its own value.
    conductance = np.tile(2 * share * _SMOOTHING_M**2 / length_m, 2)
    size = len(links) + joint.max() + 1
    joined = sparse.coo_array((conductance, (np.r_[link, link], len(links) + np.r_[start, end])), (size, size))
    leak = np.pad(share * length_m, (0, size - len(links)))
    system = sparse.csgraph.laplacian(joined + joined.T) + sparse.diags_array(leak)
    pulled = leak[:, None] * np.pad(values, ((0, size - len(links)), (0, 0)))
    return np.maximum(0, spsolve(system.tocsc(), pulled).reshape(size, -1)[: len(links)])


def describe_streets(source: MapSource, cell: Cell, roads: pd.DataFrame, buildings: pd.DataFrame) -> pd.DataFrame:
    """The links of `roads`, those of a cell and its halo, with their setting and their place in the network."""
    box_m = cell.box_m(HALO_M)

    def is_mapped(points_m: Floats) -> Bools:
        in_box = ((points_m >= box_m[:2]) & (points_m <= box_m[2:])).all(axis=1)
        return in_box & (source.edge_m(cell, *cell.to_degrees(*points_m.T)) > 0)

    links = split_into_links(roads)
    near, wide = street_density_km_per_km2(links, box_m, is_mapped, _DENSITY_SCALES_M).T
    links = links.assign(near_density=near, wide_density=wide)
    links["urbanity"] = np.interp(near, _RURAL_AND_URBAN_KM_PER_KM2, (0, 1))

    open_to_all = ((links.access == "public") & (links.road_class != "service")).to_numpy()
    positions_m = junction_positions_m(links)
    on_main_road = sum_at_junctions(links, links.main.to_numpy()) > 0
    loose_end = sum_at_junctions(links, open_to_all) == 1
    cut_end = loose_end & on_main_road
    cut_end[loose_end & ~on_main_road] = ~is_mapped(positions_m[loose_end & ~on_main_road])
    exits = on_main_road | cut_end

    dwellings, links["buildings"] = dwellings_served(links, buildings)
    links["dwellings_behind"] = _dwellings_behind(links, dwellings, exits)
    links["dead_end"] = dead_ends(links, open_to_all, exits) & ~links.main

    beyond = (open_to_all * links.road_share * assumed(links, "dwellings_beyond")).to_numpy()
    homes = sum_at_junctions(links, open_to_all * dwellings_by_length(links) / 2)
    outside = cut_end * sum_at_junctions(links, beyond)
    fronted = open_to_all & ~links.slip & (links.road_class != "motorway")
    rank = sum_at_junctions(links, (fronted * links.road_share * assumed(links, "routing_kmh") ** 2).to_numpy())
    sent = _origins(homes, positions_m, rank) + outside
    graph = street_graph(links, open_to_all)
    for name, shared in (("trips", True), ("pairs", False)):
        trips = link_betweenness(graph, len(links), sent, homes + outside, TRIP_LIMITS_S, shared=shared)
        trips = trips / links.road_share.to_numpy()[:, None]
        links[[f"raw_{name}_{limit_s}s" for limit_s in TRIP_LIMITS_S]] = trips
        links[[f"{name}_{limit_s}s" for limit_s in TRIP_LIMITS_S]] = _smoothed_along_roads(links, trips)
    return links
