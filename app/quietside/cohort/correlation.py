"""Spearman's correlations of indicators with outcomes, and with one another."""

from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from quietside.cohort.outcomes import LEAST_PEOPLE, Cohort
from quietside.indicators.catalogue import Indicator
from quietside.support.arrays import Floats
from quietside.tables.findings import MAIN, Findings, Sheet
from quietside.tables.problems import first_problems

ALPHA = 0.05

_LEAST_EXPECTED = 5
_MOST_OUTCOMES_DRAWN = 40
_INDICATOR, _RHO = (
    Indicator("indicator", "", "A column of the results."),
    Indicator("rho", "", "Spearman's correlation."),
)
_PEOPLE = Indicator("n", "", "How many people have both values.")
COLUMNS = (
    _INDICATOR,
    Indicator("outcome", "", "A column of the outcomes."),
    _RHO,
    Indicator("rho_lo", "", "The lower end of the 95 % interval of this pair alone."),
    Indicator("rho_hi", "", "Its upper end."),
    Indicator("rho_lo_family", "", "The lower end of intervals that hold for all the pairs at once, by Bonferroni."),
    Indicator("rho_hi_family", "", "Its upper end."),
    _PEOPLE,
    Indicator("p", "", "The two-sided p-value of this pair alone."),
    Indicator("p_holm", "", "Corrected by Holm's method, for the chance of any false finding among all the pairs."),
    Indicator("p_fdr", "", "Corrected by Benjamini and Hochberg's method, for the share of false findings."),
    Indicator("significant", "", f"Whether p_holm is below {ALPHA}."),
    Indicator("reason", "", "Why the pair has no correlation, or no test."),
)
OVERLAP_COLUMNS = (_INDICATOR, Indicator("other", "", "Another indicator."), _RHO, _PEOPLE)


def _against(indicators: pd.DataFrame, other: Floats) -> pd.DataFrame:
    """Each indicator's `rho` with the other values, over the `n` people who have both.

    `expected` of them would by chance differ from the usual value of both. Indicators that lack the same people are
    ranked together.
    """
    found = pd.DataFrame({"rho": np.nan, "n": 0, "expected": 0.0}, indicators.columns)
    has_both = indicators.notna() & ~np.isnan(other)[:, np.newaxis]
    for _, alike in found.groupby([has_both[name].to_numpy().tobytes() for name in indicators]):
        rows = has_both[alike.index[0]].to_numpy()
        found.loc[alike.index, "n"] = rows.sum()
        if rows.sum() >= LEAST_PEOPLE:
            ranks = stats.rankdata(np.column_stack([other[rows], indicators[alike.index][rows]]), axis=0)
            unusual = 1 - stats.mode(ranks).count / len(ranks)
            with np.errstate(invalid="ignore", divide="ignore"):
                found.loc[alike.index, "rho"] = np.corrcoef(ranks, rowvar=False)[0, 1:]
            found.loc[alike.index, "expected"] = len(ranks) * unusual[0] * unusual[1:]
    return found


def _interval(pairs: pd.DataFrame, alpha: float) -> tuple[pd.Series, pd.Series]:
    """Fisher's z, with Bonett and Wright's standard error for ranks."""
    middle = np.arctanh(pairs.rho.clip(-1 + 1e-12, 1 - 1e-12))
    margin = stats.norm.isf(alpha / 2) * np.sqrt((1 + pairs.rho**2 / 2) / (pairs.n - 3))
    return np.tanh(middle - margin), np.tanh(middle + margin)


def _tests(pairs: pd.DataFrame) -> pd.DataFrame:
    t = pairs.rho.abs() * np.sqrt((pairs.n - 2) / np.maximum(1 - pairs.rho**2, 1e-12))
    tests = pd.DataFrame({"p": 2 * stats.t.sf(t, pairs.n - 2)}, pairs.index).sort_values("p", kind="stable")
    tests["p_holm"] = (tests.p * np.arange(len(tests), 0, -1)).cummax().clip(upper=1)
    tests["p_fdr"] = stats.false_discovery_control(tests.p)
    tests["significant"] = (tests.p_holm < ALPHA).astype("boolean")
    tests["rho_lo"], tests["rho_hi"] = _interval(pairs, ALPHA)
    tests["rho_lo_family"], tests["rho_hi_family"] = _interval(pairs, ALPHA / max(1, len(pairs)))
    return tests


def correlations(indicators: pd.DataFrame, outcomes: pd.DataFrame) -> pd.DataFrame:
    """A row for each pair. If both are nearly constant, one coincidence would give a tiny p, so there is no test."""
    found = {name: _against(indicators, outcomes[name].to_numpy(float)) for name in outcomes}
    pairs = pd.concat(found, names=["outcome", "indicator"]).reset_index()
    reasons = {
        f"Fewer than {LEAST_PEOPLE} people have both values.": pairs.n < LEAST_PEOPLE,
        "One of the two is the same for everyone.": pairs.rho.isna(),
        "Too few people differ from the usual values for a test to hold.": pairs.expected < _LEAST_EXPECTED,
    }
    pairs["reason"] = first_problems(reasons)
    pairs = pairs.join(_tests(pairs[pairs.reason.isna()]))[[column.name for column in COLUMNS]]
    return pairs.round({name: 4 for name in pairs if name.startswith("rho")})


def overlaps(indicators: pd.DataFrame) -> pd.DataFrame:
    """A row for each pair of indicators."""
    known = indicators.notna()
    ranked = indicators.rank().corr() if known.all(axis=None) else indicators.corr("spearman")
    people = known.astype(int).T @ known.astype(int)
    rows = [(one, other, ranked.at[one, other], people.at[one, other]) for one, other in combinations(indicators, 2)]
    return pd.DataFrame(rows, columns=[column.name for column in OVERLAP_COLUMNS]).round(4)


def correlate_cohort(cohort: Cohort) -> Findings:
    pairs, overlap = correlations(cohort.indicators, cohort.outcomes), overlaps(cohort.indicators)
    note = f"{pairs.significant.sum():,} of {pairs.p.count():,} tested pairs are significant after Holm's correction."
    sheets = {MAIN: Sheet(pairs, COLUMNS), "overlap": Sheet(overlap, OVERLAP_COLUMNS)}
    about = {"alpha": ALPHA, "limits": ["The correlations are not adjusted for confounders or for shared homes."]}
    return Findings(sheets, partial(_draw, pairs, overlap), about, [*cohort.notes, note])


def _draw(pairs: pd.DataFrame, overlap: pd.DataFrame, figure: Figure) -> None:
    names = sorted(pairs.indicator.unique(), key=lambda name: not name.endswith("_most"))
    outcomes = pairs.outcome.unique()[:_MOST_OUTCOMES_DRAWN]
    rho, marked = (
        pairs.pivot(index="indicator", columns="outcome", values=column)
        .loc[names, outcomes]
        .to_numpy(float, na_value=np.nan)
        for column in ("rho", "significant")
    )
    widths = [1.5 + 0.25 * len(outcomes), 2 + 0.13 * len(names)]
    figure.set_size_inches(sum(widths) + 3, 3.5 + 0.13 * len(names))
    effects, shared = figure.subplots(1, 2, width_ratios=widths, sharey=True)
    strongest = max(0.1, np.nan_to_num(np.abs(rho)).max())
    figure.colorbar(
        effects.imshow(rho, "RdBu_r", vmin=-strongest, vmax=strongest, aspect="auto"), label="rho", aspect=50
    )
    effects.plot(*np.nonzero(marked == 1)[::-1], "o", color="black", markeredgecolor="white", markersize=5)
    effects.set_xticks(range(len(outcomes)), [name[:30] for name in outcomes], rotation=90, size=8)
    effects.set_yticks(range(len(names)), names, size=7)
    effects.set_title("Outcomes; a dot if significant")
    half = overlap.pivot(index="indicator", columns="other", values="rho").reindex(index=names, columns=names)
    whole = half.combine_first(half.T).loc[names, names].to_numpy(float)
    image = shared.imshow(np.where(np.eye(len(names)), 1.0, whole), "RdBu_r", vmin=-1, vmax=1, aspect="auto")
    figure.colorbar(image, label="rho", aspect=50)
    shared.set_xticks(range(len(names)), names, rotation=90, size=7)
    shared.set_title("Overlap between indicators")
