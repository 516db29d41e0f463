"""Listen on an address, safely by default."""

import ipaddress
import logging
import socket

import uvicorn

from quietside.api.app import create_app
from quietside.exposure.estimator import Estimator
from quietside.support.errors import InputError
from quietside.support.progress import terminal_progress
from quietside.support.settings import Settings

_log = logging.getLogger("quietside")


def _bind(settings: Settings) -> socket.socket:
    """Take the port before the slow start, so that a wrong address fails at once."""
    try:
        addresses = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = addresses[0]
        if not (ipaddress.ip_address(address[0]).is_loopback or settings.api_key or settings.no_api_key):
            raise InputError(
                f"Other machines can reach {settings.host}. Set QUIETSIDE_API_KEY to a secret of at least 16"
                " characters, or pass --no-api-key to let anyone in."
            )
        listener = socket.create_server(address[:2], family=family)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"Cannot listen on {settings.host}, port {settings.port}: {cause}.") from error
    return socket.socket(family, kind, protocol, listener.detach())  # asyncio sends without delay only if it sees TCP


def run_server(settings: Settings) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    _log.setLevel(logging.INFO)
    with _bind(settings) as listener:
        with terminal_progress() as progress:
            estimator = Estimator(settings, progress)
            progress("Warming up, which takes a minute or two after an install", 0, None)
            estimator.warm_up()
        host, port = listener.getsockname()[:2]
        maps = ", ".join(extract.name for extract in estimator.catalogue.current().extracts()) or "none"
        _log.info("Quietside is ready at http://%s:%d (maps: %s)", f"[{host}]" if ":" in host else host, port, maps)
        if not settings.offline:
            _log.info("Places outside these maps are downloaded from %s", settings.overpass_url.host)
        config = uvicorn.Config(create_app(estimator), access_log=False, log_level="warning", ws="none")
        uvicorn.Server(config).run([listener])
