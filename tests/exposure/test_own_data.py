import geopandas as gpd
import pandas as pd
import pytest
import shapely

from quietside.support.errors import InputError


def layer(sketch, shapes, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(sketch.cell.unproject(shapes)), crs=4326)


def test_a_flow_by_way_by_line_or_by_point_is_the_same_flow(street, estimate):
    given = [
        pd.DataFrame({"osm_id": ["way/1"], "aadt": ["2 000"]}),
        layer(street, [shapely.LineString([(-790, 3), (790, -3)])], aadt=[2000]).to_crs(25832),
        layer(street, [shapely.Point(20, -6)], AADT=[2000]),
    ]
    results = [estimate(street, (0, 15), traffic=traffic, explain=True) for traffic in given]
    assert {result.lden_most[0] for result in results} == {results[0].lden_most[0]}
    assert all(result.explanation_most[0]["roads"][0]["aadt"] == 2000 for result in results)
    assert results[0]["flags"][0] == "own_traffic" and results[0].attrs["quietside"]["settings"]["own_traffic"]


def test_twice_the_counts_add_3_db_on_both_sides(street, estimate):
    """By day, since the night behind so quiet a street lies at the floor."""
    once, twice = (
        estimate(street, (0, 15), traffic=pd.DataFrame({"osm_id": [1], "aadt": [aadt]})).iloc[0] for aadt in (300, 600)
    )
    assert (twice.lday_most - once.lday_most, twice.lday_least - once.lday_least) == pytest.approx((3, 3), abs=0.03)


def test_a_known_flow_narrows_the_interval(street, estimate):
    flows = (None, pd.DataFrame({"osm_id": [1], "aadt": [9000]}))
    guessed, known = (estimate(street, (0, 15), traffic=traffic).iloc[0] for traffic in flows)
    assert known.lden_most_lo < known.lden_most < known.lden_most_hi
    assert known.lden_most_hi - known.lden_most_lo < (guessed.lden_most_hi - guessed.lden_most_lo) / 2


def test_a_count_on_a_divided_road_is_shared_by_its_carriageways(sketch, estimate):
    divided = sketch().way((-800, 5), (800, 5), highway="primary", oneway="yes", name="Ring")
    divided.way((800, -5), (-800, -5), highway="primary", oneway="yes", name="Ring").house(0, 30).framed()
    result = estimate(divided, (4, 34), traffic=layer(divided, [shapely.Point(0, 6)], aadt=[10_000]), explain=True)
    assert result.explanation_most[0]["roads"][0]["aadt"] == 5000


def test_own_buildings_take_the_place_of_mapped_ones(street, estimate):
    low = layer(street, [shapely.box(-60, 10, 60, 20)], id=["007"], height_m=[3.0])
    mapped, own = estimate(street, (0, 15)).iloc[0], estimate(street, (0, 15), buildings=low).iloc[0]
    assert own.building_id == "own/007" and "own_buildings" in own["flags"]
    assert own.lden_least > mapped.lden_least + 1


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"osm_id": [1], "flow": [5]}, "column aadt"),
        ({"osm_id": [1, 2], "aadt": [500, -5]}, "Row 2"),
        ({"osm_id": [1], "aadt": ["12.500 cars"]}, "a number from"),
        ({"osm_id": [1], "aadt": [500], "heavy_share": [8]}, "heavy_share"),
        ({"osm_id": [1, 1], "aadt": [500, 600]}, "same road"),
        ({"aadt": [500]}, "which road"),
        ({"osm_id": [1], "aadt": [500], "speed (mph)": [40]}, "would be ignored"),
    ],
)
def test_doubtful_traffic_is_refused(street, estimate, table, cause):
    with pytest.raises(InputError, match=cause):
        estimate(street, (0, 15), traffic=pd.DataFrame(table))


def test_ways_that_no_map_has_are_reported(street, estimate):
    with pytest.warns(UserWarning, match="1 of the 2 ways"):
        estimate(street, (0, 15), traffic=pd.DataFrame({"osm_id": [1, 999], "aadt": 500}))


def test_other_periods_reweigh_the_hours(street, estimate):
    usual, longer_night = (estimate(street, (0, 15), periods=starts).iloc[0] for starts in ("7,19,23", "7,19,22"))
    assert longer_night.lden_most > usual.lden_most and longer_night.laeq24_most == usual.laeq24_most
