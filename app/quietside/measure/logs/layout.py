"""What each column of a log is for."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple, cast

from quietside.measure.logs.samples import LogOptions
from quietside.measure.spectrum import BANDS_HZ, IS_OCTAVE, Weighting, band_at
from quietside.support.errors import InputError
from quietside.tables.columns import header_key, header_words, quoted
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

_DATES = {"date", "datum", "fecha", "data", "dato", "paiva"}
_TIMES = {"time", "zeit", "uhrzeit", "tijd", "heure", "hora", "ora", "tid", "aika"}
_WHOLE = {"datetime", "timestamp", "stime", "zeitstempel"}
_STARTS = {"start", "starting", "begin", "beginning", "from", "von"}
_ENDS = {"end", "ending", "stop", "to", "until", "bis", "ende"}
_LAST_RESORTS = {"day", "hour", "utc", "start", "begin", "end", "stop"}
_NO_CLOCK = {"zone", "run", "elapsed", "duration", "weighting", "offset", "response"}
_ELAPSED = {"t", "ts", "s", "sec", "second", "seconds", "times", "elapsed", "elapseds", "elapsedtime", "elapsedseconds"}
# Places go before instruments, since one meter is moved from home to home.
_SITES = (
    *("site", "location", "station", "position", "point", "instal"),
    *("node", "monitor", "sensor", "microphone", "mic", "channel", "device", "meter", "logger", "recording"),
)
_QUALIFIERS = {"id", "name", "no", "nr", "number", "code", "label", "measurement", "monitoring"}


class Broadband(NamedTuple):
    """A column of one level."""

    position: int
    weighting: Weighting | None
    rank: int = 0
    """The lower, the surer it is the level of each step."""

    @property
    def is_mean(self) -> bool:
        """Over the step, as against a sample of a time-weighted level."""
        return self.rank < 3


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
    """The XL2's `LAeq` runs from the start, so its `LAeq_dt` goes first."""
    bands = {position for columns in spectra.values() for _, position in columns}
    return [
        Broadband(position, weighting_of(cell), rank)
        for position, cell in enumerate(header)
        if position not in bands
        for key in [header_key(cell)]
        for pattern, rank in ((_MEAN, 1 - key.endswith("dt")), (_LEVEL, 2), (_SAMPLED, 3 + (key[2:3] != "f")))
        if pattern.fullmatch(key)
    ]


class Layout(NamedTuple):
    """Positions of columns."""

    header: Sequence[str]
    stamp: list[int]
    """A time stamp, a date and a time, or elapsed time."""
    edge: Literal["start", "end"] | None
    """Which end of its step a time marks, if the log says."""
    zone: int | None
    site: int | None
    broadband: list[Broadband]
    bands: dict[int, int]
    """From each band of BANDS_HZ that is logged."""
    band_weighting: Weighting | None
    faults: list[int]
    overload: list[int]

    @property
    def levels(self) -> list[int]:
        return [*(one.position for one in self.broadband), *self.bands.values()]

    @property
    def is_octaves(self) -> bool:
        return bool(self.bands) and bool(IS_OCTAVE[list(self.bands)].all())

    def name(self, position: int) -> str:
        return self.header[position].strip()[:40]


def _words(cell: str) -> set[str]:
    return {*header_words(cell), header_key(cell), *header_words(cell.replace("(", " ").replace("[", " "))}


def _named(header: Sequence[str], name: str) -> list[int]:
    return [position for position, cell in enumerate(header) if cell.strip().casefold() == name.strip().casefold()][:1]


def _stamp(header: Sequence[str]) -> list[int]:
    """A start goes before an end, local time before UTC, and a plain name before one such as `Measurement time`."""
    words = list(map(_words, header))
    known = _DATES | _TIMES | _WHOLE | _STARTS | _ENDS | _LAST_RESORTS | {"local"}
    timely = [at for at, some in enumerate(words) if not some & _NO_CLOCK and header_key(header[at]) not in _ELAPSED]
    timely.sort(
        key=lambda at: (bool(words[at] & _ENDS), "utc" in words[at], bool(set(header_words(header[at])) - known))
    )

    def having(names: set[str]) -> list[int]:
        return [at for at in timely if words[at] & names]

    dates, times = having(_DATES), having(_TIMES)
    if whole := [at for at in timely if words[at] & _WHOLE or (at in dates and at in times)]:
        return whole[:1]
    others = [at for at in having(_LAST_RESORTS) if not weighting_of(header[at]) and at not in (*dates, *times)]
    days = [at for at in others if "day" in words[at]]
    stamp = [*(dates or days)[:1], *(times or [at for at in others if at not in days])[:1]]
    return stamp or [at for at, cell in enumerate(header) if header_key(cell) in _ELAPSED][:1]


def _site(header: Sequence[str], *, has_dates: bool) -> int | None:
    """Without dates, each recording counts its own seconds."""
    subjects = [set(header_words(cell)) - _QUALIFIERS for cell in header]
    keys = [header_key(cell).removesuffix("id").removesuffix("name") for cell in header]
    order = _SITES if has_dates else ("recording", *_SITES)
    return next((at for name in order for at in range(len(header)) if subjects[at] == {name} or keys[at] == name), None)


def find_layout(header: Sequence[str], log_options: LogOptions) -> Layout | None:
    """None if the row does not name both a time and a level, or lacks a column that the user has named."""
    if log_options.time_column:
        parts = [at for name in log_options.time_column.split("+") for at in _named(header, name)]
        stamp = _named(header, log_options.time_column) or (parts if len(parts) == 2 else [])
    else:
        stamp = _stamp(header)
    if not stamp:
        return None
    spectra = find_spectra(header)
    if log_options.level_column:
        broadband = [Broadband(at, weighting_of(header[at])) for at in _named(header, log_options.level_column)]
    else:
        broadband = find_broadband(header, spectra)
    (bands, weighting), keys = choose_bands(spectra), list(map(header_key, header))
    site = _site(header, has_dates=keys[stamp[0]] not in _ELAPSED)
    if log_options.site_column:
        site = next(iter(_named(header, log_options.site_column)), None)
    lacks_named = (log_options.level_column and not broadband) or (
        site is None and log_options.site_column not in (None, "none")
    )
    if lacks_named or not (broadband or bands):
        return None

    def positions(*names: str) -> list[int]:
        return [position for position, key in enumerate(keys) if key in names]

    said = _words(header[stamp[-1]])
    edge: Literal["start", "end"] | None = "end" if said & _ENDS else "start" if said & _STARTS else None
    zone = next(iter(positions("timezone", "tz", "zone", "utcoffset")), None)
    marks = positions("pause", "invalid"), positions("overload", "ovld", "ovl")
    return Layout(header, stamp, edge, zone, site, broadband, bands, weighting, *marks)
