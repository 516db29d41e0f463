import numpy as np
import pandas as pd
import pytest

from quietside.support.errors import InputError
from quietside.tables.variables import MissingCodes, suspects

SCALE, NORMAL = list(range(1, 6)), np.random.default_rng(0).normal(size=50).round(1).tolist()


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        *((SCALE, codes) for codes in ([9], [8, 9], [7, 8, 9], [97, 99], [777, 999], [-1], [-3, -1], [-9, 9999])),
        ([1, 2], [7, 9]),
        ([0, 1], [9]),
        ([0, 1], [-9]),
        (range(11), [88, 99]),
        (range(10), [99]),
        (range(40, 75), [0]),
        (NORMAL, [-99]),
        *(
            (values, [])
            for values in (range(10), range(11), range(-3, 4), range(100), range(6, 10), NORMAL, [0, 1], [0])
        ),
    ],
)
def test_codes_are_told_from_values(values, codes):
    assert suspects(np.array([*values, *codes] * 10, float)) == codes


def test_a_code_of_one_column_is_a_value_in_another():
    table = pd.DataFrame(
        {"asthma": [1, 2, 9, 1] * 5, "sleep": [8, 9, 10, 11] * 5, "score": [1, 2, 3, -99] * 5}, dtype=float
    )
    for text, cause in ((None, "asthma=9,score=-99"), ("-99", "=asthma=9\\."), ("9,-99", "values of 'sleep'")):
        with pytest.raises(InputError, match=cause):
            MissingCodes(text).blank(table)
    for text in ("Asthma=9,-99", "9,-99,sl*=none"):
        assert MissingCodes(text).blank(table).count().tolist() == [15, 20, 15]
    assert MissingCodes("none").blank(table).equals(table)
