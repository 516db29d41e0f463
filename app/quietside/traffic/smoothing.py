"""Even out a value along main roads: traffic does not jump at a turning lane, and drivers do not all take one route."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import splu

from quietside.arrays import Floats

_SMOOTHING_M = 300.0


def smooth_along_roads(links: pd.DataFrame, **columns: Floats) -> dict[str, Floats]:
    """Let values diffuse between main links of one class that meet. Other links keep theirs.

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
