import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from quietside.indicators.catalogue import EVENT_THRESHOLDS_DB, HOURLY_NAMES
from quietside.indicators.decibels import OCTAVE_A_WEIGHTING_DB, to_db, to_energy
from quietside.indicators.hourly import hour_indicators, level_indicators, quarter_hour_indicators
from quietside.indicators.loudness import octave_loudness
from quietside.indicators.sleep import WINDOWS_DB, awakening_probability
from quietside.support.errors import InputError


def levels_db(background_db, *events):
    """A quarter-hour of 125 ms levels; an event is (start in s, duration in s, level)."""
    levels = np.full(7200, float(background_db))
    for start_s, duration_s, level_db in events:
        levels[round(start_s * 8) : round((start_s + duration_s) * 8)] = level_db
    return levels


def at_1khz(*quarters_db):
    band_energy = np.zeros((len(quarters_db), len(quarters_db[0]), 8), dtype=np.float32)
    band_energy[:, :, 4] = to_energy(quarters_db)
    return band_energy


def indicators(band_energy, **options):
    return dict(zip(HOURLY_NAMES, hour_indicators(band_energy, **options), strict=True))


def assert_values(found, **expected):
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_steady_noise_has_time_above_but_no_events():
    found = indicators(at_1khz(levels_db(70)))
    assert_values(found, laeq=70, la05=70, la10=70, la50=70, la90=70, et55=3600, et60=3600, et65=3600)
    assert_values(found, et70=0, et75=0, et80=0, et_la50_3=0, et_la50_10=0, intermittency=0, cog=1000)
    assert_values(found, **{f"en{threshold}": 0 for threshold in EVENT_THRESHOLDS_DB})


def test_events_and_times_at_each_threshold():
    events = [(100 * (index + 1), index + 1, level) for index, level in enumerate([57, 62, 67, 72, 77, 82])]
    found = indicators(at_1khz(levels_db(50, *events)))
    assert_values(found, en55=24, en60=20, en65=16, en70=12, en75=8, en80=4)
    assert_values(found, et55=84, et60=80, et65=72, et70=60, et75=44, et80=24, et_la50_3=84, et_la50_10=80)


def test_percentiles_of_a_ramp():
    assert_values(indicators(at_1khz(np.linspace(80, 40, 7200))), la05=78, la10=76, la50=60, la90=44)


@pytest.mark.parametrize(("gap_s", "events_per_hour"), [(1, 4), (2, 4), (3, 8)])
def test_runs_under_three_seconds_apart_merge(gap_s, events_per_hour):
    found = indicators(at_1khz(levels_db(40, (100, 5, 60), (105 + gap_s, 5, 60))))
    assert_values(found, en55=events_per_hour, et55=40)


@pytest.mark.parametrize(("start_s", "events_per_hour"), [(0, 0), (2, 0), (3, 4), (899, 4)])
def test_an_event_counts_only_if_it_surely_starts_inside_the_quarter(start_s, events_per_hour):
    assert_values(indicators(at_1khz(levels_db(40, (start_s, 5, 60)))), en55=events_per_hour)


def test_times_use_the_samples_and_events_use_whole_seconds():
    # 125 ms at 66 dB makes a second of 57.1 dB.
    assert_values(indicators(at_1khz(levels_db(40, (100, 0.125, 66)))), et65=0.5, en55=4, en60=0)


def test_intermittency_is_the_energy_share_more_than_3_db_above_laeq():
    # 800 s x 1e4 + 90 s x 2e5 + 10 s x 1e7 = 1.26e8, a mean of 1.4e5: only the last part is over twice that.
    found = indicators(at_1khz(levels_db(40, (0, 90, to_db(2e5)), (200, 10, 70))))
    assert_values(found, laeq=51.46128, intermittency=100 / 1.26)


def test_a_flat_spectrum_is_a_weighted_for_levels_and_unweighted_for_cog():
    found = indicators(np.full((1, 7200, 8), 1e6, dtype=np.float32))
    assert_values(found, laeq=66.98713, cog=15875 / 7)


def test_cog_weighs_moments_by_their_energy():
    band_energy = np.zeros((1, 7200, 8), dtype=np.float32)
    band_energy[0, :3600, 3] = 3e6
    band_energy[0, 3600:, 5] = 1e6
    assert_values(indicators(band_energy), cog=(3 * 500 + 2000) / 4)


def test_loudness_and_sharpness_percentiles():
    # Ever louder and sharper spectra, for 20, 68, 4 and 8 % of the time.
    spectra = to_energy([40 + 10 * step + (step - 3) * np.arange(8) for step in range(4)])
    sone, acum = octave_loudness(spectra)
    found = indicators(np.repeat(spectra, [1440, 4896, 288, 576], axis=0)[np.newaxis])
    assert_values(found, n=sone @ [0.2, 0.68, 0.04, 0.08], n50=sone[1], n90=sone[0], s05=acum[3], s10=acum[2])


def test_loudness_can_use_every_sample():
    band_energy = at_1khz(levels_db(40, (1, 2, 80)))
    quiet, loud = octave_loudness(band_energy[0, [0, 8]])[0]
    assert_values(indicators(band_energy), n=quiet)
    (every_sample,) = quarter_hour_indicators(band_energy, loudness_step_s=0.125)
    assert_values(dict(zip(HOURLY_NAMES, every_sample, strict=True)), n=(898 * quiet + 2 * loud) / 900)


def test_awakening_curve():
    found = awakening_probability([-np.inf, -40, 0, 37.1, 50, 60, 200])
    assert found == pytest.approx([0, 0, 0, 0, 0.035412, 0.071332, 1])


def test_psd_of_one_event_by_age_and_window():
    band_energy = at_1khz(levels_db(30, (102, 5, 70)))
    assert_values(indicators(band_energy), psd_0_3=0.035412, psd_3_6=0.052447, psd_6_12=0.071332, psd_12_18=0.071332)
    assert_values(indicators(band_energy, window_db=WINDOWS_DB["closed"]), psd_0_3=0, psd_3_6=0, psd_6_12=0.012004)


def test_each_ten_seconds_is_another_chance_of_waking():
    assert_values(indicators(at_1khz(levels_db(30, (108, 5, 70)))), psd_6_12=1 - (1 - 0.071332) ** 2)
    assert_values(indicators(at_1khz(levels_db(50))), psd_6_12=1 - (1 - 0.006892) ** 90)


def test_an_hour_averages_laeq_by_energy_and_the_rest_plainly():
    assert_values(indicators(at_1khz(levels_db(50), levels_db(60))), laeq=57.40363, la50=55, et55=1800, en55=0)


@pytest.mark.parametrize(("step_s", "samples_per_second"), [(1.0, 1), (0.5, 2), (0.1, 10)])
def test_broadband_logs_at_other_steps(step_s, samples_per_second):
    levels = np.repeat(levels_db(45.3, (100, 10, 72), (200, 10, 48.3))[::8], samples_per_second)
    found = level_indicators(to_energy(levels)[np.newaxis].astype(np.float32), step_s)
    assert_values({name: value[0] for name, value in found.items()}, en70=4, et70=40, la50=45.3, et_la50_3=40)


@pytest.mark.parametrize("gap", [np.nan, np.inf, 0.0, -1.0])
def test_a_gap_is_refused(gap):
    band_energy = at_1khz(levels_db(50))
    band_energy[0, 17, 4] = gap
    with pytest.raises(InputError, match="finite level"):
        quarter_hour_indicators(band_energy)


@pytest.mark.parametrize(
    ("shape", "step_s"),
    [((1, 7200, 8), 1.0), ((1, 3000, 8), 0.3), ((1, 450, 8), 2.0), ((1, 7200, 7), 0.125), ((0, 7200, 8), 0.125)],
)
def test_other_shapes_and_steps_are_refused(shape, step_s):
    with pytest.raises(InputError):
        hour_indicators(np.ones(shape, dtype=np.float32), step_s)


def random_history(seed, mean_db):
    generator = np.random.default_rng(seed)
    levels = generator.normal(mean_db, 8, (2, 900, 1)).repeat(8, axis=1) + generator.normal(0, 3, (2, 7200, 8))
    return to_energy(levels).astype(np.float32)


histories = st.builds(random_history, st.integers(0, 2**32 - 1), st.floats(20, 80))


@given(histories)
def test_levels_match_plain_numpy(band_energy):
    found = dict(zip(HOURLY_NAMES, quarter_hour_indicators(band_energy).T, strict=True))
    levels = to_db(band_energy @ to_energy(OCTAVE_A_WEIGHTING_DB))
    for percent in (5, 10, 50, 90):
        assert found[f"la{percent:02}"] == pytest.approx(np.percentile(levels, 100 - percent, axis=1), abs=1e-3)
    for threshold in EVENT_THRESHOLDS_DB:
        assert found[f"et{threshold}"] == pytest.approx((levels > threshold).mean(axis=1) * 3600, abs=1)


@given(histories)
def test_each_quarter_stands_alone(band_energy):
    assert quarter_hour_indicators(band_energy)[1] == pytest.approx(quarter_hour_indicators(band_energy[1:])[0])


@given(histories)
def test_five_decibels_more_shift_levels_thresholds_and_ages(band_energy):
    base, louder = indicators(band_energy), indicators(band_energy * to_energy(5.0))
    assert_values(louder, laeq=base["laeq"] + 5, la90=base["la90"] + 5, psd_0_3=base["psd_3_6"])
    assert louder["en65"] == pytest.approx(base["en60"], abs=2)
    assert louder["n"] > base["n"]
    assert 0 <= base["psd_0_3"] <= base["psd_3_6"] <= base["psd_6_12"] == base["psd_12_18"] <= 1
