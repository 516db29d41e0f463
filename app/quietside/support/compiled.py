"""The decorators for hot loops.

Numba's disk cache notices a change only in the file that defines a kernel, not in the kernels and constants that it
takes from other files, so an upgrade could keep running old physics. Each module therefore caches under a hash of its
source, of everything that it imports from this package, and of the coefficient tables.
"""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar

import numba
import numpy as np
from filelock import FileLock
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable
from platformdirs import user_cache_path

from quietside.support.installation import TABLES_DIR
from quietside.support.progress import compiling

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

Index: Any = np.uint64
"""Numba checks each signed index for a negative value, which shows in the hottest loops."""

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from (quietside[\w.]*) import (.*)", re.MULTILINE)

# Reordering sums lets loops vectorise; NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_OPTIONS = {"error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}
_LONGEST_WAIT_S = 60


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, _: event.Event) -> None:
        pass

    def on_end(self, _: event.Event) -> None:
        for report in compiling:
            report()


event.register("numba:compile", _Announcer())


@cache
def source_digest(module: str) -> str:
    """A hash of a module of this package, of all that it imports from the package, and of the coefficient tables."""
    sources = {path.name: path.read_bytes() for path in TABLES_DIR.glob("*.csv")}
    pending = [module, __name__]
    while pending:
        path = _PACKAGE.parent.joinpath(*(name := pending.pop()).split(".")).with_suffix(".py")
        if name not in sources and path.is_file():
            sources[name] = path.read_bytes()
            for origin, names in _IMPORT.findall(sources[name].decode()):
                pending += [origin, *(f"{origin}.{member}" for member in re.findall(r"\w+", names))]
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()[:16]


@cache
def _cache_dir() -> Path | None:
    """The first that can be written. Without any, every process compiles for itself."""
    if numba.config.DISABLE_JIT:
        return None
    named, data_dir = os.environ.get("NUMBA_CACHE_DIR"), os.environ.get("QUIETSIDE_DATA_DIR")
    in_data_dir = data_dir and Path(data_dir, "cache", "compiled").expanduser()
    for folder in filter(None, (named and Path(named, "quietside"), user_cache_path("quietside"), in_data_dir)):
        with suppress(OSError):
            Path(folder).mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
            return Path(folder)
    return None


def compiled(function: Kernel) -> Kernel:
    """Compile `function` on first use. It releases the GIL, so threads run it in parallel."""
    outer_directory, folder = numba.config.CACHE_DIR, _cache_dir()
    numba.config.CACHE_DIR = str(folder / source_digest(function.__module__)) if folder else ""
    try:
        kernel = numba.njit(cache=bool(folder), nogil=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = outer_directory
    if folder:
        kernel.compile = partial(_in_turn, kernel, kernel.compile)
    return kernel


def _in_turn(kernel: Any, load_or_compile: Callable[[Any], Any], signature: Any) -> Any:
    """A process waits for a kernel that another is compiling. Numba's own lock comes first, or threads deadlock."""
    with global_compiler_lock, ExitStack() as stack:
        if awaits_caching(kernel):
            lock = FileLock(Path(kernel.stats.cache_path, f"{kernel.__name__}.lock"), timeout=_LONGEST_WAIT_S)
            with suppress(OSError, NotImplementedError):  # the other has stalled, or the file system has no locks
                stack.enter_context(lock)
        return load_or_compile(signature)


def awaits_caching(kernel: Any) -> bool:
    """Whether there is a cache, and it lacks this kernel."""
    return bool(_cache_dir()) and not any(Path(kernel.stats.cache_path).glob(f"*.{kernel.__name__}-*.nbc"))


def compiled_part(function: Kernel) -> Kernel:
    """For what only compiled code calls. It needs no wrapper for Python, and no version for each constant argument."""
    return register_jitable(**_OPTIONS)(function)


def compiled_inner(function: Kernel) -> Kernel:
    """A part that allocates no array, without the reference counting that would dominate its calls.

    `_nrt` is private to numba. Without it, a home takes about 15 % longer.
    """
    return register_jitable(**_OPTIONS, _nrt=False, forceinline=True)(function)
