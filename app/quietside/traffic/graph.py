"""The street graph."""

import networkx as nx
import numpy as np
import pandas as pd

from quietside.arrays import Bools
from quietside.traffic.classes import assumed
from quietside.traffic.links import junction_count


def street_graph(links: pd.DataFrame, usable: Bools) -> nx.DiGraph:
    """Every junction, joined by the usable links. An edge holds its `link` (a row number) and its `time_ms`.

    Times are whole numbers, so that equally quick routes tie exactly. Of parallel links the quickest is kept.
    """
    time_ms = np.ceil(3600 * links.length_m / assumed(links, "routing_kmh")).to_numpy(np.int64)
    along = np.column_stack([links.start, links.end, np.arange(len(links)), time_ms])
    usable = usable & (along[:, 0] != along[:, 1])
    edges = np.concatenate([along[usable], along[usable & ~links.oneway.to_numpy()][:, [1, 0, 2, 3]]])
    slowest_first = edges[np.argsort(-edges[:, 3], kind="stable")].tolist()
    graph = nx.DiGraph()
    graph.add_nodes_from(range(junction_count(links)))
    graph.add_edges_from((tail, head, {"link": link, "time_ms": time}) for tail, head, link, time in slowest_first)
    return graph


def merge_exits(links: pd.DataFrame, exits: Bools) -> tuple[pd.DataFrame, int]:
    """The links with all the junctions marked in `exits` (one at least) joined into one; and that one."""
    outside = int(np.argmax(exits))
    merged = np.where(exits, outside, np.arange(len(exits)))
    return links.assign(start=merged[links.start], end=merged[links.end]), outside


def dead_ends(links: pd.DataFrame, usable: Bools, exits: Bools) -> Bools:
    """The links on no route from one exit to another: culs-de-sac, and all that hangs from a single junction."""
    start, end = links.start.to_numpy(), links.end.to_numpy()
    outside = -1
    graph = nx.Graph(np.column_stack([start, end])[usable].tolist())
    graph.add_edges_from((outside, junction) for junction in np.flatnonzero(exits).tolist())
    on_route = np.zeros(len(exits), bool)
    for block in nx.biconnected_components(graph):
        if outside in block:
            on_route[list(block - {outside})] = True
    return ~(usable & on_route[start] & on_route[end] & (start != end))
