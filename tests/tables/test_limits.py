"""Small files that would unfold into gigabytes."""

import gzip
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from quietside.support.errors import LimitError
from quietside.tables import read_table


def wide_text(path):
    path.write_text("title\n" + ",".join("a" * 100_000))


def shared_string(path):
    with xlsxwriter.Workbook(path) as workbook:
        workbook.add_worksheet().write_column(0, 0, ["address"] + ["x" * 30_000] * 10_000)


def repeated_rows(path):
    cell = f'<table:table-cell office:value-type="string"><text:p>{"x" * 3000}</text:p></table:table-cell>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(
            "content.xml", f'<table:table-row table:number-rows-repeated="900000">{cell}</table:table-row>'
        )


def dictionary(path):
    cells = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["x" * 30_000])
    pq.write_table(pa.table({"address": cells}), path, store_schema=False)


def prefixes(path):
    table = pa.table({"address": pa.chunked_array([["x" * 10_000] * 1000] * 20)})
    pq.write_table(table, path, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")


def packed(path):
    path.write_bytes(gzip.compress(b"x" * 200_000_000, 6))


@pytest.mark.parametrize(
    ("write", "suffix"),
    [
        (wide_text, "csv"),
        (shared_string, "xlsx"),
        (repeated_rows, "ods"),
        (dictionary, "parquet"),
        (prefixes, "parquet"),
        (packed, "csv.gz"),
    ],
)
def test_the_unfolded_size_counts(tmp_path, write, suffix):
    write(path := tmp_path / f"homes.{suffix}")
    with pytest.raises(LimitError):
        read_table(path)
