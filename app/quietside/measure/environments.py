"""Kinds of sound environment among epochs: scaling, UMAP and HDBSCAN, as in Equal-Life's report D3.6, section 3.1.2."""

import math

import numpy as np
import pandas as pd

from quietside.support.arrays import Floats, Ints
from quietside.support.errors import InputError
from quietside.support.fitted import Fitted

NONE = 0
"""The cluster of an epoch that is like none. The others count from 1, the largest first."""
LEAST_EPOCHS = 60
MOST_FITTED = 20_000

_UMAP = {"n_neighbors": 30, "min_dist": 0.0, "n_components": 8, "random_state": 42}
_MIN_SAMPLES = 20
_THEIR_LEAST_CLUSTER, _THEIR_EPOCHS = 500, 113_050
_VOTERS = 15
_REACH = 1.5


def least_cluster(rows: int) -> int:
    """The report's size at its number of epochs, and by the square root from there."""
    return max(3, round(_THEIR_LEAST_CLUSTER * math.sqrt(rows / _THEIR_EPOCHS)))


def find_clusters(points: Floats, least: int) -> Ints:
    """Too few points for UMAP's neighbourhoods are clustered as they are."""
    from sklearn.cluster import HDBSCAN

    if len(points) >= LEAST_EPOCHS:
        from umap import UMAP

        points = UMAP(**_UMAP, n_jobs=1, compatibility_layout=True).fit_transform(points)
    labels = HDBSCAN(min_cluster_size=least, min_samples=min(_MIN_SAMPLES, least), copy=True).fit_predict(points)
    by_size = np.argsort(-np.bincount(labels[labels >= 0]), kind="stable")
    return np.append(np.argsort(by_size) + 1, NONE)[np.maximum(labels, -1)]


def _neighbours(examples: Floats, points: Floats | None) -> tuple[Floats, Ints]:
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=_VOTERS, algorithm="brute").fit(examples).kneighbors(points)


def fit_environments(values: pd.DataFrame, least: int | None) -> tuple[Fitted, Ints]:
    """The model, and each row's cluster. Past MOST_FITTED rows a sample is clustered, and the rest are assigned."""
    values = values.loc[:, values.nunique() > 1]
    if len(values) < LEAST_EPOCHS or values.shape[1] < 2:
        raise InputError(
            f"Clustering needs {LEAST_EPOCHS} epochs that are at least half measured and that differ. "
            f"There are {len(values)}."
        )
    if least and 2 * least > len(values):
        raise InputError(f"Two clusters of {least:,} epochs do not fit in {len(values):,}. Lower --min-size.")
    in_order = np.lexsort(values.to_numpy().T[::-1])  # so that the order of the files has no effect
    chosen = np.random.default_rng(0).permutation(in_order)[:MOST_FITTED]
    mean, scale = values.iloc[in_order].mean().to_numpy(), values.iloc[in_order].std(ddof=0).to_numpy()
    examples = ((values.to_numpy()[chosen] - mean) / scale).astype(np.float32)
    least = max(3, round((least or least_cluster(len(values))) * len(chosen) / len(values)))
    labels = find_clusters(examples, least)
    spacing = pd.Series(_neighbours(examples, None)[0].mean(axis=1)).groupby(labels).quantile(0.99)
    reach = _REACH * spacing.reindex(range(labels.max() + 1), fill_value=0.0).to_numpy()
    arrays = {"mean": mean, "scale": scale, "examples": examples, "labels": labels, "reach": reach}
    model = Fitted("cluster", {"indicators": list(values.columns), "least_cluster": least, "umap": _UMAP}, arrays)
    clusters = assign(model, values) if len(chosen) < len(values) else np.empty(len(values), int)
    clusters[chosen] = labels
    return model, clusters


def standardised(model: Fitted, values: pd.DataFrame) -> Floats:
    return (values[model.about["indicators"]].to_numpy() - model.arrays["mean"]) / model.arrays["scale"]


def assign(model: Fitted, values: pd.DataFrame) -> Ints:
    """By the majority of the nearest fitted epochs, unless they are farther off than that cluster's own ever are."""
    distances, nearest = _neighbours(model.arrays["examples"], standardised(model, values).astype(np.float32))
    votes = model.arrays["labels"][nearest]
    tally = np.stack([(votes == cluster).sum(axis=1) for cluster in range(len(model.arrays["reach"]))], axis=1)
    winner = tally.argmax(axis=1)
    is_like = (2 * tally.max(axis=1) > _VOTERS) & (distances.mean(axis=1) <= model.arrays["reach"][winner])
    return np.where(is_like, winner, NONE)
