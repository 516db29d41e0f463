"""A grid of pixels over a box of degrees, and its GeoTIFF."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pyproj
import rasterio
import shapely

from quietside.indicators.catalogue import Indicator
from quietside.osm.grid import Box
from quietside.support.arrays import Floats
from quietside.support.errors import LimitError
from quietside.support.files import atomic_write
from quietside.tables.shapes import WGS84

MAX_PIXELS = 4_000_000


class Raster(NamedTuple):
    """Rows run from north to south. Buildings and places without a map are NaN."""

    values: Floats
    transform: rasterio.Affine
    crs: pyproj.CRS


def metric_crs(box: Box) -> pyproj.CRS:
    return gpd.GeoSeries([shapely.box(*box)], crs=WGS84).estimate_utm_crs()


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


def write_geotiff(raster: Raster, path: Path, indicator: Indicator, about: dict[str, Any]) -> None:
    height, width = raster.values.shape
    layout = {"height": height, "width": width, "count": 1, "dtype": "float32", "nodata": np.nan, "compress": "deflate"}
    with rasterio.MemoryFile() as memory, atomic_write(path) as draft:  # GDAL does not report a full disk on closing
        with memory.open(driver="GTiff", crs=raster.crs, transform=raster.transform, **layout) as file:
            file.write(raster.values, 1)
            file.descriptions, file.units = [indicator.name], [indicator.unit]
            file.update_tags(quietside=json.dumps(about), TIFFTAG_COPYRIGHT=about.get("attribution", ""))
        draft.write_bytes(memory.read())
