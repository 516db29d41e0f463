import numpy as np
import pytest

from quietside.exposure.facades import facade_candidates, open_point
from quietside.exposure.overrides import NO_OVERRIDES
from quietside.exposure.place import Place
from quietside.exposure.scene import build_scene


def place_of(sketch):
    return Place(sketch.cell, build_scene(sketch.open(), sketch.cell, NO_OVERRIDES))


def candidates(sketch, point, height_m=np.nan):
    place = place_of(sketch)
    found = facade_candidates(place, *place.find_buildings(np.array([point], float)), np.array([height_m]))[0]
    return sorted(tuple(np.round(receiver[:3], 1).tolist()) for receiver in found)


def test_points_stand_2_m_out_and_4_m_high_and_not_on_party_walls(street):
    assert candidates(street, (0, 15)) == [(-2, 8, 4), (-2, 22, 4), (2, 8, 4), (2, 22, 4)]


def test_a_point_drops_to_the_top_floor_of_a_low_building(street):
    assert {height for *_, height in candidates(street, (0, 15), 7.5)} == {7.5}
    assert {height for *_, height in candidates(street, (0, 15), 30)} == {7.5}


def test_a_deep_building_gets_the_wall_straight_through_and_nothing_else_far_away(street):
    found = candidates(street.box(200, 10, 100, 60, building="apartments"), (251, 11))
    assert [y for _, y, _ in found].count(72) == 1
    assert all(y in (8, 72) and abs(x - 251) <= 15 for x, y, _ in found)


@pytest.mark.parametrize(("width", "counts"), [(10, True), (2.6, False)])
def test_a_courtyard_counts_and_a_light_well_does_not(street, width, counts):
    street.box(200, 10, 30, 30).box(210, 20, width, width)
    street.relation(
        {len(street.ways) - 1: "outer", len(street.ways): "inner"}, type="multipolygon", building="apartments"
    )
    assert any(210 < x < 220 and 20 < y < 30 for x, y, _ in candidates(street, (205, 22))) == counts


def test_a_receiver_snaps_to_a_dwelling_within_30_m_and_never_to_a_garage(street, estimate):
    result = estimate(street.box(-2, 30, 5, 5, building="garage"), (0, 15), (0, 32), (0, 55))
    assert result.status.tolist() == ["ok", "ok", "no_building"]
    assert result.building_id[:2].tolist() == ["way/3", "way/3"] and result.snap_m[:2].tolist() == [0, 12]
    assert result.iloc[2].filter(like="lden").isna().all()


def test_a_point_near_a_wall_moves_to_1_m_outside_it(street):
    place = place_of(street)
    moved = [open_point(place, np.array([0.0, y]), np.nan) for y in (5, 9.5, 10.5, 15)]
    assert [point and round(point.y_m, 1) for point in moved] == [5, 9, 9, None]
