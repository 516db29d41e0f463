"""The slow work on a job's files. The server runs it in another process, so that point queries stay quick."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from quietside.indicators.daily import HOURS
from quietside.jobs.batch import Batch
from quietside.jobs.results import FinishedBatch
from quietside.jobs.store import HOURLY_BY_DEFAULT_ROWS, Job, JobRequest
from quietside.osm.maps import MapCatalogue
from quietside.support.errors import InputError, NoSuchJobError, NotReadyError
from quietside.support.settings import Settings
from quietside.tables import check_writable, find_receivers

Table = Literal["results", "hourly"]


def settings_for(settings: Settings, request: JobRequest) -> Settings:
    """Another server may run the job. It asks only the hosts that the first would, and none if either is offline."""
    hosts = dict(request.hosts or {})
    if hosts and hosts["scheduler"] != settings.scheduler:
        hosts["scheduler"] = None
    values: dict[str, Any] = settings.model_dump() | hosts | {"offline": settings.offline or request.offline}
    return Settings(**values)


def admit(settings: Settings, folder: Path, request: JobRequest) -> tuple[JobRequest, int]:
    """Raise now what would make the job fail later, and freeze its maps. Returns the full request and the rows."""
    frame = request.table(folder)
    if frame.empty:
        raise InputError("The table has no rows.")
    receivers = find_receivers(frame, request.crs)
    hosts = settings.model_dump(mode="json", include={"overpass_url", "nominatim_url", "lookup_towns", "scheduler"})
    request = replace(request, offline=settings.offline or request.offline, hosts=hosts)
    if request.hourly is None:
        request = replace(request, hourly=len(frame) <= HOURLY_BY_DEFAULT_ROWS)
    options = request.options(request.overrides(folder))
    maps = MapCatalogue(settings_for(settings, request)).current()
    receivers = receivers.in_covered_order(maps.covered)
    if maps.downloads.is_online:
        maps.downloads.check_fair_use(maps.tiles_for(receivers.lon, receivers.lat))
    Batch(folder, options).freeze_maps(maps)
    return request, len(frame)


def check_successful(job: Job) -> None:
    if job.status == "dismissed":
        raise NoSuchJobError("The job was dismissed, and its data deleted.")
    if job.status != "successful":
        why = f": {job.message}" if job.status == "failed" else "."
        raise NotReadyError(f"The job has no results, as it is {job.status}{why}")


def export_path(job: Job, folder: Path, table: Table, suffix: str) -> Path:
    check_successful(job)
    if table == "hourly" and not job.request.hourly:
        raise NotReadyError(
            f"This job kept no hours. Over {HOURLY_BY_DEFAULT_ROWS:,} rows they are kept only with hourly=true."
        )
    return folder / f"export-{table}.{suffix}"


def _finished(job: Job, folder: Path) -> FinishedBatch:
    options, about = job.request.options(), (job.outcome or {})["metadata"]
    return FinishedBatch(job.request.table(folder), Batch(folder, options).results, options, about)


def overview(job: Job, folder: Path) -> dict[str, Any]:
    check_successful(job)
    return _finished(job, folder).overview()


def export(job: Job, path: Path, table: Table) -> None:
    """Write a successful job's table into its folder, where it stays for later requests."""
    check_writable(path, job.rows * (len(job.request.options().facades) * HOURS if table == "hourly" else 1))
    batch = _finished(job, path.parent)
    if table == "hourly":
        batch.write_hours(path)
    else:
        batch.write(path)
    _size_note(path).write_text(str(path.stat().st_size))


def is_exported(path: Path) -> bool:
    """And not cut off since."""
    with suppress(FileNotFoundError):
        return _size_note(path).read_text() == str(path.stat().st_size)
    return False


def _size_note(path: Path) -> Path:
    return path.with_name(f"{path.name}.size")
