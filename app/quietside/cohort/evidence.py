"""The two sheets of evidence, and the overlaps, as a graph of indicators, concepts and outcomes."""

from difflib import get_close_matches
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from quietside.cohort.correlation import FACADE_INDICATORS
from quietside.indicators.catalogue import Indicator
from quietside.support.errors import InputError, LimitError
from quietside.tables import read_table
from quietside.tables.columns import find_column
from quietside.tables.findings import Sheet
from quietside.tables.numbers import clean_text, parse_numbers
from quietside.tables.variables import refuse_shifted_rows

MAX_NODES = 2000

_INDICATOR_COLUMNS = (
    Indicator("indicator", "", "Its name. Add rows for other exposures, and delete those that you do not consider."),
    Indicator("concept", "", "What it is an indicator for, such as sleep disturbance. It may stay empty."),
    Indicator("representativeness", "", "How well it stands for that concept, from 0 to 1."),
    Indicator("obtained", "", "calculated or measured."),
    Indicator("open_data", "", "Whether open data is all that it needs: yes or no."),
)
_RELATIONSHIP_COLUMNS = (
    Indicator("indicator", "", "A name from the sheet of indicators."),
    Indicator("related_to", "", "Another such name, or else an outcome."),
    Indicator("strength", "", "How important the relationship is, from 0 to 1. 0 also rules out an overlap."),
    Indicator("confidence", "", "How certain it is, from 0 to 1."),
    Indicator("evidence", "", "Its source."),
)
_MEANINGS = {"related_to": ("related_to", "outcome", "effect"), "evidence": ("evidence", "source")}


def nodes_of_kind(graph: nx.Graph, wanted: str) -> list[str]:
    return [node for node, kind in graph.nodes(data="kind") if kind == wanted]


def empty_sheets() -> dict[str, Sheet]:
    indicators = pd.DataFrame({"indicator": FACADE_INDICATORS, "obtained": "calculated", "open_data": "yes"})
    return {
        name: Sheet(table.reindex(columns=[column.name for column in columns]), columns)
        for name, table, columns in (
            ("indicators", indicators, _INDICATOR_COLUMNS),
            ("relationships", pd.DataFrame(), _RELATIONSHIP_COLUMNS),
        )
    }


def _read(
    path: Path, texts: tuple[str, ...], numbers: tuple[str, ...], needed: tuple[str, ...], least: float = 0
) -> pd.DataFrame:
    """Rows count from 1. A column that is not `needed` may be absent."""
    frame, table = read_table(path), {}
    refuse_shifted_rows(frame)
    for name in (*texts, *numbers):
        cells = find_column(frame, _MEANINGS.get(name, [name]))
        if cells is None and name in needed:
            source = "`study correlate` writes it as OUT.overlap" if "rho" in needed else "`study template` writes it"
            raise InputError(f"'{path.name}' has no column `{name}`, so it is not the table that is meant. {source}.")
        cells = pd.Series("", frame.index) if cells is None else cells
        if name in texts:
            table[name] = clean_text(
                cells.astype("str").str.normalize("NFKC").str.replace(r"[\x00-\x1f]", " ", regex=True)
            )
            continue
        table[name], unreadable = parse_numbers(cells, thousands=False)
        if (wrong := unreadable | (table[name] < least) | (table[name] > 1)).any():
            raise InputError(f"Row {wrong.argmax() + 1} of '{path.name}': `{name}` must be a number from {least} to 1.")
    return pd.DataFrame(table).set_axis(np.arange(len(frame)) + 1)


class _Builder:
    """Names match in any case, and keep their first spelling."""

    def __init__(self) -> None:
        self.graph = nx.Graph()
        self._spelling: dict[str, str] = {}

    def node(self, name: str, kind: str) -> str:
        """A concept may share its name with an outcome, so its node has a prefix."""
        key = f"concept: {name}" if kind == "concept" else name
        node = self._spelling.setdefault(key.casefold(), key)
        if node not in self.graph:
            if len(self.graph) == MAX_NODES:
                raise LimitError(f"The graph has more than {MAX_NODES:,} indicators, concepts and outcomes.")
            self.graph.add_node(node, kind=kind, label=name)
        return node

    def indicator(self, name: str) -> str | None:
        node = self._spelling.get(name.casefold())
        return node if node and self.graph.nodes[node]["kind"] == "indicator" else None

    def add_indicators(self, path: Path) -> None:
        table = _read(path, ("indicator", "concept", "obtained", "open_data"), ("representativeness",), ("indicator",))
        for row in table.itertuples():
            if not row.indicator or bool(row.concept) == np.isnan(row.representativeness):
                raise InputError(
                    f"Row {row.Index} of '{path.name}' needs an `indicator`, and with a `concept` its "
                    "`representativeness`."
                )
            node = self.node(row.indicator, "indicator")
            self.graph.nodes[node].update(obtained=row.obtained, open_data=row.open_data)
            if row.representativeness > 0:
                self.graph.add_edge(
                    node, self.node(row.concept, "concept"), kind="concept", weight=row.representativeness
                )

    def add_overlaps(self, path: Path, least: float) -> None:
        table = _read(path, ("indicator", "other"), ("rho",), ("other", "indicator", "rho"), least=-1)
        pairs = [((self.indicator(row.indicator), self.indicator(row.other)), row.rho) for row in table.itertuples()]
        if not any(all(ends) for ends, _ in pairs):
            raise InputError(f"No pair in '{path.name}' is of two indicators in the sheet. Name them alike in both.")
        for ends, rho in pairs:
            if all(ends) and ends[0] != ends[1] and abs(rho) >= least and rho:
                self.graph.add_edge(*ends, kind="overlap", weight=abs(rho), rho=rho)

    def add_relationships(self, path: Path) -> None:
        """They replace overlaps. Of several rows for one pair, the weightiest counts."""
        needed = ("indicator", "related_to", "strength", "confidence")
        table = _read(path, ("indicator", "related_to", "evidence"), ("strength", "confidence"), needed)
        names = nodes_of_kind(self.graph, "indicator")
        for row in (
            table.assign(weight=table.strength * table.confidence).sort_values("weight", kind="stable").itertuples()
        ):
            where, one = f"Row {row.Index} of '{path.name}'", self.indicator(row.indicator)
            if np.isnan(row.weight) or not row.related_to or row.related_to.casefold() == row.indicator.casefold():
                raise InputError(f"{where} needs two different names, a `strength` and a `confidence`.")
            typed = row.related_to.casefold()
            resembles = get_close_matches(typed, names, 1, 0.9) or self.indicator(f"{typed}_most")
            misspelt = resembles and not self.indicator(typed)
            if one is None or misspelt:
                name = row.indicator if one is None else row.related_to
                hint = "".join(f" Is it '{near}'?" for near in get_close_matches(name.casefold(), names, 1))
                raise InputError(f"{where}: '{name}' is not in the sheet of indicators.{hint}")
            other = self.node(row.related_to, "outcome")
            self.graph.remove_edges_from([(one, other)])
            facts = {name: getattr(row, name) for name in ("weight", "strength", "confidence", "evidence")}
            self.graph.add_edge(one, other, kind="evidence", **facts)


def read_evidence(indicators: Path, relationships: Path, overlap: Path | None, least_overlap: float) -> nx.Graph:
    """Nodes have a `kind` and a `label`, and links a `kind` and a `weight`, which is 0 for evidence of none."""
    builder = _Builder()
    builder.add_indicators(indicators)
    if overlap:
        builder.add_overlaps(overlap, least_overlap)
    builder.add_relationships(relationships)
    if not builder.graph.number_of_edges():
        raise InputError("Nothing is linked yet. Fill in the relationships, or pass --overlap.")
    return builder.graph
