"""Where the command line keeps a batch until it is written, so that running it again resumes it."""

import hashlib
import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from quietside.errors import InputError
from quietside.exposure.estimates import Options
from quietside.exposure.receivers import Receivers
from quietside.jobs.batch import Batch
from quietside.settings import Settings

KEPT_DAYS = 7


def _drop_the_abandoned(parent: Path) -> None:
    for folder in parent.iterdir():
        try:
            if all(time.time() - file.stat().st_mtime > KEPT_DAYS * 86400 for file in (folder, *folder.iterdir())):
                shutil.rmtree(folder)
        except OSError:  # another run has just dropped it
            continue


@contextmanager
def resumable_batch(
    settings: Settings, receivers: Receivers, options: Options, about: dict[str, Any], output: Path
) -> Iterator[Batch]:
    """The batch of exactly this input, these settings, extracts and models. It is deleted if the block ends well."""
    lookups = settings.model_dump_json(include={"offline", "nominatim_url", "lookup_towns"})
    identity = [about, lookups, options.explain, options.keep_hours, receivers.checksum(), str(output.resolve())]
    parent = settings.data_dir / "unfinished"
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    _drop_the_abandoned(parent)
    folder = parent / hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:24]
    folder.mkdir(exist_ok=True)
    try:
        with FileLock(folder / "lock", timeout=0):
            yield Batch(folder, options)
    except Timeout:
        raise InputError("The same command is already running. Wait for it, or stop it.") from None
    shutil.rmtree(folder, ignore_errors=True)
