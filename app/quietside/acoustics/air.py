"""Absorption of sound by the air, after ISO 9613-1."""

import numpy as np

from quietside.support.arrays import Floats

TEMPERATURE_C = 15.0
HUMIDITY_PERCENT = 70.0
"""Assumed as the yearly means, for every place."""

_EXACT_OCTAVES_HZ = 1000.0 * 10.0 ** (0.3 * np.arange(-4, 4))
_REFERENCE_K = 293.15
_TRIPLE_POINT_K = 273.16


def absorption_db_per_km(temperature_c: float = TEMPERATURE_C, humidity_percent: float = HUMIDITY_PERCENT) -> Floats:
    """Pure-tone absorption at the exact octave centres and at sea-level pressure, in dB/km.

    ISO 9613-1:1993, equations 3 to 5, and Annex B for the water vapour. Its stated accuracy holds from -20 to 50 °C.
    """
    kelvin = temperature_c + 273.15
    relative_temperature = kelvin / _REFERENCE_K
    vapour_percent = humidity_percent * 10.0 ** (-6.8346 * (_TRIPLE_POINT_K / kelvin) ** 1.261 + 4.6151)
    oxygen_hz = 24.0 + 4.04e4 * vapour_percent * (0.02 + vapour_percent) / (0.391 + vapour_percent)
    nitrogen_hz = relative_temperature**-0.5 * (
        9.0 + 280.0 * vapour_percent * np.exp(-4.170 * (relative_temperature ** (-1 / 3) - 1.0))
    )
    squared_hz = _EXACT_OCTAVES_HZ**2
    oxygen = 0.01275 * np.exp(-2239.1 / kelvin) / (oxygen_hz + squared_hz / oxygen_hz)
    nitrogen = 0.1068 * np.exp(-3352.0 / kelvin) / (nitrogen_hz + squared_hz / nitrogen_hz)
    return (
        8686.0 * squared_hz * (1.84e-11 * relative_temperature**0.5 + relative_temperature**-2.5 * (oxygen + nitrogen))
    )
