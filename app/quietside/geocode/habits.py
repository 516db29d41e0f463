"""How each country writes its addresses, from the files in `countries/`. Their text is lower-case ASCII.

Words for streets and flats are understood in any address. What a house number may stand for depends on the country.
"""

import re
import tomllib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

COUNTRIES_DIR = Path(__file__).with_name("countries")

Habit = Literal[
    "number_and_postcode",  # they make a whole address
    "fine_postcodes",  # one covers a street or less
    "initials",  # stand for the given names in a street's name
    "surname_alone",  # stands for the whole name
    "floor_after_comma",  # 8, 12 is number 8
    "double_numbers",  # 1234/5 is also 1234, and 5
    "flat_after_slash",  # 5/12 is number 5, even beside a house 10/16
    "hyphen_for_slash",  # 20/1 is 20-1
    "staircase_letters",  # 2 A is number 2
]


class Country(BaseModel):
    """One file. Lists of words have spaces between them."""

    model_config = ConfigDict(extra="forbid")

    postcode: str
    """A pattern whose one group is the district."""
    like: list[str] = []
    """Countries whose street types and number suffixes it shares."""
    habits: list[Habit] = []
    street_types: str = ""
    """They tell the country where nothing else does. `-weg` is an ending."""
    unwritten_types: str = ""
    """People write them before a street's name, and maps do not."""
    articles: str = ""
    """Words that get dropped from a street's name."""
    town_links: str = ""
    """Words between the parts of a town's name."""
    flat_words: str = ""
    """They stand before the number or the letter of a flat or a staircase."""
    floor_words: str = ""
    """They stand after the number of a floor."""
    flat_phrases: list[str] = []
    """Patterns for the other ways to name a flat."""
    county_words: str = ""
    regions: str = ""
    """With commas between them, where google-i18n-address has none."""
    abbreviations: dict[str, str] = {}
    endings: dict[str, str] = {}
    """From a short ending to those that it stands for, within a word or apart."""
    number_suffixes: dict[str, list[str]] = {}
    """What a typed suffix may be in the map, in order. "" is the number alone."""


COUNTRIES = {
    path.stem: Country(**tomllib.loads(path.read_text(encoding="utf-8")))
    for path in sorted(COUNTRIES_DIR.glob("*.toml"))
}


def all_words(field: str) -> frozenset[str]:
    return frozenset(word for country in COUNTRIES.values() for word in getattr(country, field).split())


def any_of(words: Iterable[str]) -> str:
    """A pattern, the longest first."""
    return "|".join(sorted(words, key=lambda word: (-len(word), word)))


def _with_likes(code: str) -> list[Country]:
    return [COUNTRIES[one] for one in (code, *COUNTRIES[code].like)]


_STREET_TYPES = {
    code: re.compile(rf"(?:{any_of(types)})\b")
    for code in COUNTRIES
    if (types := {rf"\b{one}".replace(r"\b-", "") for like in _with_likes(code) for one in like.street_types.split()})
}
_POSTCODES = {code: re.compile(country.postcode) for code, country in COUNTRIES.items()}


@lru_cache(65_536)
def likely_countries(stated: frozenset[str], postcode: str = "", street: str = "") -> frozenset[str]:
    """Those that are stated; else those that fit the postcode's shape and, among them, the street's type."""
    if stated:
        return stated.intersection(COUNTRIES)
    by_postcode = {code for code, shape in _POSTCODES.items() if shape.fullmatch(postcode)}
    by_type = {code for code, types in _STREET_TYPES.items() if types.search(street)}
    return frozenset(by_postcode if len(by_postcode) == 1 else by_type & by_postcode if by_postcode else by_type)


def has_habit(countries: Iterable[str], habit: Habit) -> bool:
    return any(habit in COUNTRIES[code].habits for code in countries)


def other_suffixes(countries: Iterable[str], suffix: str) -> list[str]:
    """What a house number's suffix may stand for. One of several letters, such as `bis`, tells its country itself."""
    asked = (
        COUNTRIES.values() if len(suffix) > 1 else (like for code in sorted(countries) for like in _with_likes(code))
    )
    return list(dict.fromkeys(other for country in asked for other in country.number_suffixes.get(suffix, ())))
