"""The indices of Haselhoff et al.'s land-use study that go beyond levels."""

from functools import lru_cache

import numpy as np
from scipy import fft, signal

from quietside.indicators.decibels import to_db
from quietside.measure.spectrum import between
from quietside.support.arrays import Floats

SNIPPET_S = 10
LEAST_SNIPPETS = 12
LINK_TOP_HZ = 13_000
SPEECH_BANDS = between(200, 6300)

# The closed articulation index of vehicle acoustics: the top of the 30 dB range of speech in each band, and its weight.
_SPEECH_PEAKS_DB = np.array([64, 69, 71, 73, 75, 75, 75, 74, 72, 70, 67, 65, 63, 60, 56, 51])
_SPEECH_WEIGHTS = np.array([1, 2, 3.25, 4.25, 4.5, 5.25, 6.5, 7.25, 8.5, 11.5, 11, 9.5, 9, 7.75, 6.25, 2.5]) / 100
_SPEECH_RANGE_DB = 30.0

_LINK_EDGES_HZ = np.arange(0, LINK_TOP_HZ, 22_050 / 1024)
_LINKED_FROM = 0.8
_BIRD_BIN_HZ = 48_000 / 512
_BIRD_EDGES_HZ = 2000 + _BIRD_BIN_HZ * np.arange(65)


def articulation_index(band_energy: Floats) -> float:
    """The share of speech that a spectrum leaves unmasked."""
    unmasked = (_SPEECH_PEAKS_DB - to_db(band_energy[SPEECH_BANDS])) / _SPEECH_RANGE_DB
    return float(np.clip(unmasked, 0, 1) @ _SPEECH_WEIGHTS)


def _binned(hz: Floats, density: Floats, edges_hz: Floats) -> Floats:
    edges = np.searchsorted(hz, edges_hz, side="right")
    return np.add.reduceat(density[: edges[-1]], edges[:-1]) / np.diff(edges)


@lru_cache(4)
def _window(samples: int) -> Floats:
    """With an energy of 1. `signal.periodogram` makes it anew each time, which takes most of its time."""
    window = signal.get_window(("tukey", 0.1), samples)
    return window / np.sqrt(np.square(window).sum())


def fine_spectra(samples: Floats, rate_hz: int) -> tuple[Floats, Floats]:
    """Densities in the bins of the link density [1 or, if it cannot serve, 0; bin] and of the bioacoustic index."""
    hz = fft.rfftfreq(len(samples), 1 / rate_hz)
    density = 2 / rate_hz * np.abs(fft.rfft((samples - samples.mean()) * _window(len(samples)))) ** 2
    serves = len(samples) == SNIPPET_S * rate_hz and rate_hz >= 2 * LINK_TOP_HZ and density.any()
    links = _binned(hz, density, _LINK_EDGES_HZ)[np.newaxis] if serves else np.empty((0, len(_LINK_EDGES_HZ) - 1))
    return links, _binned(hz, density, _BIRD_EDGES_HZ)


def bioacoustic_index(mean_density: Floats) -> float:
    """The spectrum's excess over its lowest level from 2 to 8 kHz, summed and divided by the width of a bin."""
    levels_db = to_db(mean_density)
    return float((levels_db - levels_db.min()).sum() / _BIRD_BIN_HZ)


def link_density(snippet_density: Floats) -> float:
    """The share of pairs of bins whose levels correlate over the snippets, by 0.8 or more either way."""
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.asarray(np.corrcoef(to_db(snippet_density), rowvar=False))
    return float(np.mean(np.abs(correlations[np.triu_indices_from(correlations, 1)]) >= _LINKED_FROM))
