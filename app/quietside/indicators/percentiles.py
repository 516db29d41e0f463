"""Values exceeded for a given share of the time."""

from quietside.arrays import Floats


def exceeded(ascending: Floats, percent: float) -> Floats:
    """Return the value exceeded `percent` % of the time in each sorted row, interpolated as by `numpy.percentile`."""
    last = ascending.shape[1] - 1
    position = last * (100.0 - percent) / 100.0
    below = int(position)
    lower, upper = ascending[:, below], ascending[:, min(below + 1, last)]
    return lower + (position - below) * (upper - lower)
