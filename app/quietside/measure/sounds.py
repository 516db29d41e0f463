"""Clips clustered by spectrum and then by time course, and three classifiers, after Kim, Eom and Ryu."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from quietside.indicators.catalogue import Indicator
from quietside.measure.clips import BANDS, SHARES, Clips
from quietside.measure.network import class_chances, fit_network
from quietside.measure.spectrum import BANDS_HZ
from quietside.support.arrays import Floats, Ints
from quietside.support.errors import InputError
from quietside.support.fitted import Fitted
from quietside.tables import join_result
from quietside.tables.findings import MAIN, Findings, Sheet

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
