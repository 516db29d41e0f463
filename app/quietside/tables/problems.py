"""What is wrong with each row of a table."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from quietside.support.arrays import Bools, Ints, Objects


class Problems:
    """Keeps the first problem noted for each row. A sentence never quotes a cell, which may be personal data."""

    def __init__(self, rows: int) -> None:
        self.sentences: Objects = np.full(rows, None, dtype=object)
        self.valid: Bools = np.ones(rows, dtype=bool)

    def note(self, where: Bools, sentence: str) -> None:
        self.sentences[where & self.valid] = sentence
        self.valid &= ~where

    def note_rows(self, rows: Ints, sentences: Objects) -> None:
        """A sentence, or None, for each of some rows."""
        new = self.valid[rows] & sentences.astype(bool)
        self.sentences[rows[new]], self.valid[rows[new]] = sentences[new], False

    def take_over(self, other: "Problems", where: Bools) -> None:
        self.note_rows(np.flatnonzero(where), other.sentences[where])


def first_problems(rows_by_sentence: Mapping[str, pd.Series]) -> pd.api.extensions.ExtensionArray:
    """A column with the first sentence that holds for each row, if any does."""
    problems = Problems(len(next(iter(rows_by_sentence.values()))))
    for sentence, where in rows_by_sentence.items():
        problems.note(where.to_numpy(), sentence)
    return pd.array(problems.sentences, "str")
