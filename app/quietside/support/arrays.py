"""Names for the array types of the package, and steps on arrays that many modules take."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Objects = NDArray[np.object_]
Texts = NDArray[np.str_]


def in_chunks(rows: Ints, size: int) -> Iterator[Ints]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def or_none(values: Any, wanted: Any) -> Objects:
    """The values where they are wanted, and None elsewhere."""
    return np.where(wanted, values, np.array(None))


def ranks_in_groups(sizes: Ints) -> tuple[Ints, Ints]:
    """For groups of the given sizes laid end to end, each member's group and its place in it."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    return group, np.arange(len(group)) - (np.cumsum(sizes) - sizes)[group]


def nearest(among: Floats, points: Floats, count: int = 1, within: float = np.inf) -> tuple[Floats, Ints]:
    """`KDTree.query`, on the kind of tree that is quickest if it is asked only once."""
    return KDTree(among, balanced_tree=False, compact_nodes=False).query(points, count, distance_upper_bound=within)
