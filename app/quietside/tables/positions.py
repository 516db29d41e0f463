"""The position of each row in WGS 84, from whichever columns hold it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from quietside.exposure.receivers import OPEN_ORDER
from quietside.support.arrays import Bools, Floats, Objects, or_none
from quietside.support.errors import InputError
from quietside.tables.columns import matching_columns, quoted, sole_column, with_unique_names
from quietside.tables.location_columns import LAT_LON, LON_LAT, Kind, location_columns
from quietside.tables.numbers import clean_text, parse_degrees, parse_numbers
from quietside.tables.problems import Problems
from quietside.tables.read_text import overlong_rows
from quietside.tables.rows import is_number
from quietside.tables.shapes import (
    WGS84,
    is_horizontal,
    parse_crs,
    parse_shapes,
    representative_points,
    to_wgs84,
    within_area_of_use,
)

_WEST_OR_SOUTH = re.compile(r"[(\[].*\b(w|west|s|south)\b", re.IGNORECASE)
_PAIRS = (
    r"([-+]?\d+\.\d*|[-+]?\d{4,})°?[,;/ ]+([-+]?\d+(?:\.\d*)?)°?",
    r"([-+]?\d+)°?[,;/ ]+([-+]?\d+\.\d*)°?",
    r"([-+]?\d+(?:,\d+)?)°?(?: ?[;/] ?|,? )([-+]?\d+(?:,\d+)?)°?",
    r"(\d.*?[NSEW])[,;/ ]+(\d.*[NSEW])",
    r"([NSEW].*?)[,;/ ]+([NSEW].*)",
)
"""With decimal points, with decimal commas, and with the hemispheres after or before."""
_PAIR = f"^(?:{'|'.join(_PAIRS)})$"
_NEAR_AREA_DEG = 0.5
_FAR_FROM_AREA_DEG = 20.0  # Norway uses one UTM zone up to 13 degrees outside it.
_NAME_THE_SYSTEM = "Name their coordinate system, for example with --crs EPSG:31370."


class Positions(NamedTuple):
    """One reading of a table's coordinates."""

    lon: Floats
    lat: Floats
    problems: Problems


def find_positions(frame: pd.DataFrame, crs_name: str | None) -> list[Positions]:
    """One reading, or two if either order of the coordinates is plausible. A GeoDataFrame's geometry goes first."""
    given = parse_crs(crs_name) if crs_name else None

    def settled(x: Floats, y: Floats, declared: CRS | None, problems: Problems) -> Positions:
        return Positions(*in_degrees(x, y, _settle_crs(given, declared, x, y, problems.valid), problems), problems)

    if isinstance(frame, gpd.GeoDataFrame) and frame.active_geometry_name in frame.columns:
        problems = Problems(len(frame))
        return [settled(*representative_points(frame.geometry.to_numpy(), problems), frame.crs, problems)]
    readings = [settled(*order) for order in _from_columns(with_unique_names(frame), given)]
    most = max(np.count_nonzero(one.problems.valid) for one in readings)
    return [one for one in readings if 2 * np.count_nonzero(one.problems.valid) > most] or readings[:1]


def rows_without_location(frame: pd.DataFrame, crs_name: str | None) -> Bools:
    """Those whose coordinates are all empty, rather than wrong."""
    if isinstance(frame, gpd.GeoDataFrame) and frame.active_geometry_name in frame.columns:
        return (frame.geometry.isna() | frame.geometry.is_empty).to_numpy()
    plain = with_unique_names(frame)
    location = location_columns(list(plain.columns), projected=bool(crs_name and parse_crs(crs_name).is_projected))
    empty = np.ones(len(frame), bool)
    for candidates in location.candidates if location else ():
        cells = plain[candidates[0]]
        empty &= (cells.isna() if cells.dtype != "str" else clean_text(cells) == "").to_numpy()
    return empty


def find_shapes(frame: pd.DataFrame, crs_name: str | None, problems: Problems) -> Objects:
    """Each row's whole geometry in WGS 84, or None. `crs_name` counts only if the data names no system itself."""
    given = parse_crs(crs_name) if crs_name else None
    plain, projected = with_unique_names(frame), bool(given and given.is_projected)
    location = location_columns(list(plain.columns), projected=projected)
    if isinstance(frame, gpd.GeoDataFrame) and frame.active_geometry_name in frame.columns:
        shapes, declared = frame.geometry.to_numpy(), frame.crs
    elif location is None:
        return np.full(len(frame), None, object)
    elif location.kind is Kind.GEOMETRY:
        shapes, declared = parse_shapes(sole_column(plain, location.candidates[0]), problems)
    else:
        (lon, lat, of_points), *others = find_positions(plain, crs_name)
        if others:
            raise InputError(OPEN_ORDER)
        problems.take_over(of_points, problems.valid)
        return or_none(np.asarray(shapely.points(lon, lat)), problems.valid)
    shapes = shapely.force_2d(np.where(shapely.is_empty(shapes), None, shapes))
    vertices, row = shapely.get_coordinates(shapes, return_index=True)
    of_vertices = Problems(len(row))
    given = None if declared and declared.is_projected else given
    if declared and declared.is_geographic and _fit_degrees(*vertices.T).all():
        given = None
    x, y = vertices.T
    degrees = np.column_stack(in_degrees(x, y, _settle_crs(given, declared, x, y, of_vertices.valid), of_vertices))
    for sentence in sorted(set(of_vertices.sentences[~of_vertices.valid])):
        problems.note(np.isin(np.arange(len(frame)), row[of_vertices.sentences == sentence]), sentence)
    return shapely.set_coordinates(shapes, degrees) if of_vertices.valid.all() else shapes


def in_degrees(x: Floats, y: Floats, crs: CRS, problems: Problems) -> tuple[Floats, Floats]:
    problems.note((x == 0) & (y == 0), "The coordinates are 0, 0, which stands for a missing location.")
    return _from_projected(x, y, crs, problems) if crs.is_projected else _from_degrees(x, y, crs, problems)


def _from_columns(frame: pd.DataFrame, crs: CRS | None) -> Iterator[tuple[Floats, Floats, CRS | None, Problems]]:
    """East, north and the system that the cells name, for each order that the columns allow."""
    projected = bool(crs and crs.is_projected)
    location = location_columns(list(frame.columns), projected=projected)
    if location is None:
        raise InputError(_why_no_location(list(frame.columns)))
    columns: list[pd.Series] = [sole_column(frame, candidates) for candidates in location.candidates]
    for order in _orders(location.kind, columns, crs):
        problems = Problems(len(frame))
        _note_shifted_rows(frame, max(frame.columns.get_loc(column.name) for column in columns), problems)
        if location.kind is Kind.GEOMETRY:
            shapes, declared = parse_shapes(columns[0], problems)
            yield *representative_points(shapes, problems), declared, problems
        else:
            east, north = order
            yield _axis(east, "EW", projected, problems), _axis(north, "NS", projected, problems), None, problems


def _orders(kind: Kind, columns: list[pd.Series], crs: CRS | None) -> list[list[pd.Series]]:
    """In systems such as Poland's, surveyors write the northing as x, and a GIS writes the easting."""
    if kind is Kind.PAIR:
        text = clean_text(columns[0]).str.strip("()[] ")
        halves = text.str.extract(_PAIR).T.groupby(np.arange(2 * len(_PAIRS)) % 2).first().T
        first, second = (halves[at].fillna(text.mask(text != "", "?")).rename(columns[0].name) for at in (0, 1))
        is_lat_lon, is_lon_lat = (bool(matching_columns([first.name], names)) for names in (LAT_LON, LON_LAT))
        return [[second, first]] * (not is_lon_lat) + [[first, second]] * (not is_lat_lon)
    x_is_north = crs and any(axis.abbrev.lower() == "x" and axis.direction == "north" for axis in crs.axis_info)
    is_open = kind is Kind.XY and x_is_north and not re.search("(?i)east|rechts", str(columns[0].name))
    return [columns, columns[::-1]] if is_open else [columns]


def _axis(cells: pd.Series, hemispheres: str, projected: bool, problems: Problems) -> Floats:
    values, unreadable = parse_numbers(cells) if projected else parse_degrees(cells, *hemispheres)
    if _WEST_OR_SOUTH.search(cells.name) and (values > 0).any():
        raise InputError(
            f"'{cells.name}' may count west or south as positive. Make those negative and name the columns lat and lon."
        )
    example = "104512.5, with nothing between the thousands" if projected else "51.0612, in degrees"
    problems.note(unreadable, f"'{cells.name}' cannot be read as a number. Write it like {example}.")
    problems.note(np.isnan(values), f"'{cells.name}' is empty.")
    return values


def _note_shifted_rows(frame: pd.DataFrame, last_coordinate: int, problems: Problems) -> None:
    """An unquoted comma moves the cells after it, so that `51,06,3,71` would be read as 51 and 6."""
    too_long = overlong_rows(frame)
    if too_long.any():
        shifted = too_long.copy()
        later = frame.iloc[too_long, last_coordinate + 1 :]
        shifted[too_long] = np.any([later[name].astype("str").str.contains(r"\d", na=False) for name in later], axis=0)
        problems.note(
            shifted,
            "The row has more cells than the header, so its values may be in the wrong columns. "
            "Put quotes around cells that contain the delimiter, and give every column a header.",
        )


def _why_no_location(headers: list[str]) -> str:
    remedy = "Give it the columns lat and lon (degrees), x and y (with --crs), geometry (WKT), or address."
    if pair := location_columns(headers, projected=True):
        return f"{quoted(candidates[0] for candidates in pair.candidates)} may be coordinates. {_NAME_THE_SYSTEM}"
    if sum(map(is_number, headers)) >= 2:
        return f"The table starts with numbers, so it seems to have no header row. {remedy}"
    return (
        f"The table has no address and no pair of coordinate columns among {quoted(headers) or 'its columns'}. {remedy}"
    )


def _settle_crs(given: CRS | None, declared: CRS | None, x: Floats, y: Floats, valid: Bools) -> CRS:
    usable = valid & (x != y)  # Equal values are codes for missing, such as 0 or -9999.
    mostly_projected = 2 * np.count_nonzero(usable & _look_projected(x, y)) > np.count_nonzero(usable)
    if declared and (not is_horizontal(declared) or (declared.is_geographic and mostly_projected)):
        declared = None  # A GeoPackage may say "undefined", and GeoJSON claims degrees whatever it holds.
    if given and declared and not _same_system(given, declared):
        raise InputError(
            f"The data says it is in '{declared.name}', but '{given.name}' was given. Leave out --crs, "
            "or correct the data's own coordinate system."
        )
    crs = given or declared or WGS84
    if crs.is_geographic and mostly_projected:
        raise InputError(
            "The coordinates are too large for degrees: they look projected, or have lost their decimal point. "
            + _NAME_THE_SYSTEM
        )
    return crs


def _same_system(one: CRS, other: CRS) -> bool:
    code = one.to_epsg()
    return one.equals(other, ignore_axis_order=True) or (code is not None and code == other.to_epsg())


def _look_projected(x: Floats, y: Floats) -> Bools:
    return (abs(x) > 360) & (abs(y) > 360)


def _fit_degrees(lon: Floats, lat: Floats) -> Bools:
    return (abs(lon) <= 180) & (abs(lat) <= 90)


def _from_degrees(x: Floats, y: Floats, crs: CRS, problems: Problems) -> tuple[Floats, Floats]:
    outside = ~_fit_degrees(x, y)
    problems.note(
        outside & _fit_degrees(y, x), "The latitude is not between -90 and 90: latitude and longitude may be swapped."
    )
    problems.note(
        _look_projected(x, y) & (x != y),
        "The coordinates are too large for degrees: they look projected, or have lost their decimal point.",
    )
    problems.note(
        outside, "The coordinates are out of range: latitude runs from -90 to 90, longitude from -180 to 180."
    )
    return (x, y) if crs == WGS84 else to_wgs84(x, y, crs)


def _from_projected(x: Floats, y: Floats, crs: CRS, problems: Problems) -> tuple[Floats, Floats]:
    problems.note(
        (abs(x) <= 180) & (abs(y) <= 180),
        f"The coordinates look like degrees, but '{crs.name}' is projected. Leave the system out, or correct it.",
    )
    lon, lat = to_wgs84(x, y, crs)
    swapped = problems.valid & ~within_area_of_use(lon, lat, crs, _NEAR_AREA_DEG)
    swapped[swapped] = within_area_of_use(*to_wgs84(y[swapped], x[swapped], crs), crs, 0)
    problems.note(swapped, f"x and y look swapped: only the other way round do they lie where '{crs.name}' is used.")
    problems.note(
        ~within_area_of_use(lon, lat, crs, _FAR_FROM_AREA_DEG),
        f"The coordinates lie far outside the area where '{crs.name}' is used. Check them and the system.",
    )
    return lon, lat
