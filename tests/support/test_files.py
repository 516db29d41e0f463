import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import PureWindowsPath

import pytest

from quietside.jobs.store import JobRequest, JobStore
from quietside.support.files import database_uri, is_whole_database, open_database, scratch_folder


def test_what_a_killed_process_left_is_removed_and_what_is_in_use_is_not(tmp_path):
    store = JobStore(tmp_path, 1)
    killed = (
        "import os, sys; from pathlib import Path; from quietside.jobs.store import JobStore;"
        "from quietside.support.files import scratch_folder; data = Path(sys.argv[1])\n"
        "with JobStore(data, 1).new_folder(), scratch_folder(data): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", killed, tmp_path], check=True)
    (own := tmp_path / ".quietside-data").mkdir()
    with store.new_folder() as upload, scratch_folder(tmp_path) as scratch:
        folders = [path for path in tmp_path.rglob("*") if path.is_dir() and path != store.directory]
        for folder in folders:
            os.utime(folder, (0, 0))
        store.sweep()
        assert len(folders) == 5 and set(filter(os.path.exists, folders)) == {upload, scratch, own}


@pytest.mark.skipif(os.name == "nt", reason="needs a limit on the size of files")
def test_a_job_is_read_where_no_file_can_grow(tmp_path):
    store = JobStore(tmp_path, 1)
    with store.new_folder() as folder:
        store.accept(folder.name, JobRequest("file.csv"), 1)
    script = (
        "import resource, sys; from pathlib import Path; from quietside.jobs.store import JobStore;"
        "store = JobStore(Path(sys.argv[1]), 1); limit = resource.RLIMIT_FSIZE;"
        "resource.setrlimit(limit, (0, 20_000)); print(store.get(sys.argv[2]).status);"
        "resource.setrlimit(limit, (20_000, 20_000)); print(store.dismiss(sys.argv[2]).status)"
    )
    run = subprocess.run([sys.executable, "-c", script, tmp_path, folder.name], capture_output=True, text=True)
    assert run.stdout.split() == ["accepted", "dismissed"], run.stderr


def test_databases_under_any_name(tmp_path):
    assert database_uri(PureWindowsPath(r"\\nas\study\a b.db")) == "file:////nas/study/a%20b.db"
    assert database_uri(PureWindowsPath(r"C:\Müller\a.db")) == "file:///C:/M%C3%BCller/a.db"
    with closing(sqlite3.connect(path := tmp_path / "50% #ü?.db")) as database:
        database.execute("CREATE TABLE one AS SELECT 1")
    with closing(open_database(path)) as database:
        assert database.execute("SELECT * FROM one").fetchall() == [(1,)] and is_whole_database(path)
    for size in (path.stat().st_size - 1, 4096, 20, 0):
        os.truncate(path, size)
        assert not is_whole_database(path)
