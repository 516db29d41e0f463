"""Ask a Nominatim server: the user's own for whole addresses, or any for the name of a town alone."""

import re
import time
from typing import Any

import httpx
import shapely

from quietside.geocode.address import Address, Found, Outcome, Refused
from quietside.geocode.locality import country_code
from quietside.geocode.parsing import number_key, parse_address, tidied
from quietside.geocode.spelling import POSTCODE, name_key, plain, street_key
from quietside.osm.grid import Box
from quietside.support.errors import DownloadError
from quietside.support.http import deadline, describe_failure, web_client

PUBLIC_URL = "https://nominatim.openstreetmap.org"

_PUBLIC_PAUSE_S = 1.1
_MOST_TOWN_WORDS = 4
_MORE_THAN_A_TOWN = re.compile(
    r"[\d,;]|stra(sse|at)\b|\b(street|road|rd|lane|avenue|ave|drive|cottage|house|rue|rua|via)\b"
)
_SAME_PLACE_DEGREES = 0.0003
_NOT_FOUND = Refused("not_found", "Neither the maps nor your geocoder know this street and house number.")
_AMBIGUOUS = Refused("ambiguous", "Your geocoder knows several places with this address. Add its town and postcode.")
_NO_SUCH_TOWN = Refused("not_found", "The town could not be looked up.")
_SEVERAL_TOWNS = Refused("ambiguous", "Several towns have this name. Add a column country, or add a map of the town.")


def town_to_send(address: Address) -> str | None:
    """The town's cell without a postcode or a district's number, unless it may hold more of the address."""
    name = re.sub(r" \d{1,2}$", "", " ".join(POSTCODE.sub(" ", address.town.lower()).split()))
    is_plain = len(name.split()) <= _MOST_TOWN_WORDS and not _MORE_THAN_A_TOWN.search(plain(name))
    return name if name and is_plain else None


class Nominatim:
    """For one thread. Close it after use."""

    def __init__(self, url: str | None) -> None:
        self._url = f"{(url or PUBLIC_URL).rstrip('/')}/search"
        self._pause_s = 0.0 if url else _PUBLIC_PAUSE_S
        self._web = web_client(30.0, private=url is not None)

    def close(self) -> None:
        self._web.close()

    def _search(self, **query: str) -> list[dict[str, Any]]:
        time.sleep(self._pause_s)
        try:
            with deadline(self._web, 60.0):
                reply = self._web.get(self._url, params={"format": "jsonv2", "addressdetails": 1, "limit": 10, **query})
            return [dict(hit) for hit in reply.raise_for_status().json()]
        except httpx.HTTPError as error:
            cause = describe_failure(error)
        except (ValueError, TypeError):
            cause = "its answer is not a list of places"
        raise DownloadError(f"The geocoder at {httpx.URL(self._url).host} failed: {cause}.")

    def locate(self, address: Address) -> Outcome:
        """Nominatim answers an unknown number with its street, so only the typed street and number count."""
        typed = {(name_key(one.street), one.number) for one in parse_address(tidied(address.line))}
        hits = []
        for hit in self._search(q=", ".join(filter(None, address))) if typed else ():
            parts = hit.get("address", {})
            names = (parts.get(key, "") for key in ("road", "hamlet", "village"))
            if any((street_key(name), number_key(parts.get("house_number", ""))) in typed for name in names):
                hits.append(Found(float(hit["lon"]), float(hit["lat"]), "geocoder", hit["display_name"]))
        if not hits:
            return _NOT_FOUND
        spread = max(abs(hit.lon - hits[0].lon) + abs(hit.lat - hits[0].lat) for hit in hits)
        return hits[0] if spread < _SAME_PLACE_DEGREES else _AMBIGUOUS

    def town_box(self, town: str, country: str) -> Box | Refused:
        """The country is not sent. It chooses among the answers."""
        code = (country_code(country) or "").lower()
        boxes = []
        for hit in self._search(city=town):
            if not code or hit.get("address", {}).get("country_code", code) == code:
                south, north, west, east = map(float, hit["boundingbox"])
                boxes.append(shapely.box(west, south, east, north))
        if not boxes:
            return _NO_SUCH_TOWN
        return boxes[0].bounds if all(boxes[0].intersects(box) for box in boxes) else _SEVERAL_TOWNS
