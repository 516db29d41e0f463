"""Quietside for Python users."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import networkx as nx
import pandas as pd

from quietside.exposure.estimator import Estimator
from quietside.exposure.options import Conditions, EngineName, Options, parse_conditions
from quietside.exposure.provenance import provenance
from quietside.osm.maps import MapCatalogue
from quietside.planning.road_table import road_graph
from quietside.support.errors import InputError
from quietside.support.progress import terminal_progress
from quietside.support.settings import load_settings
from quietside.tables import find_receivers, read_table
from quietside.tables.notes import notes_on_homes
from quietside.tables.results import hourly_table, result_table
from quietside.tables.user_data import read_overrides


def _files(osm: Path | str | Sequence[Path | str] | None) -> Sequence[Path | str] | None:
    return [osm] if isinstance(osm, Path | str) else osm


def estimate(
    frame: pd.DataFrame | Path | str,
    *,
    osm: Path | str | Sequence[Path | str] | None = None,
    sample: bool | None = None,
    offline: bool | None = None,
    lookup_towns: bool | None = None,
    engine: EngineName = "surrogate",
    at_point: bool = False,
    crs: str | None = None,
    window: str | float = "open",
    periods: str | Sequence[int] = (7, 19, 23),
    traffic_scale: float = 1.0,
    traffic: pd.DataFrame | Path | str | None = None,
    buildings: pd.DataFrame | Path | str | None = None,
    reflections: int | None = None,
    wall_loss: float | None = None,
    explain: bool = False,
    hourly: bool = False,
    workers: int | None = None,
    data_dir: Path | str | None = None,
    progress: bool = True,
) -> gpd.GeoDataFrame | tuple[gpd.GeoDataFrame, pd.DataFrame]:
    """Estimate road traffic noise at the homes in a table, or in a file.

    Returns a GeoDataFrame with the input's rows, index and columns, followed by the results. Its
    `attrs["quietside"]` holds the settings and the map credit. With `hourly=True`, returns that and a table of hours.

    The arguments are those of `quietside estimate`. Settings left as None come from `QUIETSIDE_*` variables.
    A bad row gets a `status` and a `reason`; a bad table or setting raises `QuietsideError`.
    """
    settings = load_settings(
        osm=_files(osm), sample=sample, offline=offline, lookup_towns=lookup_towns, workers=workers, data_dir=data_dir
    )
    table = read_table(frame) if isinstance(frame, Path | str) else frame
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"The homes must be a pandas DataFrame or a file's path, not a {type(table).__name__}.")
    receivers = find_receivers(table, crs)
    conditions = parse_conditions(window, periods, traffic_scale, reflections, wall_loss)
    options = Options(engine, at_point, conditions, read_overrides(traffic, buildings, crs), explain, hourly)
    with terminal_progress(enabled=progress, quiet_s=3.0) as report:
        estimator = Estimator(settings, report)
        maps = estimator.catalogue.current()
        estimates = estimator.estimate(receivers, options, report, maps)
    about = provenance(options, maps, notes_on_homes(table))
    for warning in about["warnings"]:
        warnings.warn(warning, stacklevel=2)
    result = result_table(table, estimates, options, about["model_version"], spatial=True)
    result.attrs["quietside"] = about
    if not hourly:
        return result
    hours = hourly_table(table, estimates, options)
    hours.attrs["quietside"] = about
    return result, hours


def street_graph(
    osm: Path | str | Sequence[Path | str] | None = None,
    *,
    sample: bool | None = None,
    crs: str | None = None,
    traffic_scale: float = 1.0,
    traffic: pd.DataFrame | Path | str | None = None,
    buildings: pd.DataFrame | Path | str | None = None,
    workers: int | None = None,
    data_dir: Path | str | None = None,
    progress: bool = True,
) -> "nx.MultiDiGraph[Any]":
    """The streets of the loaded extracts with their traffic, as a graph for osmnx. Nothing is downloaded.

    The arguments are those of `quietside traffic`.
    """
    settings = load_settings(osm=_files(osm), sample=sample, workers=workers, data_dir=data_dir)
    scale, overrides = Conditions(traffic_scale=traffic_scale).traffic_scale, read_overrides(traffic, buildings, crs)
    with terminal_progress(enabled=progress, quiet_s=3.0) as report:
        return road_graph(
            MapCatalogue(settings, report).current().extracts(), overrides, scale, settings.workers, report
        )
