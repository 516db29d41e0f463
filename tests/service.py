"""The real service and the real command, each in a process of its own."""

import os
import re
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import httpx
import psutil

COMMAND = str(Path(sys.executable).with_name("quietside"))


def environment(**settings):
    return os.environ | {f"QUIETSIDE_{name.upper()}": str(value) for name, value in settings.items()}


def quietside(*arguments, **settings):
    command = [COMMAND, *map(str, arguments)]
    return subprocess.run(command, env=environment(**settings), capture_output=True, text=True, timeout=600)


def eventually(find, seconds=400):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def stored_rows(data_dir):
    for path in data_dir.glob("unfinished/*/results.sqlite"):
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path)) as database:
            return database.execute("SELECT count(*) FROM estimates").fetchone()[0]
    return 0


class Service:
    def __init__(self, log_path, *arguments, **settings):
        self.log_path = log_path
        with log_path.open("w") as log:
            command = [COMMAND, "serve", "--port", "0", *map(str, arguments)]
            self.process = psutil.Popen(command, env=environment(**settings), stdout=log, stderr=log)
        self.url = eventually(self._ready)[1]
        self.http = httpx.Client(base_url=self.url, timeout=400)

    def _ready(self):
        assert self.process.poll() is None, self.log_path.read_text()
        return re.search(r"ready at (\S+)", self.log_path.read_text())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        if self.process.poll() is None:
            self.process.terminate()
        self.process.wait(30)

    def submit(self, table, files=None, **fields):
        content = table if isinstance(table, str) else table.to_csv(index=False)
        return self.http.post("/v1/jobs", files={"file": ("homes.csv", content), **(files or {})}, data=fields)

    def wait(self, location, until=lambda job: job["finished"]):
        return eventually(lambda: job if until(job := self.http.get(location).json()) else None)

    def worker(self):
        for child in self.process.children():
            with suppress(psutil.NoSuchProcess):
                if child.status() != psutil.STATUS_ZOMBIE and "quietside.jobs.worker" in child.cmdline():
                    return child
        return None
