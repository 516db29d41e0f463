"""The counted daily flows and their spatial folds.

No count is excluded. Each belongs to the nearest road, and the error is that of 10 lg(flow). `checked` marks the
counts inside the complete part of the map whose street name matches; they are reported beside the whole.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from quietside.osm.grid import Cell

FOLDS = 5
_FOLD_SEED = 0


@dataclass(frozen=True)
class Region:
    """A set of counts and the map that goes with it."""

    name: str
    map_file: str
    centre: Cell
    block_m: float
    has_oneway_tags: bool


CAMBRIDGESHIRE = Region("cambridgeshire", "traffic/cambridgeshire_roads.osm.pbf", Cell.at(0.0, 52.39), 10_000, False)
COPENHAGEN = Region("copenhagen", "osm/copenhagen.osm.pbf", Cell.at(12.57, 55.67), 1000, True)
REGIONS = (CAMBRIDGESHIRE, COPENHAGEN)


def read_counts(data_dir: Path, region: Region) -> pd.DataFrame:
    """A region's counts. Square blocks are shuffled once and dealt to the folds in turn."""
    table = pd.read_csv(data_dir / "traffic" / f"{region.name}_counts.csv")
    position_m = np.column_stack(region.centre.to_metres(table.lon.to_numpy(), table.lat.to_numpy()))
    _, block = np.unique(position_m // region.block_m, axis=0, return_inverse=True)
    return table[["lon", "lat"]].assign(
        region=region.name,
        block=block,
        fold=np.random.default_rng(_FOLD_SEED).permutation(block.max() + 1)[block] % FOLDS,
        checked=table.get("in_dense_bbox", True) & table.get("name_matches", True),
        counted_aadt=table.aadt_veh_day.astype(float),
        counted_heavy_share=table.heavy_pct / 100,
    )
