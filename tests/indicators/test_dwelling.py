from math import log10

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from quietside.indicators.catalogue import DWELLING_NAMES, HOURLY_NAMES
from quietside.indicators.daily import DIRECTIVE_PERIODS, Periods, dwelling_indicators
from quietside.indicators.decibels import to_db
from quietside.support.errors import InputError

HOUR = np.arange(24.0)
EVENING = 10**0.5


def dwelling(periods=DIRECTIVE_PERIODS, **columns):
    hourly = np.zeros((24, len(HOURLY_NAMES)))
    for name, values in columns.items():
        hourly[:, HOURLY_NAMES.index(name)] = values
    return dict(zip(DWELLING_NAMES, dwelling_indicators(hourly, periods), strict=True))


def assert_values(found, **expected):
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_steady_noise_has_the_textbook_lden():
    assert dwelling(laeq=60)["lden"] == pytest.approx(66.4, abs=0.01)


def test_levels_take_the_right_hours():
    # The energy in hour h is h + 1, so a period's total is a sum of whole numbers: 8 + ... + 19 = 162 by day.
    mean_energies = {
        "laeq24": 300 / 24,
        "lday": 162 / 12,
        "levening": 86 / 4,
        "lnight": 52 / 8,
        "lden": (162 + 86 * EVENING + 520) / 24,
        "lden_0_3": (100 + 54 * EVENING + 1460) / 24,
        "lden_3_12": (100 + 95 * EVENING + 1050) / 24,
        "lden_12_18": (117 + 100 * EVENING + 830) / 24,
        "len_3_12": (95 * EVENING + 1050) / 16,
        "len_12_18": (100 * EVENING + 830) / 15,
        "lnight_children": 97 / 10,
        "laeq_evening": 95 / 5,
    }
    expected = {name: 10 * log10(energy) for name, energy in mean_energies.items()}
    assert_values(dwelling(laeq=to_db(HOUR + 1)), **expected)


def test_evening_means_and_arp():
    found = dwelling(la50=32 + HOUR, la90=20 + HOUR, n50=HOUR, n90=HOUR / 2, en70=2 * HOUR, et70=3 * HOUR)
    assert_values(found, la50_evening=50, la90_evening=38, n50_evening=18, n90_evening=9)
    assert_values(found, en70_evening=36, et70_evening=54, arp=(1 + 2) / 5)


def test_weighted_times():
    found = dwelling(
        et60=999, et65=8 * HOUR, et70=4 * HOUR, et75=3 * HOUR, et80=HOUR, et_la50_3=7 * HOUR, et_la50_10=HOUR
    )
    evening = 16 * 1.0 + 17 * 1.2 + 18 * 1.4 + 19 * 1.6 + 20 * 1.8
    night = 21 + 22 * 1.5 + (23 + 0 + 1 + 2 + 3 + 4 + 5) * 2 + 6 * 1.5
    assert_values(found, npe=4 * evening, epe=2 * evening, npn=4 * night)


def test_night_means_and_maxima():
    assert_values(dwelling(et70=HOUR, la05=HOUR), et70_night=8.7, et70_deep_sleep=2.5, la05_bedtime=21, la05_waking=6)
    assert_values(dwelling(la05=80 - HOUR), la05_bedtime=60, la05_waking=75)


def test_sdi_of_a_steady_psd():
    # The last eight quarters add (0 + 1 + ... + 7) / 8 = 3.5 to the sum of the weights.
    found = dwelling(psd_0_3=0.15, psd_3_6=0.25, psd_6_12=0.35, psd_12_18=0.45)
    assert_values(found, sdi_0_3=0.1 * 59.5 / 56, sdi_3_6=0.2 * 52.5 / 49)
    assert_values(found, sdi_6_12=0.3 * 46.5 / 43, sdi_12_18=0.4 * 40.5 / 37)


@pytest.mark.parametrize(
    ("group", "hour", "share"),
    [
        ("0_3", 16, 0),
        ("0_3", 17, 4 / 56),
        ("3_6", 18, 1 / 49),
        ("6_12", 20, 3 / 43),
        ("12_18", 21, 1 / 37),
        ("0_3", 5, 4.75 / 56),
        ("0_3", 6, 6.75 / 56),
        ("0_3", 7, 0),
    ],
)
def test_sdi_of_one_noisy_hour(group, hour, share):
    psd = np.full(24, 0.01)
    psd[hour] = 0.55
    assert dwelling(**{f"psd_{group}": psd})[f"sdi_{group}"] == pytest.approx(0.5 * share)


def test_nden():
    assert_values(dwelling(n=HOUR + 1), nden=(162 + 86 * 1.41 + 52 * 2) / 24)


def test_periods_govern_five_columns_only():
    columns = dict.fromkeys(HOURLY_NAMES, to_db(HOUR + 1))
    usual, moved = dwelling(**columns), dwelling(Periods(6, 21, 24), **columns)
    assert {name for name in usual if usual[name] != moved[name]} == {"lday", "levening", "lnight", "lden", "nden"}
    assert_values(moved, lday=to_db(210 / 15), levening=to_db(69 / 3), lnight=to_db(21 / 6))
    assert_values(moved, lden=to_db((210 + 69 * EVENING + 210) / 24))


def test_directive_penalties():
    assert Periods().penalties_db().tolist() == [10] * 7 + [0] * 12 + [5] * 4 + [10]


@pytest.mark.parametrize(
    "starts", [(7, 7, 23), (7, 23, 19), (-1, 19, 22), (7, 19, 25), (0, 19, 24), (7.5, 19, 23), ("7", 19, 23)]
)
def test_impossible_periods_are_refused(starts):
    with pytest.raises(InputError, match="in that order"):
        Periods(*starts)


def test_a_day_needs_24_hours():
    with pytest.raises(InputError):
        dwelling_indicators(np.zeros((23, len(HOURLY_NAMES))))


@given(st.integers(0, 2**32 - 1))
def test_each_facade_of_a_batch_stands_alone(seed):
    hourly = np.random.default_rng(seed).uniform(0, 80, (2, 3, 24, len(HOURLY_NAMES)))
    assert dwelling_indicators(hourly)[1, 2] == pytest.approx(dwelling_indicators(hourly[1, 2]))


@given(st.lists(st.floats(20, 90), min_size=24, max_size=24))
def test_lden_follows_the_directives_formula(laeq):
    found = dwelling(laeq=laeq)
    day, evening, night = (10 ** (found[name] / 10) for name in ("lday", "levening", "lnight"))
    assert found["lden"] == pytest.approx(10 * log10((12 * day + 4 * EVENING * evening + 80 * night) / 24))
