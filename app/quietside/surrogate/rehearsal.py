"""After an install, a second process compiles the features while the first compiles the scene and the tracer.

Numba compiles in one thread only, and for the types of the arguments. So the second process runs the features on a
scene of one road, and the first finds them in the cache.
"""

import atexit
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache

import numpy as np

from quietside.acoustics.geometry import CLEARANCE, build_geometry
from quietside.acoustics.ground import BANDS, uniform_ground
from quietside.acoustics.paths import Receiver, first_paths, new_paths
from quietside.acoustics.sources import Kinds, Sources
from quietside.indicators.daily import HOURS
from quietside.support.compiled import awaits_caching
from quietside.surrogate.correction import Corrected
from quietside.surrogate.features import prepare_sources, summarise
from quietside.surrogate.hourly import describe_hours
from quietside.surrogate.sparse_tracing import is_in_plain_view, path_energy


@cache
def start_rehearsal() -> None:
    """If there is anything to compile. Should the second process fail, this one just compiles everything."""
    if awaits_caching(summarise):
        command, nothing = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
        with suppress(OSError):
            process = subprocess.Popen(command, stdin=nothing, stdout=nothing, stderr=nothing)
            threading.Thread(target=process.wait, daemon=True).start()
            atexit.register(process.kill)


def rehearse() -> None:
    """The arrays have the types of a real scene's, and their values mean nothing."""
    lines, first = np.eye(1, CLEARANCE + 1), np.zeros(1, np.int32)
    geometry = build_geometry(lines, np.ones((1, BANDS)), lines, uniform_ground((0, 0, 10, 10), 0.0))
    kinds, ones = Kinds(np.ones((7, HOURS, 1)), np.zeros(1, bool)), np.ones((1, 1))
    sources = Sources(first, first, ones[0], first[None], ones, ones, np.ones((1, 1, BANDS)), kinds)
    terms, receiver = prepare_sources(geometry, sources), Receiver(5.0, 5.0, 4.0)
    paths = first_paths(new_paths(0, 1), 0, 0)._replace(horizon=np.ones((1, 2), np.float32))
    summary = summarise(geometry, terms, receiver, paths)
    is_in_plain_view(terms, receiver, paths)
    path_energy(terms, summary, 0.0)
    describe_hours(terms, Corrected(summary, 0.0, summary.energy, summary.map_energy), ones, ones[0], ones[0])


if __name__ == "__main__":
    rehearse()
