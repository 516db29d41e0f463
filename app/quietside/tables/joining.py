"""Putting results beside the user's columns."""

from collections.abc import Iterable

import geopandas as gpd
import pandas as pd

from quietside.tables.columns import unique_names, with_unique_names


def names_beside(theirs: list[str], ours: Iterable[str]) -> list[str]:
    """The user's names. One that is like one of ours, in any case, becomes `input_<name>`."""
    taken = {name.casefold() for name in ours}
    clashing = [name for name in theirs if name.casefold() in taken]
    free = unique_names((f"input_{name}" for name in clashing), taken=[*theirs, *taken], key=str.casefold)
    renamed = dict(zip(clashing, free, strict=True))
    return [renamed.get(name, name) for name in theirs]


def join_result(frame: pd.DataFrame, result: pd.DataFrame) -> pd.DataFrame:
    """The user's columns, then the result's, row by row in order and under the user's index.

    If the result is a GeoDataFrame, so is the outcome, and its active geometry is the result's.
    """
    if len(frame) != len(result):
        raise ValueError(f"{len(result)} results for {len(frame)} rows")
    theirs = with_unique_names(frame)
    theirs = theirs.set_axis(names_beside(list(theirs.columns), result.columns), axis="columns")
    parts = [pd.DataFrame(part).reset_index(drop=True) for part in (theirs, result)]
    joined = pd.concat(parts, axis="columns").set_axis(frame.index)
    geometry = result.active_geometry_name if isinstance(result, gpd.GeoDataFrame) else None
    return gpd.GeoDataFrame(joined, geometry=geometry) if geometry else joined
