"""From a user's table to the places that it asks about."""

import numpy as np
import pandas as pd

from quietside.exposure.receivers import MAX_FLOOR, MAX_HEIGHT_M, MIN_HEIGHT_M, Receivers, floor_height_m
from quietside.geocode.address import MAX_CHARACTERS, Address
from quietside.support.arrays import Floats, Objects, or_none
from quietside.tables.addresses import read_addresses
from quietside.tables.columns import matching_columns, with_unique_names
from quietside.tables.numbers import ParsedNumbers, optional_numbers
from quietside.tables.positions import find_positions, in_degrees, rows_without_location
from quietside.tables.problems import Problems
from quietside.tables.shapes import WGS84

ID_NAMES = ["id", "pid", "receiver_id", "participant_id", "subject_id", "person_id", "child_id", "study_id"]
ID_NAMES += ["home_id", "dwelling_id", "household_id", "address_id", "record_id", "identifier", "uid", "uuid", "eid"]
ID_NAMES += ["feature_id", "objectid", "fid"]
_HALF_A_FLOOR_M = 1.5


def find_receivers(frame: pd.DataFrame, crs: str | None = None) -> Receivers:
    """One receiver per row, by its coordinates or, if it has none, by its address.

    A bad row gets a problem; a table with neither raises InputError.
    """
    problems, of_positions = Problems(len(frame)), Problems(len(frame))
    unplaced = rows_without_location(frame, crs)
    addresses = read_addresses(frame, problems, unplaced)
    if addresses is not None and unplaced.all():
        lon, lat = np.full((2, len(frame)), np.nan)
    else:
        lon, lat = find_positions(frame, crs, of_positions)
    if addresses is None:
        problems, addresses = of_positions, np.full(len(frame), None)
    else:
        problems.take_over(of_positions, ~unplaced)
    height_m, floor = (optional_numbers(frame, [name]) for name in ("receiver_height_m", "receiver_floor"))
    return _receivers(lon, lat, _heights_m(height_m, floor, problems), addresses, problems)


def receivers_at(
    lon: Floats, lat: Floats, addresses: Objects, height_m: ParsedNumbers, floor: ParsedNumbers
) -> Receivers:
    """The same checks for values that need no finding. A row has WGS 84 degrees or, with NaN for those, an address."""
    problems = Problems(len(lon))
    problems.note(
        (np.isnan(lon) | np.isnan(lat)) & ~addresses.astype(bool),
        "Give both lat and lon, as numbers in degrees, or an address.",
    )
    of_positions = Problems(len(lon))
    lon, lat = in_degrees(lon, lat, WGS84, of_positions)
    problems.take_over(of_positions, ~addresses.astype(bool))
    return _receivers(lon, lat, _heights_m(height_m, floor, problems), addresses, problems)


def _receivers(lon: Floats, lat: Floats, height_m: Floats, addresses: Objects, problems: Problems) -> Receivers:
    too_long = [isinstance(one, Address) and len("".join(one)) > MAX_CHARACTERS for one in addresses]
    problems.note(np.array(too_long, bool), f"The address is longer than {MAX_CHARACTERS} characters.")
    lon, lat, height_m = (np.where(problems.valid, values, np.nan) for values in (lon, lat, height_m))
    return Receivers(lon, lat, height_m, problems.sentences, or_none(addresses, problems.valid))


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
