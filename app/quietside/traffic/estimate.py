"""The traffic on the roads around a cell."""

import numpy as np
import pandas as pd
import shapely

from quietside.osm.grid import Cell
from quietside.osm.layers import ROADS
from quietside.osm.source import MapSource
from quietside.traffic.flows import assign_flows
from quietside.traffic.model import load_model
from quietside.traffic.speeds import speeds_kmh
from quietside.traffic.streets import HALO_M, describe_streets

_ESTIMATES = ("aadt", "heavy_share", "speed_kmh", "heavy_speed_kmh", "aadt_sd_db")


def estimate_traffic(source: MapSource, cell: Cell, buildings: pd.DataFrame, reach_m: float) -> pd.DataFrame:
    """The links (pieces of ways between junctions) within `reach_m` of a cell, on its plane, in a fixed order.

    `buildings` are those within the same reach, with `height_m`; there may be none. The road's own columns gain:

    - `oneway`; such a link's `geometry` and `nodes` run with the traffic;
    - `aadt`, vehicles a day on this line in both directions, and `aadt_sd_db`, the error to expect in 10 lg(aadt);
    - `heavy_share`, of CNOSSOS-EU categories 2 and 3;
    - `speed_kmh` and `heavy_speed_kmh`.
    """
    roads = source.around(cell, ROADS, HALO_M)
    no_links = roads.drop(columns="direction").iloc[:0].assign(oneway=False, **dict.fromkeys(_ESTIMATES, np.nan))
    if roads.empty:
        return no_links
    links = assign_flows(describe_streets(source, cell, roads, buildings), load_model())
    links["speed_kmh"], links["heavy_speed_kmh"] = speeds_kmh(links)
    in_reach = shapely.intersects(links.geometry.to_numpy(), shapely.box(*cell.box_m(reach_m)))
    return links.loc[in_reach, no_links.columns].reset_index(drop=True)
