"""Formats with typed columns and geometry: GeoPackage, Shapefile, Parquet and GeoJSON."""

import json
import re
import struct
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pyogrio
import shapely
from pyproj import CRS

from quietside.support.errors import InputError
from quietside.tables import limits
from quietside.tables.columns import quoted, typed_column, unique_names
from quietside.tables.rows import decode
from quietside.tables.shapes import WGS84, parse_crs

# Without these, one null would turn a column of integer ids into floats and round the long ones.
_NULLABLE = {pa.bool_(): pd.BooleanDtype()} | {
    pa.from_numpy_dtype(name.lower()): pd.api.types.pandas_dtype(name)
    for name in ("Int8", "Int16", "Int32", "Int64", "UInt8", "UInt16", "UInt32", "UInt64")
}

_QUOTED_NUMBER = re.compile(r'"(-?\d[\d.eE+-]*)"')  # Scripts often leave coordinates as the text they were read from.


def read_parquet(path: Path) -> pd.DataFrame:
    with pq.ParquetFile(path) as file:
        metadata = file.metadata
        limits.check_shape(metadata.num_rows, metadata.num_columns)
        _check_decoded(path, metadata)
        if b"geo" in (file.schema_arrow.metadata or {}):
            frame = gpd.read_parquet(path, to_pandas_kwargs={"types_mapper": _NULLABLE.get})
        else:
            frame = file.read().to_pandas(types_mapper=_NULLABLE.get)
    index_is_data = any(name is not None and name not in frame.columns for name in frame.index.names)
    return frame.reset_index(drop=not index_is_data)


def _check_decoded(path: Path, metadata: pq.FileMetaData) -> None:
    """A repeated value is stored once, and takes memory in every row that has it."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
    widths = {column.path: max(8, column.length) for column in map(metadata.schema.column, range(metadata.num_columns))}
    size = sum(max(one.total_uncompressed_size, widths[one.path_in_schema] * one.num_values) for one in chunks)
    limits.check_unpacked(size, path)
    texts = [chunk for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"]
    by_prefix = {chunk.path_in_schema for chunk in texts if "DELTA_BYTE_ARRAY" in chunk.encodings}
    by_dictionary = {chunk.path_in_schema for chunk in texts if chunk.has_dictionary_page} - by_prefix
    with pq.ParquetFile(path, read_dictionary=sorted(by_dictionary)) as file:
        for name in by_dictionary | by_prefix:
            for batch in file.iter_batches(1024 if name in by_prefix else 65_536, columns=[name]):
                size += batch.nbytes if name in by_prefix else sum(map(_repeated_bytes, batch.columns))
                limits.check_unpacked(size, path)


def _repeated_bytes(cells: pa.Array) -> int:
    if isinstance(cells, pa.DictionaryArray):
        return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
    if isinstance(cells, pa.StructArray):
        return sum(map(_repeated_bytes, cells.flatten()))
    return _repeated_bytes(cells.values) if hasattr(cells, "values") else 0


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


def read_geojson(path: Path) -> gpd.GeoDataFrame:
    """Parsed as JSON, because GDAL would turn text into dates and drop or renumber ids."""
    try:
        document = json.loads(decode(path.read_bytes()))
    except json.JSONDecodeError as error:
        raise InputError(
            f"The file is not valid JSON at line {error.lineno}, column {error.colno}. Correct it or export it again."
        ) from None
    features = _features(document)
    properties = [feature.get("properties") or {} for feature in features]
    keys = dict.fromkeys(key for values in properties for key in values)
    limits.check_shape(len(features), len(keys))
    columns = {key: [values.get(key) for values in properties] for key in keys}
    ids = [feature.get("id") for feature in features]
    if ids != columns.get("id") and any(value is not None for value in ids):
        # Exporters fill the feature's id with a row number, so an id among the properties must come first.
        columns[unique_names(["feature_id"], taken=columns)[0]] = ids
    shapes = [_QUOTED_NUMBER.sub(r"\1", json.dumps(feature.get("geometry"))) for feature in features]
    (geometry,) = unique_names(["geometry"], taken=columns)
    frame = pd.DataFrame({key: typed_column(values) for key, values in columns.items()})
    frame[geometry] = shapely.from_geojson(np.array(shapes, dtype=object), on_invalid="ignore")
    return gpd.GeoDataFrame(frame, geometry=geometry, crs=_crs(document))


def _features(document: Any) -> list[dict[str, Any]]:
    if isinstance(document, dict):
        features = [document] if document.get("type") == "Feature" else document.get("features")
        if isinstance(features, list) and all(map(_is_feature, features)):
            return features
    raise InputError("The file is JSON but not a GeoJSON FeatureCollection. Export it as GeoJSON or CSV.")


def _is_feature(feature: Any) -> bool:
    return isinstance(feature, dict) and isinstance(feature.get("properties") or {}, dict)


def _crs(document: dict[str, Any]) -> CRS:
    """The system that files from before RFC 7946 may name."""
    match document.get("crs"):
        case None:
            return WGS84
        case {"properties": {"name": name}} | {"properties": {"code": name}} | name:
            return parse_crs(str(name))
