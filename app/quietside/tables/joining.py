"""Putting results beside the user's columns."""

import geopandas as gpd
import pandas as pd

from quietside.tables.columns import unique_names, with_unique_names


def join_result(frame: pd.DataFrame, result: pd.DataFrame) -> pd.DataFrame:
    """The user's columns, then the result's, row by row in order and under the user's index.

    A user's column named like one of the result's, in any case, becomes `input_<name>`. If the result is a
    GeoDataFrame, so is the outcome, and its active geometry is the result's.
    """
    if len(frame) != len(result):
        raise ValueError(f"{len(result)} results for {len(frame)} rows")
    theirs = with_unique_names(frame)
    ours = {name.casefold() for name in result.columns}
    clashing = [name for name in theirs.columns if name.casefold() in ours]
    renamed = unique_names((f"input_{name}" for name in clashing), taken=[*theirs.columns, *ours], key=str.casefold)
    theirs = theirs.rename(columns=dict(zip(clashing, renamed, strict=True)))
    parts = [pd.DataFrame(part).reset_index(drop=True) for part in (theirs, result)]
    joined = pd.concat(parts, axis="columns").set_axis(frame.index)
    geometry = result.active_geometry_name if isinstance(result, gpd.GeoDataFrame) else None
    return gpd.GeoDataFrame(joined, geometry=geometry) if geometry else joined
