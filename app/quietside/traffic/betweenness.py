"""Edge betweenness bounded by travel time, by the algorithm of Brandes (2001)."""

import heapq
from collections.abc import Sequence

import networkx as nx
import numpy as np

from quietside.arrays import Floats, Ints
from quietside.compiled import compiled

_UNREACHED = 2**62


@compiled
def _accumulate(
    first_edge: Ints, heads: Ints, times_ms: Ints, sent: Floats, attraction: Floats, limits_ms: Ints, shared: bool
) -> Floats:
    flows = np.zeros((len(heads), len(limits_ms)))
    arrival_ms = np.full(len(sent), _UNREACHED)
    routes = np.zeros(len(sent))
    onward_per_route = np.zeros((len(sent), len(limits_ms)))
    settled = np.empty(len(sent), np.int64)
    longest_ms = limits_ms.max()
    for origin in np.flatnonzero(sent):
        arrival_ms[origin], routes[origin] = 0, 1.0
        in_reach = np.zeros(len(limits_ms))
        count = 0
        queue = [(0, origin)]
        while queue:
            now_ms, node = heapq.heappop(queue)
            if now_ms > arrival_ms[node]:
                continue
            settled[count] = node
            count += 1
            for limit in range(len(limits_ms)):
                in_reach[limit] += attraction[node] * (now_ms <= limits_ms[limit])
            for edge in range(first_edge[node], first_edge[node + 1]):
                head, then_ms = heads[edge], now_ms + times_ms[edge]
                if then_ms == arrival_ms[head]:
                    routes[head] += routes[node]
                elif then_ms < arrival_ms[head] and then_ms <= longest_ms:
                    arrival_ms[head], routes[head] = then_ms, routes[node]
                    heapq.heappush(queue, (then_ms, head))

        trips = sent[origin] / (np.maximum(in_reach, 1e-9) if shared else np.ones(len(limits_ms)))
        for node in settled[:count][::-1]:
            for limit in range(len(limits_ms)):
                ending = trips[limit] * attraction[node] * (arrival_ms[node] <= limits_ms[limit])
                onward_per_route[node, limit] = ending / routes[node]
            for edge in range(first_edge[node], first_edge[node + 1]):
                if arrival_ms[node] + times_ms[edge] == arrival_ms[heads[edge]]:
                    for limit in range(len(limits_ms)):
                        flows[edge, limit] += routes[node] * onward_per_route[heads[edge], limit]
                        onward_per_route[node, limit] += onward_per_route[heads[edge], limit]
        arrival_ms[settled[:count]] = _UNREACHED
    return flows


def link_betweenness(
    graph: nx.DiGraph,
    link_count: int,
    sent: Floats,
    attraction: Floats,
    limits_s: Sequence[float],
    *,
    shared: bool = False,
) -> Floats:
    """Trips over each link of a street graph, as [link, limit]; those slower than the limit are not made.

    `sent[a] * attraction[b]` trips go from junction a to b, divided equally among the quickest routes. With weights of
    1 and no limit, this is `networkx.edge_betweenness_centrality`, not normalised. With `shared`, junction a sends
    `sent[a]` trips in all, shared among the junctions in reach by their attraction.
    """
    edges = [(tail, head, edge["time_ms"], edge["link"]) for tail, head, edge in graph.edges(data=True)]
    table = np.array(edges, np.int64).reshape(-1, 4)
    tails, heads, times_ms, link = np.ascontiguousarray(table[np.argsort(table[:, 0], kind="stable")].T)
    first_edge = np.searchsorted(tails, np.arange(len(graph) + 1))
    limits_ms = np.rint(1000 * np.array(limits_s)).astype(np.int64)
    flows = np.zeros((link_count, len(limits_s)))
    weights = np.array(sent, float), np.array(attraction, float)
    np.add.at(flows, link, _accumulate(first_edge, heads, times_ms, *weights, limits_ms, shared))
    return flows
