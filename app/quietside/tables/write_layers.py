"""The formats that hold geometry: GeoParquet, GeoPackage and GeoJSON."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from quietside.tables.columns import unique_names
from quietside.tables.export import Description, OutputChunk, flattened, to_json
from quietside.tables.shapes import WGS84

_METADATA_KEY = "quietside"


def write_parquet(batches: Iterator[OutputChunk], path: Path, description: Description) -> None:
    first = next(batches)
    geometry = first.free_name("geometry")
    metadata = {_METADATA_KEY: to_json(description.as_json())}
    if first.shapes is not None:
        column = {"encoding": "WKB", "geometry_types": [], "crs": WGS84.to_json_dict()}
        metadata["geo"] = to_json({"version": "1.1.0", "primary_column": geometry, "columns": {geometry: column}})
    schema = _with_wkb(first, geometry).schema.with_metadata(metadata)
    with path.open("wb") as file, pq.ParquetWriter(file, schema) as writer:
        for batch in chain([first], batches):
            writer.write_table(_with_wkb(batch, geometry).cast(schema))


def write_geopackage(batches: Iterator[OutputChunk], path: Path, description: Description) -> None:
    flat = [OutputChunk(flattened(batch.table, keep_dates=True), batch.shapes) for batch in batches]
    first = flat[0]
    geometry = first.free_name("geom")
    table = pa.concat_tables((_with_wkb(batch, geometry) for batch in flat), promote_options="permissive")
    kinds = {shape.geom_type for batch in flat if batch.shapes is not None for shape in batch.shapes if shape}
    spatial = {"geometry_name": geometry, "geometry_type": kinds.pop() if len(kinds) == 1 else "Unknown"}
    try:
        pyogrio.write_arrow(
            table.rename_columns(unique_names(table.column_names, key=str.casefold)),  # SQLite ignores case.
            path,
            layer="results",
            driver="GPKG",
            layer_options={"FID": first.free_name("fid"), "GEOMETRY_NAME": geometry},
            layer_metadata={_METADATA_KEY: to_json(description.as_json())},
            **({} if first.shapes is None else {**spatial, "crs": WGS84.to_string()}),
        )
        # GDAL writes the index and the metadata on closing, and does not report a failure there.
        info = pyogrio.read_info(path, force_feature_count=True)
    except (DataLayerError, DataSourceError) as error:
        raise OSError("the GeoPackage could not be completed; the disk may be full") from error
    indexed = first.shapes is None or info["capabilities"]["fast_spatial_filter"]
    if info["features"] != table.num_rows or not info["layer_metadata"] or not indexed:
        raise OSError("the GeoPackage could not be completed; the disk may be full")


def write_geojson(batches: Iterator[OutputChunk], path: Path, description: Description) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(f'{{"type":"FeatureCollection","{_METADATA_KEY}":{to_json(description.as_json())},"features":[')
        separator = "\n"
        for batch in batches:
            shapes = [None] * batch.table.num_rows if batch.shapes is None else batch.shapes
            rows = flattened(batch.table).to_pylist() or [{}] * len(shapes)
            for row, geometry in zip(rows, shapely.to_geojson(shapely.orient_polygons(shapes)), strict=True):
                properties = json.dumps(row, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
                file.write(f'{separator}{{"type":"Feature","geometry":{geometry or "null"},"properties":{properties}}}')
                separator = ",\n"
        file.write("\n]}\n")


def _with_wkb(batch: OutputChunk, name: str) -> pa.Table:
    if batch.shapes is None:
        return batch.table
    return batch.with_columns(**{name: pa.array(shapely.to_wkb(batch.shapes, output_dimension=2), pa.binary())})
