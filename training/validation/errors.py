"""How far estimates are from a reference."""

import numpy as np

from quietside.support.arrays import Floats
from training.traffic.scores import rms


def error_figures(estimate: Floats, reference: Floats) -> dict[str, float]:
    """The best constant is the reference's own mean."""
    return {
        "rmse": rms(estimate - reference),
        "bias": float(np.mean(estimate - reference)),
        "constant": float(np.std(reference)),
    }


def change_figures(change_db: Floats) -> dict[str, float]:
    size_db = np.abs(change_db)
    return {"mean": float(change_db.mean()), "p95": float(np.quantile(size_db, 0.95)), "greatest": float(size_db.max())}
