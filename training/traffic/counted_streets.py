"""The streets around every count, described cell by cell exactly as the product does it."""

import hashlib
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from quietside.osm import heights
from quietside.osm.grid import Cell, cell_ids
from quietside.osm.layers import BUILDINGS, ROADS
from quietside.osm.source import MapSource
from quietside.support.arrays import Ints, Objects
from quietside.support.compiled import source_digest
from quietside.traffic.flows import assign_flows
from quietside.traffic.links import sum_at_junctions
from quietside.traffic.model import TrafficModel
from quietside.traffic.streets import ROUTING_HALO_M, describe_streets
from training.traffic.carriageways import WithCarriageways, other_carriageway
from training.traffic.counts import Region

REACH_M = 1500.0
_NEAR_COUNT_M = 200.0
_WHOLE_REGION_M = 60_000.0


@dataclass(frozen=True)
class CountedStreets:
    """Counts, the links of the cells that hold them, and which links each count covers."""

    counts: pd.DataFrame
    links: pd.DataFrame
    """Each cell has junction numbers of its own, so the cells are separate networks."""
    crossings: pd.DataFrame
    """Row numbers of a `count` and a `link`. A count on a dual carriageway has two rows, the nearer first."""

    def crossed_links(self) -> pd.DataFrame:
        return self.links.iloc[self.crossings.link]

    def nearest_links(self) -> pd.DataFrame:
        return self.links.iloc[self.crossings.groupby("count").link.first()].reset_index(drop=True)

    def predict(self, model: TrafficModel) -> pd.DataFrame:
        """What the product gives at each count, with both carriageways added up."""
        crossed = assign_flows(self.links, model).iloc[self.crossings.link]
        count = self.crossings["count"].to_numpy()
        aadt, heavy = np.bincount(count, crossed.aadt), np.bincount(count, crossed.aadt * crossed.heavy_share)
        sd_db = crossed.aadt_sd_db.groupby(count).first()
        return pd.DataFrame({"aadt": aadt, "heavy_share": heavy / aadt, "aadt_sd_db": sd_db})


def join(all_counted: list[CountedStreets]) -> CountedStreets:
    """Several surveys as one."""
    counts, links, crossings = [], [], []
    count = link = junction = 0
    for part in all_counted:
        counts.append(part.counts)
        links.append(part.links.assign(start=part.links.start + junction, end=part.links.end + junction))
        crossings.append(part.crossings + np.array([count, link]))
        count, link = count + len(part.counts), link + len(part.links)
        junction = max(links[-1].start.max(), links[-1].end.max()) + 1
    return CountedStreets(*(pd.concat(tables, ignore_index=True) for tables in (counts, links, crossings)))


def whole_map(source: MapSource, region: Region) -> pd.DataFrame:
    return source.around(region.centre, ROADS, _WHOLE_REGION_M)


def count_points(counts: pd.DataFrame, cell: Cell) -> Objects:
    return shapely.points(*cell.to_metres(counts.lon.to_numpy(), counts.lat.to_numpy()))


def nearest_line(lines: pd.Series, points: Objects) -> Ints:
    return shapely.STRtree(lines.to_numpy()).query_nearest(points, all_matches=False)[1]


def buildings_around(source: MapSource, cell: Cell) -> pd.DataFrame:
    buildings = source.around(cell, BUILDINGS, REACH_M)
    return buildings.assign(height_m=heights.estimate_heights_m(buildings))


def _survey_cell(source: MapSource, cell: Cell, counts: pd.DataFrame) -> CountedStreets:
    links = describe_streets(source, cell, source.around(cell, ROADS, ROUTING_HALO_M), buildings_around(source, cell))
    points = count_points(counts, cell)
    # Slip roads and roundabouts take their flow from the links that they meet, so those stay too.
    kept = shapely.dwithin(links.geometry.to_numpy(), shapely.multipoints(points), _NEAR_COUNT_M)
    connecting = sum_at_junctions(links, links.slip | links.roundabout) > 0
    links = links[kept | connecting[links.start] | connecting[links.end]]
    nearest = nearest_line(links.geometry, points)
    link = np.r_[nearest, other_carriageway(links, nearest, points)]
    crossings = pd.DataFrame({"count": np.tile(np.arange(len(counts)), 2), "link": link})
    return CountedStreets(counts, links.drop(columns=["geometry", "nodes"]), crossings[link >= 0])


def _survey_cells(source: MapSource, region: Region, counts: pd.DataFrame) -> Iterator[CountedStreets]:
    if not region.has_oneway_tags:
        source = WithCarriageways(source, whole_map(source, region))
    for cell_id, in_cell in counts.groupby(cell_ids(counts.lon.to_numpy(), counts.lat.to_numpy())):
        yield _survey_cell(source, Cell(cell_id), in_cell)


def describe_region(source: MapSource, region: Region, counts: pd.DataFrame, work_dir: Path) -> CountedStreets:
    """The survey of a region, kept in `work_dir` for as long as the map, the counts and the code stay the same."""
    files = [heights.MODEL_PATH, Path(__file__), Path(inspect.getfile(WithCarriageways))]
    inputs = [source.key, counts.to_csv(), source_digest(describe_streets.__module__), source_digest(heights.__name__)]
    digest = hashlib.sha256("".join(inputs).encode() + b"".join(map(Path.read_bytes, files)))
    cached = work_dir / f"{region.name}-{digest.hexdigest()[:16]}.pickle"
    if not cached.is_file():
        for stale in work_dir.glob(f"{region.name}-*.pickle"):
            stale.unlink()
        draft = cached.with_suffix(".draft")
        pd.to_pickle(join(list(_survey_cells(source, region, counts))), draft)
        draft.replace(cached)
    return pd.read_pickle(cached)
