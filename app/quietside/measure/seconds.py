"""One microphone's whole log, second by second."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from quietside.indicators.hourly import QUARTER_HOUR_S
from quietside.measure.logs.reading import read_epoch_samples
from quietside.measure.logs.samples import SECOND, EpochSamples, LogOptions
from quietside.measure.spectrum import AUDIBLE
from quietside.support.arrays import Floats, Ints
from quietside.support.errors import InputError, LimitError
from quietside.support.progress import Progress, silent

MAX_DAYS = 16


class Seconds(NamedTuple):
    """Whole quarter-hours of the clock. Gaps and unmeasured bands are NaN."""

    first_s: int
    """On the running clock."""
    energy: Floats
    """[second, channel]: the A-weighted energy, and then that of each audible band."""
    local_starts: list[int | None]
    """Of each quarter-hour."""
    from_octaves: bool


def _by_second(samples: EpochSamples) -> Floats:
    bands = (
        np.full((len(samples.a_energy), len(AUDIBLE)), np.nan) if samples.band_energy is None else samples.band_energy
    )
    second: Ints = np.clip(samples.offsets_s + samples.step_s / 4, 0, QUARTER_HOUR_S - 1).astype(int)
    firsts = np.flatnonzero(np.diff(second, prepend=-1))
    totals = np.add.reduceat(np.column_stack([samples.a_energy, bands[:, AUDIBLE]]), firsts)
    energy = np.full((QUARTER_HOUR_S, totals.shape[1]), np.nan, np.float32)
    energy[second[firsts]] = totals / np.diff(firsts, append=len(second))[:, np.newaxis]
    return energy


def read_seconds(path: Path, log_options: LogOptions, progress: Progress = silent) -> Seconds:
    quarters: dict[int, tuple[int | None, Floats]] = {}
    first = None
    try:
        for samples in read_epoch_samples(path, log_options, progress=progress):
            first = first or samples
            if samples.step_s > 1 or samples.site != first.site:
                raise InputError("The log must be of one microphone, in steps of 1 s or less.")
            quarter = (samples.running_start - first.running_start) // (QUARTER_HOUR_S * SECOND)
            if quarter * QUARTER_HOUR_S >= MAX_DAYS * 86_400:
                raise LimitError(f"The log spans more than {MAX_DAYS} days. Pass a shorter part.")
            quarters[quarter] = samples.local_start, _by_second(samples)
        if first is None:
            raise InputError("The log holds no level that can be used.")
    except InputError as error:
        raise type(error)(f"{path.name}: {error}") from None
    gap = None, np.full_like(quarters[0][1], np.nan)
    starts, energies = zip(*(quarters.get(quarter, gap) for quarter in range(max(quarters) + 1)), strict=True)
    return Seconds(first.running_start // SECOND, np.concatenate(energies), list(starts), first.from_octaves)
