"""The jobs of a data directory: a row in SQLite and a folder for each. Threads and processes may share it."""

import json
import secrets
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from quietside.exposure.options import CONDITION_NAMES, DayName, EngineName, Options, parse_conditions
from quietside.scene.overrides import NO_OVERRIDES, Overrides
from quietside.support.errors import BusyError, NoSuchJobError, OutputError
from quietside.support.files import in_use, is_abandoned, remove_abandoned_scratch, transaction
from quietside.tables import read_table
from quietside.tables.user_data import read_overrides

HOURLY_BY_DEFAULT_ROWS = 100_000

FORMAT_VERSION = 1
MAX_UNFINISHED = 100
RECOMPUTED = "recomputed"
"""A file in the folder of a job whose first results were damaged."""

JobStatus = Literal["accepted", "running", "successful", "failed", "dismissed"]

_UNFINISHED = "status IN ('accepted', 'running')"
_RESERVE_BYTES = 1_000_000
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS jobs (
    id TEXT PRIMARY KEY, status TEXT NOT NULL, request TEXT NOT NULL, rows INTEGER NOT NULL, done INTEGER NOT NULL,
    message TEXT NOT NULL, created REAL NOT NULL, started REAL, finished REAL, outcome TEXT
);
PRAGMA user_version = {FORMAT_VERSION};
"""


@dataclass(frozen=True)
class JobRequest:
    """What a job was asked to do. A field that is added later needs a default, so that stored jobs still open."""

    file: str
    """The name of the table in the job's folder, as are those of the user's own data."""
    traffic: str | None = None
    buildings: str | None = None
    crs: str | None = None
    engine: EngineName = "surrogate"
    at_point: bool = False
    window: str | float = "open"
    periods: str = "7,19,23"
    traffic_scale: float = 1.0
    explain: bool = False
    hourly: bool | None = None
    """None until the number of rows has decided it."""
    offline: bool = False
    reflections: int | None = None
    wall_loss: float | None = None
    calibration: str | None = None
    day: DayName = "all"
    year: int | None = None
    bedroom: bool = False
    """Whether the table names the bedrooms' sides."""
    history: dict[str, Any] | None = None
    """For an address history: the arguments of `parse_design`."""
    rail_traffic: str | None = None
    gtfs: str | None = None
    hosts: dict[str, Any] | None = None
    """Where its places may be sent: the settings of the server that accepted it."""

    def table(self, folder: Path) -> pd.DataFrame:
        return read_table(folder / self.file, folder)

    def overrides(self, folder: Path) -> Overrides:
        tables = (self.traffic, self.buildings, self.rail_traffic)
        traffic, buildings, trains = (read_table(folder / name, folder) if name else None for name in tables)
        calibration, gtfs = (folder / name if name else None for name in (self.calibration, self.gtfs))
        return read_overrides(traffic, buildings, self.crs, calibration, trains, gtfs)

    def options(self, overrides: Overrides = NO_OVERRIDES) -> Options:
        conditions = parse_conditions(*(getattr(self, name) for name in CONDITION_NAMES))
        return Options(self.engine, self.at_point, conditions, overrides, self.explain, bool(self.hourly), self.bedroom)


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
    """A finished job never changes again, except to be dismissed or if its results are damaged."""

    def __init__(self, data_dir: Path, kept_days: float) -> None:
        self.directory = data_dir / "jobs"
        self._connect = partial(transaction, self.directory / "jobs.sqlite", "Jobs")
        self.kept_s = kept_days * 86_400
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._connect() as database:
            if (found := database.execute("PRAGMA user_version").fetchone()[0]) == 0:
                database.executescript(_SCHEMA)
            elif found != FORMAT_VERSION:
                raise OutputError(f"The jobs in {self.directory} have format {found}, which needs a newer release.")
            with suppress(sqlite3.OperationalError):  # a write-ahead log needs free space even to be read
                database.execute("PRAGMA journal_mode = DELETE")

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
            with in_use(folder):
                yield folder
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def accept(self, job_id: str, request: JobRequest, rows: int) -> Job:
        self.check_room()
        (self.directory / "reserve").write_bytes(bytes(_RESERVE_BYTES))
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

    def reopen(self, job_id: str) -> None:
        """Have a successful job computed again. Its exports go, as the maps or the model may have changed since."""
        (self.folder(job_id) / RECOMPUTED).touch()
        for exported in self.folder(job_id).glob("export-*"):
            exported.unlink(missing_ok=True)
        with self._connect() as database:
            changes = "status = 'accepted', message = 'Its results were damaged, and are computed again', done = 0"
            sql = f"UPDATE jobs SET {changes}, finished = NULL, outcome = NULL WHERE id = ? AND status = 'successful'"
            database.execute(sql, (job_id,))

    def dismiss(self, job_id: str) -> Job:
        """Stop a job and delete its data. It is marked first, so that whoever misses its files can tell why."""
        folder = self.folder(self.get(job_id).id)
        try:
            self._mark_dismissed(job_id)
        except OutputError:  # a full disk takes the mark only once there is room
            shutil.rmtree(folder, ignore_errors=True)
            (self.directory / "reserve").unlink(missing_ok=True)
            self._mark_dismissed(job_id)
        shutil.rmtree(folder, ignore_errors=True)
        return self.get(job_id)

    def _mark_dismissed(self, job_id: str) -> None:
        with self._connect() as database:
            changes = "status = 'dismissed', message = 'Dismissed, and its data deleted', outcome = NULL"
            database.execute(f"UPDATE jobs SET {changes}, finished = ? WHERE id = ?", (time.time(), job_id))

    def sweep(self) -> None:
        """Delete what has expired, what was dismissed, and the uploads and scratch files that a crash left."""
        with self._connect() as database:
            known = dict(
                database.execute("SELECT id, status = 'dismissed' OR finished < ? FROM jobs", (self._expiry(),))
            )
        for folder in filter(Path.is_dir, self.directory.iterdir()):
            if known.get(folder.name):
                shutil.rmtree(folder, ignore_errors=True)
            elif folder.name in known:
                remove_abandoned_scratch(folder)
            elif any(folder.glob("results.*")) and folder.stat().st_mtime > self._expiry():
                continue  # a job's, whose row is lost: a backup of the database may bring it back
            elif is_abandoned(folder) and not any(self._select("id = ?", folder.name)):
                shutil.rmtree(folder, ignore_errors=True)
        remove_abandoned_scratch(self.directory.parent)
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
