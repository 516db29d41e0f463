"""Numbers as mappers type them. Every parser returns NaN for what it cannot read or believe."""

import math
import re
from statistics import fmean

_KMH_PER_MPH = 1.609344
_KMH_PER_KNOT = 1.852
_METRES_PER_FOOT = 0.3048
_NUMBER = r"\d+(?:\.\d+)?"

_NAMED_SPEEDS_KMH = {
    "walk": 7.0,
    "none": 130.0,
    "living_street": 15.0,
    "bicycle_road": 30.0,
    "urban": 50.0,
    "rural": 80.0,
    "trunk": 100.0,
    "motorway": 120.0,
    "nsl_restricted": 30 * _KMH_PER_MPH,
    "nsl_single": 60 * _KMH_PER_MPH,
    "nsl_dual": 70 * _KMH_PER_MPH,
}
_NATIONAL_SPEEDS_KMH = {
    "at:rural": 100.0,
    "de:rural": 100.0,
    "at:motorway": 130.0,
    "de:motorway": 130.0,
    "fr:motorway": 130.0,
    "it:motorway": 130.0,
    "gb:motorway": 70 * _KMH_PER_MPH,
    "ru:urban": 60.0,
}


def _within(value: float, least: float, greatest: float) -> float:
    return value if least <= value <= greatest else math.nan


def parse_speed_kmh(text: str) -> float:
    """A `maxspeed` value. Lists and ranges (`50;70`, `80-110`) give their mean."""
    text = text.strip().lower()
    if text in _NATIONAL_SPEEDS_KMH:
        return _NATIONAL_SPEEDS_KMH[text]
    numbers = [float(number) for number in re.findall(_NUMBER, re.sub(r"(\d),(\d)\b", r"\1.\2", text))]
    if not numbers or text.startswith("-"):
        return _NAMED_SPEEDS_KMH.get(text.rpartition(":")[2], math.nan)
    in_mph = "mph" in text or text.startswith(("gb:", "uk:", "us:"))
    unit_kmh = _KMH_PER_MPH if in_mph else _KMH_PER_KNOT if "knots" in text else 1.0
    return _within(fmean(numbers) * unit_kmh, 3.0, 160.0)


def parse_height_m(text: str) -> float:
    """A `height` value in metres (`12`, `89,1 m`) or feet and inches (`7'4"`). A list gives its greatest."""
    heights = []
    for part in text.lower().replace(",", ".").split(";"):
        if feet := re.fullmatch(rf"\s*({_NUMBER})\s*(?:'|ft|feet)\s*(?:({_NUMBER})\s*(?:\"|''|in))?\s*", part):
            heights.append((float(feet[1]) + float(feet[2] or 0) / 12) * _METRES_PER_FOOT)
        elif metres := re.fullmatch(rf"[\s~]*({_NUMBER})\s*(?:m|meters?|metres?)?\.?\s*", part):
            heights.append(float(metres[1]))
    return _within(max(heights, default=math.nan), 0.5, 900.0)


def parse_count(text: str, greatest: float) -> float:
    """A count of levels or lanes. A list or range (`1,2`, `2;3`, `<4`) gives its greatest; `2,5` is a decimal."""
    if text.lstrip().startswith("-"):
        return math.nan
    numbers = re.findall(_NUMBER, re.sub(r"^([0-35-9]|\d\d),5$", r"\1.5", text.strip()))
    return _within(max(map(float, numbers), default=math.nan), 0.5, greatest)
