"""Files and folders in the data directory."""

import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from quietside.support.errors import OutputError

_DRAFT = "draft-"


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """A path to write a file or a folder to. It takes the place of `path` when the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=_DRAFT) as scratch:
        yield (draft := Path(scratch, path.name))
        draft.replace(path)


@contextmanager
def transaction(path: Path, what: str) -> Iterator[sqlite3.Connection]:
    """On a database that holds `what`. It is committed if the block ends well."""
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database, database:
            yield database
    except sqlite3.OperationalError as error:
        raise OutputError(f"{what} cannot be stored in the data directory: {error}. Free some space.") from error


def remove_partial_writes(parent: Path) -> None:
    """Remove what a killed process left half written. The caller holds the folder's lock."""
    for draft in parent.glob(f"{_DRAFT}*"):
        shutil.rmtree(draft, ignore_errors=True)


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # the file system has no hard links
        shutil.copyfile(source, target)


def link_folder(folder: Path, parent: Path) -> None:
    """Keep a folder that never changes under `parent` too, so that deleting it elsewhere does not matter."""
    if not (parent / folder.name).exists():
        with atomic_write(parent / folder.name) as draft:
            shutil.copytree(folder, draft, copy_function=_link)


def size_bytes(entry: Path) -> int:
    return sum(file.stat().st_size for file in (entry.iterdir() if entry.is_dir() else [entry]))


def trim(entries: Iterable[Path], limit_bytes: float, keep: int = 1) -> None:
    """Delete the least recently touched files or folders until the rest fit, but leave the newest `keep`."""
    total_bytes = 0
    with suppress(FileNotFoundError):  # another process is trimming too
        for rank, entry in enumerate(sorted(entries, key=lambda entry: -entry.stat().st_mtime)):
            total_bytes += size_bytes(entry)
            if total_bytes > limit_bytes and rank >= keep:
                with TemporaryDirectory(dir=entry.parent, prefix=_DRAFT) as bin_dir:
                    entry.rename(Path(bin_dir, entry.name))
