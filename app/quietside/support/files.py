"""Files and folders that stay whole, and leave nothing behind, whenever their process dies."""

import os
import secrets
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path, PurePath
from urllib.parse import quote

from filelock import FileLock

from quietside.support.errors import DamagedError, OutputError

_SCRATCH = ".quietside-"
_IN_USE = ".in-use"
_JUST_MADE_S = 2.0
# On Windows, 0o700 would put owner-only rights on the files that are moved out of the folder.
_PRIVATE = 0o777 if os.name == "nt" else 0o700


@contextmanager
def in_use(folder: Path) -> Iterator[None]:
    """Mark a folder for as long as this process lives and stays in the block."""
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # the file system has no locks
            stack.enter_context(FileLock(folder / _IN_USE))
        yield


def is_abandoned(folder: Path) -> bool:
    """Whether it is sure not to be `in_use`."""
    with suppress(OSError, NotImplementedError):
        if time.time() - folder.stat().st_mtime > _JUST_MADE_S:
            with FileLock(folder / _IN_USE, timeout=0):
                return True
    return False


def remove_abandoned_scratch(parent: Path) -> None:
    for folder in filter(is_abandoned, list(parent.glob(_SCRATCH + "[0-9a-f]" * 12))):
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def scratch_folder(parent: Path | None) -> Iterator[Path]:
    """In `parent`, or in the system's temporary folder. If a kill leaves it behind, the next one there removes it."""
    remove_abandoned_scratch(parent := parent or Path(tempfile.gettempdir()))
    (folder := parent / f"{_SCRATCH}{secrets.token_hex(6)}").mkdir(_PRIVATE)
    try:
        with in_use(folder):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def sync(path: Path) -> None:
    """Put a file, or a folder's files, on the disk."""
    for file in path.iterdir() if path.is_dir() else [path]:
        with file.open("r+b") as opened:
            os.fsync(opened.fileno())


@contextmanager
def atomic_write(path: Path, *, synced: bool = True) -> Iterator[Path]:
    """A path to write a file or a folder to. It takes the place of `path` when the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(path.parent) as scratch:
        yield (draft := scratch / path.name)
        if synced:
            sync(draft)
        draft.replace(path)


def discard(entry: Path) -> None:
    """Delete a file or a folder in one step, so that no half of it is ever seen."""
    with suppress(FileNotFoundError), scratch_folder(entry.parent) as scratch:
        entry.rename(scratch / entry.name)


@contextmanager
def transaction(path: Path, what: str) -> Iterator[sqlite3.Connection]:
    """On a database that holds `what`. It is committed if the block ends well."""
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database, database:
            yield database
    except sqlite3.OperationalError as error:
        raise OutputError(f"{what} cannot be stored in the data directory: {error}. Free some space.") from error
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError:  # a fault of the statement
            raise
        raise DamagedError(
            f"{what} in the data directory are damaged: {error}. Restore {path.name} from a backup."
        ) from error


def database_uri(path: PurePath) -> str:
    """SQLite takes no host, so the server of a Windows share must be part of the path."""
    return f"file://{'' if path.as_posix().startswith('/') else '/'}{quote(os.fsencode(path.as_posix()), safe='/:')}"


def open_database(path: Path) -> sqlite3.Connection:
    """To read a file that never changes."""
    return sqlite3.connect(f"{database_uri(path.resolve())}?immutable=1", uri=True)


def is_whole_database(path: Path) -> bool:
    """Whether a file that no one is writing has as many pages as its header says (sqlite.org/fileformat.html, 1.3)."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        header = file.read(32)
        return 0 < int.from_bytes(header[16:18]) * int.from_bytes(header[28:32]) == file.seek(0, os.SEEK_END)
    return False


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # the file system has no hard links
        shutil.copyfile(source, target)


def link_folder(folder: Path, parent: Path) -> None:
    """Keep a folder that never changes under `parent` too, so that deleting it elsewhere does not matter."""
    if not (parent / folder.name).exists():
        with atomic_write(parent / folder.name, synced=False) as draft:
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
                discard(entry)
