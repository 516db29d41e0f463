"""The trained trees, checked against their manifest."""

import hashlib
import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np

from quietside.arrays import Floats
from quietside.bundled import MODELS_DIR
from quietside.errors import ModelError
from quietside.exposure.surrogate.targets import TARGETS, Target

FORMAT_VERSION = 1
MANIFEST = "manifest.json"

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

    def __init__(self, directory: Path) -> None:
        try:
            self.manifest: dict[str, Any] = json.loads((directory / MANIFEST).read_text(encoding="utf-8"))
            if (found := self.manifest["format_version"]) != FORMAT_VERSION:
                raise ValueError(f"they have format {found}, not {FORMAT_VERSION}")
            self._boosters = {target.name: self._load(directory, target) for target in TARGETS}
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
