"""Where the postcode and the town of an address say that it lies."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from babel import Locale
from rapidfuzz import process
from rapidfuzz.distance import OSA

from quietside.geocode.index import AddressIndex, Squares
from quietside.geocode.parsing import parts_of
from quietside.geocode.spelling import POSTCODE, name_key, postcode_keys, town_key, words_of

_LANGUAGES = ("en", "de", "nl", "fr", "es", "it", "pt", "sv", "fi", "da", "nb", "pl", "cs", "sl", "ga")
_OTHER_COUNTRY_NAMES = {
    **dict.fromkeys(("England", "Scotland", "Wales", "Northern Ireland", "Great Britain", "UK"), "GB"),
    **{"Republic of Ireland": "IE", "The Netherlands": "NL", "Holland": "NL", "United States of America": "US"},
    "USA": "US",
}
_COUNTY = re.compile(
    r"\b(?:co|county|kreis|landkreis|bezirk|provincie|province|kanton|canton)\b\.? ([a-z][a-z-]*(?: [a-z-]+(?=,))?)"
)
_DUBLIN_DISTRICT = re.compile(r"\bdublin (\d{1,2}|6w)\b")
_SHORTEST_FOR_TYPOS = 7


class Locality(NamedTuple):
    """What was understood of the text around a street."""

    towns: frozenset[str]
    town_area: Squares | None
    """None if no known town or district is named."""
    district: str
    postcode: str
    postcode_area: Squares | None
    """None if there is no postcode; empty if the maps do not know it."""
    unknown: bool
    """Whether some words name no place that the maps know."""
    misspelt: bool
    country: str

    @property
    def is_given(self) -> bool:
        return self.town_area is not None or self.postcode_area is not None or self.unknown


class _Name(NamedTuple):
    key: str = ""
    """That of a known town or district."""
    fits: bool | None = True
    """Whether the maps may hold this place; None if they cannot tell."""
    misspelt: bool = False
    country: str = ""


@cache
def country_codes() -> dict[str, str]:
    """Under the key of each country's name in several languages."""
    names = {name: code for language in _LANGUAGES for code, name in Locale(language).territories.items()}
    return {town_key(name): code for name, code in (names | _OTHER_COUNTRY_NAMES).items() if code.isalpha()}


def one_typo_away(typed: str, known: list[str]) -> list[str]:
    return [name for name, *_ in process.extract(typed, known, scorer=OSA.distance, score_cutoff=1, limit=None)]


def country_code(text: str) -> str | None:
    """From a name or a code of two letters."""
    return country_codes().get(town_key(text)) or (text.upper() if len(text) == 2 and text.isalpha() else None)


def country_name(code: str) -> str:
    return Locale("en").territories.get(code, "")


def read_locality(index: AddressIndex, text: str) -> Locality:
    """From plain text. A county or a country cannot tell one village from the next, but it can rule a map out."""
    counties = [_is_mapped_county(index, found) for found in _COUNTY.finditer(text)]
    text = _DUBLIN_DISTRICT.sub(lambda found: f"dublin, d{found[1]:0>2}", _COUNTY.sub(",", text))
    codes = [postcode_keys(found) for found in POSTCODE.finditer(text)]
    district, postcode = max(codes, key=lambda code: (bool(index.area(code[0])), len(code[1])), default=("", ""))
    names = [
        name
        for part in parts_of(POSTCODE.sub(",", text))
        for name in _names(index, [word for word in words_of(part) if not word[0].isdigit()])
    ]
    towns = frozenset(name.key for name in names if name.key)
    fits = counties + [name.fits for name in names]
    return Locality(
        towns,
        frozenset.intersection(*map(index.area, towns)) if towns else None,
        district,
        postcode,
        index.area(district) if codes else None,
        unknown=False in fits or (None in fits and not towns),
        misspelt=any(name.misspelt for name in names),
        country=max((name.country for name in names), default=""),
    )


def _is_mapped_county(index: AddressIndex, found: re.Match[str]) -> bool | None:
    regions, name = index.regions(), town_key(found[1])
    if index.area(name) or any(name in region for region in regions):
        return True
    return False if any(region[:1] != "@" for region in regions) else None


def _names(index: AddressIndex, words: list[str]) -> Iterator[_Name]:
    """Split words into places, the longest first."""
    while words:
        keys = [(count, name_key(words[:count])) for count in range(min(len(words), 6), 0, -1)]
        for count, key in keys:
            if key in country_codes() and not index.is_postal_town(key):
                yield _Name(fits=index.is_in_country(country_codes()[key]), country=country_codes()[key])
            elif index.area(key):
                yield _Name(key)
            elif _is_code(words):
                yield _Name(fits=None)
            elif key not in index.regions():
                continue
            words = words[count:]
            break
        else:
            near = one_typo_away(keys[0][1], index.town_names()) if len(keys[0][1]) >= _SHORTEST_FOR_TYPOS else []
            yield _Name(near[0], misspelt=True) if len(near) == 1 else _Name(fits=False)
            return


def _is_code(words: list[str]) -> bool:
    """A state's or a country's, such as NY, NRW or DE."""
    return len(words) == 1 and len(words[0]) <= 3
