"""Short clips as a spectrum and a time course, neither of which depends on the recording's gain."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from quietside.indicators.levels import to_db
from quietside.measure.logs.audio import SUFFIXES, open_audio
from quietside.measure.logs.filterbank import STEPS_PER_SECOND, Filterbank, first_sample
from quietside.measure.spectrum import a_weighted, between
from quietside.support.arrays import Floats
from quietside.support.errors import InputError, LimitError
from quietside.support.progress import Progress, silent
from quietside.tables import find_column, read_table
from quietside.tables.numbers import clean_text
from quietside.tables.variables import refuse_shifted_rows

MAX_CLIPS = 10_000
LONGEST_S = 60
BANDS = between(25, 6300)
SHARES = np.linspace(0, 1, 9)

_FLOOR = 1e-5


class Clips(NamedTuple):
    """One entry per clip. Levels are in dB from the clip's own LAeq, and at least -50."""

    table: pd.DataFrame
    """The user's columns."""
    classes: pd.Series | None
    folds: pd.Series | None
    spectrum: Floats
    """Each band's mean level."""
    peaks: Floats
    """Each band's highest level."""
    course: Floats
    """The `SHARES` quantiles of the A-weighted level, and then those of its changes from step to step."""


def _describe(path: Path) -> tuple[Floats, Floats, Floats]:
    with open_audio(path) as file:
        if file.frames > LONGEST_S * file.samplerate:
            raise InputError(f"'{path.name}' is longer than {LONGEST_S} s. Cut it into clips of about 5 s.")
        samples, rate_hz = file.read(always_2d=True).mean(axis=1), file.samplerate
    steps = len(samples) * STEPS_PER_SECOND // rate_hz
    if steps < 2 or not np.isfinite(samples).all() or not np.ptp(samples[: first_sample(steps, rate_hz)]):
        raise InputError(f"'{path.name}' is silent or damaged. Leave it out.")
    energy = Filterbank(rate_hz).mean_squares(samples[: first_sample(steps, rate_hz)] - samples.mean(), steps)
    a_energy = a_weighted(np.where(BANDS, energy, 0.0))
    bands, level_db = energy[:, BANDS] / a_energy.mean() + _FLOOR, to_db(a_energy / a_energy.mean() + _FLOOR)
    course = np.concatenate([np.quantile(level_db, SHARES), np.quantile(np.diff(level_db), SHARES)])
    return to_db(bands.mean(axis=0)), to_db(bands.max(axis=0)), course


def _audio_files(folder: Path) -> dict[str, list[Path]]:
    """By name, from any depth."""
    files = defaultdict(list)
    for path in folder.rglob("[!.]*"):
        if path.suffix.lower() in SUFFIXES:
            files[path.name].append(path)
    return files


def _locate(file: str, folder: Path, index: Callable[[], dict[str, list[Path]]]) -> Path:
    """A path from the table's folder, or a name that only one file below that folder has."""
    if (path := folder / file.replace("\\", "/")).is_file():
        return path
    if len(found := index().get(file, [])) != 1:
        raise InputError(f"'{file}' names {'several files' if found else 'no file'}. Give its path from the table.")
    return found[0]


def _listed(source: Path) -> tuple[pd.DataFrame, Path]:
    """Folders within a folder name the classes."""
    if not source.is_dir():
        return read_table(source), source.parent
    files = sorted(path.relative_to(source) for paths in _audio_files(source).values() for path in paths)
    table = pd.DataFrame({"file": [path.as_posix() for path in files]}, dtype="str")
    if all(len(path.parts) > 1 for path in files) and len({path.parts[0] for path in files}) > 1:
        table["class"] = [path.parts[0] for path in files]
    return table, source


def _labels(table: pd.DataFrame, names: tuple[str, ...]) -> pd.Series | None:
    cells = find_column(table, next(([name] for name in names if find_column(table, [name]) is not None), []))
    if cells is None or (text := clean_text(cells)).eq("").all():
        return None
    if text.eq("").any():
        raise InputError(
            f"Row {text.eq('').idxmax() + 1} has no '{cells.name}'. Fill it in for every clip, or for none."
        )
    return text


def read_clips(source: Path, progress: Progress = silent) -> Clips:
    table, folder = _listed(source)
    refuse_shifted_rows(table)
    files = _labels(table, ("file", "filename", "path", "clip"))
    if files is None:
        raise InputError("There are no clips. Name a folder of audio files, or a table with their paths in `file`.")
    if len(files) > MAX_CLIPS:
        raise LimitError(f"There are more than {MAX_CLIPS:,} clips. Pass fewer at a time.")
    if files.duplicated().any():
        raise InputError(f"'{files[files.duplicated()].iloc[0]}' is listed twice. List each clip once.")
    classes, folds, described = _labels(table, ("class", "category", "label")), _labels(table, ("fold",)), []
    index = cache(partial(_audio_files, folder))
    for file in files:
        described.append(_describe(_locate(file, folder, index)))
        progress("Analysing clips", len(described), len(files))
    return Clips(table, classes, folds, *map(np.array, zip(*described, strict=True)))
