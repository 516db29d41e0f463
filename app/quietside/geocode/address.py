"""An address as it was given, and what became of it."""

from typing import Literal, NamedTuple

MatchLevel = Literal["exact", "range", "flat", "spelling", "interpolated", "geocoder"]
MAX_CHARACTERS = 300


class Address(NamedTuple):
    """`line` may hold all of it. Only a `town` that is given apart can be looked up outside."""

    line: str
    postcode: str = ""
    town: str = ""
    country: str = ""


class Found(NamedTuple):
    """The one place that an address stands for."""

    lon: float
    lat: float
    level: MatchLevel
    label: str
    has_town: bool = True
    """False if the address named no town or postcode, so that it could be meant for a place outside the maps."""


class Refused(NamedTuple):
    """The reason never quotes the address."""

    status: Literal["invalid_input", "not_found", "ambiguous", "no_data"]
    reason: str


Outcome = Found | Refused
