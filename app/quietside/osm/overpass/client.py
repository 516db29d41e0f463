"""Ask an Overpass server, within its rules. Anything short of a whole answer is a failure."""

import json
import re
import time
from collections.abc import Callable
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import Any, NamedTuple

import httpx

from quietside.osm.overpass.fair_use import FairUse
from quietside.osm.overpass.tiles import SERVER_SECONDS
from quietside.support.errors import DownloadError, LimitError
from quietside.support.http import DeadlineError, deadline, describe_failure, web_client

ATTEMPTS = 3
REST_AFTER_REFUSAL_S = 30.0
DEADLINE_S = SERVER_SECONDS + 120.0
_REST_S = 2.0
_QUEUE_S = 30
_MOST_BYTES = 500_000_000
_SPECIAL = re.compile(r"[^A-Za-z0-9:_.]")


class Reply(NamedTuple):
    """A whole answer."""

    elements: list[dict[str, Any]]
    timestamp: str


class OverpassClient:
    """The caller sees to it that there is one request at a time."""

    def __init__(self, url: str, fair_use: FairUse) -> None:
        self._url = url
        self.fair_use = fair_use

    def ask(self, query: str, still_wanted: Callable[[], None]) -> Reply:
        """`still_wanted` is called during a rest, and may raise. An answer is always read, as it counts anyway."""
        for attempt in range(1, ATTEMPTS + 1):
            body, rest_s = bytearray(), 0.0
            try:
                self.fair_use.begin(still_wanted)
            except (DownloadError, LimitError) as error:
                cause = str(error).removesuffix(".")
                break
            try:
                return self._once(query, body)
            except (httpx.HTTPError, DownloadError) as error:
                cause = describe_failure(error) if isinstance(error, httpx.HTTPError) else str(error)
                status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else 0
                rest_s = max(REST_AFTER_REFUSAL_S if status in (429, 504) else _REST_S * attempt, _asked_rest_s(error))
                if isinstance(error, DeadlineError) or (0 < status < 500 and status != 429):
                    break
            finally:
                self.fair_use.end(len(body), rest_s)
        raise DownloadError(f"The map could not be downloaded from {httpx.URL(self._url).host}: {cause}.")

    def _once(self, query: str, body: bytearray) -> Reply:
        with (
            web_client(SERVER_SECONDS + _QUEUE_S) as web,
            deadline(web, DEADLINE_S),
            web.stream("POST", self._url, data={"data": query}) as reply,
        ):
            for chunk in reply.raise_for_status().iter_bytes():
                body += chunk
                if len(body) > _MOST_BYTES:
                    raise DownloadError("its answer is too large")
        try:
            content = json.loads(body)
            if "remark" in content:
                raise DownloadError("it ran out of time or memory")
            return Reply(list(content["elements"]), str(content["osm3s"]["timestamp_osm_base"]))
        except (ValueError, KeyError, TypeError):
            raise DownloadError("its answer is cut off, or is not map data") from None


def _asked_rest_s(error: Exception) -> float:
    """Retry-After holds seconds or a date (RFC 9110, 10.2.3)."""
    asked = error.response.headers.get("Retry-After", "") if isinstance(error, httpx.HTTPStatusError) else ""
    if asked.isdecimal():
        return float(asked[:9])
    return mktime_tz(date) - time.time() if (date := parsedate_tz(asked)) else 0.0


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda mark: f"%{ord(mark[0]):x}%", text)


def _as_line(item: dict[str, Any], timestamp: str) -> str:
    tags = ",".join(f"{_escaped(key)}={_escaped(value)}" for key, value in item.get("tags", {}).items())
    if item["type"] == "node":
        return f"n{item['id']:d} T{tags} x{item['lon']:.7f} y{item['lat']:.7f}\n"
    if item["type"] == "way":
        return f"w{item['id']:d} t{timestamp} T{tags} N{','.join(f'n{node:d}' for node in item['nodes'])}\n"
    members = (f"{member['type'][0]}{member['ref']:d}@{_escaped(member['role'])}" for member in item["members"])
    return f"r{item['id']:d} T{tags} M{','.join(members)}\n"


def write_reply(reply: Reply, path: Path) -> None:
    """In osmium's OPL format, to be read as an extract is. Osmium's own writer aborts the process on a full disk."""
    try:
        with path.open("w", encoding="ascii") as file:
            file.writelines(_as_line(item, reply.timestamp) for item in reply.elements)
    except (ValueError, KeyError, TypeError) as error:
        raise DownloadError("The map server's answer is not map data.") from error
