"""Small files like those in the public bug reports of similar tools, each with its right value."""

import gzip
import shutil
from pathlib import Path

import pandas as pd
import pytest
from pyproj import Transformer

import quietside
from quietside.osm.extract_store import ExtractStore
from quietside.osm.grid import Cell
from quietside.support.errors import ExtractError, InputError
from quietside.tables import find_receivers, read_table
from quietside.tables.notes import notes_on_homes
from quietside.tables.user_data import read_overrides

FAULTS = Path(__file__).parents[1] / "faults"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def estimate(name, homes=None, **options):
    homes = FAULTS / name / "homes.csv" if homes is None else homes
    return quietside.estimate(homes, **{"osm": FAULTS / name / "map.osm", "progress": False} | options)


@pytest.mark.parametrize(
    "name", [path.parent.name for path in sorted(FAULTS.glob("*/homes.csv")) if b"expected_" in path.read_bytes()]
)
def test_addresses_in_each_countrys_habits(name):
    found = estimate(name)
    assert found.building_id.tolist() == found.expected_building.tolist()


@pytest.mark.parametrize("name", ["house_number_addition", "rep", "ext", "Bokstav", "esponente", "huisnr_toev"])
def test_a_suffix_in_a_column_of_its_own(name):
    homes = read_table(FAULTS / "suffix-column-ignored/homes.csv").rename(columns={"house_number_addition": name})
    found = estimate("suffix-column-ignored", homes)
    assert found.building_id[0] == "way/9" and not found.attrs["quietside"]["warnings"]


def test_columns_that_look_as_if_they_counted_are_named():
    columns = ["id", "street", "house_number", "mention", "town", "Floor", "window", "year", "birth_year", "asthma"]
    notes = " ".join(notes_on_homes(pd.DataFrame(columns=columns)))
    assert [name for name in columns if f"'{name}'" in notes] == ["mention", "Floor", "window", "year"]
    assert notes_on_homes(pd.DataFrame(columns=["lat", "lon", "receiver_floor", "receiver_height_m"])) == []


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_blank_lines_between_rows_are_named(tmp_path, suffix):
    cells = pd.DataFrame([None, "address", "Main St 1", None, "Main St 2", None, None, "Main St 3", None])
    path = tmp_path / f"homes.{suffix}"
    getattr(cells, "to_csv" if suffix == "csv" else "to_excel")(path, index=False, header=False)
    (note,) = notes_on_homes(table := read_table(path))
    assert len(table) == 3 and "skipped: 4, 6, 7." in note


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("coordinates", "50.0001799, 8.0"),
        ("coordinates", "[8.0,50.0001799]"),
        ("Koordinaten", "50,0001799; 8,0"),
        ("GPS", "50°00'00.648\"N 8°00'00.0\"E"),
        ("lat/lon", "(50.0001799 8)"),
        ("lon_lat", "8.0 50.0001799"),
    ],
)
def test_both_coordinates_in_one_cell(name, cell):
    found = estimate("coordinates-in-one-cell", pd.DataFrame({name: [cell, "", "unknown"]}))
    assert found.building_id[0] == "way/6" and found.status.tolist() == ["ok", "invalid_input", "invalid_input"]


def test_x_may_be_the_northing_where_the_system_says_so(sketch):
    town = sketch(Cell.at(21.01, 52.23)).way((-800, 0), (800, 0), highway="primary").house(0, 10).framed()
    east, north = Transformer.from_crs(4326, 2180, always_xy=True).transform(*town.cell.to_degrees(4.0, 14.0))

    def status(osm, **columns):
        return quietside.estimate(pd.DataFrame([columns]), crs="EPSG:2180", osm=osm, progress=False).status[0]

    assert status(town.write(), x=north, y=east) == status(town.write(), x=east, y=north) == "ok"
    assert status(None, easting=east, northing=north) == "no_data"
    with pytest.raises(InputError, match="easting and northing"):
        status(None, x=north, y=east)


def test_counts_with_thousands_and_numbers_with_units():
    def read(**columns):
        return read_overrides(pd.DataFrame([{"osm_id": "5", **columns}]), None)

    saved = read_overrides(FAULTS / "traffic-thousands-and-percent/traffic.csv", None)
    assert saved.traffic.iloc[0][["aadt", "heavy_share"]].tolist() == [12500, 0.2]
    other = read(aadt="12.500", heavy_share="20 %", speed_kmh="30 km/h", Quelle="count")
    assert other.traffic.iloc[0][["aadt", "heavy_share", "speed_kmh"]].tolist() == [12500, 0.2, 30]
    assert other.notes == ("Not used in your own traffic: 'Quelle'.",) and not saved.notes
    for refused in (
        {"heavy_percent": 0.2},
        {"speed_kmh": "30 mph"},
        {"vitesse": 30},
        {"ratio_PL": 1},
        {"SV_Anteil": 1},
    ):
        with pytest.raises(InputError, match=next(iter(refused))):
            read(aadt=100, **refused)
    homes = pd.DataFrame({"lat": 50.0001799, "lon": 8.0, "receiver_height_m": ["1.5 m", "1,5m", "5 ft"]})
    assert estimate("coordinates-in-one-cell", homes).status.tolist() == ["ok", "ok", "invalid_input"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("osm_id,aadt\n1,12,500\n2,500\n3,500", "more cells"),
        ("osm_id,AADT (x1000)\n1,12", "unit"),
        ("osm_id,aadt,speed_kmh (mph)\n1,500,30", "unit"),
        ("osm_id,aadt,direction\n1,500,N\n1,500,S", "Add directions together"),
    ],
)
def test_traffic_that_would_be_misread_is_refused(tmp_path, text, cause):
    (path := tmp_path / "traffic.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_overrides(path, None)


def test_a_dutch_register_and_a_french_one():
    dutch = pd.DataFrame({"postcode": ["1012CE"], "town": "Amsterdam", "number": 20, "toevoeging": 1})
    french = pd.DataFrame({"id": [1], "numero": 12, "rep": "bis", "nom_voie": "Rue Haute", "nom_commune": "Nancy"})
    assert [find_receivers(table).address[0][:3] for table in (dutch, french)] == [
        ("20/1", "1012CE", "Amsterdam"),
        ("Rue Haute 12 bis", "", "Nancy"),
    ]


def test_what_josm_has_deleted_is_gone():
    assert estimate("josm-deleted-address").building_id[0] == "way/7"


def test_refusals_name_the_cause(tmp_path):
    with pytest.raises(InputError, match="web page or plain text"):
        read_table(FAULTS / "html-named-xls/homes.xls")
    with pytest.raises(ExtractError, match="out geom"):
        estimate("overpass-out-geom")
    plain = FAULTS / "overpass-remark-in-file/map.osm"
    (packed := tmp_path / "map.osm.gz").write_bytes(gzip.compress(plain.read_bytes()))
    for path in (plain, packed):
        with pytest.raises(ExtractError, match="query failed"):
            ExtractStore(tmp_path).add(path)


def test_a_broken_off_answer_that_was_added_earlier_opens_and_answers_nothing(tmp_path):
    (tmp_path / "extracts").mkdir()
    shutil.copy(FAULTS / "overpass-remark-in-file/map.osm", tmp_path / "extracts")
    assert estimate("overpass-remark-in-file", osm=None, data_dir=tmp_path).status[0] == "no_data"
    ExtractStore(tmp_path).remove("map")


def test_a_stray_nul_costs_no_row(tmp_path):
    (path := tmp_path / "homes.csv").write_text("lat,lon,note\n" + "60.1,24.9,a quiet house\n" * 100 + "60,25,a\0b\n")
    assert len(read_table(path)) == 101
