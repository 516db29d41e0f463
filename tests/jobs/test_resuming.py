import re
import subprocess

import psutil
import pytest

from service import COMMAND, Service, environment, eventually, quietside, stored_rows


def further_than(rows):
    return lambda job: job["rows_done"] > rows or job["finished"]


def test_a_job_survives_the_death_of_its_worker_and_of_the_server(tmp_path, kotka, cohort, check_results):
    assert quietside("osm", "add", kotka, data_dir=tmp_path).returncode == 0
    with Service(tmp_path / "log", data_dir=tmp_path, workers=1) as first:
        location = first.submit(cohort).headers["Location"]
        done = first.wait(location, further_than(0))["rows_done"]
        first.worker().kill()
        job = first.wait(location, further_than(done))
        worker = first.worker()
        first.process.kill()
    assert job["status"] == "running"
    eventually(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert quietside("osm", "remove", "kotka", data_dir=tmp_path).returncode == 0
    with Service(tmp_path / "log", data_dir=tmp_path) as second:
        assert second.http.get(location).json()["rows_done"] >= job["rows_done"]
        assert second.wait(location)["status"] == "successful"
        check_results(second.http.get(f"{location}/results?format=parquet").content)


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs a limit on another process's files")
def test_a_job_waits_out_a_full_disk(tmp_path, kotka, cohort, check_results):
    with Service(tmp_path / "log", "--osm", kotka, data_dir=tmp_path, workers=1) as service:
        location = service.submit(cohort).headers["Location"]
        service.wait(location, further_than(0))
        service.worker().rlimit(psutil.RLIMIT_FSIZE, (200_000, 200_000))
        paused = service.wait(location, lambda job: "Paused" in job["message"] or job["finished"])
        assert paused["status"] == "running" and "space" in paused["message"]
        assert service.wait(location)["status"] == "successful"
        check_results(service.http.get(f"{location}/results?format=parquet").content)


def test_the_command_resumes_after_a_kill(tmp_path, kotka, cohort, check_results):
    cohort.to_csv(tmp_path / "homes.csv", index=False)
    arguments = ["estimate", tmp_path / "homes.csv", "-o", tmp_path / "out.parquet", "--osm", kotka]
    with subprocess.Popen([COMMAND, *arguments], env=environment(data_dir=tmp_path, workers=1)) as first:
        saved = eventually(lambda: stored_rows(tmp_path))
        first.kill()
    assert not (tmp_path / "out.parquet").exists()
    second = quietside(*arguments, data_dir=tmp_path)
    assert int(re.search(r"Estimating: ([\d,]+)", second.stderr)[1].replace(",", "")) >= saved
    check_results((tmp_path / "out.parquet").read_bytes())
    assert list((tmp_path / "unfinished").iterdir()) == []
