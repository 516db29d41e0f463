import numpy as np
import pandas as pd
import pytest

from quietside.indicators.decibels import to_db
from quietside.measure.insulation import find_insulation
from quietside.measure.logs.samples import LogOptions
from quietside.measure.seconds import read_seconds
from quietside.measure.spectrum import GAINS, between
from quietside.support.errors import InputError
from training.tools.constructed import START, as_log, heard_indoors, household, passing_traffic

SECONDS = 4 * 3600
A_GAINS = GAINS["A"][between(25, 12500)]
STREET, ROOM = passing_traffic(SECONDS, np.random.default_rng(5)), household(SECONDS, np.random.default_rng(6))


def indoors(attenuation_db, lags_s=(-4.6, 2.0)):
    return heard_indoors(STREET, ROOM, attenuation_db, lags_s, np.random.default_rng(7))


@pytest.fixture
def insulation(tmp_path):
    def run(*logs):
        for name, log in zip("ab", logs, strict=True):
            (log if isinstance(log, pd.DataFrame) else as_log(log)).to_parquet(tmp_path / f"{name}.parquet")
        sheets = find_insulation(*(read_seconds(tmp_path / f"{name}.parquet", LogOptions()) for name in "ab")).sheets
        return sheets[""].table.set_index("band"), sheets["split"].table

    return run


def by_quarter_db(energy):
    return to_db((energy @ A_GAINS).reshape(-1, 900).mean(axis=1))


@pytest.mark.parametrize("attenuation_db", [10, 23, 36])
def test_a_known_attenuation_is_found_within_a_decibel(insulation, attenuation_db):
    indoor, through = indoors(attenuation_db)
    bands, split = insulation(STREET, indoor)
    assert bands.attenuation_db.count() >= 24 and (bands.attenuation_db - attenuation_db).abs().max() < 1
    assert (bands.attenuation_db.isna() == bands.reason.notna()).all()
    assert np.allclose(split.laeq_from_outdoor, by_quarter_db(through), atol=1)
    assert not ((split.laeq_from_indoor - by_quarter_db(ROOM)).abs() > 1).any()
    assert np.allclose(split.lag_s, np.linspace(-4.6, 2.0, len(split)), atol=1)


def test_broadband_logs_an_hour_apart_with_a_gap(insulation):
    def a_level(energy, start):
        return pd.DataFrame({"time": pd.date_range(start, periods=SECONDS, freq="s"), "laeq": to_db(energy @ A_GAINS)})

    indoor = a_level(indoors(25)[0], START + pd.Timedelta("1h")).drop(range(3000, 5000))
    bands, split = insulation(a_level(STREET, START), indoor)
    assert bands.index.tolist() == ["A"] and bands.attenuation_db["A"] == pytest.approx(25, abs=1)
    assert np.allclose(split.lag_s, 3600, atol=6)


def test_a_few_bands_do_not_stand_for_the_whole_level(insulation):
    indoor, through = indoors(20)
    logs = (
        as_log(energy).iloc[:, [0, *range(4, 13)]].assign(laeq=to_db(energy @ A_GAINS)) for energy in (STREET, indoor)
    )
    assert np.allclose(insulation(*logs)[1].laeq_from_outdoor, by_quarter_db(through), atol=1)


def test_an_opened_window_is_kept_apart(insulation):
    indoor = np.concatenate([indoors(28)[0][: 11 * 900], indoors(10)[0][11 * 900 :]])
    bands, split = insulation(STREET, indoor)
    assert (bands.attenuation_db - 28).abs().max() < 1
    assert split.laeq_from_outdoor[11:].isna().all() and np.allclose(split.attenuation_db[11:], 10, atol=1)


def test_logs_that_cannot_be_a_pair_are_refused(insulation):
    other_street = passing_traffic(SECONDS, np.random.default_rng(8))
    for logs, cause in (
        ((other_street, indoors(20)[0]), "cannot be aligned"),
        ((indoors(10)[0], STREET), "outdoor log first"),
        ((STREET, as_log(ROOM, start=START + pd.Timedelta("2D"))), "same time"),
    ):
        with pytest.raises(InputError, match=cause):
            insulation(*logs)
