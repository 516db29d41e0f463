import gzip
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import quietside
from quietside.osm.grid import Cell
from quietside.osm.layers import BUILDINGS, ROADS
from quietside.osm.overpass import downloads as downloads_module
from quietside.osm.overpass.client import ATTEMPTS, OverpassClient
from quietside.osm.overpass.downloads import FAILURES_BEFORE_REST, Downloads
from quietside.osm.overpass.tiles import HALO_M, tiles_around
from quietside.scene import assembly
from quietside.support.errors import DownloadError, LimitError
from quietside.traffic import streets
from sketch import CELL
from stand_ins import StandIn, overpass_over

TILES = tiles_around(CELL)
FAULTS = {
    "remark": lambda body: (200, body[:-1] + b', "remark": "runtime error: Query timed out"}', {}),
    "cut off": lambda body: (200, body[:-9], {}),
    "connection lost": lambda body: (200, body[:-9], {"Content-Length": len(body)}),
    "page": lambda body: (200, b"<html>The server is too busy</html>", {}),
    "other JSON": lambda body: (200, b"{}", {}),
    "no slot": lambda body: (429, b"<html></html>", {}),
    "no room": lambda body: (504, b"<html></html>", {}),
    "bad gateway": lambda body: (502, b"", {}),
}


@pytest.fixture
def village(sketch):
    return sketch().way((-300, 0), (300, 0), highway="primary").house(0, 15)


@pytest.fixture
def server(village):
    with StandIn(overpass_over(village.write())) as server:
        yield server


@pytest.fixture
def rests():
    return []


@pytest.fixture
def downloads(server, rests, tmp_path):
    return Downloads(tmp_path / "tiles", OverpassClient(server.url, rests.append), per_day=100)


@pytest.fixture
def online(monkeypatch, tmp_path):
    def estimate(server, homes, **options):
        monkeypatch.setenv("QUIETSIDE_OVERPASS_URL", server.url)
        return quietside.estimate(homes, **{"offline": False, "data_dir": tmp_path, "progress": False} | options)

    return estimate


def test_tiles_reach_as_far_as_a_scene_reads():
    assert HALO_M["streets"] >= streets.ROUTING_HALO_M and HALO_M["surroundings"] >= assembly.HALO_M


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_answer_is_tried_a_few_times_and_never_cached(server, downloads, rests, fault):
    server.faults = [FAULTS[fault]] * 10
    for _ in range(2):
        with pytest.raises(DownloadError, match="could not be downloaded"):
            downloads.fetch(TILES)
    assert len(server.requests) == FAILURES_BEFORE_REST * ATTEMPTS
    assert min(rests) >= (30 if fault.startswith("no ") else 1)
    assert downloads.folders() == [] and downloads.map_around(CELL) is None


def test_a_passing_fault_is_overcome(server, downloads):
    server.faults = [FAULTS["remark"], FAULTS["no slot"]]
    downloads.fetch(TILES)
    assert len(downloads.map_around(CELL).around(CELL, BUILDINGS, 100)) == 1


def test_a_refused_tile_is_not_asked_for_again_and_does_not_cost_the_others(server, downloads):
    server.faults = [lambda body: (406, b"", {})]
    with pytest.raises(DownloadError, match="406"):
        downloads.fetch(TILES)
    assert len(server.requests) == len(TILES) and downloads.missing(TILES) == TILES[:1]


def test_concurrent_callers_share_downloads_that_go_one_at_a_time(server, downloads):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(downloads.fetch, [TILES] * 6))
    assert len(server.requests) == len(TILES) and server.most_at_once == 1
    assert all(headers["User-Agent"].startswith("Quietside/") for _, headers in server.requests)


def test_a_refresh_downloads_again_but_leaves_what_a_batch_holds(server, downloads, tmp_path):
    downloads.fetch(TILES, freeze_in=tmp_path / "held")
    before = downloads.map_around(CELL).key
    downloads.refresh()
    downloads.fetch(TILES)
    downloads.fetch(TILES, freeze_in=tmp_path / "held")
    assert len(server.requests) == 2 * len(TILES)
    assert Downloads(tmp_path / "held").map_around(CELL).key == before != downloads.map_around(CELL).key


def test_the_cache_keeps_to_its_limit_without_losing_what_a_batch_holds(server, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads_module, "_TILES_OF_A_FEW_SCENES", 1)
    small = Downloads(tmp_path / "tiles", OverpassClient(server.url), per_day=100, limit_bytes=200_000)
    small.fetch(TILES, freeze_in=tmp_path / "held")
    assert 0 < sum(file.stat().st_size for folder in small.folders() for file in folder.iterdir()) <= 200_000
    assert len(Downloads(tmp_path / "held").map_around(CELL).around(CELL, ROADS, 100)) == 1


def test_too_many_downloads_are_refused_before_the_first(server, online):
    scattered = pd.DataFrame({"lat": [48.0 + 0.2 * row for row in range(30)], "lon": 9.0})
    with pytest.raises(LimitError, match="quietside osm add"):
        online(server, scattered)
    assert server.requests == []


def test_downloads_give_what_the_extract_gives(kotka, kotka_homes, online):
    homes = kotka_homes[:12]
    with StandIn(overpass_over(kotka)) as server:
        from_extract = online(server, homes, osm=kotka)
        assert server.requests == []
        downloaded = online(server, homes)
        asked = len(server.requests)
        again = online(server, homes, offline=True)
    assert len(server.requests) == asked
    pd.testing.assert_frame_equal(downloaded, again)
    assert downloaded.building_id.equals(from_extract.building_id)
    assert set(downloaded.osm_date) == {"2026-01-02"} and downloaded.edge_m.isna().all()
    # The stand-in's world ends where the extract does, and only the extract can allow for that in its traffic.
    assert (downloaded.lden_most - from_extract.lden_most).abs().median() < 1.5
    for parameters, _ in server.requests:
        south, _, north, _ = map(float, re.search(r"\(([\d.,]+)\)", parameters["data"])[1].split(","))
        assert north - south > 0.039 and round(south / 0.04, 5) % 1 == 0


def test_a_failed_or_empty_download_is_no_data_and_not_silence(server, online, kotka, kotka_homes):
    homes = pd.concat([kotka_homes[:1], pd.DataFrame({"lat": [10.0], "lon": [-30.0]})])
    assert "no road" in online(server, homes[1:], at_point=True).reason.iloc[0]
    server.faults = [lambda body: (403, b"", {})] * 2
    result = online(server, homes.replace(10.0, 11.0), osm=kotka)
    assert result.status.tolist() == ["ok", "no_data"] and "403" in result.reason.iloc[1]
    assert result.lden_most.isna().tolist() == [False, True]


def test_real_replies_are_read(shared_data, tmp_path):
    def answer(parameters):
        name = "buildings" if "building" in parameters["data"] else "roads"
        return (shared_data / "overpass" / f"overpass_piedmont_{name}.json.gz").read_bytes()

    cell = Cell.at(-122.232, 37.824)
    with StandIn(answer) as server:
        server.faults = [lambda body: (200, body, {"Content-Encoding": "gzip"})] * 30
        downloads = Downloads(tmp_path, OverpassClient(server.url), per_day=30)
        downloads.fetch(tiles_around(cell))
    elements = json.loads(gzip.decompress(answer({"data": "building"})))["elements"]
    tagged = sum("building" in element.get("tags", {}) and element["type"] != "node" for element in elements)
    source = downloads.map_around(cell)
    assert 0.97 * tagged < len(source.around(cell, BUILDINGS, 2600)) <= tagged
    assert len(source.around(cell, ROADS, 2600)) > 100 and source.osm_date.startswith("2017")


def test_tags_of_any_text_survive_a_download(sketch, tmp_path):
    name = "Straße, 100% = \U0001f697 @ x"
    with StandIn(overpass_over(sketch().way((0, 0), (9, 0), highway="primary", name=name).write())) as server:
        downloads = Downloads(tmp_path / "tiles", OverpassClient(server.url), per_day=30)
        downloads.fetch(TILES)
    assert downloads.map_around(CELL).around(CELL, ROADS, 100)["name"].tolist() == [name]
