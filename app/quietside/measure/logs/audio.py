"""A log that is a recording."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from quietside.indicators.decibels import to_db, to_energy
from quietside.measure.logs.samples import SECOND, EpochSamples, FineSpectra, LogOptions
from quietside.measure.logs.timeline import on_local_clock
from quietside.measure.soundscape import SNIPPET_S, fine_spectra
from quietside.measure.spectrum import AUDIBLE, BANDS_HZ, EXACT_HZ, a_weighted
from quietside.support.arrays import Floats, Ints
from quietside.support.errors import InputError, LimitError
from quietside.support.progress import Progress

STEPS_PER_SECOND = 8

_ORDER = 6
_HALF_A_BAND = 10.0**0.05
_LOWEST_RATE_HZ = 500.0
# Before every second sample is dropped. It is flat up to 0.4 and 90 dB down from 0.55 of the Nyquist frequency.
_HALVING = signal.iirdesign(0.4, 0.55, 0.002, 90, ftype="ellip", output="sos")

SUFFIXES = (".wav", ".flac", ".ogg", ".aif", ".aiff", ".w64", ".rf64", ".mp3")
RATES_HZ = (16_000, 384_000)
MAX_DAYS = 8

_CLIPPED = 0.9999
_THREADS = 2


@cache
def _design(rate_hz: int) -> list[dict[int, Floats]]:
    """The Butterworth filters that run at the full rate, at half of it, and so on."""
    stages: list[dict[int, Floats]] = [{}]
    for band in np.flatnonzero(AUDIBLE & (rate_hz / 2 > EXACT_HZ))[::-1]:
        low_hz, high_hz = EXACT_HZ[band] / _HALF_A_BAND, EXACT_HZ[band] * _HALF_A_BAND
        while (stage_hz := rate_hz / 2 ** (len(stages) - 1)) > max(8 * high_hz, 2 * _LOWEST_RATE_HZ):
            stages.append({})
        edges, kind = (low_hz, "highpass") if high_hz > 0.49 * stage_hz else ((low_hz, high_hz), "bandpass")
        stages[-1][int(band)] = signal.butter(
            _ORDER * (2 if kind == "highpass" else 1), edges, kind, fs=stage_hz, output="sos"
        )
    return stages


def first_sample(step: int, rate_hz: int) -> int:
    return -(-step * rate_hz // STEPS_PER_SECOND)


class Filterbank:
    """The filters keep their state, so the result does not depend on where the blocks end."""

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz, self._stages = rate_hz, _design(rate_hz)
        self._states: dict[tuple[int, int | None], Floats] = {}
        self._steps_done = 0

    def _filter(self, stage: int, band: int | None, samples: Floats) -> Floats:
        sections = _HALVING if band is None else self._stages[stage][band]
        state = self._states.get((stage, band), np.zeros((len(sections), 2)))
        filtered, self._states[stage, band] = signal.sosfilt(sections, samples, zi=state)
        return filtered

    def mean_squares(self, samples: Floats, steps: int) -> Floats:
        """[step, band] of the next `steps`, whose samples `first_sample` tells. Bands past the rate are NaN."""
        edges = np.array([first_sample(self._steps_done + step, self._rate_hz) for step in range(steps + 1)])
        self._steps_done += steps
        energy = np.full((steps, len(BANDS_HZ)), np.nan)

        def fill(stage: int, band: int, samples: Floats, edges: Ints) -> None:
            squares = np.square(self._filter(stage, band, samples))
            energy[:, band] = np.add.reduceat(squares, edges[:-1] - edges[0]) / np.diff(edges)

        with ThreadPoolExecutor(_THREADS) as pool:
            filling = []
            for stage, bands in enumerate(self._stages):
                filling += [pool.submit(fill, stage, band, samples, edges) for band in bands]
                samples, edges = self._filter(stage, None, samples)[edges[0] % 2 :: 2], (edges + 1) // 2
            for one in filling:
                one.result()
        return energy


@contextmanager
def open_audio(path: Path) -> Iterator[soundfile.SoundFile]:
    try:
        with path.open("rb") as stream, soundfile.SoundFile(stream) as file:
            if not RATES_HZ[0] <= file.samplerate <= RATES_HZ[1]:
                raise InputError(f"'{path.name}' has {file.samplerate:,} samples a second. It needs 16,000 to 384,000.")
            if file.frames < file.samplerate:
                raise InputError(f"'{path.name}' is shorter than a second.")
            if file.frames > MAX_DAYS * 86_400 * file.samplerate:
                raise LimitError(f"'{path.name}' is longer than {MAX_DAYS} days. Split it.")
            yield file
    except soundfile.SoundFileError:
        raise InputError(f"'{path.name}' is damaged, or is not audio. Save it as WAV or FLAC.") from None


def read_samples(file: soundfile.SoundFile, frames: int, channel: int | None) -> Floats:
    """`channel` counts from 1. Without it, all channels must be the same."""
    samples = file.read(frames, always_2d=True)
    if (channel or 1) > file.channels:
        raise InputError(f"The recording has no channel {channel}.")
    if channel is None and (samples != samples[:, :1]).any():
        raise InputError(f"The recording has {file.channels} channels that differ. Choose one with --channel.")
    if len(samples) < frames or not np.isfinite(samples).all():
        raise InputError("The recording is cut short or holds samples that are no numbers. Save it again.")
    return samples[:, (channel or 1) - 1]


def calibrated_full_scale_db(path: Path, level_db: float, channel: int | None) -> float:
    """From a recording of a calibrator. Its steady middle counts, not the handling before and after."""
    with open_audio(path) as file:
        step = file.samplerate // STEPS_PER_SECOND
        samples = read_samples(file, min(file.frames // step, 120 * STEPS_PER_SECOND) * step, channel)
    steps_db = to_db(samples.reshape(-1, step).var(axis=1) + 1e-30)
    if np.mean(np.abs(steps_db - np.median(steps_db)) < 0.2) < 0.5 or np.median(steps_db) < -100:
        raise InputError(f"'{path.name}' is not a steady tone for half of its length. Cut it to the calibrator's tone.")
    return level_db - float(np.median(steps_db))


def _epoch_energies(
    file: soundfile.SoundFile, bank: Filterbank, steps: range, log_options: LogOptions
) -> tuple[Floats, FineSpectra]:
    energies, spectra = [], []
    for first in steps[:: SNIPPET_S * STEPS_PER_SECOND]:
        end = min(first + SNIPPET_S * STEPS_PER_SECOND, steps.stop)
        frames = first_sample(end, file.samplerate) - first_sample(first, file.samplerate)
        samples = read_samples(file, frames, log_options.channel)
        if file.subtype.startswith("PCM") and np.abs(samples).max() > _CLIPPED:
            log_options.note("The recording is clipped in places, where the true levels are higher.")
        energy = bank.mean_squares(samples, end - first)
        starts = [
            first_sample(step, file.samplerate) - first_sample(first, file.samplerate) for step in range(first, end)
        ]
        energy[np.maximum.reduceat(np.abs(samples), starts) == 0] = np.nan  # no microphone gives digital silence
        energies.append(energy)
        spectra.append(fine_spectra(samples, file.samplerate))
    snippets, means = zip(*spectra, strict=True)
    mean = np.average(means, axis=0, weights=list(map(len, energies)))
    return np.concatenate(energies), FineSpectra(np.concatenate(snippets), mean)


def audio_epochs(
    path: Path, log_options: LogOptions, length_s: int, progress: Progress, *, from_start: bool
) -> Iterator[EpochSamples]:
    if log_options.full_scale_db is None:
        raise InputError(
            "A recording has no levels until it is calibrated. Pass the level that a sample of 1.0 stands for as "
            "--full-scale (94 if the samples are pascals). The command line can also take a recording of a calibrator."
        )
    gain, step = to_energy(log_options.full_scale_db + log_options.offset_db), SECOND // STEPS_PER_SECOND
    start = log_options.start_time // step * step
    with open_audio(path) as file:
        bank, steps = Filterbank(file.samplerate), file.frames * STEPS_PER_SECOND // file.samplerate
        firsts = np.arange(
            0 if from_start else -(start % (length_s * SECOND) // step), steps, length_s * STEPS_PER_SECOND
        )
        running = start + firsts * step
        local = on_local_clock(running, log_options.timezone) if log_options.start else [None] * len(firsts)
        for first, local_start, running_start in zip(firsts.tolist(), local, running.tolist(), strict=True):
            own = range(max(0, first), min(steps, first + length_s * STEPS_PER_SECOND))
            energy, fine = _epoch_energies(file, bank, own, log_options)
            a_energy = a_weighted(energy) * gain
            if (present := a_energy > 0).any():
                offsets_s = (np.array(own)[present] - first) / STEPS_PER_SECOND
                when = (local_start, running_start, length_s, 1 / STEPS_PER_SECOND, offsets_s)
                yield EpochSamples(None, *when, a_energy[present], band_energy=energy[present] * gain, fine=fine)
            progress("Analysing seconds", own.stop // STEPS_PER_SECOND, steps // STEPS_PER_SECOND)
