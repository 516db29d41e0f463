"""What stands between a request and its route: the key, the limits, and a log that holds no places."""

import logging
import secrets
import time
from collections.abc import Callable
from typing import Annotated, TypeVar

import anyio
from fastapi import Depends, HTTPException, Request
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from quietside.api.problems import log_failure, problem
from quietside.errors import BusyError

MAX_BODY_BYTES = 2_000_000

Result = TypeVar("Result")
_log = logging.getLogger("quietside")


async def require_key(
    request: Request,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
    header: Annotated[str | None, Depends(APIKeyHeader(name="X-API-Key", auto_error=False))],
) -> None:
    wanted = request.app.state.estimator.settings.api_key
    given = header or (bearer.credentials if bearer else "")
    if wanted and not secrets.compare_digest(given.encode(), wanted.get_secret_value().encode()):
        detail = "Send the API key in the header X-API-Key, or as Authorization: Bearer."
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


class Gate:
    """Runs a few pieces of work at a time in threads, lets some more wait, and refuses the rest at once."""

    def __init__(self, running: int, waiting: int) -> None:
        self._limiter = anyio.CapacityLimiter(running)
        self._places = running + waiting

    async def run(self, work: Callable[[], Result]) -> Result:
        if self._places == 0:
            raise BusyError("Too many requests are waiting. Send fewer at a time, or many homes in one request.")
        self._places -= 1
        try:
            return await anyio.to_thread.run_sync(work, limiter=self._limiter)
        finally:
            self._places += 1


class BodyLimit:
    """Refuses a large body before reading it or, if it does not state its length, as soon as it passes the limit."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        limit, received = MAX_BODY_BYTES, 0
        detail = f"The request is larger than {limit / 1e6:g} MB. Split it."

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, detail)
            return message

        if int(Headers(scope=scope).get("content-length", 0)) > limit:
            return await problem(413, detail)(scope, receive, send)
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
