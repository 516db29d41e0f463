"""House numbers: `12`, `12 a`, `12bis`, `12-16`, `12;14`, `12 1/2`."""

import re
from itertools import pairwise

from quietside.osm.addresses.spelling import plain

_LONGEST_RANGE = 40
_RANGE = re.compile(r"(\d+)([a-z]?)-(\d*)([a-z]?)")
_LIST_BREAK = re.compile(r"[,;&+]")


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
