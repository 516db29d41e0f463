"""Names for the array types of the package."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Objects = NDArray[np.object_]
Texts = NDArray[np.str_]


def or_none(values: Any, wanted: Any) -> Objects:
    """The values where they are wanted, and None elsewhere."""
    return np.where(wanted, values, np.array(None))
