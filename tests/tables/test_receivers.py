import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from quietside.support.errors import InputError
from quietside.tables import find_ids, find_receivers

GHENT = shapely.Point(3.71, 51.06)
LAMBERT = gpd.GeoSeries([GHENT], crs=4326).to_crs(31370)[0]


def one_row(crs=None, **cells):
    return find_receivers(pd.DataFrame([cells], index=["a"]), crs)


@pytest.mark.parametrize(
    ("cells", "crs"),
    [
        ({"lat": 51.06, "lon": 3.71}, None),
        ({"Latitude (°N)": "51,060", " LNG ": "3,710"}, "EPSG:4326"),
        ({"homeLat": 51.06, "homeLong": 3.71, "long_illness": 1}, None),
        ({"lat": 51.06, "lon": 3.71, "school_lat": 50, "school_lon": 4, "x": 1, "y": 2}, None),
        ({"lat": 51.06, "Latitude": 51.06, "lon": 3.71}, None),
        ({"lat": "51°03'36\"N", "lon": "E 3° 42.6'"}, None),
        ({"X": 3.71, "Y": 51.06}, None),
        ({"x": LAMBERT.x, "y": str(LAMBERT.y), "lat": 1, "lon": 2}, "EPSG:31370"),
        ({"x_home": LAMBERT.x, "y_home": LAMBERT.y}, "31370"),
        ({"lon": LAMBERT.x, "lat": LAMBERT.y}, "EPSG:31370"),
        ({"PID": 1, "geometry": "Point (3.71 51.06)"}, None),
        ({"WKT": "MULTIPOINT Z ((3.71 51.06 4))"}, None),
        ({"geom": LAMBERT.wkt}, "EPSG:31370"),
        ({"geom": f"SRID=31370;{LAMBERT.wkt}"}, None),
        ({"geom": shapely.to_wkb(shapely.set_srid(LAMBERT, 31370), hex=True, include_srid=True)}, None),
        ({"geometry": GHENT.wkb}, None),
        ({"geometry": GHENT}, None),
    ],
)
def test_ways_to_say_ghent(cells, crs):
    receivers = one_row(crs, **cells)
    assert receivers.problem[0] is None
    assert_allclose([receivers.lon[0], receivers.lat[0]], [3.71, 51.06], atol=1e-6, rtol=0)


def test_a_published_grid_reference():
    """Amersfoort is the origin of the Dutch grid."""
    receivers = one_row("EPSG:28992", x=155_000, y=463_000)
    assert_allclose([receivers.lon[0], receivers.lat[0]], [5.38721, 52.15517], atol=2e-5, rtol=0)


def test_south_and_west():
    receivers = one_row(lat="23°33'S", lon="-46°30'")
    assert (receivers.lat[0], receivers.lon[0]) == (-23.55, -46.5)


@pytest.mark.parametrize(
    ("lat", "lon", "cause"),
    [
        (None, 3.71, "'lat' is empty"),
        ("51.06", "NA", "'lon' is empty"),
        ("unknown", 3.71, "cannot be read"),
        ("3.71 E", "51.06 N", "cannot be read"),
        ("51°75'", 3.71, "cannot be read"),
        (np.inf, 3.71, "cannot be read"),
        (0, "0.0", "0, 0"),
        (-122.4, 37.8, "swapped"),
        (194_000, 104_000, "projected"),
        (51.06, 371, "out of range"),
        (-9999, -9999, "out of range"),
    ],
)
def test_a_bad_row_leaves_the_others(lat, lon, cause):
    receivers = find_receivers(pd.DataFrame({"lat": [lat, 51.48], "lon": [lon, 0]}, index=[7, 7]))
    assert cause in receivers.problem[0] and receivers.problem[1] is None
    assert_array_equal([receivers.lat, receivers.lon], [[np.nan, 51.48], [np.nan, 0]])


@pytest.mark.parametrize(
    ("cells", "crs", "cause"),
    [
        ({"x": 3.71, "y": 51.06}, "EPSG:31370", "look like degrees"),
        ({"x": 1_200_000, "y": 2_600_000}, "EPSG:2056", "swapped"),
        ({"x": 5_657_000, "y": 550_000}, "EPSG:32631", "swapped"),
        ({"x": 550_000, "y": 5_657_000}, "EPSG:31370", "far outside"),
        ({"x": "104.512", "y": "194.300"}, "EPSG:31370", "thousands"),
        ({"geometry": "3.71 51.06"}, None, "not WKT"),
        ({"geometry": "POINT EMPTY"}, None, "empty"),
        ({"geometry": "POINT (nan 5)"}, None, "not numbers"),
        ({"geometry": "LINESTRING (3 51, 4 52)"}, None, "not one place"),
        ({"geometry": "MULTIPOINT (3 51, 4 52)"}, None, "not one place"),
    ],
)
def test_other_bad_rows(cells, crs, cause):
    assert cause in one_row(crs, **cells).problem[0]


@pytest.mark.parametrize(
    ("cells", "crs", "cause"),
    [
        ({"id": 1, "lat": 51.06}, None, "among 'id', 'lat'"),
        ({"51.06": 51.07, "3.71": 3.72}, None, "no header row"),
        ({"x": 104_000, "y": 194_000}, None, "projected"),
        ({"lat": 194_000, "lon": 104_000}, "EPSG:4326", "projected"),
        ({"geometry": LAMBERT.wkt}, None, "--crs"),
        ({"geometry": f"SRID=31370;{LAMBERT.wkt}"}, "EPSG:28992", "but 'Amersfoort"),
        ({"geometry": "CIRCULARSTRING (0 0, 1 1, 2 0)"}, None, "curves"),
        ({"age_x": 5, "age_y": 51}, None, "may be coordinates"),
        ({"lat": 51, "lat.1": 52, "lon": 3}, None, "differ"),
        ({"home_lat": 51, "home_lon": 3, "school_lat": 52, "school_lon": 4}, None, "'home_lon', 'school_lon'"),
        ({"lat": 52.5, "lon (°W)": 1.2}, None, "west or south"),
        ({"x": 1, "y": 2}, "Lambert of sorts", "unknown"),
        ({"x": 1, "y": 2}, "EPSG:5710", "no system for positions"),
    ],
)
def test_tables_without_clear_coordinates(cells, crs, cause):
    with pytest.raises(InputError, match=cause):
        one_row(crs, **cells)


def test_repeated_and_numeric_labels():
    with pytest.raises(InputError, match="differ"):
        find_receivers(pd.DataFrame([[51, 3, 52, 0]], columns=["lat", "lon", "lat", 0]))


def test_a_polygon_gives_a_point_inside_it():
    courtyard_block = LAMBERT.buffer(30).difference(LAMBERT.buffer(20))
    frame = gpd.GeoDataFrame({"lat": [1], "lon": [2]}, geometry=[courtyard_block], crs=31370)
    receivers = find_receivers(frame)
    assert frame.to_crs(4326).contains(shapely.Point(receivers.lon[0], receivers.lat[0])).all()


def test_metres_labelled_as_degrees_can_be_corrected():
    frame = gpd.GeoDataFrame(geometry=[LAMBERT], crs=4326)
    assert find_receivers(frame, "EPSG:31370").lat[0] == pytest.approx(51.06)


@pytest.mark.parametrize(
    ("cells", "height_m"),
    [
        ({"height": 120, "floor": 3, "z": 9}, np.nan),
        ({"receiver_floor": "NA"}, np.nan),
        ({"receiver_floor": "0"}, 1.5),
        ({"Receiver floor": 2.0, "receiver_height_m": None}, 7.5),
        ({"receiver_height_m": "4,125"}, 4.125),
        ({"receiver_height_m": 7, "receiver_floor": 2}, 7),
    ],
)
def test_heights(cells, height_m):
    receivers = one_row(lat=51.06, lon=3.71, **cells)
    assert receivers.problem[0] is None
    assert_array_equal(receivers.height_m, [height_m])


@pytest.mark.parametrize(
    "cells",
    [
        *({"receiver_floor": floor} for floor in (-1, 1.5, 100, "ground", True)),
        *({"receiver_height_m": height} for height in (0, 301, "high")),
        {"receiver_height_m": 4, "receiver_floor": 9},
    ],
)
def test_bad_heights(cells):
    assert next(iter(cells)) in one_row(lat=51.06, lon=3.71, **cells).problem[0]


@pytest.mark.parametrize(
    ("columns", "ids"),
    [
        ({"PID": ["007", None]}, ["007", None]),
        ({"fid": [1, 2], "Participant ID": [12.0, np.nan]}, ["12", None]),
        ({"name": ["a", "b"]}, [None, None]),
    ],
)
def test_ids(columns, ids):
    assert find_ids(pd.DataFrame(columns, index=[5, 3])).to_dict() == dict(zip([5, 3], ids, strict=True))


CELLS = st.one_of(st.none(), st.floats(-200, 200), st.floats(-200, 200).map(str), st.text("0159.,-°'NW ", max_size=4))


@given(st.lists(st.tuples(CELLS, st.floats(-200, 200)), max_size=4))
def test_a_row_is_sound_or_has_a_problem_whatever_its_neighbours(rows):
    frame = pd.DataFrame(rows, columns=["lat", "lon"], dtype=object)
    together = find_receivers(frame)
    for row, problem in enumerate(together.problem):
        assert (problem is None) == (abs(together.lat[row]) <= 90 and abs(together.lon[row]) <= 180)
        assert_array_equal(find_receivers(frame.iloc[[row]]).lat, together.lat[row : row + 1])


@pytest.mark.parametrize("spelling", ["facade_{}_most", "FACADE_{}_LEAST", "Facade {} Most", "input_facade_{}_most__2"])
def test_a_results_facades_are_not_its_homes(spelling):
    facade = {spelling.format("lon"): [24.95], spelling.format("lat"): [60.17]}
    assert find_receivers(pd.DataFrame({"home_lon": [24.9], "home_lat": [60.1]} | facade), None).lon[0] == 24.9
