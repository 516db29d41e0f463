"""A frame made ready for the writers: typed columns, and our geometry apart from them in WGS 84."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from quietside.support.arrays import Objects
from quietside.tables.columns import unique_names, with_unique_names
from quietside.tables.shapes import WGS84


@dataclass(frozen=True)
class Description:
    """What goes with a table: its settings and credits, and (name, unit, meaning) for its columns."""

    metadata: Mapping[str, Any]
    dictionary: Sequence[tuple[str, str, str]]

    def as_json(self) -> dict[str, Any]:
        columns = [{"name": name, "unit": unit, "meaning": meaning} for name, unit, meaning in self.dictionary]
        return {"metadata": dict(self.metadata), "columns": columns}

    def metadata_as_text(self) -> dict[str, str]:
        return {key: value if isinstance(value, str) else to_json(value) for key, value in self.metadata.items()}


@dataclass(frozen=True)
class OutputChunk:
    """Consecutive rows of a table."""

    table: pa.Table
    shapes: Objects | None

    def free_name(self, name: str) -> str:
        return unique_names([name], taken=self.table.column_names, key=str.casefold)[0]

    def with_columns(self, **columns: pa.Array) -> pa.Table:
        names = [*self.table.column_names, *map(self.free_name, columns)]
        return pa.table([*self.table.columns, *columns.values()], names=names)


def to_chunk(frame: pd.DataFrame) -> OutputChunk:
    shapes = None
    if isinstance(frame, gpd.GeoDataFrame) and frame.active_geometry_name in frame.columns:
        geometry = frame.geometry.to_crs(WGS84) if frame.crs else frame.geometry
        placed = np.isfinite(geometry.bounds.to_numpy()).all(axis=1)
        shapes = geometry.where(placed).to_numpy()
        frame = pd.DataFrame(frame).drop(columns=geometry.name)
    return OutputChunk(pa.table({name: _to_arrow(cells) for name, cells in with_unique_names(frame).items()}), shapes)


def to_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(_jsonable(value), ensure_ascii=False, allow_nan=False, indent=indent)


def to_wkt(shapes: Objects) -> pa.Array:
    return pa.array(shapely.to_wkt(shapes, rounding_precision=-1), pa.large_string())


def flattened(table: pa.Table, *, keep_dates: bool = False) -> pa.Table:
    """For formats with few types: only booleans, finite numbers and text remain."""
    return pa.table({name: _flattened(table[name], keep_dates) for name in table.column_names})


def _flattened(column: pa.ChunkedArray, keep_dates: bool) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_floating(kind):
        if kind != pa.float64():  # Through text, so that 55.1 does not become 55.099998.
            column = column.cast(pa.string()).cast(pa.float64())
        return pc.if_else(pc.is_finite(column), column, None)
    is_date = pa.types.is_date(kind) or (pa.types.is_timestamp(kind) and kind.tz is None)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or kind == pa.large_string() or (keep_dates and is_date):
        return column
    return pa.chunked_array([_as_text(column.to_pylist())])


def _to_arrow(cells: pd.Series) -> pa.Array:
    if isinstance(cells.dtype, gpd.array.GeometryDtype):  # The user's own, which stays in its own system.
        crs = cells.array.crs
        code = crs.to_epsg() if crs else None
        prefix = f"SRID={code};" if code and code != WGS84.to_epsg() else ""
        return _as_text([wkt and prefix + wkt for wkt in to_wkt(cells.to_numpy()).to_pylist()])
    try:
        column = pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        column = None
    if column is None or (cells.dtype == object and _is_mixed(cells)):
        return _as_text(cells.astype(object).where(cells.notna(), None).tolist())
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return column.cast(pa.large_string()) if column.type in (pa.null(), pa.string()) else column


def _is_mixed(cells: pd.Series) -> bool:
    """Arrow would force such cells into one type: times would lose their hour, and dicts gain each other's keys."""
    types = set(map(type, cells.dropna()))
    return dict in types or (len(types) > 1 and not types <= {int, float})


def _as_text(values: list[Any]) -> pa.Array:
    return pa.array([None if value is None else _text(value) for value in values], pa.large_string())


def _text(value: Any) -> str:
    if isinstance(value, list | dict | np.ndarray):
        return to_json(value)
    return value.hex() if isinstance(value, bytes) else str(value)


def _jsonable(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else _text(value)
