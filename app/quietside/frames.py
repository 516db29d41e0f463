"""Quietside for Python users."""

import warnings
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import geopandas as gpd
import networkx as nx
import pandas as pd

from quietside.cohort.history import Means, Plan
from quietside.cohort.stays import read_history
from quietside.cohort.windows import Average, parse_design
from quietside.exposure.estimator import Estimator, locate
from quietside.exposure.options import Conditions, DayName, EngineName, Options, parse_conditions
from quietside.exposure.provenance import provenance
from quietside.osm.maps import MapCatalogue
from quietside.planning.road_table import road_graph
from quietside.support.errors import InputError
from quietside.support.installation import tuned_process
from quietside.support.progress import terminal_progress
from quietside.support.settings import load_settings
from quietside.tables import find_receivers, read_table
from quietside.tables.dates import Order
from quietside.tables.notes import notes_on_homes
from quietside.tables.receivers import names_sides
from quietside.tables.results import hourly_table, result_table
from quietside.tables.user_data import read_overrides


def _files(given: Path | str | Sequence[Path | str] | None) -> Sequence[Path | str] | None:
    return [given] if isinstance(given, Path | str) else given


def _table(frame: pd.DataFrame | Path | str) -> pd.DataFrame:
    table = read_table(frame) if isinstance(frame, Path | str) else frame
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"The homes must be a pandas DataFrame or a file's path, not a {type(table).__name__}.")
    return table


def _hand_over(about: dict[str, Any], *tables: pd.DataFrame) -> None:
    for warning in about["warnings"]:
        warnings.warn(warning, stacklevel=3)
    for table in tables:
        table.attrs["quietside"] = about


def estimate(
    frame: pd.DataFrame | Path | str,
    *,
    osm: Path | str | Sequence[Path | str] | None = None,
    terrain: Path | str | Sequence[Path | str] | None = None,
    sample: bool | None = None,
    offline: bool | None = None,
    lookup_towns: bool | None = None,
    engine: EngineName = "surrogate",
    at_point: bool = False,
    crs: str | None = None,
    window: str | float = "open",
    periods: str | Sequence[int] = (7, 19, 23),
    traffic_scale: float = 1.0,
    year: int | None = None,
    day: DayName = "all",
    traffic: pd.DataFrame | Path | str | None = None,
    buildings: pd.DataFrame | Path | str | None = None,
    calibration: Path | str | None = None,
    rail_traffic: pd.DataFrame | Path | str | None = None,
    gtfs: Path | str | None = None,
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
        osm=_files(osm),
        terrain=_files(terrain),
        sample=sample,
        offline=offline,
        lookup_towns=lookup_towns,
        workers=workers,
        data_dir=data_dir,
    )
    receivers = find_receivers(table := _table(frame), crs)
    conditions = parse_conditions(window, periods, traffic_scale, reflections, wall_loss, day, year)
    overrides = read_overrides(traffic, buildings, crs, calibration, rail_traffic, gtfs)
    options = Options(engine, at_point, conditions, overrides, explain, hourly, names_sides(table.columns))
    with tuned_process(), terminal_progress(enabled=progress, quiet_s=3.0) as report:
        estimator = Estimator(settings, report)
        maps = estimator.catalogue.current()
        estimates = estimator.estimate(receivers, options, report, maps)
    about = provenance(options, maps, notes_on_homes(table))
    result = result_table(table, estimates, options, about["model_version"], spatial=True)
    hours = [hourly_table(table, estimates, options)] if hourly else []
    _hand_over(about, result, *hours)
    return (result, *hours) if hourly else result


def history(
    frame: pd.DataFrame | Path | str,
    *,
    ages: str | Sequence[str | float] | None = None,
    before: str | None = None,
    years: str | Sequence[str | float] | None = None,
    average: Average = "energy",
    min_coverage: float = 0.8,
    dates: Order | None = None,
    until: str | date | None = None,
    stays: bool = False,
    osm: Path | str | Sequence[Path | str] | None = None,
    terrain: Path | str | Sequence[Path | str] | None = None,
    sample: bool | None = None,
    offline: bool | None = None,
    lookup_towns: bool | None = None,
    engine: EngineName = "surrogate",
    at_point: bool = False,
    crs: str | None = None,
    window: str | float = "open",
    periods: str | Sequence[int] = (7, 19, 23),
    traffic_scale: float = 1.0,
    year: int | None = None,
    day: DayName = "all",
    traffic: pd.DataFrame | Path | str | None = None,
    buildings: pd.DataFrame | Path | str | None = None,
    calibration: Path | str | None = None,
    rail_traffic: pd.DataFrame | Path | str | None = None,
    gtfs: Path | str | None = None,
    workers: int | None = None,
    data_dir: Path | str | None = None,
    progress: bool = True,
) -> pd.DataFrame | tuple[pd.DataFrame, pd.DataFrame]:
    """Average each person's homes over windows of age, from a table or a file with a row for each stay.

    Returns a row for each person and window, with the settings in `attrs["quietside"]`. With `stays=True`, returns that
    and the table of stays. The arguments are those of `quietside history`.
    """
    settings = load_settings(
        osm=_files(osm),
        terrain=_files(terrain),
        sample=sample,
        offline=offline,
        lookup_towns=lookup_towns,
        workers=workers,
        data_dir=data_dir,
    )
    design = parse_design(ages, before, years, average, min_coverage, dates, until)
    lives = read_history(table := _table(frame), design, crs)
    conditions = parse_conditions(window, periods, traffic_scale, day=day, year=year)
    overrides = read_overrides(traffic, buildings, crs, calibration, rail_traffic, gtfs)
    options = Options(engine, at_point, conditions, overrides, bedroom=names_sides(table.columns))
    with tuned_process(), terminal_progress(enabled=progress, quiet_s=3.0) as report:
        estimator = Estimator(settings, report)
        maps = estimator.catalogue.current()
        located = locate(lives.homes, maps, settings, report)
        overrides.check_reach(located.lon, located.lat)
        plan = Plan(lives, located, design, options, settings.workers)
        about = provenance(options, maps, lives.notes)
        means = Means(plan, estimator.parts(maps, plan.to_estimate, plan.options, report), about["model_version"])
    tables = [pd.concat(chunks, ignore_index=True) for chunks in (means.people(), means.stays(table))[: 1 + stays]]
    _hand_over(about | means.about(), *tables)
    return (tables[0], tables[1]) if stays else tables[0]


def street_graph(
    osm: Path | str | Sequence[Path | str] | None = None,
    *,
    sample: bool | None = None,
    crs: str | None = None,
    traffic_scale: float = 1.0,
    traffic: pd.DataFrame | Path | str | None = None,
    buildings: pd.DataFrame | Path | str | None = None,
    calibration: Path | str | None = None,
    year: int | None = None,
    workers: int | None = None,
    data_dir: Path | str | None = None,
    progress: bool = True,
) -> "nx.MultiDiGraph[Any]":
    """The streets of the loaded extracts with their traffic, as a graph for osmnx. Nothing is downloaded.

    The arguments are those of `quietside traffic`.
    """
    settings = load_settings(osm=_files(osm), sample=sample, workers=workers, data_dir=data_dir)
    conditions = Conditions(traffic_scale=traffic_scale, year=year)
    options = Options(conditions=conditions, overrides=read_overrides(traffic, buildings, crs, calibration))
    with tuned_process(), terminal_progress(enabled=progress, quiet_s=3.0) as report:
        return road_graph(MapCatalogue(settings, report).current().extracts(), options, settings.workers, report)
