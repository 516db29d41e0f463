"""What each column of a log is for."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from quietside.measure.logs.level_columns import Broadband, choose_bands, find_broadband, find_spectra, weighting_of
from quietside.measure.logs.samples import LogOptions
from quietside.measure.spectrum import IS_OCTAVE, Weighting
from quietside.tables.columns import header_key, header_words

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
        broadband = [Broadband(at, weighting_of(header[at]), True) for at in _named(header, log_options.level_column)]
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
