"""The routes for tables too large to wait for. Whoever knows a job's id can read it, so there is no list of jobs."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import anyio.to_thread
from fastapi import APIRouter, Depends, Form, Request, Response, UploadFile
from fastapi import Path as InPath
from fastapi.responses import FileResponse, HTMLResponse
from pydantic import BaseModel, Field
from starlette.types import Receive, Scope, Send

from quietside.api.features import MEDIA_TYPE, Metadata
from quietside.api.problems import documented, in_fields
from quietside.api.requests import Choices, FormFields, save_upload
from quietside.cohort.windows import DEFAULT_AGES, Average
from quietside.exposure.estimates import Status
from quietside.jobs.files import Table, admit, check_successful, export, export_path, is_exported, overview
from quietside.jobs.results import OVERVIEW_FAILURES, OVERVIEW_HOMES
from quietside.jobs.store import HOURLY_BY_DEFAULT_ROWS, Job, JobRequest, JobStatus, JobStore
from quietside.support.errors import DamagedError, InputError, NoSuchJobError
from quietside.tables.dates import Order

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], responses=documented(422, 503))

Format = Literal["csv", "xlsx", "parquet", "gpkg", "geojson", "dta", "sav"]
_MEDIA_TYPES: dict[Format, str] = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "parquet": "application/vnd.apache.parquet",
    "gpkg": "application/geopackage+sqlite3",
    "geojson": MEDIA_TYPE,
    "dta": "application/x-stata-dta",
    "sav": "application/x-spss-sav",
}
_FILES = ("file", "traffic", "buildings", "calibration", "rail_traffic", "gtfs")
_FILE = {"type": "string", "format": "binary"}
_DOWNLOAD: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "The table.",
        "content": {"application/octet-stream": {"schema": _FILE}}
        | {media_type: {"schema": _FILE} for media_type in _MEDIA_TYPES.values() if media_type != MEDIA_TYPE}
        | {MEDIA_TYPE: {}},
    },
    **documented(404, 413, 429),
}


class HistoryFields(BaseModel):
    """For a job of the kind `history`."""

    ages: str | None = Field(None, description=f"The windows, in years. By default {DEFAULT_AGES}.")
    before: str | None = Field(None, description="The column of an event's date, for windows that end on it.")
    years: str | None = Field(None, description="The lengths of those windows. By default 1,5,10.")
    average: Average = Field("energy", description="How levels are averaged.")
    min_coverage: float = Field(0.8, ge=0, le=1, description="Under it, a row has no numbers.")
    dates: Order | None = Field(None, description="The order of day and month, if the file leaves it open.")
    until: str | None = Field(None, description="The day on which open stays end, like 2024-12-31. By default today.")


class Upload(Choices, HistoryFields, FormFields):
    """A table of homes, and how to answer."""

    file: UploadFile = Field(
        description="CSV, Excel, GeoJSON, GeoPackage, Parquet, Stata, SPSS, SAS or a zipped Shapefile, by its suffix.",
        json_schema_extra={"format": "binary"},
    )
    kind: Literal["estimate", "history"] = Field("estimate", description="A table of homes, or of people's stays.")
    traffic: UploadFile | None = Field(None, description="Your own vehicles a day (aadt) by OSM way, line or point.")
    buildings: UploadFile | None = Field(None, description="Your own footprints with height_m or levels.")
    calibration: UploadFile | None = Field(None, description="The file that `quietside calibrate` wrote.")
    rail_traffic: UploadFile | None = Field(None, description="Your own passenger_trains and freight_trains a day.")
    gtfs: UploadFile | None = Field(None, description="A GTFS timetable, as .zip.")
    crs: str | None = Field(None, max_length=200, description="The system of x and y, such as EPSG:31370.")
    hourly: bool | None = Field(  # type: ignore[assignment]
        None, description=f"Keep the 24 hours of each façade. By default, for up to {HOURLY_BY_DEFAULT_ROWS:,} rows."
    )
    offline: bool = Field(False, description="Download nothing, and leave homes outside the loaded maps as no_data.")


class Summary(BaseModel):
    """How many rows of the upload have each status, each reason and each flag."""

    statuses: dict[str, int]
    reasons: dict[str, int]
    flags: dict[str, int]
    terrain: dict[str, int] = Field({}, description="By the raster under them, or flat.")


class JobInfo(BaseModel):
    """The state of a job."""

    id: str = Field(description="Keep it secret: it gives access to the results.")
    status: JobStatus
    message: str = Field(description="What it is doing, or why it failed.")
    progress: int = Field(description="From 0 to 100.")
    rows: int
    rows_done: int
    created: datetime
    started: datetime | None
    finished: datetime | None
    expires: datetime | None = Field(description="When its data will be deleted.")
    summary: Summary | None = None
    metadata: Metadata | None = Field(None, description="The settings and the map credit. Keep it with a CSV result.")


class PlacedRow(BaseModel):
    """A row that is ok."""

    row: int
    id: str | None
    lon: float
    lat: float
    lden: float = Field(description="In dB(A), at the most exposed façade or at the point.")
    lden_map: float | None = Field(description="As a noise map would show it. Null for a job from before 0.3.0.")


class FailedRow(BaseModel):
    """A row that is not ok."""

    row: int
    line: int = Field(description="Its number in a spreadsheet, which counts the header and blank lines.")
    id: str | None
    place: str = Field(description="Its address or coordinates, as they were given.")
    status: Status
    reason: str


class Overview(BaseModel):
    """Enough of a job's results for a map."""

    homes: list[PlacedRow] = Field(description=f"About {OVERVIEW_HOMES:,} at most, evenly chosen.")
    failed: list[FailedRow] = Field(description=f"The first {OVERVIEW_FAILURES}.")


async def _store(request: Request) -> JobStore:
    return request.app.state.jobs


Store = Annotated[JobStore, Depends(_store)]
JobId = Annotated[str, InPath(alias="id")]


def _info(job: Job, store: JobStore) -> JobInfo:
    expires = job.finished + store.kept_s if job.finished and job.status != "dismissed" else None
    times = {"created": job.created, "started": job.started, "finished": job.finished, "expires": expires}
    moments: dict[str, Any] = {name: at_s and datetime.fromtimestamp(int(at_s), UTC) for name, at_s in times.items()}
    return JobInfo(
        id=job.id,
        status=job.status,
        message=in_fields(job.message),
        progress=min(99 if job.is_unfinished else 100, 100 * job.done // job.rows),
        rows=job.rows,
        rows_done=job.done,
        **moments,
        **(job.outcome or {}),
    )


def _save(upload: Upload, folder: Path) -> dict[str, Any]:
    return {
        role: save_upload(file, role, folder).name
        for role in _FILES
        if (file := getattr(upload, role)) and (file.filename or file.size or role == "file")
    }


@router.post("", status_code=201, responses=documented(400, 413, 429), summary="Start a job")
async def create_job(
    request: Request,
    response: Response,
    store: Store,
    upload: Annotated[Upload, Form(media_type="multipart/form-data")],
) -> JobInfo:
    """The files are checked at once. `Location` is where to follow the job."""
    if request.query_params:
        raise InputError("A job's settings are fields of the form, not of the query.")
    upload.options()
    design = upload.model_dump(include=set(HistoryFields.model_fields), exclude_defaults=True)
    if upload.kind == "estimate" and design:
        raise InputError(f"`{next(iter(design))}` is only for a job with kind=history.")
    if upload.kind == "history" and (upload.explain or upload.hourly):
        raise InputError("A history has no hours and no explanations.")
    with store.new_folder() as folder:
        names = await anyio.to_thread.run_sync(_save, upload, folder)
        fields = upload.model_dump(exclude={*_FILES, *HistoryFields.model_fields, "kind"})
        wanted = JobRequest(**names, **fields, history=design if upload.kind == "history" else None)
        settings = request.app.state.estimator.settings
        admitted = await request.app.state.lanes.files.run_apart(request, admit, settings, folder, wanted)
        job = await anyio.to_thread.run_sync(store.accept, folder.name, *admitted)
    response.headers["Location"] = f"{request.url.path}/{job.id}"
    return _info(job, store)


@router.get("/{id}", responses=documented(404), summary="A job's state")
def get_job(job_id: JobId, store: Store) -> JobInfo:
    """Ask again every few seconds until the status is `successful` or `failed`."""
    return _info(store.get(job_id), store)


@router.delete("/{id}", responses=documented(404), summary="Cancel or delete a job")
def delete_job(job_id: JobId, store: Store) -> JobInfo:
    """Stops it if it is running, and deletes its files and results."""
    return _info(store.dismiss(job_id), store)


async def _of_results(request: Request, store: JobStore, job: Job, work: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return await request.app.state.lanes.files.run_apart(request, work, job, *arguments, is_kept=work is export)
    except Exception as error:
        if isinstance(error, DamagedError):
            await anyio.to_thread.run_sync(store.reopen, job.id)
        check_successful(await anyio.to_thread.run_sync(store.get, job.id))  # it may have been deleted meanwhile
        raise


class Export(FileResponse):
    """Its job can be deleted until the file is open."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        except RuntimeError:
            if await anyio.Path(self.path).exists():
                raise
            raise NoSuchJobError("The job's results have just been deleted.") from None


async def _download(
    request: Request, store: JobStore, job_id: str, table: Table, suffix: Format | Literal["html"]
) -> Response:
    job = await anyio.to_thread.run_sync(store.get, job_id)
    path = export_path(job, store.folder(job.id), table, suffix)
    if not is_exported(path):
        await _of_results(request, store, job, export, path, table)
    headers = {"Cache-Control": "no-store"}
    if suffix == "html":
        return Export(path, media_type="text/html", headers=headers)
    return Export(path, media_type=_MEDIA_TYPES[suffix], filename=f"{table}.{suffix}", headers=headers)


@router.get("/{id}/results", response_class=Response, responses=_DOWNLOAD, summary="A job's results")
async def get_results(request: Request, job_id: JobId, store: Store, format: Format = "csv") -> Response:
    """A row for each row of the upload, or for each person and window. Before the job is successful, this gives 404."""
    return await _download(request, store, job_id, "results", format)


@router.get("/{id}/hourly", response_class=Response, responses=_DOWNLOAD, summary="A job's hourly results")
async def get_hourly(request: Request, job_id: JobId, store: Store, format: Format = "csv") -> Response:
    """One row for each hour at each façade."""
    return await _download(request, store, job_id, "hourly", format)


@router.get("/{id}/stays", response_class=Response, responses=_DOWNLOAD, summary="A history's stays")
async def get_stays(request: Request, job_id: JobId, store: Store, format: Format = "csv") -> Response:
    """One row for each stay in each window, with its days."""
    return await _download(request, store, job_id, "stays", format)


@router.get("/{id}/report", response_class=HTMLResponse, responses=documented(404, 429), summary="A job's report")
async def get_report(request: Request, job_id: JobId, store: Store) -> Response:
    """One self-contained page, which shows no person. It needs 20 answered rows."""
    return await _download(request, store, job_id, "results", "html")


@router.get("/{id}/overview", responses=documented(404, 429), summary="A job at a glance")
async def get_overview(request: Request, job_id: JobId, store: Store) -> Overview:
    """Where its homes are, and which rows failed."""
    job = await anyio.to_thread.run_sync(store.get, job_id)
    return Overview(**await _of_results(request, store, job, overview, store.folder(job.id)))
