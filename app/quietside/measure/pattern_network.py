"""The network that tells a site's pattern from one hour, and how often it is right."""

from typing import Any

import numpy as np
import pandas as pd

from quietside.indicators.catalogue import Indicator
from quietside.indicators.dwelling import HOURS
from quietside.indicators.levels import to_db
from quietside.measure.network import class_chances, fit_network
from quietside.measure.site_hours import LEAST_HOURS_A_DAY, SiteHours
from quietside.support.arrays import Bools, Floats, Ints
from quietside.support.progress import Progress

_FOLDS = 5
_LAYERS = (64, 32, 16)
_MOST_EXAMPLES = 100_000

SPLITS = {"same_sites": "Hours held out at random, as the study does", "new_sites": "Whole sites held out"}
ACCURACY_COLUMNS = (
    Indicator("measured", "", "The hour of the day; `any` for all single hours; `day` for a whole day's together."),
    *(
        column
        for split, meaning in SPLITS.items()
        for column in (
            Indicator(split, "share", f"{meaning}: how often the pattern is right."),
            Indicator(f"{split}_baseline", "share", "The same for always naming the commonest pattern."),
        )
    ),
)


def _inputs(hours: SiteHours, rows: Ints) -> Floats:
    """An hour's level, its slots' levels in order of size, the hour of the day and the day of the week."""
    energy, start = hours.energy[rows], hours.keys.start.iloc[rows].dt
    ascending, filled = np.sort(to_db(energy), axis=1), np.isfinite(energy).sum(axis=1, keepdims=True)
    ranks = np.rint(np.linspace(0, 1, energy.shape[1]) * (filled - 1)).astype(int)
    level_db = to_db(np.nanmean(energy, axis=1, keepdims=True))
    shape_db = np.take_along_axis(ascending, ranks, axis=1) - level_db
    return np.column_stack([level_db, shape_db, np.eye(HOURS)[start.hour], np.eye(7)[start.day_of_week]])


def hour_chances(network: dict[str, Any], hours: SiteHours, rows: Ints, patterns: int) -> Floats:
    chunks = np.array_split(rows, len(rows) // _MOST_EXAMPLES + 1)
    return np.concatenate([class_chances(network, _inputs(hours, chunk), patterns) for chunk in chunks])


def train_network(hours: SiteHours, truth: Ints, among: Bools) -> dict[str, Any]:
    rows = np.random.default_rng(0).permutation(np.flatnonzero(among))[:_MOST_EXAMPLES]
    return fit_network(_inputs(hours, rows), truth[rows], _LAYERS)


def _held_out(hours: SiteHours, truth: Ints, tests: list[Bools], *, by_day: bool) -> pd.DataFrame:
    """How often the network and the baseline are right, by what was measured."""
    tried, days, commonest = [], [], np.bincount(truth[truth >= 0]).argmax()
    for test in tests:
        rest, rows = (truth >= 0) & ~test, np.flatnonzero(test)
        chances = hour_chances(train_network(hours, truth, rest), hours, rows, truth.max() + 1)
        keys, baseline = hours.keys.iloc[rows], truth[rows] == commonest
        right = chances.argmax(axis=1) == truth[rows]
        tried.append(pd.DataFrame({"measured": keys.start.dt.hour, "network": right, "baseline": baseline}))
        whole = pd.DataFrame(chances, keys.index).assign(truth=truth[rows], baseline=baseline)
        grouped = whole.groupby([keys.site, keys.start.dt.floor("D")])
        means = grouped.mean()[grouped.size() >= LEAST_HOURS_A_DAY]
        days.append(means[["baseline"]].assign(network=means.iloc[:, :-2].to_numpy().argmax(axis=1) == means.truth))
    single = pd.concat(tried)
    scores = single.groupby("measured").mean().rename(index=str)
    scores.loc["any"] = single[["network", "baseline"]].mean()
    scores.loc["day"] = pd.concat(days).mean() if by_day else np.nan
    return scores


def held_out_accuracy(hours: SiteHours, truth: Ints, pattern: pd.Series, progress: Progress) -> pd.DataFrame:
    random = np.random.default_rng(0)
    in_turn = pattern.sample(frac=1, random_state=0).sort_values(kind="stable")  # each fold gets its share of a pattern
    fold = hours.keys.site.map(pd.Series(np.arange(len(in_turn)) % _FOLDS, in_turn.index)).to_numpy()
    tests = {
        "same_sites": [(truth >= 0) & (random.random(len(truth)) < 0.2)],
        "new_sites": [fold == one for one in range(_FOLDS)],
    }
    scores: list[pd.DataFrame] = []
    for split in SPLITS:
        progress("Training networks", len(scores), len(SPLITS))
        found = _held_out(hours, truth, tests[split], by_day=split == "new_sites")
        scores.append(found.rename(columns={"network": split, "baseline": f"{split}_baseline"}))
    return pd.concat(scores, axis="columns").round(3).rename_axis("measured").reset_index()
