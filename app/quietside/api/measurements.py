"""The route for a meter's log. The code behind it is imported only when it is called."""

import json
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import anyio.to_thread
from fastapi import APIRouter, Form, Request, UploadFile
from pydantic import BaseModel, ConfigDict, Field

from quietside.api.lanes import with_located
from quietside.api.problems import documented, in_fields
from quietside.api.requests import FormFields, save_upload
from quietside.exposure.options import Conditions, parse_conditions
from quietside.support.errors import InputError
from quietside.support.files import scratch_folder
from quietside.support.installation import require_extra

if TYPE_CHECKING:
    from quietside.measure.comparing import Modelled

router = APIRouter(prefix="/v1", tags=["measurements"])

MAX_EPOCHS = 5000

Row = dict[str, str | float | None]


class MeterLog(FormFields):
    """A log, what it does not say about itself, and where it was measured."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    file: UploadFile = Field(
        description="A table, a meter's export or audio. Its name's suffix tells which.",
        json_schema_extra={"format": "binary"},
    )
    epoch: int | None = Field(
        None, ge=1, le=3600, description="Seconds from the first sample; then there are no hours."
    )
    window: str = Field("open", description="The bedroom window: open, tilted, closed, or a number of dB.")
    periods: str = Field("7,19,23", description="The hours at which Lden's day, evening and night start.")
    timezone: str | None = Field(None, max_length=64, description="Where it was measured, such as Europe/Oslo.")
    utc_offset: float | None = Field(None, description="The hours that the meter's clock is always ahead of UTC.")
    dates: Literal["dmy", "mdy", "ymd"] | None = Field(None, description="The order in dates such as 01/02/2024.")
    stamps: Literal["start", "end"] | None = Field(None, description="Which end of its step a time marks.")
    start: datetime | None = Field(None, description="On the local clock, for audio or elapsed seconds.")
    weighting: Literal["A", "C", "Z"] | None = Field(None, description="Of levels that do not name theirs.")
    time_column: str | None = Field(None, max_length=200, description="In place of the one that is found.")
    level_column: str | None = Field(None, max_length=200, description="Likewise.")
    site_column: str | None = Field(None, max_length=200, description="Likewise, or `none`.")
    offset: float = Field(0.0, description="Decibels to add to every level.")
    full_scale: float | None = Field(None, description="The level in dB that an audio sample of 1.0 stands for.")
    channel: int | None = Field(None, ge=1, description="The audio channel, counting from 1.")
    lat: float | None = Field(None, description="With lon, sets the model beside the measurement.")
    lon: float | None = None
    height: float = Field(4.0, description="The microphone's, in metres above the ground.")
    facade: Literal["point", "most", "least"] = Field("point", description="The place itself, or a façade there.")


class Measurement(BaseModel):
    """The tables of `quietside measure indicators`. What the log cannot give is null, and `reason` says why."""

    epochs: list[Row]
    hours: list[Row] = []
    sites: list[Row] = []
    compared: list[Row] = Field([], description="With lat and lon.")
    units: dict[str, str] = Field(description="Of each column.")
    notes: list[str] = Field(description="What was assumed or left out.")
    metadata: dict[str, Any]


def _measure(path: Path, fields: dict[str, Any], conditions: Conditions, modelled: "Modelled | None") -> dict[str, Any]:
    from quietside.measure.indicators import measure_logs
    from quietside.measure.logs.samples import LogOptions
    from quietside.tables.formats import to_json

    log_options = LogOptions.from_options(fields | {"scratch_dir": path.parent})
    found = measure_logs(
        [path], log_options, conditions, epoch_s=fields["epoch"], modelled=modelled, most_epochs=MAX_EPOCHS
    )
    tables = {
        name or "epochs": json.loads(sheet.table.to_json(orient="records", date_format="iso", date_unit="s"))
        for name, sheet in found.sheets.items()
    }
    units = {column.name: column.unit for sheet in found.sheets.values() for column in sheet.columns}
    return tables | {
        "units": units,
        "notes": list(map(in_fields, found.notes)),
        "metadata": json.loads(to_json(found.about)),
    }


@router.post("/measurements", responses=documented(400, 413, 422, 429, 501, 503), summary="A meter log's indicators")
async def measure_log(
    request: Request, log: Annotated[MeterLog, Form(media_type="multipart/form-data")]
) -> Measurement:
    """The same indicators as the model's, from what was measured. Nothing is kept. It needs the `measure` extra."""
    require_extra("measure")
    from quietside.measure.comparing import microphone_at, model_at

    if request.query_params:
        raise InputError("A log's settings are fields of the form, not of the query.")
    state, conditions = request.app.state, parse_conditions(log.window, log.periods, 1.0)
    place = microphone_at(log.lon, log.lat, log.height, log.epoch)
    modelled = None
    if place:
        model = partial(model_at, state.estimator, place, log.facade, conditions)
        modelled = await with_located(request, state.lanes.heavy, place, lambda *_: model())
    with scratch_folder(state.estimator.settings.data_dir) as folder:
        path = await anyio.to_thread.run_sync(save_upload, log.file, "log", folder)
        fields = log.model_dump(exclude={"file"})
        return Measurement(**await state.lanes.logs.run_apart(request, _measure, path, fields, conditions, modelled))
