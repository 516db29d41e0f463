import gzip
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pandas as pd
import pytest

import quietside
from quietside.osm.grid import Cell
from quietside.osm.layers import BUILDINGS, ROADS
from quietside.osm.overpass import downloads as downloads_module
from quietside.osm.overpass.client import ATTEMPTS, OverpassClient
from quietside.osm.overpass.downloads import FAILURES_BEFORE_REST, Downloads
from quietside.osm.overpass.fair_use import FairUse
from quietside.osm.overpass.tiles import HALO_M, tiles_around
from quietside.scene import assembly
from quietside.support.errors import DownloadError, LimitError
from quietside.traffic import streets
from sketch import CELL
from stand_ins import StandIn, Trickle, overpass_over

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
def client_of(rests, tmp_path):
    """Its rests take no time."""
    fair_use = FairUse(tmp_path / "ledger", 100, rests.append, lambda: time.time() + sum(rests))
    return lambda server: OverpassClient(server.url, fair_use)


@pytest.fixture
def downloads(server, client_of, tmp_path):
    return Downloads(tmp_path / "tiles", client_of(server))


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
    assert sum(rests) >= (len(server.requests) - 1) * (30 if fault.startswith("no ") else 2)
    assert downloads.folders() == [] and downloads.map_around(CELL) is None


@pytest.mark.parametrize("asked", ["7200", formatdate(time.time() + 7200, usegmt=True)], ids=["seconds", "date"])
def test_a_rest_that_the_server_asks_for_holds_for_every_tile(server, downloads, asked):
    server.faults = [lambda body: (429, b"", {"Retry-After": asked})]
    with pytest.raises(DownloadError, match="asked for a rest"):
        downloads.fetch(TILES)
    assert len(server.requests) == 1


def test_every_request_counts_and_so_do_the_days_bytes(server, downloads, client_of, monkeypatch):
    server.faults = [FAULTS["remark"]] * 2
    downloads.fetch(TILES[:1])
    with pytest.raises(LimitError, match="leaves 97 of 100"):
        client_of(server).fair_use.check(98)
    monkeypatch.setattr("quietside.osm.overpass.fair_use.BYTES_PER_DAY", 100)
    with pytest.raises(LimitError, match="GB"):
        downloads.fetch(TILES)


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\n\r\n", b"HTTP/1.1 200 OK\r\nServer: "], ids=["body", "headers"])
def test_a_trickle_meets_a_deadline(client_of, monkeypatch, start):
    monkeypatch.setattr("quietside.osm.overpass.client.DEADLINE_S", 0.5)
    with Trickle(start) as server, pytest.raises(DownloadError, match="in time"):
        client_of(server).ask("", lambda: None)


def test_an_empty_answer_is_asked_for_again_after_a_while(server, downloads, monkeypatch):
    server.faults = [
        lambda body: (200, b'{"elements": [], "osm3s": {"timestamp_osm_base": "2026-01-01T00:00:00Z"}}', {})
    ]
    downloads.fetch(TILES)
    assert downloads.missing(TILES) == []
    monkeypatch.setattr(downloads_module, "EMPTY_KEPT_S", 0)
    assert TILES[0] in downloads.missing(TILES) != TILES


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


def test_the_cache_keeps_to_its_limit_without_losing_what_a_batch_holds(server, client_of, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads_module, "_TILES_OF_A_FEW_SCENES", 1)
    small = Downloads(tmp_path / "tiles", client_of(server), limit_bytes=200_000)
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


def test_real_replies_are_read(client_of, shared_data, tmp_path):
    def answer(parameters):
        name = "buildings" if "building" in parameters["data"] else "roads"
        return (shared_data / "overpass" / f"overpass_piedmont_{name}.json.gz").read_bytes()

    cell = Cell.at(-122.232, 37.824)
    with StandIn(answer) as server:
        server.faults = [lambda body: (200, body, {"Content-Encoding": "gzip"})] * 30
        downloads = Downloads(tmp_path, client_of(server))
        downloads.fetch(tiles_around(cell))
    elements = json.loads(gzip.decompress(answer({"data": "building"})))["elements"]
    tagged = sum("building" in element.get("tags", {}) and element["type"] != "node" for element in elements)
    source = downloads.map_around(cell)
    assert 0.97 * tagged < len(source.around(cell, BUILDINGS, 2600)) <= tagged
    assert len(source.around(cell, ROADS, 2600)) > 100 and source.osm_date.startswith("2017")


def test_tags_of_any_text_survive_a_download(client_of, sketch, tmp_path):
    name = "Straße, 100% = \U0001f697 @ x"
    with StandIn(overpass_over(sketch().way((0, 0), (9, 0), highway="primary", name=name).write())) as server:
        downloads = Downloads(tmp_path / "tiles", client_of(server))
        downloads.fetch(TILES)
    assert downloads.map_around(CELL).around(CELL, ROADS, 100)["name"].tolist() == [name]
