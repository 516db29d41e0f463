"""Any log as a series of epochs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from quietside.indicators.hourly import HOUR_S, QUARTER_HOUR_S
from quietside.measure.logs import audio
from quietside.measure.logs.samples import SECOND, EpochSamples, LogOptions
from quietside.measure.logs.table import TableLog, open_table
from quietside.measure.logs.timeline import Timeline
from quietside.support.errors import InputError
from quietside.support.progress import Progress, silent

_FINE_STEP = 300 * SECOND


def read_epoch_samples(
    path: Path, log_options: LogOptions, epoch_s: int | None = None, progress: Progress = silent
) -> Iterator[EpochSamples]:
    """Site by site, in order of time. Epochs are the clock's quarter-hours, or `epoch_s` long from the first sample.

    A log whose step is longer than a quarter-hour gives hours.
    """
    if path.suffix.lower() in audio.SUFFIXES:
        yield from audio.audio_epochs(path, log_options, epoch_s or QUARTER_HOUR_S, progress, from_start=bool(epoch_s))
        return
    broadband: dict[int, EpochSamples] = {}
    if (twin := xl2_broadband_log(path)) and twin.is_file():
        with suppress(InputError):  # it may log no LAeq
            broadband = {one.running_start: one for one in _table_epochs(twin, log_options, epoch_s, progress)}
    for samples in _table_epochs(path, log_options, epoch_s, progress):
        own = broadband.get(samples.running_start)
        if own and np.array_equal(own.offsets_s, samples.offsets_s):
            log_options.note("LAeq and LZeq are the meter's own, from the _123_Log.txt file beside the spectrum's.")
            samples = samples._replace(a_energy=own.a_energy, z_energy=own.z_energy)
        yield samples


def xl2_broadband_log(path: Path) -> Path | None:
    """An XL2 writes one measurement as two files, and its bands add up to its own levels only within 0.2 dB."""
    name, found = re.subn(r"_RTA_(3rd|Oct)_Log\.txt$", "_123_Log.txt", path.name)
    return path.with_name(name) if found else None


def _table_epochs(
    path: Path, log_options: LogOptions, epoch_s: int | None, progress: Progress
) -> Iterator[EpochSamples]:
    with open_table(path, log_options, progress) as log:
        done = 0
        for site, timeline in log.timelines():
            for samples in _cut(log, site, timeline, epoch_s):
                yield samples
                progress("Analysing rows", done := done + len(samples.a_energy), log.rows)


def _cut(log: TableLog, site: str | None, timeline: Timeline, epoch_s: int | None) -> Iterator[EpochSamples]:
    step_s = timeline.step / SECOND
    if epoch_s and epoch_s % max(1, step_s):
        raise InputError(f"The epoch must be a whole number of the log's steps of {step_s:g} s.")
    length_s = epoch_s or (QUARTER_HOUR_S if step_s < 1 or QUARTER_HOUR_S % step_s == 0 or step_s < 90 else HOUR_S)
    origin = int(timeline.running[0]) if epoch_s else 0
    epochs = (timeline.running + (timeline.to_middle - origin)) // (length_s * SECOND)
    if (
        not epoch_s
        and timeline.step > _FINE_STEP
        and (timeline.running[0] + _FINE_STEP // 2) % timeline.step > _FINE_STEP
    ):
        log.log_options.note(
            "The rows straddle the clock's hours. Each counts in the hour of its middle, which blurs Lnight."
        )
    firsts = np.flatnonzero(np.diff(epochs, prepend=epochs[0] - 1))
    for first, end in zip(firsts, [*firsts[1:], len(epochs)], strict=True):
        energies = log.energies(timeline.rows[first:end])
        if (present := ~np.isnan(energies.a_energy)).any():
            start = origin + int(epochs[first]) * length_s * SECOND
            local = start + int(timeline.local[first] - timeline.running[first]) if timeline.has_clock else None
            offsets_s = (timeline.running[first:end][present] - start) / SECOND
            z_energy, band_energy = (None if energy is None else energy[present] for energy in energies[1:])
            when = (local, start, length_s, step_s if step_s >= 1 else 1 / round(1 / step_s), offsets_s)
            yield EpochSamples(site, *when, energies.a_energy[present], z_energy, band_energy, log.from_octaves)
