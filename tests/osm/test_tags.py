import math

import pytest

from quietside.osm.quantities import parse_count, parse_height_m, parse_speed_kmh
from quietside.osm.tags import read_building, read_road, read_wall


@pytest.mark.parametrize(
    ("text", "metres"),
    [("12", 12), ("12.5", 12.5), ("89,10", 89.1), ("89,1 m", 89.1), ("2m", 2), ("40'", 12.19), ("7'4\"", 2.24)],
)
def test_heights(text, metres):
    assert parse_height_m(text) == pytest.approx(metres, abs=0.01)


@pytest.mark.parametrize(
    ("text", "kmh"),
    [("50", 50), ("30 mph", 48.3), ("30 km/h", 30), ("DE:zone30", 30), ("RO:urban", 50), ("DE:rural", 100)],
)
def test_speeds(text, kmh):
    assert parse_speed_kmh(text) == pytest.approx(kmh, abs=0.1)


@pytest.mark.parametrize(
    ("text", "least", "most"), [("70|100", 70, 100), ("80-110", 80, 110), ("100; 60; 100", 60, 100)]
)
def test_several_speeds_give_one_between_them(text, least, most):
    assert least < parse_speed_kmh(text) < most


@pytest.mark.parametrize("text", ["", "signals", "tall", "-3", "nan", "inf"])
def test_nonsense_is_unknown(text):
    assert math.isnan(parse_height_m(text)) and math.isnan(parse_speed_kmh(text)) and math.isnan(parse_count(text, 20))


def test_levels_give_the_height_unless_a_plausible_one_is_tagged():
    def height_m(**tags):
        return read_building({"building": "yes", "building:levels": "4"} | tags).tagged_height_m

    assert (height_m(), height_m(height="15"), height_m(height="3")) == (13, 15, 13)


@pytest.mark.parametrize(
    "tags", [{"building": "no"}, {"building": "roof"}, {"building:part": "yes"}, {"building": "yes", "min_height": "5"}]
)
def test_what_has_no_walls_on_the_ground_is_no_building(tags):
    assert read_building(tags) is None


def test_roads():
    assert read_road({"highway": "footway"}) is None
    assert read_road({"highway": "residential", "motor_vehicle": "no"}) is None
    assert read_road({"highway": "motorway"}).direction == 1
    assert read_road({"highway": "primary", "oneway": "-1"}).direction == -1
    assert read_road({"highway": "primary", "tunnel": "yes"}).tunnel
    assert not read_road({"highway": "primary", "tunnel": "building_passage"}).tunnel


def test_only_noise_barriers_are_walls():
    assert read_wall({"barrier": "wall"}) is None
    assert read_wall({"barrier": "wall", "wall": "noise_barrier", "height": "4 m"}).height_m == 4
