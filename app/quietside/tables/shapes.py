"""Geometries held in the cells of an ordinary column, and the one point that stands for a geometry."""

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from shapely import GeometryType

from quietside.arrays import Floats, Objects
from quietside.errors import InputError
from quietside.tables.numbers import clean_text
from quietside.tables.problems import Problems
from quietside.tables.systems import parse_crs

_SRID = r"(?i)^SRID=(\d+); ?"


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
    places[~problems.sound] = None
    places[polygon] = shapely.point_on_surface(places[polygon])
    x, y = shapely.bounds(places)[:, :2].T
    return x, y
