"""Roundabouts and slip roads, which are seldom counted, take their traffic from the roads that they join."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from quietside.arrays import Bools, Floats, Ints
from quietside.traffic.links import junction_count, sum_at_junctions

_SLIP_SHARE = 0.15


def _groups(links: pd.DataFrame, chosen: Bools) -> Ints:
    """A number for each junction, shared by those that the chosen links connect."""
    size = junction_count(links)
    pairs = links.start.to_numpy()[chosen], links.end.to_numpy()[chosen]
    return connected_components(sparse.coo_array((np.ones(chosen.sum()), pairs), (size, size)), directed=False)[1]


def _slip_aadt(links: pd.DataFrame, aadt: Floats, slip: Bools) -> Floats:
    """A share of the geometric mean of the main roads that a group of slip roads touches, or else of its class."""
    start, end, share = links.start.to_numpy(), links.end.to_numpy(), links.road_share.to_numpy()
    group = _groups(links, slip)
    road = links.main.to_numpy() & ~slip
    roads = np.bincount(group, sum_at_junctions(links, road))[group[start]]
    log_sum = np.bincount(group, sum_at_junctions(links, road * np.log(aadt / share)))[group[end]]
    return 2 * share * _SLIP_SHARE * np.where(roads > 0, np.exp(log_sum / np.maximum(roads, 1)), aadt / share)


def join_up(links: pd.DataFrame, aadt: Floats, heavy_share: Floats) -> tuple[Floats, Floats]:
    """The flows and heavy shares, with those of slip roads and roundabouts replaced.

    Half of the flow on a roundabout's arms enters it, and goes half-way round on average.
    """
    ring = links.roundabout.to_numpy()
    slip = (links.slip & links.main).to_numpy() & ~ring
    aadt = np.where(slip, _slip_aadt(links, aadt, slip), aadt)
    group = _groups(links, ring)
    arms, heavy = (
        np.bincount(group, sum_at_junctions(links, flow * ~ring))[group[links.start]]
        for flow in (aadt, aadt * heavy_share)
    )
    joined = ring & (arms > 0)
    return np.where(joined, arms / 4, aadt), np.where(joined, heavy / np.maximum(arms, 1e-9), heavy_share)
