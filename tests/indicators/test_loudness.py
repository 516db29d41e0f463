import csv
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from quietside.indicators.decibels import THIRDS_HZ, octaves_to_thirds, to_energy
from quietside.indicators.loudness import octave_loudness, third_octave_loudness
from quietside.support.errors import InputError

EXACT_THIRDS_HZ = 1000 * 10 ** (np.arange(-16, 12) / 10)
THIRD_OCTAVE_Q = np.pi / 3 / (10**0.05 - 10**-0.05)  # pi / 3 makes the noise bandwidth exactly a third of an octave


def through_filters(frequencies_hz, level_db):
    """Third-octave energies of equal components, through third-order Butterworth filters."""
    ratio = np.reshape(frequencies_hz, (-1, 1)) / EXACT_THIRDS_HZ
    return to_energy(level_db) * (1 / (1 + (THIRD_OCTAVE_Q * (ratio - 1 / ratio)) ** 6)).mean(axis=0)


def sharpness_of_noise(low_hz, high_hz):
    """Sharpness of band-limited white noise at 4 sone, the loudness of DIN 45692's test signals."""
    spectra = to_energy(np.arange(30, 80, 0.25))[:, np.newaxis] * through_filters(np.linspace(low_hz, high_hz, 500), 0)
    return np.interp(4.0, *third_octave_loudness(spectra))


@pytest.fixture(scope="module")
def reference(shared_data):
    return shared_data / "measurements" / "reference"


@pytest.fixture(scope="module")
def annex_b(reference):
    return json.loads((reference / "iso532_1_loudness.json").read_text())


@pytest.mark.parametrize(("level_db", "sone"), [(40, 1), (50, 2), (60, 4), (70, 8), (80, 16)])
def test_a_1_khz_tone_defines_the_sone(level_db, sone):
    assert third_octave_loudness(through_filters(1000, level_db))[0] == pytest.approx(sone, rel=0.05)


def test_a_critical_band_of_noise_at_1_khz_defines_the_acum():
    assert sharpness_of_noise(920, 1080) == pytest.approx(1, rel=0.05)


def test_silence_has_no_loudness_or_sharpness():
    assert np.array_equal(octave_loudness(np.zeros((2, 8))), np.zeros((2, 2)))


def test_octaves_keep_their_energy_and_their_place():
    thirds = octaves_to_thirds(np.eye(8))
    assert thirds.sum(axis=1) == pytest.approx(np.ones(8))
    assert [THIRDS_HZ[row > 0].tolist() for row in thirds[[0, 7]]] == [[50, 63, 80], [6300, 8000, 10000]]


@pytest.mark.parametrize("spectra", [np.ones((1, 27)), np.full((1, 28), np.nan)])
def test_unusable_spectra_are_refused(spectra):
    with pytest.raises(InputError):
        third_octave_loudness(spectra)


@given(st.lists(st.floats(10, 110), min_size=8, max_size=8))
def test_ten_decibels_more_are_louder(levels_db):
    sone, acum = octave_loudness(to_energy(np.add(levels_db, [[0], [10]])))
    assert 0 < sone[0] < sone[1]
    assert np.all((acum > 0) & (acum < 13))


def test_iso_532_1_signal_1(annex_b, reference):
    signal = annex_b["signal_1"]
    sone, acum = third_octave_loudness(to_energy(signal["levels_db"]))
    assert signal["bands_hz"] == THIRDS_HZ.tolist()
    assert sone == pytest.approx(signal["sone"], abs=0.001)

    pattern = np.genfromtxt(reference / "iso532_1_specific_loudness.csv", delimiter=",", names=True)
    bark = pattern["bark"] - 0.05
    weights = np.where(bark > 15.8, 0.15 * np.exp(0.42 * (bark - 15.8)) + 0.85, 1)
    assert acum == pytest.approx(0.11 * np.average(weights * bark, weights=pattern["signal_1"]), rel=0.01)


@pytest.mark.parametrize(
    ("signal", "frequency_hz", "level_db"), [("signal_2", 250, 80), ("signal_3", 1000, 60), ("signal_4", 4000, 40)]
)
def test_iso_532_1_tones(annex_b, signal, frequency_hz, level_db):
    sone, _ = third_octave_loudness(through_filters(frequency_hz, level_db))
    assert sone == pytest.approx(annex_b[signal]["sone"], rel=0.01)


def din_45692_cases(reference):
    """Yield (kind, frequency, sharpness found, target), with the signals rebuilt from their description."""
    edges_hz = [200, 300, 400, 510, 630, 770, 920, 1080, 1270, 1480, 1720, 2000, 2320, 2700, 3150, 3700, 4400, 5300]
    edges_hz += [6400, 7700, 9500, 12000]
    for row in csv.DictReader((reference / "din45692_sharpness.csv").read_text().splitlines()):
        frequency_hz = float(row["frequency_hz"])
        band = np.searchsorted(edges_hz, frequency_hz)
        limits_hz = edges_hz[band - 1 : band + 1] if row["kind"] == "narrowband" else (frequency_hz, 10000)
        yield row["kind"], frequency_hz, sharpness_of_noise(*limits_hz), float(row["sharpness_acum"])


def test_din_45692_targets(reference):
    for kind, frequency_hz, found, target in din_45692_cases(reference):
        assert found == pytest.approx(target, rel=0.05, abs=0.05), (kind, frequency_hz)
