"""The highest level as a train passes: a line as long as the train, with its power spread evenly along it."""

import numpy as np

from quietside.support.arrays import Floats


def peak_energy(place_m: Floats, length_m: Floats, energy_m: Floats, train_m: float) -> float:
    """Each path stands for `length_m` of track around its place, on an axis along which the tracks lie far apart.

    `energy_m` is what the whole train would give there if it were a point, times that length.
    """
    edges_m = np.concatenate((place_m - length_m / 2, place_m + length_m / 2))
    order, steps = np.argsort(edges_m), np.concatenate((energy_m / length_m, -energy_m / length_m))
    edges_m, density = edges_m[order], np.cumsum(steps[order])
    apart_m = np.diff(edges_m)
    apart_m[apart_m > length_m.max() + 1] = 0  # a gap, where only rounding errors are left
    summed = np.concatenate(([0.0], np.cumsum(density[:-1] * apart_m)))
    ahead = np.interp(edges_m + train_m, edges_m, summed) - summed
    return max(ahead.max(), (summed - np.interp(edges_m - train_m, edges_m, summed)).max()) / train_m
