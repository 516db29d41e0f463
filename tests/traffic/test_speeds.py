import pytest


def test_a_tagged_limit_is_used_and_lorries_keep_to_theirs(sketch):
    link = sketch().way((0, 0), (900, 0), highway="motorway", maxspeed="70 mph").traffic().iloc[0]
    assert (link.speed_kmh, link.heavy_speed_kmh) == pytest.approx((112.7, 90), abs=0.1)


def test_an_untagged_stretch_borrows_from_its_road(sketch):
    drawing = sketch().way((-900, 0), (0, 0), highway="primary", ref="B 1", maxspeed="100")
    drawing.way((0, 0), (900, 0), highway="primary", ref="B 1").way((0, 0), (0, 900), highway="primary", ref="B 2")
    assert list(drawing.traffic().speed_kmh) == [100, 100, 80]


def test_a_country_road_does_not_borrow_a_village_limit(sketch):
    drawing = sketch().way((-300, 0), (0, 0), highway="secondary", name="Long Road", maxspeed="30")
    assert list(drawing.way((0, 0), (2000, 0), highway="secondary", name="Long Road").traffic().speed_kmh) == [30, 80]


def test_houses_along_an_untagged_road_make_it_built_up(sketch):
    drawing = sketch().way((-2000, 0), (0, 0), highway="secondary").way((0, 0), (400, 0), highway="secondary")
    for x in range(10, 400, 20):
        drawing.house(x, 12)
    assert list(drawing.traffic().speed_kmh) == [80, 50]
