"""Zwicker's stationary loudness in a free field (ISO 532-1:2017) and sharpness (DIN 45692:2009).

The standard works in decibels. The same steps are taken here on energies, which needs no logarithm.
"""

import math

import numpy as np

from quietside.indicators.levels import OCTAVES_HZ, THIRDS_HZ, exceeded, octaves_to_thirds, to_energy
from quietside.indicators.loudness_tables import (
    BANDWIDTH_CORRECTIONS_DB,
    CRITICAL_BAND_OF_THIRD,
    EAR_LOSSES_DB,
    LOW_CORRECTIONS_DB,
    LOW_RANGES_DB,
    SLOPE_RANGES,
    SLOPES,
    THRESHOLDS_DB,
    UPPER_EDGES_BARK,
)
from quietside.support.arrays import Floats
from quietside.support.compiled import compiled, compiled_inner
from quietside.support.errors import InputError

# The margin keeps a level that is exactly on a range's end in that range, whatever the rounding.
_LOW_LIMITS = to_energy(LOW_RANGES_DB[:, np.newaxis] - LOW_CORRECTIONS_DB + 1e-9)
_LOW_GAINS = to_energy(LOW_CORRECTIONS_DB)
_AUDIBLE_ENERGY = to_energy(THRESHOLDS_DB + EAR_LOSSES_DB)
_GAIN_RE_THRESHOLD = to_energy(-EAR_LOSSES_DB - BANDWIDTH_CORRECTIONS_DB - THRESHOLDS_DB)
_CORE_SCALE = 0.0635 * 10.0 ** (0.025 * THRESHOLDS_DB)

# DIN 45692: S = 0.11 ∫ N'(z) g(z) z dz / N, with g = 1 up to 15.8 Bark and 0.15 exp(0.42 (z - 15.8)) + 0.85 above.
_STEPS_PER_BARK = 100
_BARK = np.arange(24 * _STEPS_PER_BARK + 1) / _STEPS_PER_BARK
_SHARPNESS_WEIGHTS = 0.11 * _BARK * np.maximum(1.0, 0.15 * np.exp(0.42 * (_BARK - 15.8)) + 0.85)


def third_octave_loudness(third_energy: Floats) -> tuple[Floats, Floats]:
    """Return loudness in sone and sharpness in acum, each [...], of unweighted spectra [..., 28] in THIRDS_HZ.

    Energies are mean-square pressures re (20 µPa)². An inaudible spectrum has 0 sone and 0 acum. The standard's
    low-frequency corrections end at 120 dB; above that the last ones are kept.
    """
    _require_bands(third_energy, THIRDS_HZ)
    if not np.isfinite(third_energy).all():
        raise InputError("Loudness needs a finite energy in every band; give 0 for a band that was not measured.")
    spectra = np.ascontiguousarray(third_energy, dtype=np.float64).reshape(-1, len(THIRDS_HZ))
    sone, acum = _loudness_and_sharpness(spectra)
    return sone.reshape(third_energy.shape[:-1]), acum.reshape(third_energy.shape[:-1])


def octave_loudness(band_energy: Floats) -> tuple[Floats, Floats]:
    """As `third_octave_loudness`, for spectra [..., 8] in OCTAVES_HZ. It suits broadband sound, not tones."""
    _require_bands(band_energy, OCTAVES_HZ)
    return third_octave_loudness(octaves_to_thirds(band_energy))


def loudness_indicators(sone: Floats, acum: Floats) -> dict[str, Floats]:
    """Return each loudness and sharpness indicator by name, from histories [quarters, samples]."""
    ascending_sone, ascending_acum = np.sort(sone, axis=1), np.sort(acum, axis=1)
    return {
        "n": sone.mean(axis=1),
        "n50": exceeded(ascending_sone, 50),
        "n90": exceeded(ascending_sone, 90),
        "s05": exceeded(ascending_acum, 5),
        "s10": exceeded(ascending_acum, 10),
    }


def _require_bands(energy: Floats, bands_hz: Floats) -> None:
    if energy.shape[-1:] != bands_hz.shape:
        raise InputError(f"Spectra need {len(bands_hz)} bands from {bands_hz[0]:g} Hz, not shape {energy.shape}.")


@compiled
def _loudness_and_sharpness(spectra: Floats) -> tuple[Floats, Floats]:
    sone, acum = np.zeros(len(spectra)), np.zeros(len(spectra))
    band_energy, core = np.empty(len(THRESHOLDS_DB)), np.zeros(len(UPPER_EDGES_BARK))
    for index in range(len(spectra)):
        _gather_critical_bands(spectra[index], band_energy)
        _core_loudness(band_energy, core)
        loudness, moment = _integrate_pattern(core)
        if loudness > 0.0:
            sone[index], acum[index] = loudness, moment / loudness
    return sone, acum


@compiled_inner
def _gather_critical_bands(third_energy: Floats, band_energy: Floats) -> None:
    """Fill `band_energy` from the thirds, those up to 250 Hz corrected along the equal-loudness contours."""
    for band in range(len(band_energy)):
        band_energy[band] = 0.0
    for third in range(len(third_energy)):
        energy = third_energy[third]
        if third < _LOW_GAINS.shape[1]:
            level_range = 0
            while level_range < len(_LOW_GAINS) - 1 and energy > _LOW_LIMITS[level_range, third]:
                level_range += 1
            energy *= _LOW_GAINS[level_range, third]
        band_energy[CRITICAL_BAND_OF_THIRD[third]] += energy


@compiled_inner
def _core_loudness(band_energy: Floats, core: Floats) -> None:
    """Fill `core`, in sone/Bark: 0.0635 10^(0.025 LTQ) ((0.75 + 0.25 10^(0.1 (LE - LTQ)))^0.25 - 1)."""
    for band in range(len(band_energy)):
        excitation = max(1.0, band_energy[band] * _GAIN_RE_THRESHOLD[band])
        specific = _CORE_SCALE[band] * (math.sqrt(math.sqrt(0.75 + 0.25 * excitation)) - 1.0)
        core[band] = specific if band_energy[band] > _AUDIBLE_ENERGY[band] else 0.0
    # The threshold in quiet varies steeply within the lowest band.
    core[0] *= min(1.0, 0.4 + 0.32 * core[0] ** 0.2)


@compiled_inner
def _integrate_pattern(core: Floats) -> tuple[float, float]:
    """Return the area under the specific loudness over 0-24 Bark, plain and weighted for sharpness.

    The pattern jumps up to a band's core loudness, but falls towards it only along the straight masking slopes.
    """
    area = moment = bark = height = 0.0
    slope_range = 0
    for band in range(len(core)):
        edge = UPPER_EDGES_BARK[band]
        while bark < edge:
            if height <= core[band]:
                height = end_height = core[band]
                end_bark = edge
                slope_range = 0
            else:
                while SLOPE_RANGES[slope_range] >= height:
                    slope_range += 1
                slope = SLOPES[slope_range, min(band, SLOPES.shape[1]) - 1]
                end_height = max(SLOPE_RANGES[slope_range], core[band])
                end_bark = bark + (height - end_height) / slope
                if end_bark > edge:
                    end_height, end_bark = max(end_height, height - slope * (edge - bark)), edge
            area += (end_bark - bark) * (height + end_height) / 2.0
            moment += _sharpness_moment(bark, height, end_bark, end_height)
            bark, height = end_bark, end_height
    return area, moment


@compiled_inner
def _sharpness_moment(bark: float, height: float, end_bark: float, end_height: float) -> float:
    """Integrate one straight piece of the pattern, times the sharpness weight, by Simpson's rule."""
    start = height * _sharpness_weight(bark)
    middle = (height + end_height) / 2.0 * _sharpness_weight((bark + end_bark) / 2.0)
    end = end_height * _sharpness_weight(end_bark)
    return (end_bark - bark) * (start + 4.0 * middle + end) / 6.0


@compiled_inner
def _sharpness_weight(bark: float) -> float:
    return _SHARPNESS_WEIGHTS[int(bark * _STEPS_PER_BARK + 0.5)]
