"""The one way from receivers to estimates, which the API, the command line and Python users all take."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import shapely

from quietside.arrays import Floats, Ints, Objects
from quietside.exposure.conditions import EngineName
from quietside.exposure.engine import Engine
from quietside.exposure.estimates import Estimates, Options
from quietside.exposure.homes import estimate_homes
from quietside.exposure.physics import PhysicsEngine
from quietside.exposure.receivers import Receivers
from quietside.exposure.scene_cache import SceneCache
from quietside.exposure.surrogate.engine import SurrogateEngine
from quietside.exposure.surrogate.trees import load_trees
from quietside.osm.atlas import LEAST_EDGE_M, Atlas, choose_sources
from quietside.osm.extract import Extract
from quietside.osm.grid import Cell, cell_ids
from quietside.osm.library import Library
from quietside.osm.source import MapSource
from quietside.progress import Progress, silent
from quietside.settings import Settings

_ADD_A_MAP = "Add a map that covers it with `quietside osm add FILE.osm.pbf`, or name one with --osm."
_NO_MAP = f"No loaded map covers this place. {_ADD_A_MAP}"
_AT_THE_EDGE = f"The map ends within {LEAST_EDGE_M:.0f} m of this place, so its roads may be missing. {_ADD_A_MAP}"
_SWAPPED = "No loaded map covers this place, but one would if latitude and longitude were swapped. Check their order."
_STRIP_DEGREES = 0.0005
_TASKS_AHEAD = 8

Part = tuple[Ints, Estimates]
"""Some rows of the receivers, and their estimates."""


class _Task(NamedTuple):
    rows: Ints
    estimates: Estimates
    source: MapSource | None = None
    """None if the estimates are complete already."""
    cell: Cell = Cell(0)


class Estimator:
    """Holds the maps, the engines and the cached scenes. Threads may share it."""

    def __init__(self, settings: Settings, progress: Progress = silent) -> None:
        self.settings = settings
        self.engines: dict[EngineName, Engine[Any]] = {
            "surrogate": SurrogateEngine(load_trees()),
            "physics": PhysicsEngine(),
        }
        self.atlas = Atlas(Library(settings.data_dir, progress), settings.osm, sample=settings.sample)
        self.scenes = SceneCache(settings.data_dir)

    def estimate(self, receivers: Receivers, options: Options, progress: Progress = silent) -> Estimates:
        """One estimate per receiver, in order. Each depends on its own surroundings alone."""
        estimates = Estimates.blank(len(receivers), len(options.facades), keep_hours=options.keep_hours)
        done = 0
        progress("Estimating", done, len(receivers))
        for rows, part in self.parts(receivers, options):
            estimates.put(rows, part)
            done += len(rows)
            progress("Estimating", done, len(receivers))
        return estimates

    def parts(self, receivers: Receivers, options: Options) -> Iterator[Part]:
        """The same estimates, a few neighbours at a time, so that the caller need not hold them all."""

        def work(task: _Task) -> Part:
            if task.source:
                place = self.scenes.place(task.source, task.cell, options.overrides)
                engine = self.engines[options.engine]
                estimate_homes(engine, place, options, receivers.height_m[task.rows], task.estimates)
            return task.rows, task.estimates

        if len(receivers) == 1:
            yield from map(work, self._tasks(receivers, options))
            return
        pool = ThreadPoolExecutor(self.settings.workers)
        pending: deque[Future[Part]] = deque()
        try:
            for task in self._tasks(receivers, options):
                pending.append(pool.submit(work, task))
                if len(pending) >= _TASKS_AHEAD * self.settings.workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def warm_up(self) -> None:
        """Answer for one home, so that the code is compiled or loaded before anyone waits for it."""
        for extract in self.atlas.extracts()[:1]:
            inside = extract.coverage.point_on_surface()
            if not inside.is_empty:
                place = self.scenes.place(extract, Cell.at(inside.x, inside.y))
                homes = shapely.get_coordinates(shapely.centroid(place.footprints[place.is_dwelling]))
                nearest = homes[np.argsort(np.hypot(*(homes - place.cell.to_metres(inside.x, inside.y)).T))[:1]]
                self.estimate(Receivers.at(*place.cell.to_degrees(*nearest.T)), Options())

    def _tasks(self, receivers: Receivers, options: Options) -> Iterator[_Task]:
        def blanks(rows: Ints, size: int = 1000) -> Iterator[tuple[slice, Estimates]]:
            for start in range(0, len(rows), size):
                some = rows[start : start + size]
                estimates = Estimates.blank(len(some), len(options.facades), keep_hours=options.keep_hours)
                estimates.location[:] = np.column_stack([receivers.lon[some], receivers.lat[some]])
                yield slice(start, start + size), estimates

        invalid = receivers.problem.astype(bool)
        rows = np.flatnonzero(invalid)
        for some, estimates in blanks(rows):
            estimates.refuse(slice(None), "invalid_input", receivers.problem[rows[some]])
            yield _Task(rows[some], estimates)

        tiers = self.atlas.tiers()
        for cell, in_cell in _by_cell(receivers, np.flatnonzero(~invalid)):
            sources, edges_m = choose_sources(tiers, cell, receivers.lon[in_cell], receivers.lat[in_cell])
            for source in dict.fromkeys(sources):
                rows, edge_m = in_cell[sources == source], edges_m[sources == source]
                for some, estimates in blanks(rows, self.engines[options.engine].homes_per_task if source else 1000):
                    estimates.edge_m[:] = np.where(edge_m[some] > 0, edge_m[some], np.nan)
                    if source:
                        estimates.osm_date[:] = source.osm_date
                    else:
                        estimates.refuse(slice(None), "no_data", _why_no_map(tiers, estimates.location, edge_m[some]))
                    yield _Task(rows[some], estimates, source, cell)


def _by_cell(receivers: Receivers, rows: Ints) -> Iterator[tuple[Cell, Ints]]:
    """Rows by cell, and within a cell along narrow strips, so that homes of one building tend to meet."""
    lon, lat = receivers.lon[rows], receivers.lat[rows]
    cells = cell_ids(lon, lat)
    order = np.lexsort((lon, lat // _STRIP_DEGREES, cells))
    ids, starts = np.unique(cells[order], return_index=True)
    return zip(map(Cell, ids.tolist()), np.split(rows[order], starts[1:]), strict=False)


def _why_no_map(tiers: list[list[Extract]], location: Floats, edge_m: Floats) -> Objects:
    swapped = np.zeros(len(location), bool)
    for tier in tiers:
        for extract in tier:
            swapped |= shapely.contains_xy(extract.coverage, location[:, 1], location[:, 0])
    return np.array([_NO_MAP, _SWAPPED, _AT_THE_EDGE], object)[np.where(edge_m > 0, 2, swapped)]
