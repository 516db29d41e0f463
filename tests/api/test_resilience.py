"""Clients that hang up, servers that stall, and files that are damaged or left behind."""

import json
import os
import socket
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import anyio
import httpx
import psutil
import pytest

from quietside.api.jobs import Export
from quietside.api.lanes import WAITING_LISTS
from quietside.support.errors import NoSuchJobError
from service import COMMAND, Service, environment, eventually, quietside
from stand_ins import StandIn, Trickle

HOME = {"lat": 60.1679, "lon": 24.9466}


def send(service, path, body):
    """A request whose connection the caller closes."""
    content, url = json.dumps(body).encode(), httpx.URL(service.url)
    connection = socket.create_connection((url.host, url.port))
    head = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(content)}"
    )
    connection.sendall(f"{head}\r\n\r\n".encode() + content)
    return connection


def test_abandoned_work_is_dropped(service):
    scenario = {"receivers": [HOME] * 10, "changes": {}}
    connections = [send(service, "/v1/scenarios", scenario) for _ in range(WAITING_LISTS + 4)]
    eventually(lambda: "POST /v1/scenarios 429" in service.log_path.read_text())
    assert service.http.get("/v1/exposure", params=HOME).json()["properties"]["status"] == "ok"
    for connection in connections:
        connection.close()
    eventually(lambda: service.log_path.read_text().count("POST /v1/scenarios 499") == WAITING_LISTS + 2)
    assert service.http.post("/v1/exposure", json={"receivers": [HOME] * 2}).status_code == 200


def test_a_stalled_download_blocks_neither_homes_in_the_extract_nor_the_end_of_the_server(tmp_path, data_dir):
    with (
        Trickle() as overpass,
        Service(tmp_path / "log", "--sample", offline=0, overpass_url=overpass.url) as service,
    ):
        far = [send(service, "/v1/exposure", {"receivers": [{"lat": 48, "lon": 9}]}) for _ in range(8)]
        eventually(lambda: overpass.requests)
        assert service.http.post("/v1/exposure", json={"receivers": [HOME] * 2}).status_code == 200
        assert service.http.get("/v1/exposure", params=HOME).status_code == 200
    for connection in far:
        connection.close()


def test_a_job_of_an_offline_server_downloads_nothing_on_another(tmp_path, kotka):
    folder = tmp_path / "Müller, Łódź"
    with StandIn(lambda _: b"") as overpass:
        with (
            Service(tmp_path / "1", data_dir=folder, offline=0, overpass_url=overpass.url),
            Service(tmp_path / "2", data_dir=folder) as offline,
        ):
            locations = [offline.submit("lat,lon\n48,9").headers["Location"] for _ in range(2)]
            offline.process.kill()
            with closing(sqlite3.connect(folder / "jobs" / "jobs.sqlite", timeout=60)) as database:
                count = "SELECT count(*) FROM jobs WHERE status = 'successful'"
                eventually(lambda: database.execute(count).fetchall() == [(len(locations),)])
        assert overpass.requests == []


@pytest.mark.parametrize(
    "body", [{"receivers": [1] * 900_000}, {"receivers": [{f"{key:x}": [] for key in range(100_000)}]}], ids=len
)
def test_a_huge_body_is_refused_by_its_size(service, body):
    content, headers = json.dumps(body, separators=",:"), {"Content-Type": "application/json"}
    for path in ("/v1/exposure", "/v1/scenarios"):
        assert service.http.post(path, content=content, headers=headers).status_code == 413


def test_the_query_and_the_body_must_agree(service):
    def status(in_query, in_body):
        body = {"receivers": [HOME], "traffic_scale": in_body}
        return service.http.post("/v1/exposure", params={"traffic_scale": in_query}, json=body).status_code

    assert (status(2, 1), status(2, 2.0)) == (422, 200)


def test_the_bare_map_has_a_limit_too(service, kotka):
    query = {"layer": "buildings", "bbox": "26.92,60.515,26.97,60.54"}
    reply = service.http.get("/v1/basemap", params=query)
    assert reply.status_code == 413 and "2,000" in reply.json()["detail"]


def test_whatever_is_derived_is_rebuilt_and_health_tells_the_truth(tmp_path, kotka, kotka_homes):
    assert quietside("osm", "add", "--offline", kotka, data_dir=tmp_path).returncode == 0
    with Service(tmp_path / "log", data_dir=tmp_path) as service:
        location = service.submit(kotka_homes[:5]).headers["Location"]
        worker = eventually(service.worker)
        assert location[-32:] not in " ".join(worker.cmdline())
        service.wait(location)
        before = service.http.get(f"{location}/overview").json()
        exported = service.http.get(f"{location}/results").content
        os.truncate(next(tmp_path.glob("jobs/*/export-results.csv")), 1000)
        assert service.http.get(f"{location}/results").content == exported
        for pattern, cut in [
            ("cache/maps/*/cells.sqlite", 9),
            ("cache/maps/*/summary.json", 1),
            ("jobs/*/results.sqlite", 5000),
        ]:
            (path,) = tmp_path.glob(pattern)
            os.truncate(path, path.stat().st_size - cut)
            assert service.http.get("/v1/basemap?bbox=26.93,60.52,26.95,60.53").json()["features"]
        assert service.http.get(f"{location}/overview").status_code == 404
        assert "computed again" in service.wait(location)["metadata"]["warnings"][0]
        assert service.http.get(f"{location}/overview").json() == before

        whole = (jobs := tmp_path / "jobs" / "jobs.sqlite").read_bytes()
        jobs.write_bytes(b"x" * len(whole))
        eventually(lambda: "damaged" in service.http.get("/healthz").json().get("detail", ""))
        jobs.write_bytes(whole)
        eventually(lambda: service.http.get("/healthz").status_code == 200)

        children = service.process.children()
        service.process.kill()
    with suppress(psutil.NoSuchProcess):
        eventually(lambda: all(not child.is_running() or child.status() == psutil.STATUS_ZOMBIE for child in children))


def test_a_job_that_is_deleted_during_its_export_names_no_path(service, kotka_homes):
    location = service.submit(kotka_homes[:150]).headers["Location"]
    service.wait(location)
    with ThreadPoolExecutor(1) as pool:
        export = pool.submit(service.http.get, f"{location}/hourly?format=xlsx")
        eventually(lambda: list(service.data_dir.glob(f"jobs/{location[-32:]}/.quietside-*/table*")) or export.done())
        service.http.delete(location)
    reply = export.result()
    assert reply.status_code == 200 or (reply.status_code == 404 and str(service.data_dir) not in reply.text)


def test_a_job_that_is_deleted_just_before_its_file_is_sent_is_no_such_job(tmp_path):
    request = {"type": "http", "method": "GET", "headers": [], "asgi": {"spec_version": "2.4"}}
    with pytest.raises(NoSuchJobError):
        anyio.run(Export(tmp_path / "results.csv"), request, None, None)


def test_an_unusable_data_directory_stops_the_start(tmp_path):
    (tmp_path / "file").touch()
    run = quietside("serve", "--port", 0, data_dir=tmp_path / "file" / "data")
    assert run.returncode == 1 and "QUIETSIDE_DATA_DIR" in run.stderr and "ready" not in run.stderr


def test_a_command_that_is_terminated_leaves_no_scratch_folder(tmp_path):
    with Trickle() as site:
        command = [COMMAND, "osm", "add", f"{site.url}/map.osm.pbf"]
        with subprocess.Popen(command, env=environment(data_dir=tmp_path, offline=0)) as adding:
            eventually(lambda: site.requests)
            assert list(tmp_path.glob(".quietside-*"))
            time.sleep(0.1)
            adding.terminate()
    assert list(tmp_path.iterdir()) == []
