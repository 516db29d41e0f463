"""The libraries that only the optional tools need."""

from importlib.util import find_spec
from typing import Literal

from quietside.errors import MissingExtraError

_MODULES = {"measure": ("sklearn", "soundfile", "umap"), "study": ("boruta", "sklearn")}


def require_extra(extra: Literal["measure", "study"]) -> None:
    if not all(map(find_spec, _MODULES[extra])):
        raise MissingExtraError(
            f"This needs the optional '{extra}' libraries. Install Quietside with: pip install '.[{extra}]'"
        )
