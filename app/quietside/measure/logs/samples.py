"""What every kind of log is turned into."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pandas as pd

from quietside.measure.spectrum import Weighting
from quietside.support.arrays import Floats
from quietside.support.errors import InputError

SECOND = 1_000_000
"""Times are whole microseconds since 1970."""
HOUR = 3600 * SECOND
DAY = 24 * HOUR


@dataclass(frozen=True)
class LogOptions:
    """What a file may not say about itself."""

    timezone: str | None = None
    utc_offset_h: float | None = None
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    stamps: Literal["start", "end"] | None = None
    start: datetime | None = None
    weighting: Weighting | None = None
    time_column: str | None = None
    level_column: str | None = None
    site_column: str | None = None
    offset_db: float = 0.0
    full_scale_db: float | None = None
    channel: int | None = None
    scratch_dir: Path | None = None
    notes: list[str] = field(default_factory=list)
    """Readers add what they assumed or left out."""

    def __post_init__(self) -> None:
        try:
            ZoneInfo("UTC" if self.timezone is None else self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InputError("The time zone is not known. Name it like Europe/Brussels.") from None
        if self.start and (self.start.tzinfo or not 1971 <= self.start.year < 2100):
            raise InputError("Give the start on the local clock, without Z or an offset, in a year from 1971 to 2099.")
        if not abs(self.utc_offset_h or 0) <= 14:
            raise InputError("The offset from UTC is at most 14 hours.")
        if not (abs(self.offset_db) <= 200 and 0 <= (self.full_scale_db or 0) <= 200):
            raise InputError("The offset and the full scale are at most 200 dB.")

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        """From those of a command or a form, which name no units. Other options are ignored."""
        given = {one.name: options.get(re.sub("_(db|h)$", "", one.name)) for one in fields(cls)}
        known: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        return cls(**known)

    @property
    def start_time(self) -> int:
        """`start` in microseconds since 1970, or 0 if there is none."""
        return pd.Timestamp(self.start).value // 1000 if self.start else 0

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)


class FineSpectra(NamedTuple):
    """Narrow-band energies of a recording."""

    snippets: Floats
    """[whole snippet, bin], for the link density."""
    mean: Floats
    """[bin], for the bioacoustic index."""


class EpochSamples(NamedTuple):
    """The samples of one site in one epoch, in order and without those that are missing."""

    site: str | None
    local_start: int | None
    """The epoch's start on the local clock. None if the log has no clock."""
    running_start: int
    """The same on a clock that is never put back."""
    length_s: int
    step_s: float
    offsets_s: Floats
    """Of each sample's start, from the epoch's."""
    a_energy: Floats
    z_energy: Floats | None = None
    band_energy: Floats | None = None
    """[sample, band], unweighted."""
    from_octaves: bool = False
    """Each octave's energy was shared among its thirds."""
    fine: FineSpectra | None = None
