import io
import re
import zipfile

import pandas as pd
import pytest

import quietside
from quietside.tables import read_table
from service import eventually


@pytest.fixture(scope="module")
def homes(kotka_homes):
    return pd.concat([kotka_homes[:20], pd.DataFrame({"id": ["=1+1"], "lat": [95.0], "lon": [200.0]})])


@pytest.fixture(scope="module")
def finished(service, homes):
    reply = service.submit(homes, window="tilted")
    assert reply.status_code == 201 and re.fullmatch("/v1/jobs/[0-9a-f]{32}", reply.headers["Location"])
    job = service.wait(reply.headers["Location"])
    assert (job["status"], job["progress"], job["rows"]) == ("successful", 100, 21), job["message"]
    assert (
        job["summary"]["statuses"] == {"ok": 20, "invalid_input": 1} and job["metadata"]["settings"]["window_db"] == 16
    )
    return reply.headers["Location"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "gpkg", "geojson"])
def test_results_in_every_format(service, homes, finished, suffix, tmp_path):
    (path := tmp_path / f"results.{suffix}").write_bytes(
        service.http.get(f"{finished}/results?format={suffix}").content
    )
    table, expected = read_table(path), quietside.estimate(homes, sample=True, window="tilted")
    assert table.id.tolist() == [*homes.id[:20], "'=1+1" if suffix == "csv" else "=1+1"]
    assert table.sdi_3_6_most.astype(float).tolist() == pytest.approx(expected.sdi_3_6_most.tolist(), nan_ok=True)
    assert all(re.fullmatch("[a-z][a-z0-9_]{0,31}", name) for name in table.columns)


def test_hourly_results(service, finished):
    hours = pd.read_parquet(io.BytesIO(service.http.get(f"{finished}/hourly?format=parquet").content))
    assert len(hours) == 20 * 2 * 24 and list(hours.columns[:5]) == ["row", "id", "facade", "hour", "laeq"]


def test_own_data_goes_with_a_job_and_goes_when_it_is_deleted(service, homes):
    road = quietside.estimate(homes[:1], sample=True, explain=True).explanation_most[0]["roads"][0]["osm_id"]
    traffic = {"traffic": ("counts.csv", f"osm_id;aadt\n{road};45678")}
    location = service.submit(homes[:1].assign(id="a-secret"), traffic, hourly=False).headers["Location"]
    assert service.wait(location)["summary"]["flags"].keys() & {"own_traffic", "some_own_traffic"}
    assert "a-secret" in service.http.get(f"{location}/results").text
    assert "hourly=true" in service.http.get(f"{location}/hourly").json()["detail"]
    assert service.http.delete(location).json()["status"] == "dismissed"
    assert service.http.get(f"{location}/results").status_code == 404
    files = [path for path in service.data_dir.rglob("*") if path.is_file()]
    assert not any(b"a-secret" in path.read_bytes() or re.search("-t[0-9a-f]{16}", path.name) for path in files)


def test_a_running_job_can_be_cancelled(service, kotka_homes):
    location = service.submit(kotka_homes, engine="physics").headers["Location"]
    service.wait(location, lambda job: job["status"] == "running")
    assert service.http.get(f"{location}/results").json()["type"].endswith("/result-not-ready")
    assert service.http.delete(location).json()["status"] == "dismissed"
    eventually(lambda: not service.worker() and not (service.data_dir / "jobs" / location[-32:]).exists())
    assert service.http.get(location).json()["status"] == "dismissed"


def test_an_unknown_job(service):
    for method in ("GET", "DELETE"):
        assert service.http.request(method, f"/v1/jobs/{'0' * 32}").json()["type"].endswith("/no-such-job")


def zip_that_claims_3_gb():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("homes.csv", "lat,lon\n1,2")
        archive.infolist()[0].file_size = 3 * 10**9
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "status", "cause"),
    [
        ("homes.csv", "id,age\n1,2", 422, "no address and no pair of coordinate columns"),
        ("homes.csv", "lat,lon\n", 422, "no rows"),
        ("homes.csv", "x,y\n104000,194000", 422, "projected"),
        ("homes.xlsx", "lat,lon\n1,2", 422, "plain text"),
        ("../../homes", "lat,lon\n1,2", 422, "suffix"),
        ("homes.zip", zip_that_claims_3_gb(), 413, "Unzipped"),
    ],
    ids=range(6),
)
def test_a_bad_upload_is_refused_at_once_and_not_kept(service, name, content, status, cause):
    def folders():
        return {path for path in (service.data_dir / "jobs").iterdir() if path.is_dir()}

    before = folders()
    reply = service.http.post("/v1/jobs", files={"file": (name, content)})
    assert reply.status_code == status and cause in reply.json()["detail"]
    assert folders() <= before


def test_a_job_says_what_it_passed_over_and_advises_no_flag(service):
    table = "address,floor\nMannerheimintie 5 Helsinki,2\n\nMannerheimintie 999 Helsinki,3"
    job = service.wait(service.submit(table).headers["Location"])
    floor, blank = job["metadata"]["warnings"]
    assert "'floor' is not used" in floor and "skipped: 3." in blank
    assert list(job["summary"]["reasons"]) == ["The street is mapped, but not this house number."]
    detail = service.submit("x,y\n385000,6672000").json()["detail"]
    assert "`crs`" in detail and "--" not in detail
