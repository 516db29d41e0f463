"""Every error as an RFC 9457 problem. None repeats what the caller sent, which may be personal data."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from quietside.api.lanes import HungUpError
from quietside.support import errors
from quietside.support.errors import QuietsideError, log_failure

MEDIA_TYPE = "application/problem+json"
_STATUS_OF: dict[type[QuietsideError], int] = {
    errors.InputError: 422,
    errors.LimitError: 413,
    errors.BusyError: 429,
    errors.NoSuchJobError: 404,
    errors.NotReadyError: 404,
    errors.MissingExtraError: 501,
    QuietsideError: 503,
}
_OGC = "http://www.opengis.net/def/exceptions/ogcapi-processes-1/1.0"
_TYPES = {errors.NoSuchJobError: f"{_OGC}/no-such-job", errors.NotReadyError: f"{_OGC}/result-not-ready"}
_RETRY_AFTER_S = 5
_CLIENT_CLOSED = 499
_PROBLEMS_NAMED = 5


class Problem(BaseModel):
    """An error, after RFC 9457."""

    type: str = Field(examples=["about:blank"])
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(description="The cause and the remedy.", examples=["lat: Field required."])


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route that can fail in these ways."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}


def in_fields(text: str) -> str:
    """A message names an option as the command line does. Here it is a field: `--time-column` is `time_column`."""
    return re.sub(r"(?<=[ (])--([a-z]+(?:-[a-z]+)*)", lambda flag: f"`{flag[1].replace('-', '_')}`", text)


def without_paths(text: str, request: Request) -> str:
    """The path of a job's file holds the job's id, and tells about the server."""
    data_dir = request.app.state.estimator.settings.data_dir
    return re.sub(
        rf"(?:{re.escape(str(data_dir))}|{re.escape(str(data_dir.resolve()))})[^\s']*", "the data directory", text
    )


def problem(
    status: int, detail: str, headers: Mapping[str, str] | None = None, kind: str = "about:blank"
) -> JSONResponse:
    body = Problem(type=kind, title=HTTPStatus(status).phrase, status=status, detail=detail)
    return JSONResponse(body.model_dump(), status, headers, MEDIA_TYPE)


def problem_of(error: QuietsideError) -> JSONResponse:
    status = next(_STATUS_OF[kind] for kind in type(error).__mro__ if kind in _STATUS_OF)
    headers = {"Retry-After": str(_RETRY_AFTER_S)} if status == 429 else None
    return problem(status, in_fields(str(error)), headers, _TYPES.get(type(error), "about:blank"))


def handle_errors(app: FastAPI) -> None:
    def openapi() -> dict[str, Any]:
        description = FastAPI.openapi(app)
        description["components"]["schemas"]["Problem"] = Problem.model_json_schema()
        for name in ("Upload", "MeterLog"):  # the page at /docs would send `string` or 0 for a field that is left out
            for field in description["components"]["schemas"][name]["properties"].values():
                if {"type": "null"} in field.get("anyOf", ()):
                    field["examples"] = [""]
        for operation in (one for path in description["paths"].values() for one in path.values()):
            for parameter in operation.get("parameters", ()):  # it prefills only from here
                if parameter["required"] and "examples" in parameter["schema"]:
                    parameter["example"] = parameter["schema"]["examples"][0]
        return description

    app.openapi = openapi  # type: ignore[method-assign]

    @app.exception_handler(QuietsideError)
    async def ours(request: Request, error: QuietsideError) -> JSONResponse:
        return problem_of(type(error)(without_paths(str(error), request)))

    @app.exception_handler(HungUpError)
    async def to_nobody(request: Request, error: HungUpError) -> Response:
        return Response(status_code=_CLIENT_CLOSED)

    @app.exception_handler(OSError)
    async def of_the_disk(request: Request, error: OSError) -> JSONResponse:
        log_failure(error)
        return problem(503, f"The server cannot use its data directory: {error.strerror}.")

    @app.exception_handler(HTTPException)
    async def of_http(request: Request, error: HTTPException) -> JSONResponse:
        return problem(error.status_code, str(error.detail), error.headers)

    @app.exception_handler(RequestValidationError)
    async def of_validation(request: Request, error: RequestValidationError) -> JSONResponse:
        return problem(422, " ".join(map(_in_words, error.errors()[:_PROBLEMS_NAMED])))


def _in_words(error: dict[str, Any]) -> str:
    if error["type"] == "json_invalid":
        return f"The body is not valid JSON, from character {error['loc'][-1]}."
    if isinstance(error.get("input"), bytes):
        return "Send the body as JSON, with the header Content-Type: application/json."
    where = ".".join(str(part)[:40] for part in error["loc"][1:] or error["loc"])
    return f"{where.encode(errors='replace').decode()}: {error['msg']}."
