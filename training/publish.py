"""Write trained trees and their manifest."""

import hashlib
import json
from pathlib import Path

import lightgbm

from quietside.surrogate.trees import FEATURES, FORMAT_VERSION, MANIFEST, TARGETS, tree_file
from training.surrogate import Trained


def write_models(trained: Trained, directory: Path, seed: int, choice_factor: float) -> None:
    trees = {}
    for target in TARGETS:
        booster, path = trained.boosters[target], tree_file(directory, target)
        content = booster.model_to_string().encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        trees[target.name] = {"sha256": hashlib.sha256(content).hexdigest(), "trees": booster.num_trees()}
    manifest = {
        "format_version": FORMAT_VERSION,
        "lightgbm_version": lightgbm.__version__,
        "training": trained.training | {"seed": seed},
        "level_error": trained.level_error,
        "choice_factor": choice_factor,
        "trees": trees,
        "features": FEATURES,
    }
    (directory / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
