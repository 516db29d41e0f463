"""From tracks on the map, a timetable or a user's counts to the rail columns."""

import zipfile

import numpy as np
import pandas as pd
import pytest

import quietside
from quietside.acoustics.geometry import X0
from quietside.acoustics.paths import Receiver
from quietside.exposure.estimator import Estimator
from quietside.exposure.options import Options
from quietside.osm.extract_store import ExtractStore
from quietside.osm.grid import Cell
from quietside.planning.changes import Changes
from quietside.planning.scenario import compare
from quietside.scene.assembly import read_rails
from quietside.support.errors import InputError
from quietside.support.settings import Settings
from quietside.surrogate.rail_tracing import FINE, trace_tracks
from quietside.tables.user_data import read_overrides
from quietside.traffic.trains import ESTIMATED, FREIGHT, PASSENGER, TIMETABLE
from service import Service
from sketch import BUSY, CELL

HOME = (0, 15)
MAIN = {"railway": "rail", "usage": "main", "electrified": "contact_line", "maxspeed": 120, "name": "North Line"}
STOPS = {"west": (-800, 70), "middle": (0, 70), "east": (800, 70), "far": (40_000, 70), "back": (-40_000, 70)}


def with_tracks(street, *offsets_m, **tags):
    """Behind the terrace."""
    for y in offsets_m or (70, 74):
        street.way((-3000, y), (3000, y), **MAIN | tags)
    return street


def own_trains(**columns):
    return pd.DataFrame([dict(zip(("lon", "lat"), CELL.to_degrees(0, 72), strict=True)) | columns])


def trains_at(sketch, point=(400, 70), **files):
    """[sort, weekday, hour] on the line there, and where the passenger trains are from."""
    trains = read_rails(sketch.open(), CELL, read_overrides(**files)).trains
    part = np.hypot(trains.parts.x0 - point[0], trains.parts.y0 - point[1]).argmin()
    return trains.on_line[part, :, None, None] * trains.weeks[trains.week[part]], trains.origin[part, PASSENGER]


@pytest.fixture
def feed(tmp_path):
    def write(calls, route_type=2, **files):
        """`calls` are each trip's stops and times. They run from Monday to Friday."""
        stops = (f"{name},{lat},{lon}" for name, point in STOPS.items() for lon, lat in [CELL.to_degrees(*point)])
        times = (
            f"{trip},{stop},{n},{time}" for trip, own in enumerate(calls) for n, (stop, time) in enumerate(own.items())
        )
        files = {
            "routes": ["route_id,route_type", f"r,{route_type}"],
            "trips": ["route_id,service_id,trip_id", *(f"r,s,{trip}" for trip in range(len(calls)))],
            "stops": ["stop_id,stop_lat,stop_lon", *stops],
            "stop_times": ["trip_id,stop_id,stop_sequence,departure_time", *times],
            "calendar": [
                "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date",
                "s,1,1,1,1,1,0,0,20260105,20260301",
            ],
        } | files
        with zipfile.ZipFile(path := tmp_path / "feed.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, lines in files.items():
                archive.writestr(f"feed/{name}.txt", "\r\n".join(lines))
        return path

    return write


def test_without_a_track_the_levels_are_empty_and_the_total_is_the_roads(street, estimate):
    with_tracks(street, 70, tunnel="yes")
    for y, tags in enumerate([{"railway": "disused"}, {"railway": "proposed"}, {"disused": "yes"}], 80):
        with_tracks(street, y, **tags)
    home, hours = estimate(with_tracks(street, 1600), HOME, hourly=True)
    assert home.filter(regex="rail|trains").isna().all(axis=None) and hours.laeq_rail.isna().all()
    assert home.lden_total_least[0] == home.lden_least[0] and hours.laeq_total.equals(hours.laeq)


@pytest.mark.parametrize("engine", ["surrogate", "physics"])
def test_trains_are_heard_at_the_back_and_leave_the_road_columns_alone(street, estimate, engine):
    without = estimate(street, HOME, engine=engine, traffic=BUSY)
    home, hours = estimate(with_tracks(street), HOME, engine=engine, traffic=BUSY, hourly=True, explain=True)
    roads = [name for name in without if name.endswith(("_most", "_least")) and "total" not in name]
    assert home[roads].equals(without[roads]) and home.rail_m[0] == 55
    assert 58 < home.lden_rail[0] < 70 and 70 < home.lamax_rail[0] < 85
    assert home.lden_total_least[0] == pytest.approx(home.lden_rail[0], abs=1)
    assert 0 <= home.lden_total_most[0] - home.lden_most[0] < 0.3
    assert 10 ** (hours.laeq_total / 10).to_numpy() == pytest.approx(
        10 ** (hours.laeq / 10) + 10 ** (hours.laeq_rail / 10) - 100, rel=0.01
    )
    [line] = home.explanation_least[0]["tracks"]
    assert (line["name"], line["passenger_trains"], line["passenger_trains_from"]) == ("North Line", 100, "estimate")
    level = home.lden_map_rail[0]
    assert home.highly_annoyed_rail[0] == pytest.approx(38.1596 - 2.05538 * level + 0.0285 * level**2, abs=0.01)


def test_doubled_trains_add_3_db_and_leave_the_peak(street, estimate):
    counts = {"passenger_trains": 80, "freight_trains": 20, "passenger_night": 6, "freight_night": 10}
    with_tracks(street)
    once, twice = (
        estimate(street, HOME, rail_traffic=own_trains(**{name: factor * n for name, n in counts.items()})).iloc[0]
        for factor in (1, 2)
    )
    assert twice.lden_rail - once.lden_rail == pytest.approx(3.01, abs=0.02)
    assert (once.trains_night, twice.trains_night, twice.lamax_rail) == (16, 32, once.lamax_rail)
    estimated = estimate(street, HOME).iloc[0]
    assert once.lden_rail_hi - once.lden_rail < 0.7 * (estimated.lden_rail_hi - estimated.lden_rail)
    assert estimate(street, HOME, traffic_scale=2, year=1980).lden_rail[0] == estimated.lden_rail


def test_parallel_tracks_share_their_lines_trains_and_a_siding_is_nearly_silent(sketch, estimate):
    def lden(*offsets_m, rail_traffic=None, **tags):
        drawing = sketch().way((-800, 0), (800, 0), highway="residential").house(-4, 10).framed()
        return estimate(
            with_tracks(drawing, *offsets_m, **tags), HOME, engine="physics", rail_traffic=rail_traffic
        ).lden_rail[0]

    counts = own_trains(passenger_trains=100, freight_trains=14)
    assert lden(72, rail_traffic=counts) == pytest.approx(lden(66, 70, 74, 78, rail_traffic=counts), abs=0.3)
    assert lden(72, service="siding") < lden(72) - 20 and lden(72, bridge="yes") > lden(72) + 1


def test_rays_in_every_direction_count_among_the_many_tracks_of_a_station(sketch):
    station = sketch().way((-800, 200), (800, 200), highway="residential").framed()
    for y in (-170, 150):
        station.box(-900, y, 1800, 20, building="yes", height=25)
    geometry = with_tracks(station, *range(-146, 148, 3)).scene().rail_geometry
    paths = trace_tracks(geometry, Receiver(0.0, 0.0, 4.0), FINE.points, FINE.sampling)
    reflected, is_east = paths.order > 0, geometry.segments[paths.segment, X0] > 0
    assert reflected.sum() > 5000
    assert (reflected & is_east).sum() == pytest.approx((reflected & ~is_east).sum(), rel=0.25)


def test_trains_slow_down_at_a_station_and_squeal_in_a_curve(street):
    with_tracks(street, 70).node((0, 80), railway="station")
    bend = [(2000 + 250 * np.sin(angle), 1000 + 250 * np.cos(angle)) for angle in np.linspace(0, 2, 30).tolist()]
    railway = street.way((1000, 1250), *bend, **MAIN).scene().railway

    def section(x, y):
        return railway.sources.section[np.hypot(*(railway.segments[:, :2] - (x, y)).T).argmin()]

    assert railway.sources.speed_kmh[[section(0, 70), section(2000, 70)]].tolist() == [[40, 90], [110, 90]]
    curved, straight = (railway.sources.power[section(*at), FREIGHT].sum() for at in (bend[15], (1400, 1250)))
    assert 10 * np.log10(curved / straight) == pytest.approx(8, abs=0.3)


def test_route_relations_raise_a_trams_estimate(street):
    with_tracks(street, 70, 74, railway="tram")
    counts = []
    for _ in range(3):
        street.relation({len(street.ways): "", len(street.ways) - 1: ""}, type="route", route="tram")
        counts.append(trains_at(street)[0].sum(axis=(1, 2)) / 7)
    assert 150 < counts[0][PASSENGER] < counts[2][PASSENGER] / 2 and counts[0][FREIGHT] == 0


def test_calendars_frequencies_and_times_past_midnight(street, feed):
    calls = [{"west": "25:10:00", "middle": "", "east": "25:14:00"}, {"east": "0:00:00", "west": "0:03:00"}]
    more = {
        "frequencies": ["trip_id,start_time,end_time,headway_secs", "1,07:00:00,09:00:00,600"],
        "calendar_dates": ["service_id,date,exception_type", "s,20260106,2"],
    }
    week, origin = trains_at(with_tracks(street), gtfs=feed(calls, **more))
    expected = np.zeros((7, 24))
    expected[1:6, 1], expected[:5, 7:9] = 1, 6
    assert (
        week[PASSENGER] == pytest.approx(expected)
        and origin == TIMETABLE
        and week[FREIGHT].sum() == pytest.approx(7 * 14)
    )


def test_an_express_is_heard_where_it_does_not_stop(street, feed):
    week, _ = trains_at(with_tracks(street), gtfs=feed([{"back": "10:00:00", "far": "10:50:00"}]))
    assert week[PASSENGER].sum() == pytest.approx(5)


def test_a_timetable_of_trams_leaves_the_railway_its_estimate(street, feed):
    trams = feed([{"west": "10:00:00", "east": "10:05:00"}], route_type=0)
    assert trains_at(with_tracks(street), gtfs=trams)[1] == ESTIMATED


def test_portos_line_d_gets_its_trips(shared_data, data_dir):
    cell, overrides = Cell.at(-8.6094, 41.14), read_overrides(gtfs=shared_data / "rail" / "porto_metro_gtfs.zip")
    trains = read_rails(ExtractStore(data_dir).open(shared_data / "osm" / "porto.osm.pbf"), cell, overrides).trains
    on_the_bridge = (trains.parts["name"] == "Ponte Dom Luís I").to_numpy()
    on_wednesday = trains.on_line[on_the_bridge, PASSENGER] * trains.weeks[
        trains.week[on_the_bridge, PASSENGER], 2
    ].sum(axis=1)
    assert len(on_wednesday) > 20 and on_wednesday == pytest.approx(417)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"stops": []}, "needs a stops.txt"),
        ({"stops": ["stop_id,stop_lat,stop_lon", "west,50,6"]}, "'east' has no place"),
        ({"stops": ["stop_id,stop_lat,stop_lon", "west,41,-8", "east,41.01,-8"]}, "of another place"),
        ({"stops": ["stop_id,stop_lat,stop_lon", "west,north,6"]}, "wrong value"),
        ({"stop_times": ["trip_id,stop_id,stop_sequence,departure_time", "0,west,1,noon"]}, "'noon' is no time"),
        ({"trips": ["route_id,service_id,trip_id", "r,s,0", "r,s,1"]}, "cut short"),
        ({"stop_times": ["trip_id,stop_id,stop_sequence,departure_time", "0,west,,10:00"]}, "has no stop_sequence"),
        ({"stop_times": ["trip_id,stop_id,stop_sequence,departure_time", "0,west,inf,10:00"]}, "wrong value"),
        ({"calendar": []}, "needs a calendar"),
        ({"route_type": 3}, "no trips of a train"),
    ],
    ids=range(10),
)
def test_a_broken_timetable(street, estimate, feed, fault, cause):
    with pytest.raises(InputError, match=cause):
        estimate(street, HOME, gtfs=feed([{"west": "10:00:00", "east": "10:05:00"}], **fault))


def test_a_timetable_that_is_cut_short(feed):
    path = feed([{"west": "10:00:00", "east": "10:05:00"}])
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="cut short"):
        read_overrides(gtfs=path)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [({"trains": 5}, "passenger_trains or"), ({"freight_trains": 5, "freight_night": 6}, "is a part of")],
)
def test_wrong_counts(columns, cause):
    with pytest.raises(InputError, match=cause):
        read_overrides(rail_traffic=own_trains(**columns))


def test_counts_that_meet_no_track_do_not_pass_unseen(street, estimate):
    counts = own_trains(passenger_trains=400)
    with pytest.raises(InputError, match="swapped"):
        estimate(with_tracks(street), HOME, rail_traffic=counts.rename(columns={"lat": "lon", "lon": "lat"}))
    with pytest.warns(UserWarning, match="beside no track, such as row 2"):
        estimate(street, HOME, rail_traffic=pd.concat([counts, counts.assign(lat=counts.lat + 0.003)]))
    with pytest.warns(UserWarning, match="in no loaded extract, such as way/1"):
        estimate(street, HOME, rail_traffic=pd.DataFrame({"osm_id": [1], "passenger_trains": 400}))


def test_a_wall_beside_the_track(street):
    wall = {"line": [list(CELL.to_degrees(x, 65)) for x in (-900, 900)], "height_m": 3, "absorption": 0.8}
    estimator = Estimator(Settings(osm=[with_tracks(street).write()]))
    found = compare(estimator, street.receivers(HOME), Options("physics"), Changes(walls=[wall])).values()
    assert -18 < found["lden_rail_diff"][0] < -6 and found["trains_night_diff"][0] == 0


def test_in_a_history_days_far_from_a_track_are_free_of_trains(street, estimate):
    with_tracks(street).house(0, -1700).framed(2200)
    lon, lat = CELL.to_degrees(np.array([0, 4, 4]), np.array([15, -1696, -1696]))
    dates = {"move_in": ["2009-01-01", "2011-01-01", "2009-01-01"], "move_out": ["2011-01-01", "", ""]}
    stays = pd.DataFrame({"id": ["a", "a", "b"], "birth_date": "2010-01-01", "lon": lon, "lat": lat} | dates)
    means, near = quietside.history(stays, osm=street.write(), ages="0-2"), estimate(street, HOME)
    assert means.lden_rail[0] == pytest.approx(near.lden_rail[0] - 3.01, abs=0.02) and np.isnan(means.lden_rail[1])
    assert means.highly_annoyed_rail[0] == pytest.approx(near.highly_annoyed_rail[0] / 2, abs=0.02)


def test_a_job_takes_a_timetable_and_counts(street, estimate, feed, tmp_path):
    path, counts = feed([{"west": "23:30:00", "east": "23:35:00"}]), own_trains(freight_trains=4, freight_night=2)
    files = {"gtfs": ("feed.zip", path.read_bytes()), "rail_traffic": ("trains.csv", counts.to_csv(index=False))}
    with Service(tmp_path / "log", "--osm", with_tracks(street).write()) as service:
        job = service.submit(pd.DataFrame([CELL.to_degrees(*HOME)], columns=["lon", "lat"]), files).headers["Location"]
        assert service.wait(job)["metadata"]["settings"]["timetable"]["week_from"].startswith("2026-0")
        [home] = service.http.get(f"{job}/results?format=geojson").json()["features"]
    assert home["properties"]["trains_night"] == pytest.approx(2 + 5 / 7, abs=0.05)


@pytest.mark.parametrize(
    ("length_m", "surface", "expected_m"), [(2000, "asphalt", 585), (600, "asphalt", np.nan), (2000, "grass", np.nan)]
)
def test_only_an_airport_with_a_long_paved_runway_counts(street, estimate, length_m, surface, expected_m):
    for ends in ((-length_m / 2, 0), (0, length_m / 2)):
        street.way(*((x, 600) for x in ends), aeroway="runway", surface=surface)
    home = estimate(street, HOME).iloc[0]
    assert home.airport_m == pytest.approx(expected_m, nan_ok=True) and ("near_airport" in home["flags"]) == (
        expected_m > 0
    )
