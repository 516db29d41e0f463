"""Reduce the many ways to write a street, a town or a postcode to one key."""

import re
from collections.abc import Sequence
from functools import lru_cache

from anyascii import anyascii

_SPELLINGS = {
    "st": "street str strasse straat saint sankt sint",
    "avenue": "av ave avenida avda",
    "boulevard": "bd bld blvd boul",
    **{"road": "rd", "lane": "ln", "drive": "dr doktor doctor", "court": "ct crt", "crescent": "cres", "close": "cl"},
    **{"pl": "place platz plein", "square": "sq", "terrace": "tce ter terr", "park": "pk", "parade": "pde"},
    **{"gardens": "gdns", "grove": "gr gro", "green": "grn", "cottages": "cotts", "buildings": "bldgs", "quay": "qy"},
    **{"highway": "hwy", "parkway": "pkwy", "turnpike": "tpke", "circle": "cir", "mount": "mt", "heights": "hts"},
    **{"chemin": "ch", "route": "rte", "impasse": "imp", "r": "rue rua", "sainte": "ste", "travessa": "tv trav"},
    **{"professor": "prof", "general": "gen", "burgemeester": "burg", "and": "& und et"},
    **{"north": "n nth", "south": "s sth", "east": "e", "west": "w"},
    **{"upper": "upr uppr up", "lower": "lwr lr", "middle": "mid", "great": "gt"},
}
_USUAL = {short: usual for usual, shorts in _SPELLINGS.items() for short in shorts.split()}
_MOVABLE = {"north", "south", "east", "west", "upper", "lower", "middle", "great", "little"}
_ENDING = re.compile(r"(?<=..)(?:(strasse|straat|str)|platz|plein)$")
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th)$")
_UMLAUT = re.compile(r"([aou])e|(a)a")
_WORD = re.compile(r"[a-z0-9]+|&")

POSTCODE = re.compile(
    r"""(?<![a-z0-9])(?:
        (?P<irish>[a-z]\d[\dw])(?:\ ?[a-z]\w{3})?(?!\ ?\d[a-z]{2}\b|\ ?\d[a-z]\d\b)
      | (?P<british>[a-z]{1,2}\d[a-z\d]?)\ ?\d[a-z]{2}
      | (?P<canadian>[a-z]\d[a-z])\ ?\d[a-z]\d
      | (?:[a-z]{1,2}-)?(?P<digits>\d{2}-\d{3}|\d{3}\ \d{2}|\d{3,7})(?:-\d{3,4}|(?<=\b\d{4})\ ?(?!st\b)[a-z]{2})?
    )(?![a-z0-9])""",
    re.VERBOSE,
)


def plain(text: str) -> str:
    """Lower-case ASCII, without apostrophes."""
    text = re.sub("(?=[¼½¾⅓⅔])|[º°]", " ", text)
    return re.sub(r"['`]", "", anyascii(text).lower()).replace("--", "-")


def words_of(plain_text: str) -> list[str]:
    return _WORD.findall(plain_text)


def without_umlauts(words: Sequence[str]) -> list[str]:
    """`Müller` is `muller` in ASCII, so `mueller` must become that too."""
    return [_UMLAUT.sub(r"\1\2", word) for word in words]


def letters_key(words: Sequence[str]) -> str:
    """The words as they are spelt, to count typos in. ß is one letter."""
    return "".join(words).replace("ss", "s")


@lru_cache(maxsize=100_000)
def _usual(word: str) -> str:
    return _USUAL.get(word) or _ENDING.sub(lambda ending: "st" if ending[1] else "pl", _ORDINAL.sub("", word))


def name_key(words: Sequence[str]) -> str:
    """The same for `Upper Mount Street` and `Mount St. Upr`, or for `Vaalser Straße` and `Vaalserstr`."""
    usual = [_usual(word) for word in words]
    return "".join(without_umlauts([word for word in usual if word not in _MOVABLE] + sorted(_MOVABLE & set(usual))))


@lru_cache(maxsize=100_000)
def street_key(name: str) -> str:
    return name_key(words_of(plain(name)))


@lru_cache(maxsize=10_000)
def town_key(name: str) -> str:
    return name_key([word for word in words_of(plain(name)) if not word.isdigit()])


def postcode_keys(found: re.Match[str]) -> tuple[str, str]:
    """The district of a postcode, and all of it. A spreadsheet drops leading zeros, so they do not count."""
    district = next(part for part in found.groups() if part)
    whole = found.string[found.start(found.lastindex or 0) : found.end()]
    return "#" + "".join(words_of(district)).lstrip("0"), "".join(words_of(whole)).lstrip("0")
