"""Checks on the files that a command is about to write."""

from collections.abc import Iterable
from pathlib import Path

from quietside.errors import OutputError


def _same(one: Path, other: Path) -> bool:
    return one.resolve() == other.resolve() or (one.exists() and other.exists() and one.samefile(other))


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """No output may take the place of an input or of another output."""
    taken = [path for path in inputs if path]
    for output in filter(None, outputs):
        if any(_same(output, path) for path in taken):
            raise OutputError(f"'{output}' is named twice, so it would be overwritten. Choose another name.")
        taken.append(output)
