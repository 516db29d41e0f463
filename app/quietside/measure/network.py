"""A small classifying network, held as plain arrays so that it can be saved without a pickle."""

import warnings
from typing import Any

import numpy as np
from scipy.special import softmax

from quietside.support.arrays import Floats, Ints

_ENOUGH_TO_STOP_EARLY = 2000


def fit_network(inputs: Floats, classes: Ints, layers: tuple[int, ...]) -> dict[str, Any]:
    """Standardised inputs, ReLU layers and a softmax."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier
    from sklearn.preprocessing import StandardScaler

    scaler, is_large = StandardScaler().fit(inputs), len(inputs) >= _ENOUGH_TO_STOP_EARLY
    network = MLPClassifier(
        layers,
        alpha=1e-3 if is_large else 0.1,
        early_stopping=is_large and np.unique(classes, return_counts=True)[1].min() >= 20,
        n_iter_no_change=5,
        max_iter=100 if is_large else 300,
        learning_rate_init=0.003,
        random_state=0,
    )
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        network.fit(scaler.transform(inputs), classes)
    arrays = {"input_mean": scaler.mean_, "input_scale": scaler.scale_, "classes": network.classes_}
    for layer, (weights, biases) in enumerate(zip(network.coefs_, network.intercepts_, strict=True)):
        arrays |= {f"weights_{layer}": weights, f"biases_{layer}": biases}
    return arrays


def class_chances(network: dict[str, Any], inputs: Floats, classes: int) -> Floats:
    """[row, class]. A class that the network never saw has no chance."""
    signal = (inputs - network["input_mean"]) / network["input_scale"]
    for layer in range(sum(name.startswith("weights_") for name in network)):
        signal = (np.maximum(signal, 0) if layer else signal) @ network[f"weights_{layer}"] + network[f"biases_{layer}"]
    if signal.shape[1] < len(network["classes"]):  # two classes have one output, the log odds of the second
        signal = np.column_stack([np.zeros(len(signal)), signal])
    chances = np.zeros((len(inputs), classes))
    chances[:, network["classes"]] = softmax(signal, axis=1)
    return chances
