"""All the maps at hand, and which of them answers for a place."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from quietside.arrays import Floats, Objects
from quietside.bundled import SAMPLE_EXTRACTS
from quietside.osm.extract import Extract
from quietside.osm.grid import Cell
from quietside.osm.library import Library

LEAST_EDGE_M = 100.0
"""Nearer to the edge of its data than this, a place counts as outside."""


class Atlas:
    """Files named for this run go first, then the added extracts, then the sample."""

    def __init__(self, library: Library, files: Sequence[Path] = (), *, sample: bool = False) -> None:
        self._library = library
        self._named = [library.open(path) for path in files]
        self._sample = [library.open(path) for path in SAMPLE_EXTRACTS if sample]

    def tiers(self) -> list[list[Extract]]:
        """The extracts as they are now, by precedence. The order in which they were named has no effect."""
        tiers = (self._named, self._library.added(), self._sample)
        return [sorted(tier, key=lambda extract: extract.key) for tier in tiers]

    def extracts(self) -> list[Extract]:
        return list({extract.key: extract for tier in self.tiers() for extract in tier}.values())


def choose_sources(tiers: list[list[Extract]], cell: Cell, lon: Floats, lat: Floats) -> tuple[Objects, Floats]:
    """For points of a cell: the source, or None, and the distance to its edge. In a tier the farthest edge wins."""
    source, edge_m = np.full(len(lon), None, object), np.zeros(len(lon))
    for tier in tiers:
        undecided = np.flatnonzero(edge_m < LEAST_EDGE_M)
        for extract in tier:
            offered_m = extract.edge_m(cell, lon[undecided], lat[undecided])
            better = offered_m > edge_m[undecided]
            source[undecided[better]], edge_m[undecided[better]] = extract, offered_m[better]
    source[edge_m < LEAST_EDGE_M] = None
    return source, edge_m
