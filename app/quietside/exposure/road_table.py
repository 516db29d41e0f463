"""The traffic on every road of the loaded extracts, as the estimates use it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import geopandas as gpd
import numpy as np
import shapely

from quietside.exposure.overrides import Overrides
from quietside.exposure.scene import map_around
from quietside.indicators.catalogue import Indicator
from quietside.osm.extract import Extract
from quietside.osm.grid import Cell, cell_ids
from quietside.osm.layers import ROADS
from quietside.progress import Progress

ROAD_COLUMNS = (
    Indicator("osm_id", "", "The OSM way. It has one row for each stretch between junctions."),
    Indicator("name", "", "The road's name."),
    Indicator("highway", "", "The road's class in OSM."),
    Indicator("oneway", "", "Whether all traffic runs in the direction of the line."),
    Indicator("tunnel", "", "Whether the road is in a tunnel, and so silent."),
    Indicator("aadt", "vehicles/day", "The yearly average flow on this line, in both directions together."),
    Indicator("aadt_sd_db", "dB", "The error to expect in 10 lg(aadt): 3 dB is a factor of 2. 0 for your own flows."),
    Indicator("heavy_share", "share", "The share of lorries and buses, from 0 to 1."),
    Indicator("speed_kmh", "km/h", "The speed of cars."),
    Indicator("own_traffic", "", "Whether any of these values is from your own traffic."),
    Indicator("extract", "", "The map that the road is from."),
)
_TEXTS = dict.fromkeys(("osm_id", "name", "highway", "extract"), "str")
_DECIMALS = {"aadt": 0, "heavy_share": 4, "speed_kmh": 1}


def _roads_of_cell(extract: Extract, cell: Cell, overrides: Overrides, traffic_scale: float) -> gpd.GeoDataFrame:
    """The links whose middle lies in the cell."""
    links = map_around(extract, cell, overrides)[1]
    middles = shapely.line_interpolate_point(links.geometry.to_numpy(), 0.5, normalized=True)
    links = links[cell_ids(*np.round(cell.to_degrees(*shapely.get_coordinates(middles).T), 6)) == cell.id]
    links = links.assign(aadt=links.aadt * traffic_scale, own_traffic=links.users_traffic, extract=extract.name)
    table = links[[column.name for column in ROAD_COLUMNS]].round(_DECIMALS).astype(_TEXTS)
    return gpd.GeoDataFrame(table, geometry=cell.unproject(links.geometry.to_numpy()), crs="EPSG:4326")


def road_tables(
    extracts: list[Extract], overrides: Overrides, traffic_scale: float, workers: int, progress: Progress
) -> Iterator[gpd.GeoDataFrame]:
    cells = [(extract, cell) for extract in extracts for cell in extract.cells_with(ROADS)]
    with ThreadPoolExecutor(workers) as pool:
        for start in range(0, len(cells), 4 * workers):
            progress("Estimating traffic", start, len(cells))
            some = cells[start : start + 4 * workers]
            tables = pool.map(lambda where: _roads_of_cell(where[0], where[1], overrides, traffic_scale), some)
            yield from (table for table in tables if len(table))
    progress("Estimating traffic", len(cells), len(cells))
