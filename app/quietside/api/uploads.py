"""Putting an uploaded file on disk."""

import re
import shutil
from pathlib import Path, PurePosixPath

from fastapi import UploadFile

from quietside.errors import InputError


def save_upload(file: UploadFile, role: str, folder: Path) -> Path:
    """Only the suffix of the file's name is kept, with the one before it if that is .gz."""
    name = PurePosixPath((file.filename or "").lower())
    suffix = "".join(name.suffixes[-2:]) if name.suffix == ".gz" else name.suffix
    if not re.fullmatch(r"\.[a-z][a-z0-9]{1,11}(\.gz)?", suffix):
        raise InputError(f"The name of the upload '{role}' needs a suffix, such as .csv or .xlsx.")
    with (path := folder / f"{role}{suffix}").open("wb") as target:
        shutil.copyfileobj(file.file, target)
    return path
