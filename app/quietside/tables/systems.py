"""Coordinate reference systems, and the way from any of them to WGS 84."""

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError, ProjError

from quietside.arrays import Bools, Floats
from quietside.errors import InputError

WGS84 = CRS.from_epsg(4326)


def parse_crs(name: str) -> CRS:
    try:
        crs = CRS.from_user_input(name.strip())
    except CRSError:
        raise InputError(f"The coordinate system '{name[:60]}' is unknown. Give a code such as EPSG:31370.") from None
    if not is_horizontal(crs):
        raise InputError(f"'{crs.name}' is no system for positions on a map. Give a code such as EPSG:31370.")
    return crs


def is_horizontal(crs: CRS) -> bool:
    return crs.is_geographic or crs.is_projected


def to_wgs84(x: Floats, y: Floats, crs: CRS) -> tuple[Floats, Floats]:
    """Longitude and latitude; infinite where the system has no such place."""
    try:
        transformer = Transformer.from_crs(crs, WGS84, always_xy=True)
    except ProjError:
        raise InputError(f"Coordinates in '{crs.name}' cannot be converted. Export them in WGS 84.") from None
    lon, lat = transformer.transform(x.tolist(), y.tolist())
    return np.array(lon, dtype=float), np.array(lat, dtype=float)


def within_area_of_use(lon: Floats, lat: Floats, crs: CRS, margin_deg: float) -> Bools:
    area = crs.area_of_use
    if area is None and (code := crs.to_epsg()):  # A Shapefile's .prj names no area.
        area = CRS.from_epsg(code).area_of_use
    west, south, east, north = area.bounds if area else (-180, -90, 180, 90)
    width = east - west if east > west else east - west + 360
    with np.errstate(invalid="ignore"):
        in_width = (lon - west + margin_deg) % 360 <= width + 2 * margin_deg
    return in_width & (lat >= south - margin_deg) & (lat <= north + margin_deg)
