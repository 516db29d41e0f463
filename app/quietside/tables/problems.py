"""What is wrong with each row of a table."""

import numpy as np

from quietside.arrays import Bools, Ints, Objects


class Problems:
    """Keeps the first problem noted for each row. A sentence never quotes a cell, which may be personal data."""

    def __init__(self, rows: int) -> None:
        self.sentences: Objects = np.full(rows, None, dtype=object)
        self.sound: Bools = np.ones(rows, dtype=bool)

    def note(self, where: Bools, sentence: str) -> None:
        self.sentences[where & self.sound] = sentence
        self.sound &= ~where

    def note_rows(self, rows: Ints, sentences: Objects) -> None:
        """A sentence, or None, for each of some rows."""
        new = self.sound[rows] & sentences.astype(bool)
        self.sentences[rows[new]], self.sound[rows[new]] = sentences[new], False

    def take_over(self, other: "Problems", where: Bools) -> None:
        new = where & self.sound & ~other.sound
        self.sentences[new] = other.sentences[new]
        self.sound &= ~new
