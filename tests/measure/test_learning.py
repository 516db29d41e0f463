import numpy as np
import pandas as pd
import pytest
import soundfile
from sklearn.metrics import adjusted_rand_score

from quietside.exposure.options import Conditions
from quietside.indicators.daily import DIRECTIVE_PERIODS
from quietside.measure.cluster import cluster_epochs, read_epochs
from quietside.measure.indicators import measure_logs
from quietside.measure.logs.samples import LogOptions
from quietside.measure.pattern import classify_sites, find_patterns, fit_patterns, read_site_hours, site_traits
from quietside.measure.sounds import classify_clips, fit_sounds, read_clips
from quietside.support.errors import InputError
from quietside.support.fitted import load_fitted, save_fitted
from quietside.tables import write_table
from recordings import write_clips, write_network
from training.tools.constructed import simulated_logs
from training.tools.measuring import barcelona_log


def saved_and_loaded(model, folder):
    save_fitted(model, folder / "model.npz")
    return load_fitted(folder / "model.npz", model.kind)


@pytest.fixture(scope="module")
def epochs(tmp_path_factory, data_dir):
    folder = tmp_path_factory.mktemp("histories")
    for name, log in simulated_logs(data_dir, quarters=40).items():
        log.to_parquet(folder / f"{name}.parquet")
    return measure_logs(sorted(folder.iterdir()), LogOptions(), Conditions()).sheets[""].table


def test_simulated_environments_are_found_and_new_epochs_assigned(epochs, tmp_path):
    later = epochs.groupby("site").cumcount() >= 32
    fit = cluster_epochs(epochs[~later])
    fitted, model = fit.sheets[""].table, saved_and_loaded(fit.model, tmp_path)
    assert adjusted_rand_score(fitted.site, fitted.cluster) > 0.7
    assigned = cluster_epochs(epochs[later], model).sheets[""].table
    assert (assigned.cluster == assigned.site.map(fitted.groupby("site").cluster.median())).mean() > 0.9
    disco = epochs[later].assign(laeq=100.0, la50=99.0, n=150.0)
    assert (cluster_epochs(disco, model).sheets[""].table.cluster == 0).all()
    with pytest.raises(InputError, match="lacks indicators"):
        cluster_epochs(epochs.drop(columns="n"), model)
    with pytest.raises(InputError, match="needs 60 epochs"):
        cluster_epochs(epochs[:59])


def test_sites_are_grouped_by_when_they_are_loud(epochs):
    loud, quiet = (epochs[epochs.site == name] for name in ("most_16", "least_3"))
    days = [
        pd.concat([one.sample(12, random_state=site) for one in ((loud, quiet) if site < 4 else (quiet, loud))]).assign(
            site=str(site), start=pd.date_range("2024-05-06", periods=24, freq="h")
        )
        for site in range(8)
    ]
    sites = cluster_epochs(pd.concat(days, ignore_index=True), least=40).sheets["sites"].table
    assert sites.group.tolist() in ([1] * 4 + [2] * 4, [2] * 4 + [1] * 4)


def test_epochs_are_read_back_from_any_format_and_after_a_spreadsheet(tmp_path):
    start = pd.Series(pd.to_datetime(["2024-05-16 23:45", "2024-05-17 00:00", None]))
    table = pd.DataFrame({"site": "a", "start": start, "coverage": 1.0, "laeq": [50.5, 51.5, 52.5]})
    table.assign(start=start.dt.strftime("%d.%m.%Y %H:%M")).rename(columns=str.upper).to_csv(tmp_path / "saved.csv")
    for suffix in ("csv", "xlsx", "parquet", "gpkg"):
        write_table(table, tmp_path / f"epochs.{suffix}", metadata={}, columns=[])
    for path in [tmp_path / "saved.csv", *(path for path in tmp_path.glob("epochs.*") if path.suffix != ".json")]:
        pd.testing.assert_frame_equal(read_epochs([path], LogOptions())[list(table)], table)
    with pytest.raises(InputError, match="given twice"):
        read_epochs([tmp_path / "saved.csv", tmp_path / "epochs.gpkg"], LogOptions())


def test_a_sites_traits_follow_their_definitions(tmp_path):
    times = pd.date_range("2024-05-06", periods=48, freq="h")
    levels_db = np.select([times.hour < 7, times.hour < 19, times.hour < 23], [50.0, 60, 55], 50) + 2 * (times.day == 7)
    pd.DataFrame({"time": times, "laeq": levels_db}).to_csv(tmp_path / "a.csv")
    traits = site_traits(read_site_hours(tmp_path / "a.csv", LogOptions()), DIRECTIVE_PERIODS).loc["a"]
    assert traits.tolist() == pytest.approx([61.11, 56.11, 51.11, np.sqrt(2), 2], abs=0.01)


def test_patterns_are_found_and_told_from_an_hour(tmp_path):
    hours = read_site_hours(write_network(tmp_path / "long.csv", days=15), LogOptions())
    fit = fit_patterns(hours, 2, DIRECTIVE_PERIODS)
    assert fit.sheets[""].table.pattern.tolist() == [1, 2] * 4
    scores = fit.sheets["accuracy"].table.set_index("measured")
    assert scores.new_sites["any"] > 0.95 and scores.new_sites_baseline["any"] == 0.5 and len(scores) == 26

    model = saved_and_loaded(fit.model, tmp_path)
    minutes = pd.date_range("2025-01-08 10:20", periods=60, freq="min")
    short = [pd.DataFrame({"site": site, "time": minutes, "laeq": level}) for site, level in (("a", 55.0), ("b", 70.0))]
    pd.concat([*short, short[0][:10].assign(site="c")]).to_csv(tmp_path / "short.csv", index=False)
    found = classify_sites(read_site_hours(tmp_path / "short.csv", LogOptions(), slots=model.about["slots"]), model)
    assert found.sheets[""].table.pattern.tolist() == [2, 1, pd.NA]
    with pytest.raises(InputError, match="need 12 sites"):
        fit_patterns(hours, 4, DIRECTIVE_PERIODS)


def test_barcelonas_published_patterns(measurements, tmp_path):
    path, published = barcelona_log(measurements, tmp_path)
    found = find_patterns(site_traits(read_site_hours(path, LogOptions(), year=2019), DIRECTIVE_PERIODS), 4)
    assert len(found) == 69 and adjusted_rand_score(published[found.index], found) >= 0.85


def test_clips_are_clustered_and_classified_whatever_their_gain(tmp_path):
    fit = fit_sounds(read_clips(write_clips(tmp_path / "clips", each=12)))
    clips, model = fit.sheets[""].table, saved_and_loaded(fit.model, tmp_path)
    assert adjusted_rand_score(clips["class"], clips.cluster.str[:2]) == 1
    assert fit.sheets["accuracy"].table.set_index("against").loc["classes", ["svm", "knn", "network"]].min() == 1
    samples, rate_hz = soundfile.read(tmp_path / "clips" / clips.file[0])
    (tmp_path / "new").mkdir()
    soundfile.write(tmp_path / "new" / "a.wav", samples / 50, rate_hz, "FLOAT")
    found = classify_clips(read_clips(tmp_path / "new"), model).sheets[""].table
    assert (found.cluster[0], found.predicted_class[0]) == (clips.cluster[0], clips["class"][0])
