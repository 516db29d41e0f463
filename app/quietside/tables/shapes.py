"""Coordinate reference systems, and geometries held in the cells of an ordinary column."""

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError, ProjError
from shapely import GeometryType

from quietside.support.arrays import Bools, Floats, Objects
from quietside.support.errors import InputError
from quietside.tables.numbers import clean_text
from quietside.tables.problems import Problems

WGS84 = CRS.from_epsg(4326)

_SRID = r"(?i)^SRID=(\d+); ?"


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


def parse_shapes(cells: pd.Series, problems: Problems) -> tuple[Objects, CRS | None]:
    """Read WKT, WKB or shapely objects, and the system that their PostGIS flavours may name."""
    if cells.dtype.name == "geometry":
        return cells.to_numpy(), cells.array.crs
    shapes = np.full(len(cells), None, dtype=object)
    if pd.api.types.infer_dtype(cells) == "bytes":
        cells = cells.map(bytes.hex, na_action="ignore")
    text = clean_text(cells)
    binary = text.str.fullmatch("0[01][0-9A-Fa-f]{16,}").to_numpy()
    wkt = text[~binary].str.replace(_SRID, "", regex=True)
    try:
        with np.errstate(invalid="ignore", over="ignore"):
            shapes[binary] = shapely.from_wkb(text[binary].to_numpy(dtype=object), on_invalid="ignore")
            shapes[~binary] = shapely.from_wkt(wkt.to_numpy(dtype=object), on_invalid="ignore")
    except NotImplementedError:
        raise InputError(f"'{cells.name}' holds curves. Export it with straight segments, or as GeoPackage.") from None
    problems.note(
        shapely.is_missing(shapes) & (text != "").to_numpy(),
        f"'{cells.name}' is not WKT. Write it like POINT (3.71 51.06), longitude first.",
    )
    prefixes = text[text.str.contains("^[Ss][Rr]")].str.extract(_SRID, expand=False).dropna().unique()
    codes = {*map(int, prefixes), *np.unique(shapely.get_srid(shapes)).tolist()} - {0, -1}
    if len(codes) > 1:
        raise InputError(f"'{cells.name}' mixes coordinate systems (SRID {sorted(codes)}). Export it in one system.")
    return shapes, parse_crs(f"EPSG:{codes.pop()}") if codes else None


def representative_points(shapes: Objects, problems: Problems) -> tuple[Floats, Floats]:
    """The x and y of each point, or of a point inside each polygon."""
    kind = shapely.get_type_id(shapes)
    problems.note(shapely.is_missing(shapes) | shapely.is_empty(shapes), "The geometry is empty or invalid.")
    point = np.isin(kind, [GeometryType.POINT, GeometryType.MULTIPOINT]) & (shapely.get_num_coordinates(shapes) == 1)
    polygon = np.isin(kind, [GeometryType.POLYGON, GeometryType.MULTIPOLYGON])
    problems.note(~point & ~polygon, "The geometry is not one place. Give a single point or a polygon.")
    coordinates, owner = shapely.get_coordinates(shapes, return_index=True)
    broken = np.bincount(owner, weights=~np.isfinite(coordinates).all(axis=1), minlength=len(shapes)) > 0
    problems.note(broken, "The geometry has coordinates that are not numbers.")
    places = shapes.copy()
    places[~problems.valid] = None
    places[polygon] = shapely.point_on_surface(places[polygon])
    x, y = shapely.bounds(places)[:, :2].T
    return x, y
