"""Zwicker's stationary loudness in a free field (ISO 532-1:2017) and sharpness (DIN 45692:2009).

The standard works in decibels. The same steps are taken here on energies, which needs no logarithm. The tables are
those of its Annex A, and the capitals in their comments are its names.
"""

import math

import numpy as np

from quietside.indicators.decibels import OCTAVES_HZ, THIRDS_HZ, exceeded, octaves_to_thirds, to_energy
from quietside.support.arrays import Floats
from quietside.support.compiled import compiled, compiled_inner
from quietside.support.errors import InputError

# RAP: upper ends of the level ranges for the low-frequency corrections.
LOW_RANGES_DB = np.array([45, 55, 65, 71, 80, 90, 100, 120])

# DLL: equal-loudness corrections, by level range and by third from 25 to 250 Hz.
LOW_CORRECTIONS_DB = np.array(
    [
        [-32, -24, -16, -10, -5, 0, -7, -3, 0, -2, 0],
        [-29, -22, -15, -10, -4, 0, -7, -2, 0, -2, 0],
        [-27, -19, -14, -9, -4, 0, -6, -2, 0, -2, 0],
        [-25, -17, -12, -9, -3, 0, -5, -2, 0, -2, 0],
        [-23, -16, -11, -7, -3, 0, -4, -1, 0, -1, 0],
        [-20, -14, -10, -6, -3, 0, -4, -1, 0, -1, 0],
        [-18, -12, -9, -6, -2, 0, -3, -1, 0, -1, 0],
        [-15, -10, -8, -4, -2, 0, -3, -1, 0, -1, 0],
    ]
)

# The critical band of each third: the thirds up to 250 Hz share three bands, and each higher third is one.
CRITICAL_BAND_OF_THIRD = np.array([0, 0, 0, 0, 0, 0, 1, 1, 1, 2, 2, *range(3, 20)])

# LTQ: threshold in quiet, by critical band.
THRESHOLDS_DB = np.array([30, 18, 12, 8, 7, 6, 5, 4, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3])

# A0: transmission loss of the ear, by critical band.
EAR_LOSSES_DB = np.array([0, 0, 0, 0, 0, 0, 0, 0, 0, 0, -0.5, -1.6, -3.2, -5.4, -5.6, -4, -1.5, 2, 5, 12])

# DCB: level of a third minus that of its critical band.
BANDWIDTH_CORRECTIONS_DB = np.array(
    [-0.25, -0.6, -0.8, -0.8, -0.5, 0, 0.5, 1.1, 1.5, 1.7, 1.8, 1.8, 1.7, 1.6, 1.4, 1.2, 0.8, 0.5, 0, -0.5]
)

# ZUP: upper edges of the critical bands. The 21st band holds nothing but the slope from the 20th.
UPPER_EDGES_BARK = np.array(
    [0.9, 1.8, 2.8, 3.5, 4.4, 5.4, 6.6, 7.9, 9.2, 10.6, 12.3, 13.8, 15.2, 16.7, 18.1, 19.3, 20.6, 21.8, 22.7, 23.6, 24]
)

# RNS: lower ends of the ranges of specific loudness, in sone/Bark, within which a masking slope is straight.
SLOPE_RANGES = np.array(
    [21.5, 18, 15.1, 11.5, 9, 6.1, 4.4, 3.1, 2.13, 1.36, 0.82, 0.42, 0.30, 0.22, 0.15, 0.10, 0.035, 0]
)

# USL: steepness of the masking slopes in sone/Bark², by range and by critical band from the 2nd to the 9th and above.
SLOPES = np.array(
    [
        [13, 8.2, 6.3, 5.5, 5.5, 5.5, 5.5, 5.5],
        [9, 7.5, 6, 5.1, 4.5, 4.5, 4.5, 4.5],
        [7.8, 6.7, 5.6, 4.9, 4.4, 3.9, 3.9, 3.9],
        [6.2, 5.4, 4.6, 4.0, 3.5, 3.2, 3.2, 3.2],
        [4.5, 3.8, 3.6, 3.2, 2.9, 2.7, 2.7, 2.7],
        [3.7, 3.0, 2.8, 2.35, 2.2, 2.2, 2.2, 2.2],
        [2.9, 2.3, 2.1, 1.9, 1.8, 1.7, 1.7, 1.7],
        [2.4, 1.7, 1.5, 1.35, 1.3, 1.3, 1.3, 1.3],
        [1.95, 1.45, 1.3, 1.15, 1.1, 1.1, 1.1, 1.1],
        [1.5, 1.2, 0.94, 0.86, 0.82, 0.82, 0.82, 0.82],
        [0.72, 0.67, 0.64, 0.63, 0.62, 0.62, 0.62, 0.62],
        [0.59, 0.53, 0.51, 0.50, 0.42, 0.42, 0.42, 0.42],
        [0.40, 0.33, 0.26, 0.24, 0.24, 0.22, 0.22, 0.22],
        [0.27, 0.21, 0.20, 0.18, 0.17, 0.17, 0.17, 0.17],
        [0.16, 0.15, 0.14, 0.12, 0.11, 0.11, 0.11, 0.11],
        [0.12, 0.11, 0.10, 0.08, 0.08, 0.08, 0.08, 0.08],
        [0.09, 0.08, 0.07, 0.06, 0.06, 0.06, 0.06, 0.05],
        [0.06, 0.05, 0.03, 0.02, 0.02, 0.02, 0.02, 0.02],
    ]
)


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
