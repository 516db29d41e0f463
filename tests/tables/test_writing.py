import csv
import datetime
import json
import os
import signal
from contextlib import contextmanager

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely

from quietside.indicators.catalogue import Indicator
from quietside.support.errors import LimitError, OutputError
from quietside.tables import check_writable, find_receivers, limits, read_table, write_table
from quietside.tables.columns import join_result

SUFFIXES = [".csv", ".xlsx", ".parquet", ".gpkg", ".geojson"]
CREDIT = "© OpenStreetMap contributors, ODbL"
GHENT = shapely.Point(3.71, 51.06)


def write(frame, path):
    metadata = {"credit": CREDIT, "settings": {"window_db": np.float32(10), "unset": np.nan}}
    write_table(frame, path, metadata=metadata, columns=[Indicator("lden", "dB(A)", "Day-evening-night level")])
    return path


@pytest.fixture
def result():
    columns = {"status": ["ok", "invalid_input"], "lden": np.array([55.1, np.nan], dtype="float32")}
    return gpd.GeoDataFrame(columns, geometry=[GHENT, None], crs=4326)


def test_join_keeps_order_and_renames_clashes(result):
    frame = pd.DataFrame({"Status": ["a", "b"], "input_status": [1, 2], "geometry": ["x", "y"]}, index=[9, 9])
    joined = join_result(frame, result)
    assert list(joined.columns) == ["input_Status__2", "input_status", "input_geometry", "status", "lden", "geometry"]
    assert joined.iloc[:, :4].to_numpy().tolist() == [["a", 1, "x", "ok"], ["b", 2, "y", "invalid_input"]]
    assert joined.index.tolist() == [9, 9] and joined.crs == 4326
    assert list(frame.columns) == ["Status", "input_status", "geometry"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_round_trip(tmp_path, result, suffix):
    frame = pd.DataFrame({"id": ["007", "NA"], "lat": ["53.35", None], "lon": ["-6.26", "Liège"], "fid": ["a", "a"]})
    back = read_table(write(join_result(frame, result), tmp_path / f"out{suffix}"))
    pd.testing.assert_frame_equal(pd.DataFrame(back[frame.columns]), frame)
    assert str(back["lden"].to_numpy()[0]) == "55.1" and pd.isna(back["lden"][1])
    if suffix in (".csv", ".xlsx"):
        assert list(back.columns) == [*frame.columns, "status", "lden"]
    else:
        assert back.geometry.tolist() == [GHENT, None] and back.crs == 4326
    assert {file.name for file in tmp_path.iterdir()} - {"out.csv.json"} == {f"out{suffix}"}


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("rows", [0, 2])
def test_the_credit_goes_with_every_file(tmp_path, result, suffix, rows):
    path = write(result[:rows], tmp_path / f"out{suffix}")
    if suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        assert ("credit", CREDIT) in book["metadata"].values
        assert ("lden", "dB(A)", "Day-evening-night level") in book["dictionary"].values
        return
    description = {
        ".csv": lambda: json.loads((tmp_path / "out.csv.json").read_bytes()),
        ".parquet": lambda: json.loads(pq.read_schema(path).metadata[b"quietside"]),
        ".gpkg": lambda: json.loads(pyogrio.read_info(path)["layer_metadata"]["quietside"]),
        ".geojson": lambda: json.loads(path.read_bytes())["quietside"],
    }[suffix]()
    assert description["metadata"] == {"credit": CREDIT, "settings": {"window_db": 10, "unset": None}}
    assert description["columns"][0]["unit"] == "dB(A)"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_text_column_called_geometry_survives(tmp_path, result, suffix):
    frame = result.rename_geometry("ours").assign(geometry=["Point (3.71 51.06)", "?"], geom=["a", "b"])
    back = read_table(write(frame, tmp_path / f"out{suffix}"))
    assert back["geometry"].tolist() == ["Point (3.71 51.06)", "?"] and back["geom"].tolist() == ["a", "b"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_location_of_a_spatial_input_survives(tmp_path, result, suffix):
    frame = gpd.GeoDataFrame(geometry=[shapely.Point(104_000, 194_000), shapely.Point(1, 2)], crs=31370)
    back = read_table(write(join_result(frame, result), tmp_path / f"out{suffix}"))
    assert back["input_geometry"].tolist() == ["SRID=31370;POINT (104000 194000)", "SRID=31370;POINT (1 2)"]
    assert find_receivers(back).lat[0] == 51.06


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_roads_keep_their_lines_in_wgs84(tmp_path, suffix):
    line = shapely.LineString([(3.71, 51.06), (3.72, 51.07)])
    roads = gpd.GeoDataFrame({"aadt": [900]}, geometry=[line], crs=4326).to_crs(3857)
    shape = read_table(write(roads, tmp_path / f"roads{suffix}"))["geometry"][0]
    assert line.equals_exact(shapely.from_wkt(str(shape)), 1e-9)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_plain_table_in_chunks(tmp_path, suffix):
    chunks = (pd.DataFrame({"id": [name] * 2, "hour": [0, 1]}, dtype=object) for name in (None, "007"))
    back = read_table(write(chunks, tmp_path / f"hourly{suffix}"))
    assert back["id"].fillna("").tolist() == ["", "", "007", "007"]
    assert back["hour"].astype(int).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_awkward_columns(tmp_path, result, suffix):
    frame = result.assign(
        id=pd.array([2**53 + 1, None]),
        ID=["007", 8],
        born=[datetime.date(2015, 3, 14), datetime.date(1899, 1, 1)],
        seen=pd.to_datetime(["2020-01-01 10:30", None], utc=True),
        tags=[{"a": 1}, None],
        flags=[["near_data_edge"], []],
        group=pd.Categorical(["b", None]),
        moved=pd.array([True, None]),
        ratio=[np.inf, 1.5],
        nothing=None,
    )
    first = read_table(write(frame, tmp_path / f"out{suffix}")).iloc[0].rename({"ID__2": "ID"})
    expected = {"id": "9007199254740993", "ID": "007", "born": "2015-03-14", "tags": '{"a": 1}', "group": "b"}
    assert {name: str(first[name]) for name in expected} == expected
    assert pd.Timestamp(first["seen"]) == frame["seen"][0] and "near_data_edge" in first["flags"]
    assert pd.isna(first["nothing"])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_column_without_a_name_and_geometry_alone(tmp_path, result, suffix):
    path = tmp_path / f"out{suffix}"
    assert read_table(write(result.assign(**{"": ["a", "b"]}), path))["unnamed_3"].tolist() == ["a", "b"]
    assert find_receivers(read_table(write(result[["geometry"]], path))).lat[0] == 51.06


def test_geojson_follows_rfc_7946(tmp_path, result):
    result.loc[0, "geometry"] = shapely.box(3, 51, 4, 52, ccw=False)
    result.loc[1, "geometry"] = shapely.Point(np.nan, np.nan)
    document = json.loads(write(result, tmp_path / "out.geojson").read_bytes(), parse_constant=pytest.fail)
    drawn, failed = document["features"]
    assert "crs" not in document and shapely.geometry.shape(drawn["geometry"]).exterior.is_ccw
    assert failed == {"type": "Feature", "geometry": None, "properties": {"status": "invalid_input", "lden": None}}


FORMULAS = ["=1+1", "+A1", "-1+1", "@SUM(A1)", "\t=1", "-A1", "{=1}"]
HARMLESS = ["-6.26", "-6,26", "+4", "-1e-05", "-", "-6°15'", "a=b"]


def test_no_formula_in_csv(tmp_path):
    path = write(pd.DataFrame({"=name": FORMULAS[:-1] + HARMLESS, "n": -1.5}), tmp_path / "out.csv")
    with path.open(encoding="utf-8-sig", newline="") as file:
        names, numbers = zip(*csv.reader(file), strict=True)
    assert list(names) == ["'=name", *(f"'{cell}" for cell in FORMULAS[:-1]), *HARMLESS]
    assert set(numbers) == {"n", "-1.5"}


def test_no_formula_in_excel(tmp_path):
    path = write(pd.DataFrame({"=name": FORMULAS + HARMLESS}), tmp_path / "out.xlsx")
    column = openpyxl.load_workbook(path)["results"]["A"]
    assert [(cell.value, cell.data_type) for cell in column] == [(c, "s") for c in ["=name", *FORMULAS, *HARMLESS]]


def test_excel_limits(tmp_path, monkeypatch):
    path = tmp_path / "out.xlsx"
    check_writable(path, rows=1_048_575)
    with pytest.raises(LimitError, match="1,048,575 rows"):
        check_writable(path, rows=1_048_576)
    with pytest.raises(LimitError, match="'note'"):
        write(pd.DataFrame({"note": ["x" * 40_000]}), path)
    monkeypatch.setattr(limits, "MAX_EXCEL_ROWS", 3)
    with pytest.raises(LimitError):
        write([pd.DataFrame({"hour": [0, 1]})] * 2, path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "cause"), [("out.shp", "suffix"), ("missing/out.csv", "does not exist"), ("", "is a folder")]
)
def test_unwritable_paths(tmp_path, name, cause):
    with pytest.raises(OutputError, match=cause):
        check_writable(tmp_path / name)


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="needs a user whom permissions bind")
def test_no_permission(tmp_path):
    tmp_path.chmod(0o500)
    with pytest.raises(OutputError, match="permission"):
        check_writable(tmp_path / "out.csv")


@pytest.mark.skipif(os.name != "posix", reason="POSIX modes")
def test_a_private_file_stays_private(tmp_path, result):
    path = write(result, tmp_path / "out.csv")
    path.chmod(0o600)
    assert write(result, path).stat().st_mode & 0o777 == 0o600


@contextmanager
def files_limited_to(size):
    resource = pytest.importorskip("resource")
    before, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("share", [0.1, 0.8, 0.98])
def test_a_full_disk_leaves_the_older_file(tmp_path, suffix, share):
    values = np.random.default_rng(0).uniform(size=2000)
    frame = gpd.GeoDataFrame({"lden": values}, geometry=shapely.points(values, values), crs=4326)
    path = write(frame, tmp_path / f"out{suffix}")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(OutputError, match="cannot be written"), files_limited_to(int(share * len(before[path]))):
        write(frame, path)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
