"""Where the postcode and the town of an address say that it lies."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from babel import Locale
from i18naddress import load_validation_data
from rapidfuzz import process
from rapidfuzz.distance import OSA

from quietside.geocode.habits import COUNTRIES, all_words, any_of
from quietside.geocode.index import IN_STATE, AddressIndex, Squares
from quietside.geocode.parsing import parts_of
from quietside.geocode.spelling import POSTCODE, Words, place_key, postcode_keys, town_key, with_districts, words_of

_LANGUAGES = ("en", "de", "nl", "fr", "es", "it", "pt", "sv", "fi", "da", "nb", "pl", "cs", "sl", "ga")
_OTHER_COUNTRY_NAMES = {
    **dict.fromkeys(("England", "Scotland", "Wales", "Northern Ireland", "Great Britain", "UK"), "GB"),
    **{"Republic of Ireland": "IE", "The Netherlands": "NL", "Holland": "NL", "United States of America": "US"},
    "USA": "US",
}
_COUNTY = re.compile(rf"\b(?:{any_of(all_words('county_words'))})\b\.? ([a-z][a-z-]*(?: [a-z-]+(?=,))?)")
_SHORTEST_FOR_TYPOS = 7


class Locality(NamedTuple):
    """What was understood of the text around a street."""

    towns: frozenset[str]
    town_area: Squares | None
    """None if no known town or district is named."""
    district: str
    postcode: str
    typed_postcode: str
    postcode_area: Squares | None
    """None if there is no postcode; empty if the maps do not know it."""
    unknown: bool
    """Whether some words name no place that the maps know."""
    misspelt: bool
    """Also if a word after the town is passed over."""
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


@cache
def _regions() -> dict[str, set[tuple[str, frozenset[str]]]]:
    """Under the key of each name of a state, province or county: its country, and the keys of all its names."""
    regions: dict[str, set[tuple[str, frozenset[str]]]] = {}
    for code, country in COUNTRIES.items():
        known = load_validation_data(code.lower())[code]
        spellings = [
            known[field].replace("Co. ", "").split("~") for field in ("sub_keys", "sub_names") if field in known
        ]
        for names in [*zip(*spellings, strict=True), *((name,) for name in country.regions.split(",") if name)]:
            for key in (keys := frozenset(map(town_key, names))):
                regions.setdefault(key, set()).add((code, keys))
    return regions


def _may_be_in_region(index: AddressIndex, key: str) -> bool:
    """A state of the US is held against those that the addresses name, since its towns' names repeat."""
    states = {name.removeprefix(IN_STATE) for name in index.regions() if name.startswith(IN_STATE)}
    return any(
        index.is_in_country(code) is not False and not (code == "US" and states and states.isdisjoint(keys))
        for code, keys in _regions()[key]
    )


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
    text = with_districts(_COUNTY.sub(",", text))
    codes = [(*postcode_keys(found), found[0]) for found in POSTCODE.finditer(text)]
    best = max(codes, key=lambda code: (bool(index.area(code[0])), len(code[1])), default=("", "", ""))
    names: list[_Name] = []
    for part in parts_of(POSTCODE.sub(",", text)):
        words = tuple(word for word in words_of(part) if not word[0].isdigit())
        names += _names(index, words, after_town=any(index.is_postal_town(one.key) for one in names))
    towns = frozenset(name.key for name in names if name.key)
    in_town = any(map(index.is_postal_town, towns))
    fits = [fit or (None if in_town else fit) for fit in counties] + [name.fits for name in names]
    return Locality(
        towns,
        frozenset.intersection(*map(index.area, towns)) if towns else None,
        *best,
        index.area(best[0]) if codes else None,
        unknown=False in fits or (None in fits and not towns),
        misspelt=any(name.misspelt for name in names) or False in counties,
        country=max((name.country for name in names), default=""),
    )


def _is_mapped_county(index: AddressIndex, found: re.Match[str]) -> bool | None:
    regions, name = index.regions(), town_key(found[1])
    if index.area(name) or any(name in region for region in regions if region[:1] != "@"):
        return True
    if name in _regions():
        return None if _may_be_in_region(index, name) else False
    return False if any(region[:1] != "@" for region in regions) else None


def _names(index: AddressIndex, words: Words, *, after_town: bool) -> Iterator[_Name]:
    """Split words into places, the longest first. What follows a postal town is taken for its county."""
    follows_comma = True
    while words:
        keys = [(count, place_key(words[:count])) for count in range(min(len(words), 6), 0, -1)]
        for count, key in keys:
            if key in country_codes() and not index.is_postal_town(key) and not (after_town and key in _regions()):
                yield _Name(fits=index.is_in_country(country_codes()[key]), country=country_codes()[key])
            elif after_town and key in _regions():
                yield _Name(fits=None if _may_be_in_region(index, key) or _is_code(words, index) else False)
            elif index.area(key):
                yield _Name(key)
                after_town |= index.is_postal_town(key)
            elif len(words) == 1 and len(words[0]) <= 3:  # such as NRW or DE
                yield _Name(fits=None)
            elif key not in index.regions():
                continue
            words, follows_comma = words[count:], False
            break
        else:
            near = one_typo_away(keys[0][1], index.town_names()) if len(keys[0][1]) >= _SHORTEST_FOR_TYPOS else []
            if after_town and follows_comma:  # but London Colney is another town
                yield _Name(fits=None, misspelt=True)
            else:
                yield _Name(near[0], misspelt=True) if len(near) == 1 and not after_town else _Name(fits=False)
            return


def _is_code(words: Words, index: AddressIndex) -> bool:
    """Two letters could be any country's, unless the maps name their states."""
    is_last = not words[1:] or place_key(words[1:]) in country_codes()
    return is_last and len(words[0]) <= 2 and not any(name.startswith(IN_STATE) for name in index.regions())
