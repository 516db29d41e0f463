"""The error near the edge of a map: homes in cut-out parts of Aachen, against the same homes in the whole."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import osmium
import pandas as pd
import shapely

from quietside.exposure.options import Options
from quietside.osm.maps import LEAST_EDGE_M
from training.validation.errors import error_figures
from training.validation.study import Study, as_receivers, levels_db, shuffled_homes

BINS_M = (LEAST_EDGE_M, 250, 500, 750, 1000, 1500, 2000)
CUTS = {
    "west": (5.9, 50.7, 6.087, 50.85),
    "east": (6.087, 50.7, 6.25, 50.85),
    "north": (5.9, 50.77, 6.25, 50.85),
    "south": (5.9, 50.7, 6.25, 50.77),
}
"""Each cut runs straight through the middle of the city."""

_HOMES = 1500


def crop(source: Path, box: tuple[float, float, float, float], target: Path) -> None:
    """Keep the objects with a node in a box, whole, as a download service does."""
    west, south, east, north = box
    inside = osmium.IdTracker()
    item: Any
    draft = target.with_name(f"draft-{target.name}")
    with osmium.BackReferenceWriter(draft, source, overwrite=True, remove_tags=False) as writer:
        for item in osmium.FileProcessor(source):
            if isinstance(item, osmium.osm.Node):
                if west <= item.lon <= east and south <= item.lat <= north:
                    inside.add_node(item.id)
                    writer.add(item)
            elif inside.contains_any_references(item) and (item.is_way() or "building" in item.tags):
                if item.is_way():
                    inside.add_way(item.id)
                writer.add(item)
    draft.replace(target)


def check_edges(study: Study) -> list[dict[str, Any]]:
    """Only homes for which the cut is clearly the nearest edge count."""
    city = study.city("aachen")
    homes = shuffled_homes(city)[:_HOMES]
    whole = study.estimator(city.path).estimate(as_receivers(homes), Options())
    parts = []
    for name, box in CUTS.items():
        if not (path := study.work_dir / f"aachen-{name}.osm.pbf").exists():
            crop(city.path, box, path)
        rows = np.flatnonzero(shapely.contains_xy(shapely.box(*box), *homes.T))
        cut = study.estimator(path).estimate(as_receivers(homes[rows]), Options())
        used = (cut.status == "ok") & (cut.edge_m < whole.edge_m[rows] - LEAST_EDGE_M)
        found_db = np.column_stack([cut.edge_m, levels_db(cut, "lden"), levels_db(whole, "lden")[rows]])
        parts.append(pd.DataFrame(found_db[used], columns=["edge_m", "most", "least", "whole_most", "whole_least"]))
    found = pd.concat(parts).astype(float)
    bins = [(near, far, found[found.edge_m.between(near, far, "left")]) for near, far in pairwise(BINS_M)]
    return [
        {"from_m": near, "to_m": far, "homes": len(part)}
        | {side: error_figures(part[side].to_numpy(), part[f"whole_{side}"].to_numpy()) for side in ("most", "least")}
        for near, far, part in bins
    ]
