import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from quietside.jobs.files import export, export_path, overview
from quietside.jobs.store import MAX_UNFINISHED, JobRequest, JobStore
from quietside.support.errors import BusyError, NoSuchJobError, OutputError

FORMAT_1 = Path(__file__).parent / "format-1"
"""A data directory with one finished job, and what it gave then. Never write it anew: later formats must open it."""


def submit(store):
    with store.new_folder() as folder:
        return store.accept(folder.name, JobRequest("file.csv"), 1).id


@pytest.mark.parametrize("table", ["results", "hourly"])
def test_a_job_of_format_1_opens_whole(tmp_path, table):
    store = JobStore(shutil.copytree(FORMAT_1, tmp_path / "data"), kept_days=1e6)
    job = store.get(next(path for path in store.directory.iterdir() if path.is_dir()).name)
    export(job, path := export_path(job, store.folder(job.id), table, "csv"), table)
    then = pd.read_csv(FORMAT_1 / f"{table}.csv", dtype=str)
    now = pd.read_csv(path, dtype=str)
    pd.testing.assert_frame_equal(now[then.columns], then)
    assert now.drop(columns=then.columns).drop(columns=now.filter(regex="^facade_l").columns).isna().all(axis=None)
    assert all(home["lden"] > 0 and home["lden_map"] is None for home in overview(job, store.folder(job.id))["homes"])


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(JobStore(tmp_path, 1).directory / "jobs.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(OutputError, match="newer release"):
        JobStore(tmp_path, 1)


def test_only_finished_jobs_expire(tmp_path, monkeypatch):
    store = JobStore(tmp_path, kept_days=7)
    done, waiting = submit(store), submit(store)
    store.succeed(done, {})
    now = time.time()
    for days, kept in ((6.9, True), (7.1, False)):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * 86_400)
        store.sweep()
        assert store.folder(done).exists() == kept and store.folder(waiting).exists()
    with pytest.raises(NoSuchJobError):
        store.get(done)
    assert store.next_unfinished().id == waiting


def test_a_dismissed_job_stays_dismissed(tmp_path):
    store = JobStore(tmp_path, 1)
    job_id = store.dismiss(submit(store)).id
    store.report(job_id, "Estimating")
    store.succeed(job_id, {})
    assert store.get(job_id).status == "dismissed" and not store.folder(job_id).exists()


def test_a_job_is_marked_as_dismissed_before_its_files_go(tmp_path, monkeypatch):
    store, seen = JobStore(tmp_path, 1), []
    job_id = submit(store)
    monkeypatch.setattr(shutil, "rmtree", lambda *_, **__: seen.append(store.get(job_id).status))
    store.dismiss(job_id)
    assert seen == ["dismissed"]


def test_a_job_is_dismissed_on_a_disk_that_its_files_fill(tmp_path, monkeypatch):
    store, connect = JobStore(tmp_path, 1), sqlite3.connect
    folder = store.folder(submit(store))

    def read_only_while_full(path, **settings):
        database = connect(path, **settings)
        database.execute(f"PRAGMA query_only = {folder.exists()}")
        return database

    monkeypatch.setattr(sqlite3, "connect", read_only_while_full)
    assert store.dismiss(folder.name).status == "dismissed" and not folder.exists()


def test_the_queue_has_a_limit(tmp_path):
    store = JobStore(tmp_path, 1)
    first, *_ = (submit(store) for _ in range(MAX_UNFINISHED))
    with pytest.raises(BusyError):
        submit(store)
    store.fail(first, "")
    assert store.get(submit(store)).status == "accepted"
