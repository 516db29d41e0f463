"""Which columns of a log hold its times, its sites and its levels."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, cast

from quietside.errors import InputError
from quietside.measure.spectrum import BANDS_HZ, IS_OCTAVE, Weighting, band_at
from quietside.tables.columns import header_key, header_words, quoted
from quietside.tables.header import is_number

_DATES = {"date", "datum", "fecha", "data", "day", "dato", "paiva"}
_TIMES = {"time", "zeit", "uhrzeit", "tijd", "heure", "hora", "ora", "tid", "aika", "hour"}
_STAMPS = {"datetime", "timestamp", "stime", "zeitstempel", "start", "begin", "end", "stop", "utc"}
_ELAPSED = {"t", "ts", "s", "sec", "second", "seconds", "times", "elapsed", "elapseds", "elapsedtime", "elapsedseconds"}
_SITES = ("recording", "site", "siteid", "sitename", "station", "stationid", "sensor", "sensorid", "node", "idinstal")
_SITES_BY_CHANCE = ("location", "position", "point", "microphone", "mic", "channel", "device", "deviceid")
_FAULTS = {"pause", "invalid"}

_NOT_A_MEAN = re.compile(r"(?i)min|max|peak|pk|l[acz]?[fs]?_?\d\d?(?:[.,]\d)?\s*%|^l[acz]?[fs]?\d\d?\W")
_FREQUENCY = re.compile(r"(?i)(\d+(?:[.,p_]\d+)?)\s*(k?)(?:\s*hz)?")
_BANDWIDTH = re.compile(r"1/[13](?!\d)")
_WEIGHTING = re.compile(r"(?i)(?<![a-z])(?:l_?([acz])|(?:leq|db|spl)[\s_(\[-]*([acz])(?![a-z]))")
_MEAN = re.compile(r"(?:l[az]eq|leq[az]?)(?:t|dt|\d+m?(?:s|sec|m|min|h))?(?:db[az]?)?")
_SAMPLED = re.compile(r"(?:l[az][fs]?|lp[az]?|level|spl|noise|soundlevel|noiselevel|db[az]?)(?:dt|db[az]?)?")
_LEAST_BANDS = 5


class Layout(NamedTuple):
    """Positions of columns."""

    header: Sequence[str]
    stamp: list[int]
    """A time stamp, a date and a time, or elapsed seconds."""
    stamps_end: bool
    site: int | None
    broadband: dict[Weighting | None, int]
    """None is a level that does not name its weighting."""
    bands: dict[int, int]
    """From each band of BANDS_HZ that is logged."""
    band_weighting: Weighting | None
    faults: list[int]
    overload: list[int]

    @property
    def levels(self) -> list[int]:
        return [*self.broadband.values(), *self.bands.values()]

    @property
    def is_octaves(self) -> bool:
        return bool(self.bands) and bool(IS_OCTAVE[list(self.bands)].all())


def _weighting(text: str) -> Weighting | None:
    found = _WEIGHTING.search(text)
    return cast(Weighting, (found[1] or found[2]).upper()) if found else None


def _stamp(header: Sequence[str]) -> tuple[list[int], bool]:
    """Of a start and an end, the start is taken."""
    words = [{*header_words(cell), header_key(cell)} for cell in header]
    timely = [i for i, some in enumerate(words) if some & (_DATES | _TIMES | _STAMPS) and "zone" not in some]
    timely = [i for i in timely if header_key(header[i]) not in _ELAPSED and not _weighting(header[i])]
    starts = [i for i in timely if not words[i] & {"end", "stop"}]
    chosen = [i for i in starts if "utc" not in words[i]] or starts or timely
    dates = [i for i in chosen if words[i] & _DATES and not words[i] & _TIMES]
    times = [i for i in chosen if i not in dates]
    whole = [i for i in times if words[i] & {*_DATES, "datetime", "timestamp"}]
    elapsed = [i for i, cell in enumerate(header) if header_key(cell) in _ELAPSED]
    return whole[:1] or [*dates[:1], *times[:1]] or elapsed[:1], bool(timely and not starts)


def _broadband(header: Sequence[str]) -> dict[Weighting | None, int]:
    """The XL2's `LAeq` runs from the start of the measurement, so `LAeq_dt` goes first."""
    ranked: dict[Weighting | None, list[tuple[int, int]]] = defaultdict(list)
    for position, cell in enumerate(header):
        key = header_key(cell)
        is_band = re.search(r"\.\d\d+$|\.\d\.\d$|(?i:hz)", cell.strip())  # such as LZeq.100, whose key is lzeq
        if not is_band and (_MEAN.fullmatch(key) or _SAMPLED.fullmatch(key)):
            rank = (0 if key.endswith("dt") else 1) if _MEAN.fullmatch(key) else 3 if key[:3] in ("las", "lzs") else 2
            ranked[_weighting(cell)].append((rank, position))
    for rivals in ranked.values():
        if len(best := [header[position] for rank, position in rivals if rank == min(rivals)[0]]) > 1:
            raise InputError(f"The columns {quoted(best)} could each be the level. Remove all but one.")
    return {weighting: min(rivals)[1] for weighting, rivals in ranked.items()}


def _bands(header: Sequence[str]) -> tuple[dict[int, int], Weighting | None]:
    """Columns whose names differ only in the frequency form a spectrum. The fullest and least weighted one wins."""
    spectra: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for position, cell in enumerate(header):
        text = _BANDWIDTH.sub(lambda found: "thirds" if found[0] == "1/3" else "octaves", cell.strip())
        numbers = list(_FREQUENCY.finditer(text))
        for found in [one for one in numbers if one[0].lower().endswith("hz")] or numbers[-1:]:
            band = band_at(float(re.sub("(?i)[,p_]", ".", found[1])) * (1000 if found[2] else 1))
            rest = f"{text[: found.start()]} {text[found.end() :]}".strip()
            if band is not None and not _NOT_A_MEAN.search(f"{rest} "):
                spectra[rest].append((band, position))
    if len(spectra[""]) < sum(map(is_number, header)):  # a row of levels, of which some happen to be frequencies
        return {}, None
    names = [name for name, columns in spectra.items() if len(columns) >= _LEAST_BANDS]
    if not names:
        return {}, None

    def merit(name: str) -> tuple[bool, int, bool]:
        return "eq" in name.lower(), len(spectra[name]), _weighting(name) in ("Z", None)

    if len(best := [name for name in names if merit(name) == max(map(merit, names))]) > 1:
        raise InputError(f"The log holds several spectra: {quoted(best)}. Keep one of them.")
    bands = dict(sorted(spectra[best[0]]))
    if len(bands) < len(spectra[best[0]]):
        twice = next(band for band, position in spectra[best[0]] if bands[band] != position)
        raise InputError(f"The band of {BANDS_HZ[twice]:g} Hz has two columns. Keep one spectrum.")
    return bands, _weighting(best[0])


def find_layout(header: Sequence[str]) -> Layout | None:
    """None if the row does not name both a time and a level."""
    stamp, stamps_end = _stamp(header)
    if not stamp:
        return None
    broadband, (bands, weighting) = _broadband(header), _bands(header)
    if not (broadband or bands):
        return None
    keys = [header_key(cell) for cell in header]
    site = next((keys.index(name) for name in (*_SITES, *_SITES_BY_CHANCE) if name in keys), None)
    faults = [position for position, key in enumerate(keys) if key in _FAULTS]
    overload = [position for position, key in enumerate(keys) if key in ("overload", "ovld", "ovl")]
    return Layout(header, stamp, stamps_end, site, broadband, bands, weighting, faults, overload)
