"""Models that users have fitted keep giving their answers."""

import json
import pickle
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from quietside.landuse.applying import LandUseModel, predict_points
from quietside.landuse.predictors import PredictorFinder
from quietside.measure.cluster import assign
from quietside.measure.logs.samples import LogOptions
from quietside.measure.pattern import classify_sites, read_site_hours
from quietside.measure.sounds import classify_clips, read_clips
from quietside.support.errors import InputError
from quietside.support.fitted import load_fitted
from quietside.support.progress import silent
from quietside.support.settings import load_settings
from recordings import write_clips, write_network

FORMAT_1 = Path(__file__).with_name("fitted-format-1")


def stored(kind):
    return load_fitted(FORMAT_1 / f"{kind}.model.npz", kind)


def test_format_1_clusters():
    epochs = pd.DataFrame({"laeq": [45, 70, 120], "la90": [40, 55, 110]})
    assert assign(stored("cluster"), epochs).tolist() == [1, 2, 0]


def test_format_1_patterns(tmp_path):
    model = stored("pattern")
    hours = read_site_hours(write_network(tmp_path / "a.csv", days=1), LogOptions(), slots=model.about["slots"])
    assert classify_sites(hours, model).sheets[""].table.pattern.tolist() == [1, 2] * 4


def test_format_1_sounds(tmp_path):
    clips = classify_clips(read_clips(write_clips(tmp_path, each=1)), stored("sounds")).sheets[""].table
    assert clips.predicted_class.tolist() == ["hiss", "hum", "voice"] and clips.cluster.str[:2].nunique() == 3


def test_format_1_land_use():
    model = LandUseModel(stored("landuse"))
    points = pd.DataFrame({"industry": [0.2, 0.8], "noise_a": 0.5, "noise_b": 0.5, "noise_c": 0.5})
    found = predict_points(points, model, PredictorFinder(model.sources, load_settings(), None, None, None, silent))
    assert found.sheets[""].table.predicted.tolist() == [52.8644, 57.6119]  # as when it was fitted


def test_other_files_are_refused(tmp_path):
    whole = (FORMAT_1 / "sounds.model.npz").read_bytes()
    with zipfile.ZipFile(tmp_path / "newer", "w") as archive:
        archive.writestr("header.json", json.dumps({"format": 2, "release": "9.0", "kind": "sounds"}))
    (tmp_path / "cut").write_bytes(whole[:-99])
    (tmp_path / "pickle").write_bytes(pickle.dumps({}))
    for path, cause in (
        (tmp_path / "newer", "Upgrade"),
        (tmp_path / "cut", "damaged"),
        (tmp_path / "pickle", "damaged"),
        (FORMAT_1 / "pattern.model.npz", "needs a sounds model"),
    ):
        with pytest.raises(InputError, match=cause):
            load_fitted(path, "sounds")
