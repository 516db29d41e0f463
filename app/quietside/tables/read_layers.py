"""Formats with typed columns: GeoPackage, Shapefile and Parquet."""

import struct
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio

from quietside.support.errors import InputError
from quietside.tables import limits
from quietside.tables.columns import quoted, unique_names

# Without these, one null would turn a column of integer ids into floats and round the long ones.
_NULLABLE = {pa.bool_(): pd.BooleanDtype()} | {
    pa.from_numpy_dtype(name.lower()): pd.api.types.pandas_dtype(name)
    for name in ("Int8", "Int16", "Int32", "Int64", "UInt8", "UInt16", "UInt32", "UInt64")
}


def read_parquet(path: Path) -> pd.DataFrame:
    with pq.ParquetFile(path) as file:
        metadata = file.metadata
        limits.check_shape(metadata.num_rows, metadata.num_columns)
        size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        limits.check_size(size, "Uncompressed, the table")
        if b"geo" in (file.schema_arrow.metadata or {}):
            frame = gpd.read_parquet(path, to_pandas_kwargs={"types_mapper": _NULLABLE.get})
        else:
            frame = file.read().to_pandas(types_mapper=_NULLABLE.get)
    index_is_data = any(name is not None and name not in frame.columns for name in frame.index.names)
    return frame.reset_index(drop=not index_is_data)


def read_geopackage(path: Path) -> pd.DataFrame:
    _check_signature(path, b"SQLite format 3", "GeoPackage")
    layers = {name: shape for name, shape in pyogrio.list_layers(path) if name != "layer_styles"}
    names = [name for name, shape in layers.items() if shape] or list(layers)
    if len(names) != 1:
        raise InputError(f"The GeoPackage has {len(names)} layers ({quoted(names)}). Export one to a file of its own.")
    return _read_layer(path, names[0])


def read_shapefile(path: Path) -> pd.DataFrame:
    _check_signature(path, b"\x00\x00\x27\x0a", "Shapefile")
    parts = {file.suffix.lower(): file for file in path.parent.iterdir() if file.stem == path.stem}
    if missing := [suffix for suffix in (".shx", ".dbf") if suffix not in parts]:
        raise InputError(f"The Shapefile lacks its {' and '.join(missing)} file. Keep all its files together.")
    with path.open("rb") as shapes, parts[".dbf"].open("rb") as columns:
        (words,) = struct.unpack(">24xI", shapes.read(28).ljust(28, b"\xff"))
        records, start, length = struct.unpack("<4xIHH", columns.read(12).ljust(12, b"\xff"))
    if path.stat().st_size < 2 * words or parts[".dbf"].stat().st_size < start + records * length:
        raise InputError("The Shapefile is cut off. Copy or export it again.")  # GDAL would read a part, silently.
    limits.check_size(parts[".dbf"].stat().st_size)
    return _read_layer(path, None)


def _check_signature(path: Path, signature: bytes, name: str) -> None:
    """GDAL picks a driver by content, and some of its drivers open other files and addresses."""
    with path.open("rb") as file:
        if file.read(len(signature)) != signature:
            raise InputError(f"The file is not a {name}. Give it the suffix of its real format, or export it again.")


def _read_layer(path: Path, layer: str | None) -> pd.DataFrame:
    info = pyogrio.read_info(path, layer=layer, force_feature_count=True)
    limits.check_shape(info["features"], len(info["fields"]))
    own_key = info["fid_column"] not in ("", "fid")
    encoding = None if info["encoding"] == "UTF-8" else info["encoding"]
    _, table = pyogrio.read_arrow(path, layer=layer, return_fids=own_key, encoding=encoding)
    if info["geometry_type"] is None:
        return table.to_pandas(types_mapper=_NULLABLE.get)
    frame = table.remove_column(table.num_columns - 1).to_pandas(types_mapper=_NULLABLE.get)
    # Only this reader turns arcs, which cadastres use, into lines; only the one above keeps integers with nulls.
    shapes = pyogrio.read_dataframe(path, layer=layer, columns=[], on_invalid="ignore").geometry
    (geometry,) = unique_names(["geometry"], taken=frame.columns)
    return gpd.GeoDataFrame(frame.assign(**{geometry: shapes}), geometry=geometry, crs=shapes.crs)
