"""How much a barrier's height and absorption matter.

After sections 2.4 and 2.5 of "Application of Artificial Neural Networks for Noise Barrier Optimization".
"""

from itertools import pairwise

import numpy as np
from scipy.optimize import least_squares

from quietside.support.arrays import Floats

TERMS = ("height", "absorption", "height x absorption")

_LAYERS = (3, 5, 5, 1)
_NETWORKS = 20
_WEIGHT_DECAY = 1e-2
_PROFILE_STEPS = np.linspace(-1, 1, 11)
_QUARTILES = np.linspace(-1, 1, 5)


def _coded(values: Floats) -> Floats:
    """From -1 at the least to 1 at the greatest; 0 if they are equal."""
    span = np.ptp(values)
    return (2 * (values - values.min()) - span) / (span or 1.0)


def contrasts(height_m: Floats, absorption: Floats) -> Floats:
    """[run, term]."""
    return np.column_stack([_coded(height_m), _coded(absorption), _coded(height_m) * _coded(absorption)])


def regression_effects(terms: Floats, response: Floats) -> Floats:
    """The least-squares coefficient of each term. Going from its least to its greatest changes twice that."""
    return np.linalg.lstsq(np.column_stack([np.ones(len(terms)), terms]), response)[0][1:]


def _forward(weights: Floats, inputs: Floats) -> Floats:
    for size in _LAYERS[1:]:
        matrix, weights = np.split(weights, [(inputs.shape[1] + 1) * size])
        matrix = matrix.reshape(-1, size)
        inputs = inputs @ matrix[1:] + matrix[0]
        inputs = np.tanh(inputs) if size > 1 else inputs
    return inputs[:, 0]


def network_effects(terms: Floats, response: Floats) -> Floats:
    """The slope of each term's profile through small networks, in the same units.

    Levenberg-Marquardt fits them from seeded starts, and those that fit at least as well as the mean are averaged. A
    profile sweeps one input while the others stand together at each of their five quartiles.
    """
    target, random = _coded(response), np.random.default_rng(0)
    count = sum((inputs + 1) * size for inputs, size in pairwise(_LAYERS))

    def residuals(weights: Floats) -> Floats:
        return np.concatenate([_forward(weights, terms) - target, _WEIGHT_DECAY * weights])

    starts = random.normal(0, 0.3, (_NETWORKS, count))
    fits = [least_squares(residuals, start, method="lm", ftol=1e-2).x for start in starts]
    errors = np.array([np.mean((_forward(weights, terms) - target) ** 2) for weights in fits])
    better = [weights for weights, error in zip(fits, errors, strict=True) if error <= max(errors.mean(), errors.min())]

    def slope(term: int) -> float:
        inputs = np.repeat(np.tile(_QUARTILES, len(_PROFILE_STEPS))[:, None], len(TERMS), axis=1)
        inputs[:, term] = np.repeat(_PROFILE_STEPS, len(_QUARTILES))
        profile = np.mean([_forward(weights, inputs) for weights in better], axis=0)
        return float(np.polyfit(inputs[:, term], profile, 1)[0]) if np.ptp(terms[:, term]) else 0.0

    return np.array([slope(term) for term in range(len(TERMS))]) * np.ptp(response) / 2
