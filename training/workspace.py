"""Seeds, resumable steps and parallel work for long commands."""

import hashlib
import pickle
import shutil
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
from rich.console import Console
from rich.progress import track

from quietside.support.settings import available_cores

Item = TypeVar("Item")
Result = TypeVar("Result")


def random_for(*labels: object) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(str(label).encode()) for label in labels])


def fingerprint(*inputs: object) -> str:
    """A hash of text, bytes, numbers and arrays, in any nesting of lists and tuples."""
    digest = hashlib.sha256()
    for value in inputs:
        if isinstance(value, list | tuple):
            value = fingerprint(*value)
        digest.update(value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode())
    return digest.hexdigest()[:16]


def cached(folder: Path, version: str, compute: Callable[[], Result]) -> Result:
    """The stored result of a step. If that version is not there, it is computed and takes the place of any other."""
    path = folder / f"{version}.pickle"
    if path.is_file():
        return pickle.loads(path.read_bytes())
    result = compute()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    draft = path.with_suffix(".draft")
    draft.write_bytes(pickle.dumps(result, protocol=5))
    draft.replace(path)
    return result


def in_parallel(task: str, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    pool = ThreadPoolExecutor(available_cores())
    try:
        return list(track(pool.map(work, items), task, total=len(items), console=Console(stderr=True)))
    finally:
        pool.shutdown(cancel_futures=True)
