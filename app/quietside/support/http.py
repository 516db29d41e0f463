"""How Quietside talks to other servers."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

import httpx

USER_AGENT = f"Quietside/{version('quietside')} (road traffic noise at homes)"

# httpx logs every URL, and a geocoder's holds an address.
logging.getLogger("httpx").addFilter(lambda record: "format=jsonv2" not in record.getMessage())


def web_client(timeout_s: float, *, private: bool = False) -> httpx.Client:
    """A `private` client goes to the server that it is given and no other: not through a proxy or a redirect."""
    return httpx.Client(
        headers={"User-Agent": USER_AGENT},
        timeout=httpx.Timeout(timeout_s, connect=10.0),
        follow_redirects=not private,
        trust_env=not private,
    )


class DeadlineError(httpx.TimeoutException):
    """The whole exchange took too long."""


@contextmanager
def deadline(web: httpx.Client, seconds: float) -> Iterator[None]:
    """A client's timeouts hold for each read, so a server that trickles never meets them. This closes the client."""
    timer = threading.Timer(seconds, web.close)
    timer.daemon = True
    timer.start()
    try:
        yield
    except httpx.TransportError as error:
        raise DeadlineError("too slow") if web.is_closed else error from None
    finally:
        timer.cancel()


def describe_failure(error: httpx.HTTPError) -> str:
    """Without the URL."""
    if isinstance(error, httpx.HTTPStatusError):
        return f"it answered {error.response.status_code} {error.response.reason_phrase}"
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
        return "it cannot be reached"
    return "it did not answer in time" if isinstance(error, httpx.TimeoutException) else "its answer broke off"
