import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from quietside.support.errors import InputError
from quietside.tables.columns import find_column, matching_columns, unique_names
from quietside.tables.numbers import parse_numbers

NAN = np.nan


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["51.06", " -3,71 ", "+4", "1e3", "5,1E+01", ".5", "7."], [51.06, -3.71, 4, 1000, 51, 0.5, 7]),
        (["12 500", "12\u00a0500,5", "1'234.5", "1,234,567", "1.234,5"], [12500, 12500.5, 1234.5, 1234567, 1234.5]),
        (["\u22126.26", "6.26-", "'-6.26", "\uff15\uff11\uff0e\uff15"], [-6.26, -6.26, -6.26, 51.5]),
        (["12.500", "950,5"], [12500, 950.5]),
        (["12.500", "950.5"], [12.5, 950.5]),
        (["12,500", "1,200,000"], [12500, 1200000]),
        (["0,125", "1234.567"], [0.125, 1234.567]),
        (["", None, "NA", "n/a", "NaN", ".", " "], [NAN] * 7),
        ([4.125, "7", None], [4.125, 7, NAN]),
        ([], []),
    ],
)
def test_spellings(cells, expected):
    values, unreadable = parse_numbers(pd.Series(cells))
    assert_array_equal(values, expected)
    assert not unreadable.any()


@pytest.mark.parametrize("cell", ["ca. 5", "inf", "1e999", "1,2,3", "5 6", "(6.26)", "10²", "#REF!", True, np.inf])
def test_what_is_no_number_is_unreadable(cell):
    values, unreadable = parse_numbers(pd.Series([cell]))
    assert np.isnan(values[0]) and unreadable[0]


@pytest.mark.parametrize("cell", ["12.500", "12,500"])
def test_thousands_or_decimals_are_not_guessed(cell):
    assert parse_numbers(pd.Series([cell, "900"])).unreadable.tolist() == [True, False]
    assert parse_numbers(pd.Series([cell, "900"]), thousands=False).values.tolist() == [12.5, 900]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)), st.sampled_from(".,"))
def test_printed_floats_come_back_exactly(numbers, mark):
    cells = pd.Series([repr(number).replace(".", mark) for number in numbers], dtype="str")
    assert parse_numbers(cells, thousands=False).values.tolist() == numbers


@given(st.lists(st.text()))
def test_any_text_is_a_number_empty_or_unreadable(cells):
    values, unreadable = parse_numbers(pd.Series(cells, dtype=object))
    assert np.isnan(values[unreadable]).all() and not np.isinf(values).any()


def test_headers_match_however_they_are_spelled():
    headers = ["Heavy Share (%)", "heavyShare", " HEAVY-SHARE ", "heavy_share__2", "heavy_share_2019"]
    assert matching_columns(headers, ["heavy_share"]) == headers[:4]


def test_rival_columns_must_agree():
    assert find_column(pd.DataFrame({"AADT": [1], "dtv": [1]}), ["aadt", "dtv"]).name == "AADT"
    assert find_column(pd.DataFrame({"other": [1]}), ["aadt"]) is None
    with pytest.raises(InputError, match="'AADT', 'dtv'"):
        find_column(pd.DataFrame({"AADT": [1], "dtv": [2]}), ["aadt", "dtv"])


@given(st.lists(st.sampled_from(["a", "A", "a__2", "a__3", "b"])))
def test_unique_names_keep_every_first_occurrence(names):
    unique = unique_names(names)
    assert len(set(unique)) == len(names)
    assert all(unique[names.index(name)] == name for name in names)
