"""GeoJSON. Parsed as JSON, because GDAL would turn text into dates and drop or renumber ids."""

import json
import re
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from quietside.support.errors import InputError
from quietside.tables import limits
from quietside.tables.columns import typed_column, unique_names
from quietside.tables.rows import decode
from quietside.tables.shapes import WGS84, parse_crs

_QUOTED_NUMBER = re.compile(r'"(-?\d[\d.eE+-]*)"')  # Scripts often leave coordinates as the text they were read from.


def read_geojson(path: Path) -> gpd.GeoDataFrame:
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
