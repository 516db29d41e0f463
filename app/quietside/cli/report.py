"""The files that an analysis writes: its table, and beside that the other tables, a plot and a model."""

import sys
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from quietside.cli.options import refuse_overwriting
from quietside.support.files import atomic_write
from quietside.support.fitted import save_fitted
from quietside.tables import check_writable, write_table
from quietside.tables.findings import MAIN, Findings

PLAIN_TEXT: Any = {"text.parse_math": False}
"""Matplotlib would read a user's name with dollar signs as a formula."""


class Report:
    """For `out.csv`: `out.<part>.csv`, `out.csv.png` and `out.model.npz`. Made before the work, to fail early."""

    def __init__(
        self, output: Path, inputs: Iterable[Path | None], parts: Iterable[str] = (), *, fits: bool = False
    ) -> None:
        check_writable(output)
        self._tables = {MAIN: output} | {part: output.with_suffix(f".{part}{output.suffix}") for part in parts}
        self._plot = output.with_name(f"{output.name}.png")
        self._model = output.with_suffix(".model.npz")
        refuse_overwriting([*self._tables.values(), self._plot, self._model if fits else None], inputs)
        for path in self._tables.values():
            check_writable(path)

    def write(self, findings: Findings, *also_written: Path) -> None:
        about = {"release": version("quietside"), **findings.about, "notes": findings.notes}
        for part, (table, columns) in findings.sheets.items():
            write_table(table, self._tables[part], metadata=about, columns=columns)
        written = [*(self._tables[part] for part in findings.sheets), *also_written, self._plot]
        if findings.model:
            save_fitted(findings.model, self._model)
            written.append(self._model)
        with matplotlib.rc_context(PLAIN_TEXT), atomic_write(self._plot) as draft:
            figure = Figure(figsize=(11, 7), layout="constrained")
            findings.draw(figure)
            figure.savefig(draft, dpi=110, metadata={"Software": None})
        print(*findings.notes, f"Wrote {', '.join(map(str, written))}.", sep="\n", file=sys.stderr)
