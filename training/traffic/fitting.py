"""Fit the coefficients of flow and of heavy share."""

import numpy as np
from scipy.optimize import least_squares, minimize
from scipy.special import expit, log_expit

from quietside.support.arrays import Bools, Floats
from quietside.traffic.flows import local_aadt, terms, through_share
from quietside.traffic.links import MAIN
from training.traffic.counted_streets import CountedStreets

HEAVY_TERMS = ("constant", *MAIN, "unclassified", "density_local")
_FLOW_RIDGE = 0.5
_HEAVY_RIDGE = 0.02


def fit_flow(counted: CountedStreets, chosen: Bools) -> dict[str, float]:
    """Fit the logarithm of the whole flow, own trips included. The loss is robust, as some counts are misplaced."""
    links, count = counted.crossed_links(), counted.crossings["count"].to_numpy()
    predictors = terms(links)
    design = np.column_stack(list(predictors.values()))
    own, share = local_aadt(links), through_share(links)
    log_counted = np.log(counted.counts.counted_aadt.to_numpy())
    is_constant = np.array([name == "constant" for name in predictors])

    def residuals(coefficients: Floats) -> Floats:
        errors = np.log(np.bincount(count, own + share * np.exp(design @ coefficients))) - log_counted
        return np.r_[errors[chosen], np.sqrt(_FLOW_RIDGE) * coefficients * ~is_constant]

    fitted = least_squares(residuals, is_constant * log_counted[chosen].mean(), loss="soft_l1").x
    return dict(zip(predictors, fitted.round(4).tolist(), strict=True))


def fit_heavy(counted: CountedStreets, chosen: Bools) -> dict[str, float]:
    """A logistic fit, which leaves the mean share unbiased, at the chosen counts that tell heavy vehicles apart."""
    chosen = chosen & counted.counts.counted_heavy_share.notna().to_numpy()
    predictors, share = terms(counted.nearest_links()[chosen]), counted.counts.counted_heavy_share.to_numpy()[chosen]
    design = np.column_stack([predictors[name] for name in HEAVY_TERMS])
    ridge = _HEAVY_RIDGE * (np.array(HEAVY_TERMS) != "constant")

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        odds = design @ coefficients
        misfit = -(share @ log_expit(odds) + (1 - share) @ log_expit(-odds))
        return misfit + ridge @ coefficients**2 / 2, (expit(odds) - share) @ design + ridge * coefficients

    fitted = minimize(loss, np.zeros(len(HEAVY_TERMS)), jac=True).x
    return dict(zip(HEAVY_TERMS, fitted.round(4).tolist(), strict=True))
