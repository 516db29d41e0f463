"""The speed of batches."""

import cProfile
import pstats
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.bench import Bench, homes_of, one_per_cell
from quietside.exposure.estimator import Estimator
from quietside.exposure.homes import Homes, estimate_homes
from quietside.exposure.options import EngineName, Options
from quietside.exposure.receivers import Receivers
from quietside.osm.grid import Cell, cell_ids
from quietside.osm.source import MapSource
from quietside.scene.assembly import assemble_scene, read_layers
from quietside.scene.overrides import NO_OVERRIDES
from quietside.scene.rail_sources import no_railway
from quietside.scene.scene import Scene
from quietside.support.settings import Settings
from training.cities import City
from training.validation.study import shuffled_homes
from training.validation.terrain import HILLY

_STAGES = {
    "Sparse tracing to two façades": "summarise_points",
    "Coarse tracing to every candidate": "trace_coarsely",
    "Features of the 48 hours": "describe_hours",
    "Trains and trams, with their trees": "rail_at_homes",
    "Evaluating the trees": "predict_with",
}


def _in_process(bench: Bench, workers: int) -> Estimator:
    estimator = Estimator(
        Settings(data_dir=bench.study.work_dir, osm=[bench.aachen.path], offline=True, workers=workers)
    )
    estimator.estimate(_receivers(one_per_cell(bench.buildings)), Options())
    return estimator


def _receivers(homes: pd.DataFrame) -> Receivers:
    return Receivers.at(homes.lon.to_numpy(), homes.lat.to_numpy())


def city(bench: Bench) -> dict[str, Any]:
    bench.estimate(one_per_cell(bench.buildings), [bench.aachen])
    run = bench.estimate(bench.buildings, [bench.aachen])
    answered = int((pd.read_csv(bench.scratch / "out.csv", usecols=["status"]).status == "ok").sum())
    return {"rows": len(bench.buildings), "ok": answered, **run._asdict()}


def workers(bench: Bench) -> dict[str, Any]:
    receivers, seconds = _receivers(bench.buildings[:2000]), {}
    for count in (1, 2):
        estimator, started_s = _in_process(bench, count), time.perf_counter()
        estimator.estimate(receivers, Options())
        seconds[count] = time.perf_counter() - started_s
    return {"homes": len(receivers), "ratio": seconds[1] / seconds[2]}


def engines(bench: Bench) -> dict[str, Any]:
    """Processor time on one worker. The homes share a cell, so that the surrogate gets them as one batch."""
    homes, estimator = homes_of(bench.aachen), _in_process(bench, 1)
    cells = cell_ids(homes.lon.to_numpy(), homes.lat.to_numpy())
    receivers = _receivers(homes[cells == pd.Series(cells).mode()[0]][:12])

    def seconds(engine: EngineName) -> float:
        estimator.estimate(receivers.take(np.arange(1)), Options(engine))
        started_s = time.process_time()
        estimator.estimate(receivers, Options(engine))
        return (time.process_time() - started_s) / len(receivers)

    return {"homes": len(receivers), "surrogate_s": seconds("surrogate"), "physics_s": seconds("physics")}


def stages(bench: Bench) -> dict[str, float]:
    """Milliseconds a home, on one worker."""
    receivers, estimator = _receivers(bench.buildings[:1000]), _in_process(bench, 1)
    with cProfile.Profile() as profile:
        estimator.estimate(receivers, Options())
    report = pstats.Stats(profile).get_stats_profile()
    seconds = {stage: report.func_profiles[function].cumtime for stage, function in _STAGES.items()}
    seconds["Everything else"] = report.total_tt - sum(seconds.values())
    return {stage: 1000 * spent_s / len(receivers) for stage, spent_s in seconds.items()}


def starts(bench: Bench) -> dict[str, Any]:
    """The compiled code is on disk; nothing else is."""
    centre = pd.DataFrame({"lon": [6.0882463], "lat": [50.7794135]})
    bench.estimate(centre, [bench.aachen])
    return {
        "cold_s": bench.estimate(centre, [bench.aachen], data_dir=bench.scratch / "empty").seconds,
        "help_s": float(np.median([bench.run("--help").seconds for _ in range(7)])),
    }


def scattered(bench: Bench) -> dict[str, Any]:
    """The extracts are imported, but no scene is cached."""
    cities = bench.study.cities("train") + bench.study.cities("test")
    homes = pd.concat(homes_of(one)[: -(-1000 // len(cities))] for one in cities)[:1000]
    (data_dir := bench.scratch / "scattered" / "cache").mkdir(parents=True)
    (data_dir / "maps").symlink_to((bench.study.work_dir / "cache" / "maps").absolute())
    first, again = (bench.estimate(homes, cities, data_dir=data_dir.parent) for _ in range(2))
    cells = len(set(cell_ids(homes.lon.to_numpy(), homes.lat.to_numpy())))
    return {"homes": len(homes), "cells": cells, "cold": first._asdict(), "warm": again._asdict()}


def _least_seconds(*steps: Callable[[], object], rounds: int = 3) -> list[float]:
    """Processor time, in turns, so that a busy moment favours none."""

    def seconds(step: Callable[[], object]) -> float:
        started_s = time.process_time()
        step()
        return time.process_time() - started_s

    return np.min([list(map(seconds, steps)) for _ in range(rounds)], axis=0).tolist()


def _middle_homes(city: City) -> Homes:
    homes = shuffled_homes(city)
    cell = Cell.at(*np.median(homes, axis=0))
    homes = homes[cell_ids(*homes.T) == cell.id][:200]
    return Homes(np.arange(len(homes)), Receivers.at(*homes.T), np.full(len(homes), np.nan), city.open(), cell)


def _hilly_over_flat(bench: Bench, city: City) -> dict[str, float]:
    group, engine = _middle_homes(city), bench.study.estimator().engines["surrogate"]

    def scene(source: MapSource) -> Scene:
        return assemble_scene(group.cell, read_layers(source, group.cell, NO_OVERRIDES))

    sources = city.open(), city.on_terrain()
    flat_s, hilly_s = _least_seconds(*(partial(scene, source) for source in sources))
    on_flat_s, on_hills_s = _least_seconds(
        *(partial(estimate_homes, engine, scene(one), group, Options()) for one in sources)
    )
    return {"cell": hilly_s / flat_s, "home": on_hills_s / on_flat_s}


def terrain(bench: Bench) -> dict[str, Any]:
    """With the raster over without it, in the middle cell of each place."""
    return {name: _hilly_over_flat(bench, bench.study.city(name)) for name in HILLY}


def rail(bench: Bench) -> dict[str, float]:
    """The time of a home with the tracks of its cell over that without them."""
    estimator, ratios = bench.study.estimator(), {}
    for city in map(bench.study.city, ("aachen", "geneva", "lauf")):
        scene = estimator.scenes.get(city.open(), (group := _middle_homes(city)).cell)
        scenes = scene, replace(scene, railway=no_railway())
        steps = (partial(estimate_homes, estimator.engines["surrogate"], one, group, Options()) for one in scenes)
        with_s, without_s = _least_seconds(*steps, rounds=9)
        ratios[city.name] = with_s / without_s
    return ratios
