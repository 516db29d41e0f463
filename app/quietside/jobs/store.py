"""The jobs of a data directory: a row in SQLite and a folder for each. Threads and processes may share it."""

import json
import secrets
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Literal

from quietside.jobs.request import JobRequest
from quietside.support.errors import BusyError, NoSuchJobError, OutputError

FORMAT_VERSION = 1
MAX_UNFINISHED = 100

JobStatus = Literal["accepted", "running", "successful", "failed", "dismissed"]

_UNFINISHED = "status IN ('accepted', 'running')"
_UPLOAD_S = 86_400
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS jobs (
    id TEXT PRIMARY KEY, status TEXT NOT NULL, request TEXT NOT NULL, rows INTEGER NOT NULL, done INTEGER NOT NULL,
    message TEXT NOT NULL, created REAL NOT NULL, started REAL, finished REAL, outcome TEXT
);
PRAGMA user_version = {FORMAT_VERSION};
"""


@dataclass(frozen=True)
class Job:
    """Times are seconds since 1970."""

    id: str
    status: JobStatus
    request: JobRequest
    rows: int
    done: int
    message: str
    created: float
    started: float | None
    finished: float | None
    outcome: dict[str, Any] | None
    """Once it is successful: its `metadata`, and the `summary` of its rows."""

    @property
    def is_unfinished(self) -> bool:
        return self.finished is None


class JobStore:
    """A finished job never changes again, except to be dismissed."""

    def __init__(self, data_dir: Path, kept_days: float) -> None:
        self.directory = data_dir / "jobs"
        self.kept_s = kept_days * 86_400
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._connect() as database:
            if (found := database.execute("PRAGMA user_version").fetchone()[0]) == 0:
                database.executescript(_SCHEMA)
            elif found != FORMAT_VERSION:
                raise OutputError(f"The jobs in {self.directory} have format {found}, which needs a newer release.")

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.directory / "jobs.sqlite", timeout=30)) as database, database:
                yield database
        except sqlite3.OperationalError as error:
            raise OutputError(f"Jobs cannot be stored in the data directory: {error}. Free some space.") from error

    def folder(self, job_id: str) -> Path:
        return self.directory / job_id

    def check_room(self) -> None:
        with self._connect() as database:
            if database.execute(f"SELECT count(*) FROM jobs WHERE {_UNFINISHED}").fetchone()[0] >= MAX_UNFINISHED:
                raise BusyError(f"{MAX_UNFINISHED} jobs are waiting already. Send this one later.")

    @contextmanager
    def new_folder(self) -> Iterator[Path]:
        """Its name is the id of a job to be. It is removed if the block fails."""
        folder = self.folder(secrets.token_hex(16))
        folder.mkdir()
        try:
            yield folder
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def accept(self, job_id: str, request: JobRequest, rows: int) -> Job:
        self.check_room()
        with self._connect() as database:
            values = (job_id, json.dumps(asdict(request)), rows, time.time())
            database.execute("INSERT INTO jobs VALUES (?, 'accepted', ?, ?, 0, 'Waiting', ?, NULL, NULL, NULL)", values)
        return self.get(job_id)

    def _select(self, condition: str, *parameters: Any) -> Iterator[Job]:
        names = [field.name for field in fields(Job)]
        with self._connect() as database:
            rows = database.execute(f"SELECT {', '.join(names)} FROM jobs WHERE {condition}", parameters).fetchall()
        for values in (dict(zip(names, row, strict=True)) for row in rows):
            request, outcome = JobRequest(**json.loads(values["request"])), json.loads(values["outcome"] or "null")
            values.update(request=request, outcome=outcome)
            yield Job(**values)

    def get(self, job_id: str) -> Job:
        for job in self._select("id = ? AND (finished IS NULL OR finished > ?)", job_id, time.time() - self.kept_s):
            return job
        raise NoSuchJobError("There is no such job. It may have expired.")

    def next_unfinished(self) -> Job | None:
        return next(self._select(f"{_UNFINISHED} ORDER BY created LIMIT 1"), None)

    def _update(self, job_id: str, changes: str, *values: Any) -> None:
        with self._connect() as database:
            database.execute(f"UPDATE jobs SET {changes} WHERE id = ? AND {_UNFINISHED}", (*values, job_id))

    def report(self, job_id: str, message: str, done: int | None = None) -> None:
        changes = "status = 'running', started = coalesce(started, ?), message = ?, done = coalesce(?, done)"
        self._update(job_id, changes, time.time(), message, done)

    def succeed(self, job_id: str, outcome: dict[str, Any]) -> None:
        changes = "status = 'successful', message = 'Done', done = rows, finished = ?, outcome = ?"
        self._update(job_id, changes, time.time(), json.dumps(outcome))

    def fail(self, job_id: str, message: str) -> None:
        self._update(job_id, "status = 'failed', message = ?, finished = ?", message, time.time())

    def dismiss(self, job_id: str) -> Job:
        """Stop a job and delete its data. The files go first, so that this also helps on a full disk."""
        shutil.rmtree(self.folder(self.get(job_id).id), ignore_errors=True)
        with self._connect() as database:
            changes = "status = 'dismissed', message = 'Dismissed, and its data deleted', outcome = NULL"
            database.execute(f"UPDATE jobs SET {changes}, finished = ? WHERE id = ?", (time.time(), job_id))
        return self.get(job_id)

    def sweep(self) -> None:
        """Delete what has expired, what was dismissed, and uploads that a crash left without a job."""
        with self._connect() as database:
            known = dict(
                database.execute("SELECT id, status = 'dismissed' OR finished < ? FROM jobs", (self._expiry(),))
            )
        for folder in filter(Path.is_dir, self.directory.iterdir()):
            if known.get(folder.name, time.time() - folder.stat().st_mtime > _UPLOAD_S):
                shutil.rmtree(folder, ignore_errors=True)
        with self._connect() as database:
            database.executemany(
                "DELETE FROM jobs WHERE id = ? AND finished < ?",
                [
                    (job_id, self._expiry())
                    for job_id, gone in known.items()
                    if gone and not self.folder(job_id).exists()
                ],
            )

    def _expiry(self) -> float:
        return time.time() - self.kept_s
