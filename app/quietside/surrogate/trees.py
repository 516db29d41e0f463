"""The LightGBM models: what each reads and predicts, in training and in serving, and how they are loaded."""

import hashlib
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import lightgbm
import numpy as np
from scipy.special import expit

from quietside.support.arrays import Floats
from quietside.support.errors import ModelError
from quietside.support.installation import MODELS_DIR
from quietside.surrogate.features import POINT_FEATURES
from quietside.surrogate.hour_features import HOUR_FEATURES, SLEEP_FEATURES, THRESHOLD_FEATURES

POINT_CONTEXT = (
    *("in_view", "in_view_50", "over_roofs", "reflected", "free_field_50", "free_field_150", "mean_order"),
    *("low_frequency", "high_frequency", "screened_low_frequency", "speed", "height", "mean_wall_distance"),
    *("enclosed_roads", "mean_elevation", "largest_ray", "ray_noise", "ray_count", "all_distant_roads"),
)
"""The features of a point that also shape its hours."""

_OF_HOUR = (*HOUR_FEATURES, *POINT_CONTEXT, "correction")

Table = Literal["point", "hour", "threshold", "sleep"]
FEATURES: dict[Table, tuple[str, ...]] = {
    "point": POINT_FEATURES,
    "hour": _OF_HOUR,
    "threshold": (*THRESHOLD_FEATURES, *_OF_HOUR),
    "sleep": (*SLEEP_FEATURES, *_OF_HOUR),
}

_LOG_SONE_PER_DB = math.log(2) / 10  # loudness doubles every 10 dB
_ONE_SONE_PHON = 40.0

FORMAT_VERSION = 1
MANIFEST, RAIL_MANIFEST = "manifest.json", "rail.json"


@dataclass(frozen=True)
class Target:
    """A quantity is `link(slope * (baseline - origin) + trees)`, so the trees learn only what the theory misses."""

    name: str
    table: Table
    link: Literal["plain", "log", "rate", "share"] = "plain"
    baseline: str | None = None
    slope: float = 1.0
    full_scale: float = 1.0
    """The value of a share of 1."""
    origin: float = 0.0
    """The baseline at which the theory's score is 0."""

    @property
    def features(self) -> tuple[str, ...]:
        return FEATURES[self.table]

    def theory(self, rows: Floats) -> Floats:
        if self.baseline is None:
            return np.zeros(len(rows))
        return self.slope * (rows[:, self.features.index(self.baseline)].astype(float) - self.origin)

    def value(self, score: Floats) -> Floats:
        if self.link == "plain":
            return score
        return self.full_scale * expit(score) if self.link == "share" else np.exp(score)


COARSE_LEVEL = Target("coarse_level", "point")
"""The level in dB over that of a coarse trace."""
LEVEL = Target("level", "point")
"""The level in dB over that of a sparse trace."""
WEATHER = Target("weather", "point", baseline="favourable_gain")
"""The level in dB in favourable conditions over that in homogeneous ones."""
FAR_ODDS = Target("far_odds", "point", baseline="far_odds")
"""The level in dB of the far roads over that of the near ones. Even a small share sets the level between pass-bys."""
MAP_LEVEL = Target("map_level", "point")
MAP_WEATHER = Target("map_weather", "point", baseline="map_favourable_gain")
"""As LEVEL and WEATHER, under the map convention."""

OF_HOUR = (
    *(Target(name, "hour", baseline=name) for name in ("la05", "la10", "la50", "la90")),
    Target("et_la50_3", "hour", "share", "above_la50_3", full_scale=3600.0),
    Target("et_la50_10", "hour", "share", "above_la50_10", full_scale=3600.0),
    Target("intermittency", "hour", "share", "intermittent", full_scale=100.0),
    *(
        Target(name, "hour", "log", level, _LOG_SONE_PER_DB, origin=_ONE_SONE_PHON)
        for name, level in (("n", "loudness_level"), ("n50", "la50"), ("n90", "la90"))
    ),
    *(Target(name, "hour", "log") for name in ("cog", "s05", "s10")),
)
TIME_ABOVE = Target("et", "threshold", "share", "time", full_scale=3600.0)
EVENTS = Target("en", "threshold", "rate", "events")
DISTURBED = Target("psd", "sleep", "share", "disturbed")

TARGETS = (COARSE_LEVEL, LEVEL, WEATHER, FAR_ODDS, MAP_LEVEL, MAP_WEATHER, *OF_HOUR, TIME_ABOVE, EVENTS, DISTURBED)
RAIL_TARGETS = ROUGH_RAIL_LEVEL, ROUGH_RAIL_MAP_LEVEL, RAIL_LEVEL, RAIL_MAP_LEVEL = tuple(
    Target(name, "point") for name in ("rough_rail_level", "rough_rail_map_level", "rail_level", "rail_map_level")
)
"""As LEVEL and MAP_LEVEL, for trains: over a rough trace, and over a fine one."""


Predict = Callable[[Target, Floats], Floats]
"""From a target and rows of its features to its values."""


def tree_file(directory: Path, target: Target) -> Path:
    return directory / "surrogate" / f"{target.name}.txt"


def predict_with(booster: lightgbm.Booster, target: Target, rows: Floats) -> Floats:
    if len(rows) == 0:
        return np.zeros(0)
    return target.value(target.theory(rows) + np.asarray(booster.predict(rows, raw_score=True, num_threads=1)))


class Trees:
    """One booster per target. Threads may share them."""

    def __init__(self, directory: Path, manifest: str = MANIFEST, targets: Sequence[Target] = TARGETS) -> None:
        try:
            self.manifest: dict[str, Any] = json.loads((directory / manifest).read_text(encoding="utf-8"))
            if (found := self.manifest["format_version"]) != FORMAT_VERSION:
                raise ValueError(f"they have format {found}, not {FORMAT_VERSION}")
            self._boosters = {target.name: self._load(directory, target) for target in targets}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(f"The models in {directory} cannot be used: {error}. Reinstall Quietside.") from error

    def _load(self, directory: Path, target: Target) -> lightgbm.Booster:
        path = tree_file(directory, target)
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != self.manifest["trees"][target.name]["sha256"]:
            raise ValueError(f"{path.name} does not match its checksum")
        booster = lightgbm.Booster(model_str=content.decode())
        if not booster.feature_name() == self.manifest["features"][target.table] == list(target.features):
            raise ValueError(f"{path.name} was trained on other features")
        return booster

    def predict(self, target: Target, rows: Floats) -> Floats:
        return predict_with(self._boosters[target.name], target, rows)

    def contributions(self, target: Target, row: Floats) -> Floats:
        """The SHAP value of each feature, and last the mean prediction."""
        return np.asarray(self._boosters[target.name].predict(row[None], pred_contrib=True, num_threads=1))[0]


@cache
def load_trees(directory: Path = MODELS_DIR) -> Trees:
    return Trees(directory)


@cache
def load_rail_trees() -> Trees:
    return Trees(MODELS_DIR, RAIL_MANIFEST, RAIL_TARGETS)
