"""Each optional command from files to a table and a plot."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import rasterio
import soundfile
from matplotlib.image import imread
from typer.testing import CliRunner

from quietside.cli.main import app
from quietside.support import installation
from quietside.support.errors import MissingExtraError, OutputError
from recordings import write_clips, write_network
from training.tools.constructed import as_log, heard_indoors, household, passing_traffic


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(line, output="out.csv"):
        result = CliRunner().invoke(app, [*line.split(), "-o", output], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        assert imread(f"{output}.png").std() > 0.05
        return pd.read_csv(output) if output.endswith(".csv") else None

    return command


def test_the_core_imports_none_of_the_tools():
    code = "import sys, quietside.cli.main, quietside.api.server, quietside.frames; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    tools = ("quietside.measure", "quietside.landuse", "quietside.study", "umap", "soundfile", "boruta")
    assert not [name for name in loaded if name.startswith(tools)]


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setattr(installation, "find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match=r"pip install '\.\[measure\]'"):
        run("measure indicators log.csv")


def test_the_options_on_reading_reach_the_reader(run, tmp_path):
    (tmp_path / "log.csv").write_text("when,value\n01/02/2024 10:01,50\n01/02/2024 10:02,50\n")
    options = "--time-column when --level-column value --weighting a --dates mdy --stamps end --offset -3"
    epoch = run(f"measure indicators log.csv {options} --utc-offset 0 --timezone Europe/Oslo --epoch 120").iloc[0]
    assert (epoch.start, epoch.laeq) == ("2024-01-02 11:00:00", 47)
    soundfile.write("a.wav", np.sqrt(2) * 0.1 * np.sin(np.arange(48_000) * np.pi / 8), 16_000)
    epoch = run("measure indicators a.wav --calibration a.wav --calibration-level 114 --start 2024-05-06T10:20").iloc[0]
    assert epoch.start == "2024-05-06 10:15:00" and epoch.laeq == pytest.approx(114, abs=0.1)


def test_a_log_beside_the_model_and_its_clusters(run, kotka, kotka_homes, tmp_path):
    as_log(passing_traffic(16 * 3600, np.random.default_rng(0))).to_parquet("$x^$.parquet")
    home = kotka_homes[:1]
    epochs = run(f"measure indicators $x^$.parquet --osm {kotka} --lat {home.lat[0]} --lon {home.lon[0]} --facade most")
    home.to_csv("home.csv", index=False)
    CliRunner().invoke(app, ["estimate", "home.csv", "--osm", str(kotka), "-o", "modelled.csv"])
    lden = pd.read_csv("out.compared.csv").set_index("indicator").loc["lden"]
    assert lden.modelled == pytest.approx(pd.read_csv("modelled.csv").lden_most[0], abs=0.006) and np.isnan(
        lden.measured
    )
    assert [column["name"] for column in json.loads((tmp_path / "out.csv.json").read_text())["columns"]] == list(epochs)
    assert len(run("measure cluster out.csv", "fit.csv")) == 64
    assert run("measure cluster out.csv --model fit.model.npz", "again.csv").cluster.notna().all()
    with pytest.raises(OutputError, match="overwritten"):
        run("measure indicators out.hours.csv")


def test_insulation_patterns_and_sounds(run, tmp_path):
    random = np.random.default_rng(0)
    as_log(street := passing_traffic(3600, random)).to_csv("street.csv", index=False)
    as_log(heard_indoors(street, household(3600, random), 16, (3, 3), random)[0]).to_csv("room.csv", index=False)
    assert run("measure insulation street.csv room.csv").attenuation_db[0] == pytest.approx(16, abs=1)
    write_network(tmp_path / "network.csv", days=14)
    fitted = run("measure pattern network.csv --patterns 2", "fit.csv")
    assert run("measure pattern network.csv --model fit.model.npz").pattern.tolist() == fitted.pattern.tolist()
    write_clips(tmp_path / "clips", each=10)
    run("measure sounds clips", "fit.csv")
    clips = run("measure sounds clips --model fit.model.npz")
    assert (clips.predicted_class == clips["class"]).all()


def test_from_results_to_a_land_use_map_and_a_graph(run, kotka, kotka_homes, tmp_path):
    kotka_homes[:70].to_csv("homes.csv", index=False)
    CliRunner().invoke(app, ["estimate", "homes.csv", "--osm", str(kotka), "-o", "results.csv"])
    results = pd.read_csv("results.csv")

    run(f"landuse fit results.csv --target lden_most --block 300 --osm {kotka}", "fit.csv")
    assert run(f"landuse predict homes.csv --model fit.model.npz --osm {kotka}").predicted.corr(results.lden_most) > 0.5
    run(f"landuse map --model fit.model.npz --resolution 100 --osm {kotka}", "map.tif")
    with rasterio.open("map.tif") as raster:
        assert np.nanmean(raster.read(1)) == pytest.approx(results.lden_most.mean(), abs=5)

    pd.DataFrame({"id": results.id, "sleep": -results.lnight_most}).to_csv("outcomes.csv", index=False)
    pairs = run("study correlate results.csv outcomes.csv", "pairs.csv").set_index("indicator")
    assert pairs.rho["lnight_most"] == -1 and pairs.significant["lnight_most"]
    assert CliRunner().invoke(app, ["study", "template", "sheets"]).exit_code == 0
    graph = "study graph sheets/indicators.csv sheets/relationships.csv --overlap pairs.overlap.csv"
    assert run(graph).evidence.sum() == 0
    with (tmp_path / "sheets/relationships.csv").open("a") as sheet:
        sheet.write("lnight_most,sleep,0.5,0.5,\n")
    assert run(f"{graph} --outcome sleep").indicator[0] == "lnight_most" and (tmp_path / "out.graphml").exists()
    assert isinstance(CliRunner().invoke(app, ["study", "template", "sheets"]).exception, OutputError)
