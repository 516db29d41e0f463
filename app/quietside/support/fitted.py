"""The file of a model that a user has fitted: a NumPy archive of plain arrays, with a JSON header and no pickle."""

import json
import zipfile
import zlib
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from quietside.support.errors import InputError
from quietside.support.files import atomic_write

FORMAT_VERSION = 1

Kind = Literal["cluster", "pattern", "sounds", "landuse"]
_HEADER = "header.json"


class Fitted(NamedTuple):
    """`about` holds JSON values, and `arrays` numbers."""

    kind: Kind
    about: dict[str, Any]
    arrays: dict[str, Any]


def save_fitted(model: Fitted, path: Path) -> None:
    header = {"format": FORMAT_VERSION, "kind": model.kind, "release": version("quietside"), "about": model.about}
    with atomic_write(path) as draft:
        with draft.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **model.arrays)
        with zipfile.ZipFile(draft, "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(_HEADER, json.dumps(header, indent=1))


def load_fitted(path: Path, kind: Kind) -> Fitted:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            header = json.loads(bytes(archive[_HEADER]))
            if header["format"] > FORMAT_VERSION:
                raise InputError(f"'{path.name}' was fitted by Quietside {header['release']}. Upgrade to use it.")
            if header["kind"] != kind:
                raise InputError(f"'{path.name}' is a {header['kind']} model, but this command needs a {kind} model.")
            return Fitted(kind, header["about"], {name: archive[name] for name in archive if name != _HEADER})
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError):
        raise InputError(f"'{path.name}' is damaged, or is no .model.npz file of Quietside's.") from None
