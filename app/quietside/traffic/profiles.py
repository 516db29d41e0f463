"""Spread a daily flow over the hours and the CNOSSOS-EU vehicle categories."""

import numpy as np
from numpy.typing import ArrayLike

from quietside.arrays import Floats
from quietside.traffic.model import load_model

LONG_DISTANCE_HIGHWAYS = ("motorway", "motorway_link", "trunk", "trunk_link")


def hourly_shares() -> Floats:
    """The share of each category's daily flow that passes in each hour, as [24, 3]. Each column sums to 1."""
    shares = np.array(load_model().hourly_shares)
    return shares / shares.sum(axis=0)


def daily_flows(aadt: ArrayLike, heavy_share: ArrayLike, highway: ArrayLike) -> Floats:
    """Vehicles a day of categories 1, 2 and 3, as [road, 3]."""
    category_3 = load_model().category_3_share
    long_distance = np.isin(np.asarray(highway, object), LONG_DISTANCE_HIGHWAYS)
    heavy, heaviest = np.asarray(heavy_share), np.where(long_distance, category_3["highway"], category_3["street"])
    return np.asarray(aadt)[:, None] * np.column_stack([1 - heavy, heavy * (1 - heaviest), heavy * heaviest])


def hourly_flows(aadt: ArrayLike, heavy_share: ArrayLike, highway: ArrayLike) -> Floats:
    """Vehicles an hour of categories 1, 2 and 3, as float32 [road, 24, 3]."""
    return (daily_flows(aadt, heavy_share, highway)[:, None, :] * hourly_shares()).astype(np.float32)
