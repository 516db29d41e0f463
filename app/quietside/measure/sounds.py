"""Clips clustered by spectrum and then by time course, and three classifiers, after Kim, Eom and Ryu."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from quietside.indicators.catalogue import Indicator
from quietside.indicators.decibels import to_db
from quietside.measure.logs.audio import STEPS_PER_SECOND, SUFFIXES, Filterbank, first_sample, open_audio
from quietside.measure.network import class_chances, fit_network
from quietside.measure.spectrum import BANDS_HZ, a_weighted, between
from quietside.support.arrays import Floats, Ints
from quietside.support.errors import InputError, LimitError
from quietside.support.fitted import Fitted
from quietside.support.progress import Progress, silent
from quietside.tables import read_table
from quietside.tables.columns import find_column, join_result
from quietside.tables.findings import MAIN, Findings, Sheet
from quietside.tables.numbers import clean_text
from quietside.tables.variables import refuse_shifted_rows

MAX_CLIPS = 10_000
LONGEST_S = 60
BANDS = between(25, 6300)
SHARES = np.linspace(0, 1, 9)

_FLOOR = 1e-5

LEAST_CLIPS = 30

_SIZES = range(3, 9)  # the study takes k over 2
_LEAST_A_CLUSTER = 4
_LAYERS = (64, 32)
_CLUSTER = Indicator("cluster", "", "The cluster of the spectrum, and within it that of the time course, such as C2-1.")
_PREDICTED = Indicator("predicted_class", "", "The network's class. In a fit, from the network that held the clip out.")
_CLASSIFIERS = {"svm": "a support vector machine", "knn": "five nearest neighbours", "network": "a neural network"}
_ACCURACY_COLUMNS = (
    Indicator("against", "", "The true classes, or the clusters: those come from the same numbers, so are easier."),
    *(
        Indicator(name, "share", f"The held-out clips that {meaning} gets right.")
        for name, meaning in _CLASSIFIERS.items()
    ),
    Indicator("baseline", "share", "The same for always naming the commonest of the other folds."),
)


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


def _centres(points: Floats) -> Floats:
    """Of the k-means with the best silhouette, the largest cluster first. Too few points stay one cluster."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    distinct = np.unique(points, axis=0)
    fits = [KMeans(k, n_init=10, random_state=0).fit(distinct) for k in _SIZES if k * _LEAST_A_CLUSTER <= len(distinct)]
    if not fits:
        return points.mean(axis=0, keepdims=True)
    best = max(fits, key=lambda fit: silhouette_score(distinct, fit.labels_, sample_size=2000, random_state=0))
    return best.cluster_centers_[np.argsort(-np.bincount(best.labels_), kind="stable")]


def _nearest(points: Floats, centres: Floats) -> Ints:
    return np.square(points[:, np.newaxis] - centres).sum(axis=2).argmin(axis=1)


def _clusters(clips: Clips, arrays: dict[str, Any]) -> list[str]:
    first = _nearest(clips.spectrum, arrays["spectra"])
    second = (
        _nearest(course[np.newaxis], arrays[f"courses_{one}"])[0]
        for course, one in zip(clips.course, first, strict=True)
    )
    return [f"C{one + 1}-{other + 1}" for one, other in zip(first, second, strict=True)]


def _inputs(clips: Clips) -> Floats:
    return np.column_stack([clips.spectrum, clips.peaks - clips.spectrum, clips.course])


def _held_out(inputs: Floats, truth: Ints, folds: Ints) -> pd.DataFrame:
    """Each classifier's answer for each clip, from the other folds."""
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    answers = pd.DataFrame(0, range(len(truth)), [*_CLASSIFIERS, "baseline"])
    for fold in np.unique(folds):
        test = folds == fold
        known = inputs[~test], truth[~test]
        if len(np.unique(known[1])) < 2 or len(known[1]) < LEAST_CLIPS // 2:
            raise InputError("Without one of the folds, too few clips or classes are left. Spread them more evenly.")
        for name, classifier in (("svm", SVC(C=10)), ("knn", KNeighborsClassifier(5))):
            answers.loc[test, name] = make_pipeline(StandardScaler(), classifier).fit(*known).predict(inputs[test])
        chances = class_chances(fit_network(*known, _LAYERS), inputs[test], truth.max() + 1)
        answers.loc[test, "network"], answers.loc[test, "baseline"] = (
            chances.argmax(axis=1),
            np.bincount(known[1]).argmax(),
        )
    return answers


def fit_sounds(clips: Clips) -> Findings:
    if (count := len(np.unique(clips.spectrum, axis=0))) < LEAST_CLIPS:
        raise InputError(f"Clustering needs {LEAST_CLIPS} clips that differ. There are {count}.")
    arrays = {"spectra": _centres(clips.spectrum)}
    first = _nearest(clips.spectrum, arrays["spectra"])
    arrays |= {f"courses_{one}": _centres(clips.course[first == one]) for one in range(len(arrays["spectra"]))}
    result, inputs = pd.DataFrame({"cluster": _clusters(clips, arrays)}), _inputs(clips)
    notes = [
        f"{len(inputs):,} clips: {len(arrays['spectra'])} clusters by spectrum, {result.cluster.nunique()} in all."
    ]
    if clips.folds is None:
        notes.append("The folds are random. If clips share a recording, keep them together with a column `fold`.")
    folds = (
        np.random.default_rng(0).permutation(len(inputs)) % 5 if clips.folds is None else pd.factorize(clips.folds)[0]
    )
    scores, names = {}, []
    for against, labels in (("clusters", result.cluster), ("classes", clips.classes)):
        if labels is not None:
            truth, found = pd.factorize(labels, sort=True)
            answers = _held_out(inputs, truth, folds)
            scores[against] = answers.eq(truth, axis="index").mean()
            if against == "classes":
                result["predicted_class"], names = found[answers.network], list(found)
                arrays |= fit_network(inputs, truth, _LAYERS)
    accuracy = pd.DataFrame(scores).T.round(3).rename_axis("against").reset_index()
    sheets = {
        MAIN: Sheet(join_result(clips.table, result), (_CLUSTER, _PREDICTED)[: result.shape[1]]),
        "accuracy": Sheet(accuracy, _ACCURACY_COLUMNS),
    }
    model = Fitted("sounds", {"classes": names}, arrays)
    return Findings(sheets, partial(_draw, model, result.cluster, accuracy), notes=notes, model=model)


def classify_clips(clips: Clips, model: Fitted) -> Findings:
    result = pd.DataFrame({"cluster": _clusters(clips, model.arrays)})
    if names := model.about["classes"]:
        result["predicted_class"] = np.array(names)[
            class_chances(model.arrays, _inputs(clips), len(names)).argmax(axis=1)
        ]
    sheet = Sheet(join_result(clips.table, result), (_CLUSTER, _PREDICTED)[: result.shape[1]])
    return Findings({MAIN: sheet}, partial(_draw, model, result.cluster, None))


def _draw(model: Fitted, clusters: pd.Series, accuracy: pd.DataFrame | None, figure: Figure) -> None:
    (spectra, courses), (sizes, right) = figure.subplots(2, 2)
    for one, spectrum_db in enumerate(model.arrays["spectra"]):
        spectra.semilogx(BANDS_HZ[BANDS], spectrum_db, color=f"C{one}", label=f"C{one + 1}")
        courses.plot(100 * SHARES, model.arrays[f"courses_{one}"][:, : len(SHARES)].T, color=f"C{one}")
    spectra.set(title="Spectra", xlabel="Hz", ylabel="dB from the clip's LAeq")
    spectra.xaxis.set_major_formatter("{x:g}")
    spectra.legend()
    courses.set(title="Time courses within each", xlabel="% of the time below", ylabel="dB from the clip's LAeq")
    clusters.value_counts().sort_index().plot.bar(ax=sizes, color="#999999", title="Clips", xlabel="")
    if accuracy is None:
        right.set_axis_off()
    else:
        accuracy.set_index("against").plot.bar(ax=right, rot=0, title="Held-out accuracy", ylim=(0, 1.2))
        right.legend(ncols=4, loc="upper center", fontsize="small")
