"""Reduce the many ways to write a street, a town or a postcode to one key."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import networkx as nx
from anyascii import anyascii

from quietside.geocode.habits import COUNTRIES, all_words, any_of, has_habit

Words = tuple[str, ...]

_MOVABLE = {"north", "south", "east", "west", "upper", "lower", "middle", "great", "little"}
_MOVABLE |= {"northwest", "northeast", "southwest", "southeast"}
_ARTICLES, _TOWN_LINKS = all_words("articles"), all_words("town_links")
_UNWRITTEN_TYPES = all_words("unwritten_types")
_ENDINGS = {
    long: short for country in COUNTRIES.values() for short, longs in country.endings.items() for long in longs.split()
}
_ENDING = re.compile(rf"(?<=..)(?:{any_of(_ENDINGS)})$")
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th|e|er|eme|de|ste)$")
_UMLAUT = re.compile(r"([aou])e|(a)a")
_WORD = re.compile(r"[a-z0-9]+|&")
# The French and the Italian elide an article, as in l'Église. Others' apostrophes part no words.
_ELISION = re.compile(r"\b(l|d|dell)['`]")
_SHAPES = sorted({country.postcode for country in COUNTRIES.values()}, key=lambda shape: (-len(shape), shape))
POSTCODE = re.compile(
    rf"(?<![a-z0-9])(?:[a-z]{{1,2}}-)?(?:{'|'.join(_SHAPES)}|([a-z]\d[a-z]) ?\d[a-z]\d|(\d{{3,7}}))(?![a-z0-9])"
)
"""Of any country. A spreadsheet drops leading zeros, so a few digits count too."""


def _usual_words() -> dict[str, str]:
    """Words that share an abbreviation become one, such as `place`, `platz` and `plaza`."""
    tables = (table for country in COUNTRIES.values() for table in (country.abbreviations, country.endings))
    graph = nx.Graph([(word, other) for table in tables for word, others in table.items() for other in others.split()])
    shorts = set(_ENDINGS.values())
    return {
        word: min(same, key=lambda one: (one not in _MOVABLE | shorts and not one.isdigit(), one == "&", len(one), one))
        for same in nx.connected_components(graph)
        for word in same
    }


_USUAL = _usual_words()


def plain(text: str) -> str:
    """Lower-case ASCII, without apostrophes."""
    if not text.isascii():
        text = anyascii(re.sub("(?=[¼½¾⅓⅔])|[º°ª]", " ", re.sub(r"(?i)\bn[º°]", "nr ", text)))
    return _ELISION.sub(r"\1 ", text.lower()).replace("'", "").replace("`", "").replace("--", "-")


def words_of(plain_text: str) -> Words:
    return tuple(_WORD.findall(plain_text))


def without_umlauts(words: Sequence[str]) -> list[str]:
    """`Müller` is `muller` in ASCII, so `mueller` must become that too."""
    return [_UMLAUT.sub(r"\1\2", word) for word in words]


def letters_key(words: Sequence[str]) -> str:
    """The words as they are spelt, to count typos in. ß is one letter."""
    return "".join(words).replace("ss", "s")


@lru_cache(maxsize=100_000)
def _usual(word: str) -> str:
    if word in _USUAL:
        return _USUAL[word]
    word = _ORDINAL.sub("", word)
    return _USUAL.get(short := _UMLAUT.sub(r"\1\2", word)) or _USUAL.get(word) or _with_usual_ending(word, short)


def _with_usual_ending(*spellings: str) -> str:
    found = next(filter(None, map(_ENDING.search, spellings)), None)
    return _UMLAUT.sub(r"\1\2", found.string[: found.start()]) + _USUAL[found[0]] if found else spellings[-1]


@lru_cache(maxsize=100_000)
def name_key(words: Words) -> str:
    """The same for `Upper Mount Street` and `Mount St. Upr`, or for `Vaalser Straße` and `Vaalserstr`."""
    usual = list(map(_usual, words[1:] if words[1:] and words[0] in _UNWRITTEN_TYPES else words))
    return "".join([word for word in usual if word not in _MOVABLE] + sorted(_MOVABLE.intersection(usual)))


@lru_cache(maxsize=100_000)
def street_key(name: str) -> str:
    return name_key(words_of(plain(name)))


def _is_type(word: str) -> bool:
    return _usual(word) in _USUAL_TYPES


_USUAL_TYPES = set(map(_usual, all_words("street_types")))


def without_articles(words: Words) -> Words:
    """`Calle de los Olmos` is also `Olmos`. The last word stays, and so does all of `D Street`."""
    kept = (*(word for word in words[:-1] if word not in _ARTICLES), *words[-1:])
    if all(map(_is_type, kept)):
        kept = (*(word for word in words[:-1] if word not in _ARTICLES or _is_type(word)), *words[-1:])
        return kept if kept[1:] else words
    return kept


def short_forms(words: Words, countries: frozenset[str]) -> Iterator[Words]:
    """How a street's name gets shortened: with initials for given names, or to the surname."""
    words = without_articles(words)
    first = int(bool(words) and _is_type(words[0]))
    last = len(words) - 1 - (len(words) > 2 and _is_type(words[-1]))
    if first < last and all(map(str.isalpha, words)):
        if has_habit(countries, "initials"):
            yield without_articles((*words[:first], *(word[0] for word in words[first:last]), *words[last:]))
        if has_habit(countries, "surname_alone"):
            yield (*words[:first], *words[last:])


def place_key(words: Words) -> str:
    """The same for `Lauf a.d. Pegnitz` and `Lauf an der Pegnitz`."""
    inner = (word for word in words[1:-1] if word not in _ARTICLES and word not in _TOWN_LINKS)
    return name_key((words[0], *inner, words[-1]) if len(words) > 2 else words)


@lru_cache(maxsize=10_000)
def town_key(name: str) -> str:
    return place_key(tuple(word for word in words_of(plain(name)) if not word.isdigit()))


def short_town_key(name: str) -> str:
    """Of `Lauf` for `Lauf an der Pegnitz`, or `København` for `København K`. Empty if there is none."""
    words = words_of(plain(name).replace("(", " an "))
    ends = (
        at for at in range(1, len(words)) if words[at] in _TOWN_LINKS or (at == len(words) - 1 and len(words[at]) < 3)
    )
    return place_key(words[: next(ends, 0)])


def with_districts(text: str) -> str:
    """Dublin's postal districts as the postcodes that they became."""
    return re.sub(r"\bdublin (\d{1,2}|6w)\b", lambda found: f"dublin, d{found[1]:0>2}", text)


def postcode_keys(found: re.Match[str]) -> tuple[str, str]:
    """The district of a postcode, and all of it. A spreadsheet drops leading zeros, so they do not count."""
    whole = found.string[found.start(found.lastindex or 0) : found.end()]
    district = found[found.lastindex or 0]
    return "#" + "".join(words_of(district)).lstrip("0"), "".join(words_of(whole)).lstrip("0")
