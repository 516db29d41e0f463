"""A user's own traffic and buildings, which take the place of OpenStreetMap's and of our estimates."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import shapely

from quietside.arrays import Floats, Ints, Objects
from quietside.osm.grid import Cell

TRAFFIC_COLUMNS = ("aadt", "heavy_share", "speed_kmh")


@dataclass(frozen=True, eq=False)
class Overrides:
    traffic: pd.DataFrame | None = None
    buildings: pd.DataFrame | None = None

    @cached_property
    def key(self) -> str:
        return ""

    def apply_to_buildings(self, buildings: pd.DataFrame, cell: Cell, halo_m: float) -> pd.DataFrame:
        return buildings.assign(users_own=False)

    def apply_to_links(self, links: pd.DataFrame, cell: Cell) -> pd.DataFrame:
        return links.assign(users_traffic=False)


NO_OVERRIDES = Overrides()
