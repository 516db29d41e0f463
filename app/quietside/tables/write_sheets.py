"""The formats that people open in a spreadsheet: CSV and Excel."""

import codecs
import datetime
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import shapely
from xlsxwriter import Workbook  # type: ignore[import-untyped]
from xlsxwriter.exceptions import FileCreateError  # type: ignore[import-untyped]

from quietside.support.errors import LimitError
from quietside.tables import limits
from quietside.tables.export import Description, OutputChunk, flattened, to_json, to_wkt
from quietside.tables.location_columns import location_columns

_FORMULA = r"^\s*[=@]|^\s*[+-]\s*\S"
_SIGNED_NUMBER = r"^\s*[+-][0-9.,][0-9., ]*([eE][+-]?[0-9]+|[°º][0-9., '\"]*)?\s*$"
_EXCEL_EXACT_BELOW = 10**15
_EXCEL_FIRST_YEAR = 1901  # Its calendar is wrong in 1900 and has nothing earlier.


def write_csv(batches: Iterator[OutputChunk], path: Path, description: Description) -> None:
    with path.open("wb") as file:
        file.write(codecs.BOM_UTF8)  # Excel reads UTF-8 only with this mark.
        for position, table in enumerate(map(flattened, _with_location(batches))):
            columns = [_defused(column) if column.type == pa.large_string() else column for column in table.columns]
            names = _defused(pa.array(table.column_names, pa.large_string())).to_pylist()
            options = pyarrow.csv.WriteOptions(include_header=position == 0)
            pyarrow.csv.write_csv(pa.table(columns, names=names), file, options)
    path.with_name(f"{path.name}.json").write_text(to_json(description.as_json(), indent=2) + "\n", encoding="utf-8")


def write_excel(batches: Iterator[OutputChunk], path: Path, description: Description) -> None:
    workbook = Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True})
    tables = (flattened(table, keep_dates=True) for table in _with_location(batches))
    first = next(tables)
    rows = (row for table in chain([first], tables) for row in zip(*table.to_pydict().values(), strict=True))
    try:
        _add_sheet(workbook, "results", first.column_names, rows)
        _add_sheet(workbook, "dictionary", ("name", "unit", "meaning"), description.dictionary)
        _add_sheet(workbook, "metadata", ("key", "value"), description.metadata_as_text().items())
        workbook.close()
    except FileCreateError as error:
        raise error.args[0] from None
    finally:
        for sheet in workbook.worksheets():  # Each holds a temporary file open until the workbook is complete.
            sheet.row_data_fh.close()


def _with_location(batches: Iterator[OutputChunk]) -> Iterator[pa.Table]:
    """Our points become lon and lat, unless the user's columns hold a location already. Other shapes become WKT."""
    first = next(batches)
    points = first.shapes is not None and (shapely.get_type_id(first.shapes) <= shapely.GeometryType.POINT).all()
    located = location_columns(first.table.column_names) is not None
    for batch in chain([first], batches):
        if batch.shapes is None or (points and located):
            yield batch.table
        elif points:
            lon, lat = (pa.array(axis(batch.shapes), from_pandas=True) for axis in (shapely.get_x, shapely.get_y))
            yield batch.with_columns(lon=lon, lat=lat)
        else:
            yield batch.with_columns(geometry=to_wkt(batch.shapes))


def _defused(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """A leading apostrophe keeps a spreadsheet from running the cell."""
    runs = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _SIGNED_NUMBER))
    return pc.if_else(runs, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def _add_sheet(workbook: Workbook, name: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    sheet = workbook.add_worksheet(name)
    sheet.freeze_panes(1, 0)
    sheet.set_row(0, None, workbook.add_format({"bold": True}))
    sheet.set_column(0, len(header) - 1, 18)
    day, moment = (workbook.add_format({"num_format": form}) for form in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"))
    for row, cells in enumerate(chain([header], rows)):
        limits.check_excel_rows(row)
        for column, cell in enumerate(cells):
            if isinstance(cell, bool):
                sheet.write_boolean(row, column, cell)
            elif isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < _EXCEL_EXACT_BELOW):
                sheet.write_number(row, column, cell)
            elif isinstance(cell, datetime.date) and cell.year >= _EXCEL_FIRST_YEAR:
                sheet.write_datetime(row, column, cell, moment if isinstance(cell, datetime.datetime) else day)
            elif cell is not None:
                if len(text := str(cell)) > limits.MAX_EXCEL_CHARACTERS:
                    raise LimitError(
                        f"A cell in '{header[column]}' has more than the {limits.MAX_EXCEL_CHARACTERS:,} characters "
                        "that Excel holds. Write .csv or .parquet instead."
                    )
                sheet.write_string(row, column, text)  # Never a formula, whatever it starts with.
