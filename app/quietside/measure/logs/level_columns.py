"""Which columns of a log hold levels, and how they are weighted."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, cast

from quietside.measure.spectrum import BANDS_HZ, Weighting, band_at
from quietside.support.errors import InputError
from quietside.tables.columns import header_key, quoted
from quietside.tables.rows import is_number

_NOT_A_MEAN = re.compile(r"(?i)min|max|peak|pk|sel\b|\bl[acz]e\b|\d\s*%|^l[acz]?[fs]?\d\d?\W")
_FREQUENCY = re.compile(r"(?i)(\d+(?:[.,p_]\d+)?)\s*(k?)(?:\s*hz)?")
_BANDWIDTH = re.compile(r"1/[13](?!\d)")
_WEIGHTING = re.compile(r"(?i)(?<![a-z])(?:l[p_]?([acz])(?:[fsi]?eq|[fsi]?(?![a-z]))|(?:leq|db|spl)?([acz])(?![a-z]))")
_CHANNEL = re.compile(r"(?i)(?:channel|ch|mic|microphone|sensor|site|pos|position)[\s_.-]*[a-z](?![a-z])")
_MEAN = re.compile(r"(?:l[az][fs]?eq|leq[az]?)(?:t|dt|\d+m?(?:s|sec|m|min|h)?)?(?:db[az]?)?")
_LEVEL = re.compile(r"(?:l[az]|lp[az]?|(?:sound|soundpressure|noise)?level|spl|noise|db[az]?)(?:db[az]?)?")
_SAMPLED = re.compile(r"l[az][fs](?:dt|db[az]?)?")
_LEAST_BANDS = 5

Spectra = dict[str, list[tuple[int, int]]]
"""From what the names of some columns share, to each one's band and position."""


class Broadband(NamedTuple):
    """A column of one level."""

    position: int
    weighting: Weighting | None
    is_mean: bool
    """Over the step, as against a sample of a time-weighted level."""


def weighting_of(text: str) -> Weighting | None:
    found = _WEIGHTING.search(_CHANNEL.sub("", text))
    return cast(Weighting, (found[1] or found[2]).upper()) if found else None


def find_spectra(header: Sequence[str]) -> Spectra:
    """Columns whose names differ only in the frequency."""
    spectra: Spectra = defaultdict(list)
    for position, cell in enumerate(header):
        text = _BANDWIDTH.sub(lambda found: "thirds" if found[0] == "1/3" else "octaves", cell.strip())
        numbers = list(_FREQUENCY.finditer(text))
        for found in [one for one in numbers if one[0].lower().endswith("hz")] or numbers[-1:]:
            band = band_at(float(re.sub("(?i)[,p_]", ".", found[1])) * (1000 if found[2] else 1))
            if band is not None:
                spectra[f"{text[: found.start()]} {text[found.end() :]}".strip()].append((band, position))
    if len(spectra[""]) < sum(map(is_number, header)):  # a row of levels, of which some happen to be frequencies
        return {}
    return {name: columns for name, columns in spectra.items() if len(columns) >= _LEAST_BANDS}


def choose_bands(spectra: Spectra) -> tuple[dict[int, int], Weighting | None]:
    """Each band's position, of the fullest and least weighted spectrum of means."""
    names = [name for name in spectra if not _NOT_A_MEAN.search(f"{name} ".replace("_", " "))]
    if not names:
        return {}, None

    def merit(name: str) -> tuple[bool, int, bool]:
        return "eq" in name.lower(), len(spectra[name]), weighting_of(name) in ("Z", None)

    if len(best := [name for name in names if merit(name) == max(map(merit, names))]) > 1:
        raise InputError(f"The log holds several spectra: {quoted(best)}. Keep one of them.")
    bands = dict(sorted(spectra[best[0]]))
    if len(bands) < len(spectra[best[0]]):
        twice = next(band for band, position in spectra[best[0]] if bands[band] != position)
        raise InputError(f"The band of {BANDS_HZ[twice]:g} Hz has two columns. Keep one spectrum.")
    return bands, weighting_of(best[0])


def find_broadband(header: Sequence[str], spectra: Spectra) -> list[Broadband]:
    """The best column of each weighting. The XL2's `LAeq` runs from the start, so its `LAeq_dt` goes first."""
    bands = {position for columns in spectra.values() for _, position in columns}
    ranked: dict[Weighting | None, list[tuple[int, int]]] = defaultdict(list)
    for position, cell in enumerate(header):
        if position in bands:
            continue
        key = header_key(cell)
        if _MEAN.fullmatch(key):
            ranked[weighting_of(cell)].append((0 if key.endswith("dt") else 1, position))
        elif _LEVEL.fullmatch(key):
            ranked[weighting_of(cell)].append((2, position))
        elif _SAMPLED.fullmatch(key):
            ranked[weighting_of(cell)].append((3 if key[2] == "f" else 4, position))
    for candidates in ranked.values():
        if len(best := [header[position] for rank, position in candidates if rank == min(candidates)[0]]) > 1:
            raise InputError(f"The columns {quoted(best)} could each be the level. Choose one with --level-column.")
    return [
        Broadband(min(candidates)[1], weighting, min(candidates)[0] < 3) for weighting, candidates in ranked.items()
    ]
