import json

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from quietside.indicators.catalogue import HOURLY_NAMES
from quietside.indicators.decibels import OCTAVES_HZ, THIRDS_HZ, to_db, to_energy
from quietside.indicators.hourly import mean_of_quarters, quarter_hour_indicators
from quietside.measure.logs.audio import Filterbank, calibrated_full_scale_db, first_sample
from quietside.measure.soundscape import articulation_index, link_density
from quietside.measure.spectrum import BANDS_HZ, between
from quietside.support.errors import InputError
from training.tools.constructed import START, as_log, passing_traffic


def broadband(levels_db, step="s", start=START):
    return pd.DataFrame({"time": pd.date_range(start, periods=len(levels_db), freq=step), "laeq": levels_db})


def test_a_logged_history_gives_what_the_model_would(measure):
    octaves = passing_traffic(4 * 7200, np.random.default_rng(0))[:, 4:27:3]
    hour = measure(as_log(octaves, OCTAVES_HZ, 0.125))["hours"].iloc[0]
    expected = mean_of_quarters(
        quarter_hour_indicators(to_energy(to_db(octaves).round(1)).reshape(4, 7200, 8), loudness_step_s=0.125)
    )
    assert hour[list(HOURLY_NAMES)].tolist() == pytest.approx(expected, rel=0.02, abs=0.03)


def test_a_day_gives_lden_sdi_and_arp_by_their_definitions(measure):
    site = measure(broadband(np.full(86_400, 60.0)))["sites"].iloc[0]
    assert (site.lnight, site.lden, site.arp) == (60, 66.4, 10)
    psd = 1 - (1 - (-3.3188 - 0.0478 * 50 + 0.0037 * 50**2) / 100) ** 90
    assert site.sdi_12_18 == pytest.approx((psd - 0.05) * (37 + 28 / 8) / 37, abs=1e-4)
    assert np.isnan(site.nden) and "The epochs say why" in site.reason


def test_a_night_gives_only_the_indicators_of_the_night(measure):
    found = measure(broadband(np.full(600, 45.0), "min", "2024-05-06 21:00"))
    site = found["sites"].iloc[0]
    assert (site.lnight, site.lnight_children) == (45, 45) and site[["lden", "lday", "sdi_12_18"]].isna().all()
    assert "hours 7, 8, 9" in site.reason and "steps of 1 s or less" in found["epochs"].reason[0]


def test_every_hour_of_the_day_counts_alike_however_often_it_was_measured(measure):
    levels_db = np.where(np.arange(36) % 24 < 12, 40.0, 70.0)
    assert measure(broadband(levels_db, "h"))["sites"].laeq24[0] == 66.99


def test_part_of_an_epoch_gives_the_same_rates(measure):
    minute = np.repeat([45.0, 72.0, 45.0], [22, 6, 32])
    whole, half, short = (measure(broadband(np.tile(minute, times)))["epochs"].iloc[0] for times in (15, 8, 2))
    assert (whole.en70, whole.et70, whole.en_la50_10, whole.dla01, whole.dla05) == (60, 360, 60, 27, 0)
    for name in ("en70", "et70", "intermittency", "psd_6_12"):
        assert half[name] == whole[name]
    assert short.en70 == 60 and np.isnan(short.psd_6_12) and "PSD needs 450 s" in short.reason


def test_gaps_do_not_make_events(measure):
    random = np.random.default_rng(0)
    log = broadband(to_db(passing_traffic(86_400, random)[:, 10:22].sum(axis=1)))
    whole = measure(log)["hours"][["en65", "et65", "psd_6_12"]].mean()
    assert measure(log[log.index % 60 < 12])["hours"].en65.mean() == pytest.approx(whole.en65, rel=0.15)
    assert measure(log[random.random(len(log)) < 0.7])["hours"][whole.index].mean().tolist() == pytest.approx(
        whole.tolist(), rel=0.1
    )


def test_a_tone_is_found_in_its_band_for_its_time(measure):
    energy = np.full((900, len(THIRDS_HZ)), 1e4)
    energy[:225, THIRDS_HZ == 1250] *= 4
    energy[:, THIRDS_HZ == 100] *= 10  # a low band needs 15 dB
    epoch = measure(as_log(energy))["epochs"].iloc[0]
    assert (epoch.tonality, epoch.tone_1250, epoch.tone_100, epoch.tone_1000) == (25, 25, 0, 0)
    assert np.isnan(epoch.tone_25) and np.isnan(epoch.lzeq_20)


def test_loudness_of_iso_532s_first_signal(measure, measurements):
    reference = json.loads((measurements / "reference/iso532_1_loudness.json").read_text())
    levels_db = reference["signal_1"]["levels_db"]
    assert measure(as_log(np.tile(to_energy(levels_db), (10, 1))))["epochs"].n[0] == pytest.approx(83.296, rel=0.01)


def test_the_articulation_index_runs_from_silence_to_the_peaks_of_speech():
    energy = np.ones(len(BANDS_HZ))
    assert (articulation_index(energy), articulation_index(energy * 1e8)) == pytest.approx((1, 0))
    energy[BANDS_HZ == 1600] = to_energy(55)
    assert articulation_index(energy) == pytest.approx(1 - 0.115 / 2)


def test_link_density_counts_the_pairs_that_move_together():
    sources = np.random.default_rng(0).normal(0, 10, (200, 2))
    assert link_density(to_energy(np.repeat(sources, [6, 4], axis=1))) == pytest.approx((15 + 6) / 45)


def recording(path, samples, rate_hz=32_000):
    soundfile.write(path, samples, rate_hz, subtype="FLOAT")
    return path


def sine(hz, seconds, rate_hz=32_000):
    return np.sqrt(2) * np.sin(2 * np.pi * hz * np.arange(seconds * rate_hz) / rate_hz)


@pytest.mark.parametrize(("hz", "rate_hz", "a_db"), [(63, 48_000, -26.2), (1000, 44_100, 0), (4000, 22_050, 1.0)])
def test_a_calibrated_sine_has_its_level(measure, tmp_path, hz, rate_hz, a_db):
    calibrator = recording(tmp_path / "94.wav", np.concatenate([np.zeros(9000), 0.1 * sine(1000, 3)]))
    path = recording(tmp_path / "a.wav", 0.01 * sine(hz, 20, rate_hz), rate_hz)
    epoch = measure(path, full_scale_db=calibrated_full_scale_db(calibrator, 94, None))["epochs"].iloc[0]
    assert (epoch[f"lzeq_{hz}"], epoch.la50) == pytest.approx((74, 74 + a_db), abs=0.1)
    assert epoch[f"tone_{hz}"] >= 95 and pd.isna(epoch.start)


def test_the_soundscape_indices_of_noise(measure, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.01, 130 * 32_000)
    steady = measure(recording(tmp_path / "a.wav", noise), full_scale_db=94)["sites"].iloc[0]
    swelling = noise * np.repeat(np.resize([1, 3, 9], 13), 320_000)
    found = measure(recording(tmp_path / "b.wav", swelling), full_scale_db=94, start=START + pd.Timedelta("14min"))
    assert found["epochs"].seconds.tolist() == [60, 70] and found["epochs"].link_density.isna().all()
    assert measure(tmp_path / "b.wav", full_scale_db=94)["sites"].link_density[0] == 1
    assert steady.link_density < 0.01 and steady.bioacoustic_index < 0.1 and steady.s_max > 2.5
    # A tone that lifts one bin of 93.75 Hz by 30 dB adds 30 / 93.75.
    tone = np.sqrt(999 * 0.01**2 * 93.75 / 16_000) * sine(4020, 130)
    with_tone = measure(recording(tmp_path / "c.wav", noise + tone), full_scale_db=94)["sites"].iloc[0]
    assert with_tone.bioacoustic_index - steady.bioacoustic_index == pytest.approx(0.32, abs=0.015)


@given(st.integers(1, 23), st.sampled_from([16_000, 22_050, 44_100]))
def test_the_bands_do_not_depend_on_where_a_block_ends(steps, rate_hz):
    samples, bank, cut = (
        np.random.default_rng(0).normal(size=3 * rate_hz),
        Filterbank(rate_hz),
        first_sample(steps, rate_hz),
    )
    parts = np.concatenate([bank.mean_squares(samples[:cut], steps), bank.mean_squares(samples[cut:], 24 - steps)])
    whole = Filterbank(rate_hz).mean_squares(samples, 24)
    assert np.allclose(parts, whole, equal_nan=True) and not np.isnan(whole[:, between(20, 8000)]).any()


def test_unclear_audio_is_refused(measure, tmp_path):
    stereo = recording(tmp_path / "a.wav", np.column_stack([sine(1000, 6), 0.1 * sine(1000, 6)]))
    (tmp_path / "b.wav").write_text("no audio")
    for path, reading, cause in (
        (stereo, {}, "calibrated"),
        (stereo, {"full_scale_db": 94}, "--channel"),
        (tmp_path / "b.wav", {"full_scale_db": 94}, "not audio"),
        (recording(tmp_path / "c.wav", np.zeros(64_000)), {"full_scale_db": 94}, "no level"),
    ):
        with pytest.raises(InputError, match=cause):
            measure(path, **reading)
    assert measure(stereo, full_scale_db=94, channel=2)["epochs"].laeq[0] == pytest.approx(74, abs=0.1)
