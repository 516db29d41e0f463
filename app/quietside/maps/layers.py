"""An indicator over the open ground as a GeoTIFF, and the façades of every building as points."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import rasterio
import shapely

from quietside.arrays import Floats
from quietside.errors import InputError, LimitError
from quietside.exposure.columns import LEADING, TRAILING, indicator_columns, result_values
from quietside.exposure.estimates import Estimates, Options
from quietside.exposure.estimator import Estimator
from quietside.exposure.receivers import Receivers
from quietside.indicators.catalogue import DWELLING, DWELLING_NAMES, HOURLY, HOURLY_NAMES, Indicator
from quietside.maps.view import homes_in
from quietside.osm.addresses.matching import ADD_A_MAP
from quietside.osm.atlas import Atlas
from quietside.osm.grid import Box, Cell, cell_ids_in_box
from quietside.progress import Progress
from quietside.storage import drafted
from quietside.tables.systems import WGS84

MAX_PIXELS = 4_000_000

_OF_THE_HOME = [column for column in LEADING if column.name in ("building_id", "flags", "edge_m")]
FACADE_COLUMNS = (
    *_OF_THE_HOME,
    Indicator("facade", "", "most or least, for the most and the least exposed façade."),
    Indicator("height_m", "m", "The point's height above the ground."),
    *indicator_columns(("point",)),
    *TRAILING,
)


class Raster(NamedTuple):
    """Rows run from north to south. Buildings and places without a map are NaN."""

    values: Floats
    transform: rasterio.Affine
    crs: pyproj.CRS


def find_indicator(name: str, hour: int | None) -> Indicator:
    if name in HOURLY_NAMES and hour is None:
        raise InputError(f"{name} is an hourly indicator. Choose the hour with --hour, from 0 to 23.")
    if name in DWELLING_NAMES and hour is not None:
        raise InputError(f"{name} is for the whole day, so it takes no --hour.")
    for indicator in (*DWELLING, *HOURLY):
        if indicator.name == name:
            return indicator
    raise InputError(f"There is no indicator '{name}'. Use one of {', '.join((*DWELLING_NAMES, *HOURLY_NAMES))}.")


def values_of(estimates: Estimates, indicator: Indicator, hour: int | None) -> Floats:
    """[receiver, façade]."""
    if hour is None:
        return estimates.dwelling[..., DWELLING_NAMES.index(indicator.name)]
    return estimates.hours[:, :, hour, HOURLY_NAMES.index(indicator.name)]


def metric_crs(box: Box) -> pyproj.CRS:
    return gpd.GeoSeries([shapely.box(*box)], crs=WGS84).estimate_utm_crs()


def _check_answered(values: Floats) -> None:
    if np.isnan(values).all():
        raise InputError(f"No loaded map has anything in this bbox. Longitude comes first. {ADD_A_MAP}")


def blank_raster(box: Box, pixel_m: float) -> tuple[Raster, Floats, Floats]:
    """A raster of NaN over the box, and the longitude and latitude of the middle of each pixel, row by row."""
    crs = metric_crs(box)
    projection = pyproj.Transformer.from_crs(WGS84, crs, always_xy=True)
    west, south, east, north = np.array(projection.transform_bounds(*box)) / pixel_m
    west, north = math.floor(west), math.ceil(north)
    shape = (math.ceil(north - south), math.ceil(east - west))
    if shape[0] * shape[1] > MAX_PIXELS:
        raise LimitError(f"The map would have more than {MAX_PIXELS:,} pixels. Use a smaller --bbox or larger pixels.")
    row, column = np.indices(shape).reshape(2, -1) + 0.5
    lon, lat = projection.transform((west + column) * pixel_m, (north - row) * pixel_m, direction="INVERSE")
    transform = rasterio.Affine(pixel_m, 0, west * pixel_m, 0, -pixel_m, north * pixel_m)
    return Raster(np.full(shape, np.nan, np.float32), transform, crs), lon, lat


def ground_raster(
    estimator: Estimator,
    atlas: Atlas,
    box: Box,
    spacing: tuple[float, float],
    shown: tuple[Indicator, int | None],
    options: Options,
    progress: Progress,
) -> Raster:
    """`spacing` is the width of a pixel and the height above the ground, in metres."""
    pixel_m, height_m = spacing
    raster, lon, lat = blank_raster(box, pixel_m)
    receivers = estimator.prepare(Receivers.at(lon, lat, height_m), atlas, progress)
    values, done = raster.values.reshape(-1), 0
    for rows, part in estimator.parts(atlas, receivers, options):
        values[rows] = values_of(part, *shown)[:, 0]
        progress("Estimating", done := done + len(rows), len(receivers))
    _check_answered(values)
    return raster


def write_geotiff(raster: Raster, path: Path, indicator: Indicator, about: dict[str, Any]) -> None:
    height, width = raster.values.shape
    layout = {"height": height, "width": width, "count": 1, "dtype": "float32", "nodata": np.nan, "compress": "deflate"}
    with rasterio.MemoryFile() as memory, drafted(path) as draft:  # GDAL does not report a full disk on closing
        with memory.open(driver="GTiff", crs=raster.crs, transform=raster.transform, **layout) as file:
            file.write(raster.values, 1)
            file.descriptions, file.units = [indicator.name], [indicator.unit]
            file.update_tags(quietside=json.dumps(about), TIFFTAG_COPYRIGHT=about.get("attribution", ""))
        draft.write_bytes(memory.read())


def _facade_points(estimates: Estimates, options: Options, version: str) -> gpd.GeoDataFrame:
    """A row for each façade of the answered buildings, with `FACADE_COLUMNS`. ARP is only at the least exposed one."""
    values, sides = pd.DataFrame(result_values(estimates, options, version)), []
    for side, facade in enumerate(options.facades):
        table = values.rename(columns=lambda name, facade=facade: name.replace(f"_{facade}", "", 1))
        table = table.assign(facade=facade, height_m=estimates.position[:, side, 2], arp=table.arp if side else np.nan)
        points = shapely.points(estimates.position[:, side, :2].round(7))
        sides.append(gpd.GeoDataFrame(table[[column.name for column in FACADE_COLUMNS]], geometry=points, crs=WGS84))
    texts = ["building_id", "flags", "facade", "model_version", "osm_date"]
    both = pd.concat(side[estimates.status == "ok"] for side in sides).sort_index(kind="stable")
    return both.astype(dict.fromkeys(texts, "str")).reset_index(drop=True)


def facade_layer(
    estimator: Estimator,
    atlas: Atlas,
    box: Box,
    height_m: float,
    shown: tuple[Indicator, int | None],
    options: Options,
    progress: Progress,
) -> tuple[gpd.GeoDataFrame, Floats, Floats]:
    """The table; and for a picture, [building, façade, longitude or latitude] and the shown values."""
    middles = np.array([Cell(cell).bounds for cell in cell_ids_in_box(*box)]).reshape(-1, 2, 2).mean(axis=1)
    atlas.fetch(atlas.tiles_for(*np.clip(middles, box[:2], box[2:]).T), progress)
    homes = homes_in(atlas, box)[1]
    receivers = Receivers.at(homes.lon, homes.lat, height_m)
    estimates = Estimates.blank(len(receivers), len(options.facades), keep_hours=False)
    values, done = np.full(estimates.position.shape[:2], np.nan), 0
    for rows, part in estimator.parts(atlas, receivers, options):
        values[rows] = values_of(part, *shown)
        estimates.put(rows, replace(part, hours=part.hours[:, :, :0]))
        progress("Estimating", done := done + len(rows), len(receivers))
    _check_answered(values)
    table = _facade_points(estimates, options, estimator.engines[options.engine].version)
    return table, estimates.position[..., :2], values
