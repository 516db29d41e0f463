"""House numbers, and the ways to split a typed address. The street names of the map then decide among them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from quietside.geocode.habits import COUNTRIES, all_words, any_of
from quietside.geocode.spelling import Words, plain, words_of

_LONGEST_RANGE = 40
_RANGE = re.compile(r"(\d+)([a-z]?)-(\d*)([a-z]?)")
_LIST_BREAK = re.compile(r"[,;&+]")

_MOST_STREET_WORDS = 9
_FLAT_WORDS, _FLOOR_WORDS = all_words("flat_words"), all_words("floor_words")
_PHRASES = "|".join(phrase for country in COUNTRIES.values() for phrase in country.flat_phrases)
_FLAT = re.compile(
    rf"(?<![a-z])(?:{_PHRASES})(?![a-z0-9])"
    # A flat's word, and its number. Before a street's number that may have two parts, as in `Flat 2/1, 220`.
    rf"|(?:\b(?:{any_of(_FLAT_WORDS)})\b\.? ?(?:no\.?|nr\.?)?|(?<=[\w,.] )#) ?#?(?:[a-z]?\d{{1,4}}[a-z]?|[a-z])\b"
    r"(?:[-/]\d+[a-z]?(?=,? \d))?(?<!floor \d)(?<!floor \d\d)(?<!floor \d\d\d)|\bfloor \d{1,2}\b(?= ?(?:,|$))"
    rf"|\b\d{{1,2}}(?:\.|st|nd|rd|th|e|eme|er)? ?(?:{any_of(_FLOOR_WORDS)})\b(?! \d\d?(?:,|$| \d))(?: flat\b)?"
)
_NUMBER_WORD = re.compile(r"\b(?:no|nr|num|hausnr)\b\.?(?= ?\d)|(?<=[a-z,] )(?:n|c\.? ?p)\.(?= ?\d+\b)|#")
_SUFFIXES = any_of({suffix for one in COUNTRIES.values() for suffix in one.number_suffixes if len(suffix) > 1})
_ONE_NUMBER = rf"\d{{1,6}}(?: [1-9]/[2-9]\b|[ -]?(?:{_SUFFIXES})\b|[ /-]?[a-z]\b|(?: ?- ?)?[a-z]\d{{1,3}}\b)?"
_HOUSE_NUMBER = re.compile(
    rf"(?<![\d]){_ONE_NUMBER}(?:(?: ?[-/] ?(?:{_ONE_NUMBER}|[a-z]\b))|(?: ?[,;&+] ?(?!\d{{4}}){_ONE_NUMBER}))*"
)
# After a house number, `112 47` and `87-100` are postcodes and not more numbers.
_SPLIT_POSTCODE = re.compile(r"(?<=[, ])(?:\d{3} \d{2}|\d{2}-\d{3})(?= *,|$| [a-z]{2})")
_BEFORE_TOWN = re.compile(r"(?<=[a-z.,] )(\d{1,4} ?[a-z]?) (?:- (?=\d{4,5}\b)|te )")
_CONTRACTION = re.compile(r"\b([a-z])[.:](zza|le|so|go|lli|ta?)\b(?!\.\w)")  # P.zza, S:t
_CEDEX = re.compile(r"(?:\b\d{5}\b)?([^\d]*)\bcedex\b(?: \d\d?)?")
_SHORTER = re.compile(r"[ ,;&+/-]")
_PART_BREAK = re.compile(r"[,;\n\r|()]")
_FLAT_AFTER = re.compile(r" (\d{1,3}[a-z]?|[a-z]\d{1,3}(?! ?\w{3,4}$))\b(?!-)")


@lru_cache(65_536)
def number_key(text: str) -> str:
    """The same for `012 A` and `12-a`, and for `12, 14` and `12;14`."""
    text = re.sub(r"(?<=\d)\s+(?=\d)", ",", re.sub(r"(?<=\d)\s+(?=[1-9]/[2-9]\b)", "_", plain(text)))
    key = _LIST_BREAK.sub(",", re.sub(r"[\s.]", "", text))
    return re.sub(r"(?<=\d)[-/](?=[a-z])", "", re.sub(r"(?<!\d)0+(?=\d)", "", key))


def numbers_in(key: str) -> list[str]:
    """The single numbers that a list or a range stands for.

    A range keeps to one side of the street if its ends do. Of a long one, only the ends are sure.
    """
    if "," in key:
        return [number for part in key.split(",") for number in numbers_in(part) or [part] if number]
    if not (found := _RANGE.fullmatch(key)):
        return []
    first, first_letter, last, last_letter = int(found[1]), found[2], int(found[3] or found[1]), found[4]
    if first == last and last_letter:
        letters = map(chr, range(ord(first_letter or "a"), ord(last_letter) + 1))
        return [f"{first}{letter}" for letter in [*([] if first_letter else [""]), *letters]]
    if not 0 < last - first <= _LONGEST_RANGE + first:
        return []
    between = range(first, last + 1, 1 if (last - first) % 2 else 2)[1:-1] if last - first <= _LONGEST_RANGE else ()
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


class ParsedAddress(NamedTuple):
    """A street and a house number, with the text on either side of them."""

    street: Words
    typed_number: str
    number_first: bool
    before: str
    after: str
    from_street: str = ""
    """If the number comes first: all the text after it."""
    flat: str = ""
    """A bare number that follows, and is no part of `after`."""

    @property
    def number(self) -> str:
        return number_key(self.typed_number)


def without_cedex(text: str) -> str:
    """A French firm's postcode names no place."""
    return _CEDEX.sub(r"\1", text) if "cedex" in text else text


def tidied(line: str) -> str:
    """Plain text with single spaces, commas between its parts, and each postcode in one piece."""
    text = re.sub(r"[ \t_]+", " ", _PART_BREAK.sub(lambda mark: ";" if mark[0] == ";" else ",", plain(line)))
    text = re.sub(r"(?<=\d) ?, ?([a-z])(?= *(?:,|$))", r"\1", without_cedex(text))
    text = _BEFORE_TOWN.sub(r"\1, ", _CONTRACTION.sub(r"\1\2", text))
    after_a_number = next((mark.end() for mark in re.finditer(r"\d|,(?= ?\d{3} \d\d | ?\d\d-\d{3} )", text)), 0)
    return text[:after_a_number] + _SPLIT_POSTCODE.sub(lambda code: re.sub(r"\D", "", code[0]), text[after_a_number:])


def without_flats(text: str) -> str:
    return re.sub(r" +", " ", _NUMBER_WORD.sub(" ", _FLAT.sub(",", text)))


def parse_address(text: str) -> list[ParsedAddress]:
    """The longest street first. `text` is `tidied`. A flat's word may be in a name, as in `Am Alten Haus 3`."""
    found = list(_splits(clean := without_flats(text)))
    if clean != text:
        whole = _splits(_NUMBER_WORD.sub(" ", text))
        found += (one for one in whole if one.street[1:] and not (_FLAT_WORDS | _FLOOR_WORDS).isdisjoint(one.street))
    return sorted(found, key=lambda one: (-len("".join(one.street)), _may_be_postcode(one), -len(one.typed_number)))


def _may_be_postcode(one: ParsedAddress) -> bool:
    """As in `16, rue du Port 56100`."""
    return not one.number_first and len(one.typed_number) > 3 and bool(re.search(r"\d\w*\W*$", one.before))


def _splits(text: str) -> Iterator[ParsedAddress]:
    """Every number with every run of words beside it."""
    words = list(re.finditer(r"[a-z0-9]+|&", text))
    spelt = tuple(word[0] for word in words)

    def split(street: Words, number_first: bool, before: str, after: str) -> ParsedAddress:
        flat = _FLAT_AFTER.match(after)
        rest = (after[flat.end() :], text[end:], flat[1]) if flat else (after, text[end:], "")
        return ParsedAddress(street, text[start:end], number_first, before, *rest)

    for start, end in _number_spans(text):
        preceding, following = sum(word.start() < start for word in words), sum(word.start() < end for word in words)
        # In `Oak Court 3, Main Street` the number belongs to the words of its own part.
        parted = following < len(words) and "," in text[end : words[following].start()]
        if not (parted and touches_street(text[:start], before=True)):
            for last in range(following, min(len(words), following + _MOST_STREET_WORDS)):
                yield split(spelt[following : last + 1], True, text[:start], text[words[last].end() :])
        if (
            text[:start].rstrip().endswith(",")
            and end - start > 3
            and text[start:end].isdigit()
            and touches_street(text[end:], before=False)
        ):
            continue  # a postcode and its town
        for first in range(max(0, preceding - _MOST_STREET_WORDS), preceding):
            street = words_of(text[words[first].start() : start])
            yield split(street, False, text[: words[first].start()], text[end:])


def _number_spans(text: str) -> Iterator[tuple[int, int]]:
    """Each house number, and its shorter beginnings: the `n` of `12 n main st` may belong to the street."""
    for digits in re.finditer(r"(?<!\d)(?<!\b[a-z])(?<!\d[-/])(?<!\d[a-z][-/])\d", text):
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
