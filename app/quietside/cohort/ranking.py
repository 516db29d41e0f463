"""Which indicators are central in a knowledge graph, and which lie near an outcome."""

from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from quietside.cohort.evidence import nodes_of_kind
from quietside.indicators.catalogue import Indicator
from quietside.support.arrays import Floats
from quietside.support.errors import InputError
from quietside.support.files import atomic_write
from quietside.tables.columns import quoted
from quietside.tables.findings import MAIN, Findings, Sheet

_INDICATOR = Indicator("indicator", "", "Its name in the sheet of indicators.")
_RANK_COLUMNS = (
    Indicator("rank", "", "By centrality, from 1."),
    _INDICATOR,
    Indicator("centrality", "", "The sum of its closeness to each outcome or, if there is none, to every other node."),
    Indicator("evidence", "", "The sum of the weights of its own links to those outcomes."),
    Indicator("pagerank", "", "Its weighted PageRank in the whole graph, which favours those that overlap with many."),
    Indicator("links", "", "How many links it has."),
)
_NEAR_COLUMNS = (
    Indicator("outcome", "", "Its name in the sheet of relationships."),
    _INDICATOR,
    Indicator("steps", "", "1 for a link of its own, and 2 for one through another indicator."),
    Indicator("via", "", "The other indicator of the weightiest such way."),
    Indicator("weight", "", "The product of the weights along the way."),
)
_COLOURS = {"indicator": "#56b4e9", "concept": "#bbbbbb", "outcome": "#d55e00"}
_MOST_DRAWN = 70
_OVERLAPS_DRAWN = 3


def _without_denials(graph: nx.Graph) -> nx.Graph:
    return nx.subgraph_view(graph, filter_edge=lambda one, other: graph[one][other]["weight"] > 0).copy()


def _centrality(graph: nx.Graph, linked: nx.Graph, targets: list[str]) -> pd.Series:
    """Harmonic centrality, with each link 1 / weight long. `linked` is the graph without its denials.

    Evidence on a pair counts in place of any way around it, and no way passes through another outcome.
    """
    centrality, outcomes = pd.Series(0.0, list(graph)), set(nodes_of_kind(graph, "outcome"))
    for target in targets:
        within = nx.restricted_view(linked, outcomes - {target}, [])
        lengths = nx.single_source_dijkstra_path_length(within, target, weight=lambda *link: 1 / link[2]["weight"])
        closeness = {node: 1 / length for node, length in lengths.items() if length}
        closeness |= {node: link["weight"] for node, link in graph[target].items() if link["kind"] == "evidence"}
        centrality = centrality.add(pd.Series(closeness, dtype=float), fill_value=0.0)
    return centrality


def _near(graph: nx.Graph, outcomes: list[str]) -> pd.DataFrame:
    ways = []
    for outcome in outcomes:
        for first, link in graph[outcome].items():
            ways.append((outcome, first, 1, None, link["weight"]))
            onward = ((node, on) for node, on in graph[first].items() if graph.nodes[node]["kind"] == "indicator")
            ways += [(outcome, node, 2, first, link["weight"] * on["weight"]) for node, on in onward]
    table = pd.DataFrame(ways, columns=[column.name for column in _NEAR_COLUMNS]).astype({"via": "str"})
    table = table.sort_values(
        ["outcome", "steps", "weight", "indicator", "via"], ascending=[True, True, False, True, True]
    )
    return table.drop_duplicates(["outcome", "indicator"]).query("weight > 0").round(4)


def _ways_to(graph: nx.Graph, near: pd.DataFrame) -> nx.Graph:
    return graph.edge_subgraph(zip(near.indicator, near.via.fillna(near.outcome), strict=True))


def _outline(graph: nx.Graph, indicators: pd.Series) -> nx.Graph:
    """Nearly all indicators overlap, so only each one's strongest overlaps are drawn."""
    links = []
    for name in indicators:
        overlaps = [other for other, link in graph[name].items() if link["kind"] == "overlap"]
        weaker = sorted(overlaps, key=lambda other: graph[name][other]["weight"])[:-_OVERLAPS_DRAWN]
        links += [(name, other) for other in graph[name] if other not in weaker]
    return graph.edge_subgraph(links)


def rank_indicators(graph: nx.Graph, outcome: str | None = None) -> Findings:
    every = nodes_of_kind(graph, "outcome")
    outcomes = [name for name in every if outcome is None or name.casefold() == outcome.strip().casefold()]
    if outcome and not outcomes:
        raise InputError(f"The relationships have no outcome '{outcome}'. They have {quoted(every) or 'none'}.")
    names, linked = nodes_of_kind(graph, "indicator"), _without_denials(graph)
    ranks = pd.DataFrame(
        {
            "indicator": names,
            "centrality": _centrality(graph, linked, outcomes or list(graph))[names].to_numpy(),
            "evidence": [
                sum(graph[name][one]["weight"] for one in outcomes if one in graph[name]) * 1.0 for name in names
            ],
            "pagerank": pd.Series(nx.pagerank(linked, max_iter=1000))[names].to_numpy(),
            "links": [linked.degree[name] for name in names],
        }
    )
    ranks = ranks.round(4).sort_values(["centrality", "indicator"], ascending=[False, True])
    ranks.insert(0, "rank", ranks.centrality.rank(method="min", ascending=False).astype(int))
    near = _near(graph, outcomes)
    shown = _ways_to(linked, near[:_MOST_DRAWN]) if outcome else _outline(linked, ranks.indicator[:_MOST_DRAWN])
    note = f"Outcomes: {quoted(every)}." if every else "No outcome is linked, so the ranks say nothing about health."
    title = f"Within two steps of {outcomes[0]}" if outcome else "The knowledge graph"
    draw = partial(_draw, shown, ranks[:20], title)
    return Findings(
        {MAIN: Sheet(ranks, _RANK_COLUMNS), "near": Sheet(near, _NEAR_COLUMNS)}, draw, {"outcomes": outcomes}, [note]
    )


def write_graphml(graph: nx.Graph, path: Path) -> None:
    with atomic_write(path) as draft:
        nx.write_graphml(graph, draft, named_key_ids=True)


def _bowed(one: Floats, other: Floats) -> Floats:
    """A curve that bends inwards, so that a link between neighbours on the circle can be seen."""
    along = np.linspace(0, 1, 30)[:, np.newaxis]
    return (1 - along) ** 2 * one + along * (1 - along) * 0.6 * (one + other) + along**2 * other


def _draw(graph: nx.Graph, ranks: pd.DataFrame, title: str, figure: Figure) -> None:
    """Nodes stand on a circle, where no name can hide another, with those that are closely linked side by side."""
    figure.set_size_inches(15, 9.5)
    web, bars = figure.subplots(1, 2, width_ratios=[3, 1])
    groups = nx.community.louvain_communities(graph, seed=0) if graph.number_of_edges() else [set(graph)]
    order = [node for group in sorted(map(sorted, groups)) for node in group]
    degrees = dict(zip(order, np.linspace(0, 360, len(order), endpoint=False), strict=True))
    places = {node: np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))]) for node, angle in degrees.items()}
    for kind, colour, width in (("overlap", "#b5b5b5", 0.6), ("concept", "#888888", 2), ("evidence", "#d55e00", 5)):
        if links := [link for link in graph.edges(data=True) if link[2]["kind"] == kind]:
            curves = [_bowed(places[one], places[other]) for one, other, _ in links]
            widths = [0.3 + width * link["weight"] for *_, link in links]
            web.add_collection(LineCollection(curves, linewidths=widths, colors=colour, label=kind))
    for node, angle in degrees.items():
        kind, on_left = graph.nodes[node]["kind"], 90 < angle < 270
        web.plot(*places[node], "o", color=_COLOURS[kind], markersize=8, zorder=3)
        style = {"ha": "right" if on_left else "left", "weight": "bold" if kind == "outcome" else "normal"}
        web.text(
            *1.04 * places[node],
            node[:30],
            rotation=angle + 180 * on_left,
            rotation_mode="anchor",
            va="center",
            size=8,
            **style,
        )
    web.set(title=title, xlim=(-1.5, 1.5), ylim=(-1.5, 1.5), aspect="equal")
    web.set_axis_off()
    if graph.number_of_edges():
        web.legend(loc="lower left")
    bars.barh(range(len(ranks)), ranks.centrality, color=_COLOURS["indicator"])
    bars.set_yticks(range(len(ranks)), [name[:30] for name in ranks.indicator])
    bars.set(title="The most central indicators", ylim=(len(ranks) - 0.5, -0.5))
