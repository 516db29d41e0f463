"""What an installation holds: the files that ship with Quietside, the optional libraries, and Python's settings."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from threadpoolctl import threadpool_limits

from quietside.support.errors import MissingExtraError

_PACKAGE = Path(__file__).parents[1]

SAMPLE_EXTRACTS = tuple(sorted((_PACKAGE / "sample").glob("*.osm.pbf")))
TABLES_DIR = _PACKAGE / "acoustics" / "tables"

# A wheel carries the models inside the package; a checkout keeps them at its top level.
MODELS_DIR = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parents[1] / "models"

_OBJECTS_BETWEEN_COLLECTIONS = 200_000
_MODULES = {"measure": ("sklearn", "soundfile", "umap"), "study": ("boruta", "sklearn")}


def require_extra(extra: Literal["measure", "study"]) -> None:
    if not all(map(find_spec, _MODULES[extra])):
        raise MissingExtraError(
            f"This needs the optional '{extra}' libraries. Install Quietside with: pip install '.[{extra}]'"
        )


def tune_process() -> None:
    """For processes of our own, and their children. The second setting holds if NumPy is not yet imported.

    Each shape is an object that Python would scan again and again as a scene is built. And after each small product,
    the threads of the linear algebra library would spin on the cores that the workers need.
    """
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@contextmanager
def tuned_process() -> Iterator[None]:
    """The same for a while, in a user's process."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        gc.set_threshold(*thresholds)
