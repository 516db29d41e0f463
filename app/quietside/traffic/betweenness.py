"""The street graph: its dead ends, and edge betweenness bounded by travel time."""

import heapq
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import depth_first_order

from quietside.support.arrays import Bools, Floats, Ints
from quietside.support.compiled import compiled

_UNREACHED = 2**62


class Edges(NamedTuple):
    """The directions in which links can be driven. Times are whole numbers, so that equally quick routes tie."""

    tail: Ints
    head: Ints
    time_ms: Ints
    link: Ints

    def reversed(self) -> "Edges":
        return self._replace(tail=self.head, head=self.tail)


def street_edges(links: pd.DataFrame, usable: Bools, speed_kmh: pd.Series) -> Edges:
    """Of parallel links the quickest is kept."""
    time_ms = np.ceil(3600 * links.length_m / speed_kmh).to_numpy(np.int64)
    along = np.column_stack([links.start, links.end, time_ms, np.arange(len(links))])
    usable = usable & (along[:, 0] != along[:, 1])
    edges = np.concatenate([along[usable], along[usable & ~links.oneway.to_numpy()][:, [1, 0, 2, 3]]])
    edges = edges[np.lexsort(edges.T[::-1])]
    return Edges(*edges[np.diff(edges[:, :2], axis=0, prepend=-1).any(axis=1)].T)


def merge_exits(links: pd.DataFrame, exits: Bools) -> tuple[pd.DataFrame, int]:
    """The links with all the junctions marked in `exits` (one at least) joined into one; and that one."""
    outside = int(np.argmax(exits))
    merged = np.where(exits, outside, np.arange(len(exits)))
    return links.assign(start=merged[links.start], end=merged[links.end]), outside


@compiled
def _in_block_with_root(order: Ints, parent: Ints, first_edge: Ints, heads: Ints) -> Bools:
    """Of a depth-first tree, by the low points of Hopcroft and Tarjan (1973, doi:10.1145/362248.362272)."""
    rank, in_block = np.zeros(len(parent), np.int64), np.zeros(len(parent), np.bool_)
    for place, node in enumerate(order):
        rank[node] = place
    low = rank.copy()
    for node in order[:0:-1]:
        for edge in range(first_edge[node], first_edge[node + 1]):
            low[node] = min(low[node], rank[heads[edge]])
        low[parent[node]] = min(low[parent[node]], low[node])
    for node in order[1:]:
        in_block[node] = parent[node] == order[0] or (in_block[parent[node]] and low[node] < rank[parent[node]])
    return in_block


def dead_ends(links: pd.DataFrame, usable: Bools, exits: Bools) -> Bools:
    """The links on no route from one exit to another: culs-de-sac, and all that hangs from a single junction."""
    start, end, outside = links.start.to_numpy(), links.end.to_numpy(), len(exits)
    tails, heads = np.r_[start[usable], np.flatnonzero(exits)], np.r_[end[usable], np.full(exits.sum(), outside)]
    graph = sparse.csr_array((np.ones(2 * len(tails)), (np.r_[tails, heads], np.r_[heads, tails])), (outside + 1,) * 2)
    order, parent = depth_first_order(graph, outside)
    on_route = _in_block_with_root(order, parent, graph.indptr, graph.indices)
    return ~(usable & on_route[start] & on_route[end] & (start != end))


@compiled
def _accumulate(
    first_edge: Ints, heads: Ints, times_ms: Ints, sent: Floats, attraction: Floats, limit_ms: int, shared: bool
) -> Floats:
    """The algorithm of Brandes (2001, doi:10.1080/0022250X.2001.9990249), with weights on origins and destinations."""
    flows = np.zeros(len(heads))
    arrival_ms = np.full(len(sent), _UNREACHED)
    routes = np.zeros(len(sent))
    trips_per_route = np.zeros(len(sent))
    settled = np.empty(len(sent), np.int64)
    for origin in np.flatnonzero(sent):
        arrival_ms[origin], routes[origin] = 0, 1.0
        count, in_reach = 0, 0.0
        queue = [np.int64(origin)]  # the time of arrival in the upper bits, and the junction in the lower
        while queue:
            now_ms, node = queue[0] >> 32, queue[0] & 0xFFFFFFFF
            heapq.heappop(queue)
            if now_ms > arrival_ms[node]:
                continue
            settled[count] = node
            count += 1
            in_reach += attraction[node]
            for edge in range(first_edge[node], first_edge[node + 1]):
                head, then_ms = heads[edge], now_ms + times_ms[edge]
                if then_ms == arrival_ms[head]:
                    routes[head] += routes[node]
                elif then_ms < arrival_ms[head] and then_ms <= limit_ms:
                    arrival_ms[head], routes[head] = then_ms, routes[node]
                    heapq.heappush(queue, then_ms << 32 | head)

        trips = sent[origin] / in_reach if shared and in_reach > 0 else sent[origin]
        for node in settled[:count][::-1]:
            trips_per_route[node] = trips * attraction[node] / routes[node]
            for edge in range(first_edge[node], first_edge[node + 1]):
                if arrival_ms[node] + times_ms[edge] == arrival_ms[heads[edge]]:
                    flows[edge] += routes[node] * trips_per_route[heads[edge]]
                    trips_per_route[node] += trips_per_route[heads[edge]]
        for node in settled[:count]:
            arrival_ms[node] = _UNREACHED
    return flows


def link_betweenness(
    edges: Edges, link_count: int, sent: Floats, attraction: Floats, limit_s: float, *, shared: bool = False
) -> Floats:
    """Trips over each link; those slower than the limit are not made.

    `sent[a] * attraction[b]` trips go from junction a to b, divided equally among the quickest routes. With weights of
    1 and no limit, this is `networkx.edge_betweenness_centrality`, not normalised. With `shared`, junction a sends
    `sent[a]` trips in all, shared among the junctions in reach by their attraction.
    """
    tails, heads, times_ms, link = (column[np.argsort(edges.tail, kind="stable")] for column in edges)
    first_edge = np.searchsorted(tails, np.arange(len(sent) + 1))
    weights = np.array(sent, float), np.array(attraction, float)
    flows = _accumulate(first_edge, heads, times_ms, *weights, round(1000 * limit_s), shared)
    return np.bincount(link, flows, link_count).astype(float)
