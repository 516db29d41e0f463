"""What stands between a request and its route: the key, the limits, and a log that holds no places."""

import ipaddress
import logging
import re
import secrets
import time
from contextlib import suppress
from typing import Annotated

import anyio.to_thread
from fastapi import Depends, HTTPException, Request
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from quietside.api.problems import problem, problem_of
from quietside.support.errors import QuietsideError, log_failure
from quietside.support.settings import Settings
from quietside.tables.limits import MAX_BYTES

MAX_BODY_BYTES = 2_000_000

_bearer, _header = HTTPBearer(auto_error=False), APIKeyHeader(name="X-API-Key", auto_error=False)
_log = logging.getLogger("quietside")


def _names_this_machine(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost" or host.endswith(".localhost")


async def require_access(
    request: Request,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
    header: Annotated[str | None, Depends(_header)],
) -> None:
    """Without a key, only this machine's programs may ask, and not a web page that its browser happens to show."""
    settings: Settings = request.app.state.estimator.settings
    if settings.api_key:
        given = header or (bearer.credentials if bearer else "")
        if not secrets.compare_digest(given.encode(), settings.api_key.get_secret_value().encode()):
            detail = "Send the API key in the header X-API-Key, or as Authorization: Bearer."
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
    elif not settings.no_api_key:
        host = request.headers.get("host", "")
        if not _names_this_machine(re.sub(r":\d+$", "", host).strip("[]")):
            raise HTTPException(
                403, "To serve under another name than localhost, set QUIETSIDE_API_KEY or QUIETSIDE_NO_API_KEY."
            )
        origin = request.headers.get("origin", f"http://{host}")
        if not {origin, "*"} & {f"http://{host}", *settings.cors_origins}:
            raise HTTPException(403, "To let another site's pages ask, add its origin to QUIETSIDE_CORS_ORIGINS.")


class BodyLimit:
    """Refuses a large body before reading it or, if it does not state its length, as soon as it passes the limit."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, received = Request(scope), 0
        is_job = request.method == "POST" and scope["path"].endswith("/v1/jobs")
        is_upload = is_job or (request.method == "POST" and scope["path"].endswith("/v1/measurements"))
        limit = MAX_BYTES if is_upload else MAX_BODY_BYTES
        detail = f"The request is larger than {limit / 1e6:,.0f} MB. Split it" + (
            "." if is_upload else ", or use a job."
        )

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, detail)
            return message

        try:
            if is_upload:  # a route's own checks only run once the whole form is on disk
                await require_access(request, await _bearer(request), await _header(request))
            if is_job:
                await anyio.to_thread.run_sync(request.app.state.jobs.check_room)
            if int(request.headers.get("content-length", 0)) > limit:
                raise HTTPException(413, detail)
        except HTTPException as error:
            return await problem(error.status_code, error.detail, error.headers)(scope, receive, send)
        except QuietsideError as error:
            return await problem_of(error)(scope, receive, send)
        return await self._app(scope, counted, send)


class PrivateLog:
    """Logs each request's route, without its query or the values in its path, and turns a bug into a problem."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        status, started_s = 0, time.perf_counter()

        async def noted(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noted)
        except Exception as error:
            log_failure(error)
            if not status:
                await problem(500, "Quietside has a bug. The server's log says where.")(scope, receive, noted)
        route = getattr(scope.get("route"), "path", "-")
        return _log.info("%s %s %d %.0f ms", scope["method"], route, status, 1000 * (time.perf_counter() - started_s))
