"""A batch's cells as text, and as numbers that stand for their texts."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from quietside.arrays import Ints


def as_text(cells: pa.Array) -> pa.Array:
    return pc.fill_null(cells.cast(pa.string()), "")


def as_codes(texts: pa.Array, known: dict[str, int]) -> Ints:
    """New texts are added to `known`, so that a text has one code in all batches."""
    encoded = texts.dictionary_encode()
    codes = [known.setdefault(text, len(known)) for text in encoded.dictionary.to_pylist()]
    return np.array(codes, np.int32)[encoded.indices.to_numpy()]
