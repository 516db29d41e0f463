import numpy as np
import pandas as pd
import pytest
from scipy import stats

from quietside.cohort.correlation import correlations, join_cohort, overlaps
from quietside.support.errors import InputError
from training.tools.constructed import exposures, unrelated_outcomes

RESULTS = exposures(300, np.random.default_rng(0)).assign(id=[f"{row:04}" for row in range(300)])
OUTCOMES = unrelated_outcomes(300, np.random.default_rng(1)).assign(id=RESULTS.id)


def test_each_pair_is_scipys_spearman_over_those_who_have_both():
    random = np.random.default_rng(2)
    indicators, outcomes = (
        table.mask(random.random(table.shape) < 0.1) for table in (RESULTS.iloc[:, 8:16], OUTCOMES[["skewed", "scale"]])
    )
    pairs = correlations(indicators, outcomes)
    for pair in pairs.itertuples():
        expected = stats.spearmanr(indicators[pair.indicator], outcomes[pair.outcome], nan_policy="omit")
        assert (pair.rho, pair.p) == pytest.approx(tuple(expected), abs=1e-4)
        assert pair.rho_lo_family < pair.rho_lo < pair.rho < pair.rho_hi < pair.rho_hi_family
    assert pairs.p_holm.min() == pytest.approx(min(1, 16 * pairs.p.min())) and (pairs.p_holm >= pairs.p_fdr).all()
    expected = stats.spearmanr(indicators.iloc[:, :2], nan_policy="omit").statistic
    assert overlaps(indicators).rho[0] == pytest.approx(expected, abs=1e-4)


def test_a_planted_effect_is_found_and_nothing_else():
    random = np.random.default_rng(3)
    indicators, outcomes = exposures(2000, random), unrelated_outcomes(2000, random)
    outcomes["score"] += 0.04 * indicators.arp
    found = correlations(indicators, outcomes).query("significant").sort_values("rho")
    assert set(found.outcome) == {"score"} and "arp" in found.indicator[-5:].tolist()


def test_cohorts_without_an_effect_seldom_show_one():
    random = np.random.default_rng(4)
    trials = [correlations(exposures(300, random), unrelated_outcomes(300, random)) for _ in range(20)]
    assert sum(pairs.significant.any() for pairs in trials) <= 2 < 15 < sum((pairs.p < 0.05).any() for pairs in trials)


def test_one_coincidence_of_rare_values_is_no_finding():
    rare = pd.DataFrame({"a": np.arange(500) < 2, "b": 1}, dtype=float)
    pairs = correlations(rare, rare[["a"]])
    assert pairs.p.isna().all() and "Too few" in pairs.reason[0] and "the same" in pairs.reason[1]


def test_the_join_survives_order_lost_zeros_and_words():
    saved = OUTCOMES.assign(id=OUTCOMES.id.astype(int), common=OUTCOMES.common.map({0: "No", 1: "Yes"}), name="x")
    clean, other = join_cohort(RESULTS, OUTCOMES), join_cohort(RESULTS.assign(lden=1), saved[::-1].astype("str"))
    pd.testing.assert_frame_equal(correlations(*clean[:2]), correlations(*other[:2]))
    assert "leading zeros" in other.notes[1] and "'name'" in other.notes[2]


def test_thousands_follow_the_decimal_mark_of_the_other_columns():
    income = np.resize(["900", "1.200", "2.500"], 300)
    for score, expected in (("0,5", 1200), ("0.5", 1.2)):
        saved = pd.DataFrame({"id": RESULTS.id, "score": score, "income": income}, dtype="str")
        assert join_cohort(RESULTS.rename(columns=str.upper), saved).outcomes.income[1] == expected
    with pytest.raises(InputError, match="Row 2 of 'income'"):
        join_cohort(RESULTS, saved.drop(columns="score"))


def test_codes_for_no_value_must_be_declared():
    coded = OUTCOMES.assign(scale=OUTCOMES.scale.mask(OUTCOMES.index < 7, 99))
    with pytest.raises(InputError, match="scale=99"):
        join_cohort(RESULTS, coded)
    assert join_cohort(RESULTS, coded, missing="99").outcomes.scale.count() == 293


@pytest.mark.parametrize(
    ("outcomes", "cause"),
    [
        (pd.concat([OUTCOMES, OUTCOMES[4:5]]), "Rows 5 and 301"),
        (OUTCOMES.drop(columns="id"), "--id"),
        (OUTCOMES.rename(columns={"id": "record_id"}), "different things"),
        (OUTCOMES.assign(id="x" + OUTCOMES.id), "0 ids are in both"),
        (OUTCOMES.assign(score=OUTCOMES.score.astype(object).mask(OUTCOMES.index == 2, "<5")), "Row 3 of 'score'"),
    ],
)
def test_an_unclear_join_is_refused(outcomes, cause):
    with pytest.raises(InputError, match=cause):
        join_cohort(RESULTS, outcomes)
