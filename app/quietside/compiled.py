"""The decorator for hot loops.

Numba's disk cache notices a change only in the file that defines a kernel, not in the kernels and constants that it
takes from other files, so an upgrade could keep running old physics. Each subpackage therefore caches under a hash of
all its source, and a kernel may use only kernels and constants of its own subpackage.
"""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from platformdirs import user_cache_path

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

# Reordering sums lets loops vectorise; NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


@cache
def _cache_directory(subpackage: Path) -> Path:
    sources = [Path(__file__), *sorted(subpackage.glob("*.py"))]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    return user_cache_path("quietside") / f"{subpackage.name}-{digest[:16]}"


def _compile(function: Kernel, **options: Any) -> Kernel:
    outer_directory = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_cache_directory(Path(inspect.getfile(function)).parent))
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=_FAST_MATH, **options)(function)
    finally:
        numba.config.CACHE_DIR = outer_directory


def compiled(function: Kernel) -> Kernel:
    """Compile `function` on first use. It releases the GIL, so threads run it in parallel."""
    return _compile(function)


def compiled_inner(function: Kernel) -> Kernel:
    """Compile a kernel that allocates no array, without the reference counting that would dominate its calls."""
    return _compile(function, _nrt=False)
