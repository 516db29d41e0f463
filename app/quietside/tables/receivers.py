"""From a user's table to the places that it asks about."""

import numpy as np
import pandas as pd

from quietside.arrays import Floats
from quietside.exposure.receivers import MAX_FLOOR, MAX_HEIGHT_M, MIN_HEIGHT_M, Receivers, floor_height_m
from quietside.tables.columns import matching_columns, with_unique_names
from quietside.tables.numbers import ParsedNumbers, optional_numbers
from quietside.tables.positions import find_positions, in_degrees
from quietside.tables.problems import Problems
from quietside.tables.systems import WGS84

ID_NAMES = ["id", "pid", "receiver_id", "participant_id", "subject_id", "person_id", "child_id", "study_id"]
ID_NAMES += ["home_id", "dwelling_id", "household_id", "address_id", "record_id", "identifier", "uid", "uuid", "eid"]
ID_NAMES += ["feature_id", "objectid", "fid"]
_HALF_A_FLOOR_M = 1.5


def find_receivers(frame: pd.DataFrame, crs: str | None = None) -> Receivers:
    """One receiver per row. A bad row gets a problem; a table without clear coordinates raises InputError."""
    problems = Problems(len(frame))
    lon, lat = find_positions(frame, crs, problems)
    heights = (optional_numbers(frame, [name]) for name in ("receiver_height_m", "receiver_floor"))
    return _receivers(lon, lat, _heights_m(*heights, problems), problems)


def receivers_at(lon: Floats, lat: Floats, height_m: ParsedNumbers, floor: ParsedNumbers) -> Receivers:
    """The same checks for numbers that need no finding. The coordinates are WGS 84 degrees, or NaN."""
    problems = Problems(len(lon))
    problems.note(np.isnan(lon) | np.isnan(lat), "Both lat and lon are needed, as numbers in degrees.")
    return _receivers(*in_degrees(lon, lat, WGS84, problems), _heights_m(height_m, floor, problems), problems)


def _receivers(lon: Floats, lat: Floats, height_m: Floats, problems: Problems) -> Receivers:
    lon, lat, height_m = (np.where(problems.sound, values, np.nan) for values in (lon, lat, height_m))
    return Receivers(lon=lon, lat=lat, height_m=height_m, problem=problems.sentences)


def find_ids(frame: pd.DataFrame) -> pd.Series:
    """Each row's id as text or None, under the frame's index. The earliest of ID_NAMES wins."""
    frame = with_unique_names(frame)
    ids = np.full(len(frame), None, dtype=object)
    if names := matching_columns(frame.columns, ID_NAMES):
        cells = frame[names[0]]
        text = cells.astype("str")
        if pd.api.types.is_float_dtype(cells):  # Integers that one missing value turned into floats.
            text = text.str.removesuffix(".0")
        ids = text.mask(text == "").to_numpy(dtype=object, na_value=None)
    return pd.Series(ids, index=frame.index, dtype=object, name="id")


def _heights_m(heights: ParsedNumbers, floors: ParsedNumbers, problems: Problems) -> Floats:
    height_m, unreadable = heights
    problems.note(
        unreadable | (height_m < MIN_HEIGHT_M) | (height_m > MAX_HEIGHT_M),
        f"receiver_height_m must be a number of metres from {MIN_HEIGHT_M:g} to {MAX_HEIGHT_M:g}, or empty.",
    )
    floor, unreadable = floors
    problems.note(
        unreadable | (floor < 0) | (floor > MAX_FLOOR) | (floor % 1 > 0),
        f"receiver_floor must be a whole number from 0 (the ground floor) to {MAX_FLOOR}, or empty.",
    )
    on_floor_m = floor_height_m(np.clip(floor, 0, MAX_FLOOR))
    problems.note(
        abs(height_m - on_floor_m) > _HALF_A_FLOOR_M, "receiver_height_m and receiver_floor disagree. Give only one."
    )
    return np.where(np.isnan(height_m), on_floor_m, height_m)
