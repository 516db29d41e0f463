import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quietside.support.errors import InputError, LimitError
from quietside.tables import find_ids, find_receivers, limits, read_table

CLEAN = "id,name,lat,lon\n007,Rue de l'Église à Liège,50.633,5.580\nNA,Müller,53.35,-6.26\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "homes.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path)

    return read


def cells(frame):
    return frame.to_numpy(dtype=object, na_value=None).tolist()


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": 'id name  lat lon\n007 "Rue de l\'Église à Liège" 50.633 5.580\nNA Müller   53.35 -6.26\n',
    "spaces after commas": CLEAN.replace(",", ", "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no final newline": CLEAN.rstrip(),
    "end-of-file mark": CLEAN + "\x1a",
    "sep line": "sep=;\r\n" + EUROPEAN,
    "title": "Cohort, wave 2, homes, final, v3\nExported;2024-01-05\n\n" + EUROPEAN,
    "title with a quote": '"Homes" of the cohort\n' + CLEAN,
    "padded title": "Homes,,,\n,,,\n" + CLEAN,
    "comments": "# lat, lon in WGS 84\n# n = 2\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "trailing delimiter on the data": CLEAN.replace("0\n", "0,\n").replace("6\n", "6,\n"),
    "whole lines in quotes": "".join(f'"{line}"\n' for line in CLEAN.splitlines()),
    "margin": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    **{name: EUROPEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252", "mac-roman")},
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it(read, content):
    frame = read(content)
    receivers = find_receivers(frame)
    assert list(frame.columns) == ["id", "name", "lat", "lon"]
    assert find_ids(frame).tolist() == ["007", "NA"]
    assert frame["name"].tolist() == ["Rue de l'Église à Liège", "Müller"]
    assert (receivers.lat.tolist(), receivers.lon.tolist()) == ([50.633, 53.35], [5.58, -6.26])


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Łódź ulica Świętokrzyska", "cp1250"), ("Москва улица Ленина", "cp1251"), ("東京都新宿区", "cp932")],
)
def test_windows_code_pages(read, name, encoding):
    assert read(f"id,name\n1,{name}\n".encode(encoding))["name"][0] == name


def test_an_accent_far_down_a_file(read):
    assert read("id,name\n" + "1,Gent\n" * 50_000 + "2,Liège\n")["name"].iloc[-1] == "Liège"


def test_a_table_without_coordinates_under_a_title(read):
    frame = read("Counts 2024\n\nway;aadt;share\n12;900;0,1\n13;1200;0,25\n")
    assert frame.to_dict("list") == {"way": ["12", "13"], "aadt": ["900", "1200"], "share": ["0,1", "0,25"]}


def test_repeated_and_missing_headers_and_ragged_rows_lose_nothing(read):
    frame = read(",id,id,note\n1,a,a, x \n2,a\n3,b,c,d,e,f\n4,c,c,y\n")
    assert list(frame.columns) == ["unnamed_1", "id", "id__2", "note", "extra_cell_1", "extra_cell_2"]
    assert cells(frame)[:3] == [
        ["1", "a", "a", " x ", None, None],
        ["2", "a", None, None, None, None],
        ["3", "b", "c", "d", "e", "f"],
    ]


@pytest.mark.parametrize("row", ["B,Main St,51,06,3,71,", "B,Main St, 5,51.06,3.71,", "B,Main St, 5,51.06,3.71,moved"])
def test_an_unquoted_comma_never_gives_other_coordinates(read, row):
    receivers = find_receivers(read(f"id,address,lat,lon,note\nA,Kouter,51.1,3.7,\n{row}\nC,Dam,51.2,3.7,\n"))
    assert "more cells than the header" in receivers.problem[1]
    assert receivers.lat[[0, 2]].tolist() == [51.1, 51.2]


def test_row_names_without_a_header_cell_never_give_other_coordinates(read):
    receivers = find_receivers(read('"id" "lat" "lon"\n"1" 7 51.06 3.71\n"2" 8 51.07 3.72\n'))
    assert all("more cells than the header" in problem for problem in receivers.problem)


def test_a_remark_after_a_row_does_no_harm(read):
    assert find_receivers(read("lat,lon\n51.1,3.7\n51.2,3.7,moved\n")).lat.tolist() == [51.1, 51.2]


def test_rows_that_are_no_homes_are_kept_with_a_problem(read):
    receivers = find_receivers(read("id,lat,lon\n,deg,deg\nA,51.1,3.7\nB,51.2,3.7\nTotal,102.3,7.4\n"))
    assert [problem is None for problem in receivers.problem] == [False, True, True, False]


def test_a_stray_quote_does_not_swallow_rows(read):
    with pytest.raises(InputError, match="Line 4 has a quotation mark"):
        read('Homes\nid,lat,lon\nA,51.1,3.7\n"B,51.2,3.7\nC,51.3,3.7\n')


def test_a_long_outline(read):
    outline = "LINESTRING (" + "3.7 51.1, " * 20_000 + "3.7 51.2)"
    assert read(f'id,geometry\n1,"{outline}"\n')["geometry"][0] == outline


def test_a_header_alone_is_an_empty_table(read):
    assert len(find_receivers(read("id,lat,lon\n"))) == 0


@pytest.mark.parametrize(("content", "cause"), [("", "empty"), ("\n,,\n", "empty"), (bytes(range(256)), "text")])
def test_no_table(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS", "MAX_BYTES"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(LimitError):
        read(CLEAN)


@given(
    notes=st.lists(st.text(' ,;|\t"\n\rab0é=#', min_size=1), min_size=1, max_size=5), delimiter=st.sampled_from(",;\t|")
)
def test_any_text_comes_back_unchanged(tmp_path_factory, notes, delimiter):
    rows = [["01", note, "51.06", "3.71"] for note in notes]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([["id", "note", "lat", "lon"], *rows])
    path = tmp_path_factory.mktemp("text") / "homes.csv"
    path.write_bytes(text.getvalue().encode("utf-8-sig"))
    assert cells(read_table(path)) == rows


@pytest.mark.parametrize("header", ["address", "Home address"])
@pytest.mark.parametrize("lines", [["Main Street 5", "High Street 7"], ["Via, 5, Roma", "High Street 7, 123 Town"]])
def test_a_single_column_needs_no_quotes(read, header, lines):
    assert read("\n".join([header, *lines])).to_dict("list") == {header: lines}


def test_a_row_that_looks_like_a_header_is_kept(read):
    assert cells(read("type,street,number\nVia,Roma,5a\nRue,Haute,7\n")) == [
        ["Via", "Roma", "5a"],
        ["Rue", "Haute", "7"],
    ]


def test_a_second_header_does_not_drop_the_rows_above_it(read):
    assert read("id,lon,lat\n1,24.9,60.1\n2,24.9,60.2\nID,lon,lat\n3,24.8,60.2\n")["id"].tolist() == [
        "1",
        "2",
        "ID",
        "3",
    ]


def test_commas_in_a_title_and_in_addresses_do_not_outvote_the_header(read):
    frame = read("Export 2024, cohort A, wave 2\naddress;id\nMain St 1, 00100, Helsinki;a\nHigh St 2, 00100, Espoo;b\n")
    assert cells(frame) == [["Main St 1, 00100, Helsinki", "a"], ["High St 2, 00100, Espoo", "b"]]
