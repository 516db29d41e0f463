"""Columns from cells that each have a type of their own, as in a workbook or in JSON."""

from collections.abc import Sequence

import pandas as pd

_DTYPES = {
    "integer": "Int64",
    "floating": "float64",
    "mixed-integer-float": "float64",
    "boolean": "boolean",
    "string": "str",
    "empty": "str",
    "datetime": "datetime64[us]",
}


def typed_column(values: Sequence[object]) -> pd.Series:
    """A column of one type gets that type; in a mixed column each cell keeps its own. None is a null."""
    cells = pd.Series(values, dtype=object)
    try:
        return cells.astype(_DTYPES.get(pd.api.types.infer_dtype(cells), "object"))
    except (OverflowError, TypeError):  # Integers past 64 bits.
        return cells
