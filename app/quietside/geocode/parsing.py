"""House numbers, and the ways to split a typed address. The street names of the map then decide among them."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from quietside.geocode.spelling import plain, words_of

_LONGEST_RANGE = 40
_RANGE = re.compile(r"(\d+)([a-z]?)-(\d*)([a-z]?)")
_LIST_BREAK = re.compile(r"[,;&+]")

_MOST_STREET_WORDS = 9
_FLAT_WORDS = "flat|apt|apartment|appartement|app|appt|unit|suite|room|whg|wohnung|zimmer|top|bus|bte|boite|box|as|lgh"

_FLOOR_WORDS = "floor|fl|etage|etg|stock|og|ug|andar|piso|sal|hoog"
_FLAT = re.compile(
    rf"""(?:\b(?:{_FLAT_WORDS}|etage|floor)\b\.?\ ?(?:no\.?|nr\.?)?|(?<=[\w,.]\ )\#)\ ?\#?(?:[a-z]?\d+[a-z]?|[a-z])\b
            (?<!floor\ \d)(?<!floor\ \d\d)(?<!floor\ \d\d\d)
      | \b(?:\d{{1,2}}(?:\.|st|nd|rd|th|e|eme|er)?|ground|first|second|third|top)\ ?(?:{_FLOOR_WORDS})\b(?:\ flat\b)?
      | \b(?:basement|garden)\ flat\b
      | \bfloor\ \d{{1,2}}\b(?=\ ?(?:,|$))
      | (?<=[,\ ])(?:\d{{1,2}}\.|st\.?)\ ?(?:tv|th|mf)\b
      | (?<=[,\ ])(?:eg|dg|links|rechts|hinterhaus|vorderhaus)\b(?=[.\ ]*(?:,|$|links|rechts))""",
    re.VERBOSE,
)
_NUMBER_WORD = re.compile(r"\b(?:no|nr|num|hausnr)\b\.?(?= ?\d)|#")
_ONE_NUMBER = r"\d{1,6}(?: [1-9]/[2-9]\b|[ -]?(?:bis|ter|quater)\b|[ /-]?[a-z]\b)?"
_HOUSE_NUMBER = re.compile(
    rf"(?<![\d]){_ONE_NUMBER}(?:(?: ?[-/] ?(?:{_ONE_NUMBER}|[a-z]\b))|(?: ?[,;&+] ?(?!\d{{4}}){_ONE_NUMBER}))*"
)
_SHORTER = re.compile(r"[ ,;&+/-]")
_PART_BREAK = re.compile(r"[,;\n\r|()]")
_FLAT_AFTER_NUMBER = re.compile(r"^ \d{1,3}\b")


def number_key(text: str) -> str:
    """The same for `012 A` and `12-a`, and for `12, 14` and `12;14`."""
    text = re.sub(r"(?<=\d)\s+(?=\d)", ",", re.sub(r"(?<=\d)\s+(?=[1-9]/[2-9]\b)", "_", plain(text)))
    key = _LIST_BREAK.sub(",", re.sub(r"[\s.]", "", text))
    return re.sub(r"(?<=\d)[-/](?=[a-z])", "", re.sub(r"(?<!\d)0+(?=\d)", "", key))


def numbers_in(key: str) -> list[str]:
    """The single numbers that a list or a range stands for. A range keeps to one side of the street if its ends do."""
    if "," in key:
        return [number for part in key.split(",") for number in numbers_in(part) or [part] if number]
    if not (found := _RANGE.fullmatch(key)):
        return []
    first, first_letter, last, last_letter = int(found[1]), found[2], int(found[3] or found[1]), found[4]
    if first == last and last_letter:
        letters = map(chr, range(ord(first_letter or "a"), ord(last_letter) + 1))
        return [f"{first}{letter}" for letter in [*([] if first_letter else [""]), *letters]]
    if not 0 < last - first <= _LONGEST_RANGE:
        return []
    between = range(first, last + 1, 1 if (last - first) % 2 else 2)[1:-1]
    return [f"{first}{first_letter}", *map(str, between), f"{last}{last_letter}"]


def numbers_between(ends: list[str], rule: str) -> list[list[tuple[str, float]]]:
    """For each stretch of an `addr:interpolation` line: its numbers, and how far along each lies, from 0 to 1."""
    return [_stretch(first, last, rule) for first, last in pairwise(ends)]


def _stretch(first: str, last: str, rule: str) -> list[tuple[str, float]]:
    if rule == "alphabetic":
        numbers = numbers_in(f"{first}-{last}") or numbers_in(f"{last}-{first}")[::-1]
        return [(number, index / (len(numbers) - 1)) for index, number in enumerate(numbers[1:-1], 1)]
    step = {"odd": 2, "even": 2, "all": 1}.get(rule) or (int(rule) if rule.isdigit() and len(rule) < 3 else 0)
    if not (step and first.isdigit() and last.isdigit()):
        return []
    start, span = int(first), int(last) - int(first)
    if abs(span) > 1000 or span % step:
        return []
    return [(str(start + offset), offset / span) for offset in range(0, span, step if span > 0 else -step)[1:]]


_FLAT_WORDS += "|block|blok|building|haus|gebaude|stiege"


class ParsedAddress(NamedTuple):
    """A street and a house number, with the text on either side of them."""

    street: tuple[str, ...]
    number: str
    number_first: bool
    before: str
    after: str
    from_street: str = ""
    """If the number comes first: all the text after it."""

    @property
    def has_flat_number(self) -> bool:
        return not self.number_first and bool(_FLAT_AFTER_NUMBER.match(self.after))


def without_flats(line: str) -> str:
    text = re.sub(r"[ \t_]+", " ", _PART_BREAK.sub(lambda mark: ";" if mark[0] == ";" else ",", plain(line)))
    text = re.sub(r"(?<=\d) ?, ?([a-z])(?= *(?:,|$))", r"\1", text)
    return re.sub(r" +", " ", _NUMBER_WORD.sub(" ", _FLAT.sub(",", text)))


def parse_address(text: str) -> Iterator[ParsedAddress]:
    """Every number with every run of words beside it. `text` comes from `without_flats`."""
    words = list(re.finditer(r"[a-z0-9]+|&", text))
    for start, end in _number_spans(text):
        number = number_key(text[start:end])
        following = [word for word in words if word.start() >= end][:_MOST_STREET_WORDS]
        # In `Oak Court 3, Main Street` the number belongs to the words of its own part.
        if following and "," in text[end : following[0].start()] and touches_street(text[:start], before=True):
            following = []
        for count in range(1, len(following) + 1):
            street = tuple(word[0] for word in following[:count])
            yield ParsedAddress(street, number, True, text[:start], text[following[count - 1].end() :], text[end:])
        starts = [word.start() for word in words if word.start() < start][-_MOST_STREET_WORDS:]
        if text[:start].rstrip().endswith(",") and len(number) > 3 and touches_street(text[end:], before=False):
            starts = []  # a postcode and its town
        for first in starts:
            yield ParsedAddress(tuple(words_of(text[first:start])), number, False, text[:first], text[end:])


def _number_spans(text: str) -> Iterator[tuple[int, int]]:
    """Each house number, and its shorter beginnings: the `n` of `12 n main st` may belong to the street."""
    for digits in re.finditer(r"(?<!\d)(?<!\d[-/])(?<!\d[a-z][-/])\d", text):
        if found := _HOUSE_NUMBER.match(text, digits.start()):
            ends = [mark.start() for mark in _SHORTER.finditer(text, *found.span()) if mark[0] in " ,"]
            for end in (found.end(), *reversed(ends)):
                if text[end - 1].isalnum() and not re.match(r"[a-z0-9]| [1-9]/[2-9]\b", text[end:]):
                    yield found.start(), end


def parts_of(text: str) -> list[str]:
    return [part for part in _PART_BREAK.split(text) if words_of(part)]


def touches_street(text: str, *, before: bool) -> bool:
    """Whether the text beside a street runs into it with no comma between, and so could be more of its name."""
    return bool(words_of(_PART_BREAK.split(text)[-1 if before else 0]))
