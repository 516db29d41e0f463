"""The one way from receivers to estimates, which the API, the command line and Python users all take."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from quietside.arrays import Ints
from quietside.exposure.conditions import EngineName
from quietside.exposure.engine import Engine
from quietside.exposure.estimates import Estimates, Options
from quietside.exposure.homes import estimate_homes
from quietside.exposure.physics import PhysicsEngine
from quietside.exposure.place import Place
from quietside.exposure.receivers import Receivers
from quietside.exposure.scene_cache import SceneCache
from quietside.exposure.surrogate.engine import SurrogateEngine
from quietside.exposure.surrogate.trees import load_trees
from quietside.osm.addresses.lookup import find_addresses
from quietside.osm.addresses.outcome import Found
from quietside.osm.atlas import Atlas, atlas_opener
from quietside.osm.grid import Cell, by_cell
from quietside.osm.source import MapSource
from quietside.progress import Progress, silent
from quietside.settings import Settings

_TASKS_AHEAD = 8
_REFUSALS_PER_TASK = 1000

Part = tuple[Ints, Estimates]
"""Some rows of the receivers, and their estimates."""
Fill = Callable[[MapSource, Place, Ints, Estimates], None]
"""Fills in the blank estimates of some rows that share a scene."""


class _Task(NamedTuple):
    rows: Ints
    estimates: Estimates
    source: MapSource | None = None
    """None if the estimates are complete already."""
    cell: Cell = Cell(0)


class Estimator:
    """Holds the maps, the engines and the cached scenes. Threads may share it."""

    def __init__(self, settings: Settings, progress: Progress = silent, scenes_dir: Path | None = None) -> None:
        self.settings = settings
        self.engines: dict[EngineName, Engine[Any]] = {
            "surrogate": SurrogateEngine(load_trees()),
            "physics": PhysicsEngine(),
        }
        self.scenes = SceneCache(scenes_dir or settings.data_dir / "cache" / "scenes", settings.cache_bytes / 2)
        self._opener = cache(partial(atlas_opener, settings, progress))

    def atlas(self) -> Atlas:
        """The maps as they are now."""
        return self._opener()()

    def estimate(
        self, receivers: Receivers, options: Options, progress: Progress = silent, atlas: Atlas | None = None
    ) -> Estimates:
        """One estimate per receiver, in order. Each depends on its own surroundings alone."""
        atlas = atlas or self.atlas()
        receivers = self.prepare(receivers, atlas, progress)
        estimates = Estimates.blank(len(receivers), len(options.facades), keep_hours=options.keep_hours)
        done = 0
        progress("Estimating", done, len(receivers))
        for rows, part in self.parts(atlas, receivers, options):
            estimates.put(rows, part)
            done += len(rows)
            progress("Estimating", done, len(receivers))
        return estimates

    def prepare(self, receivers: Receivers, atlas: Atlas, progress: Progress, hold_in: Path | None = None) -> Receivers:
        """Look up the addresses, and download the maps that are missing."""
        if addresses := receivers.addresses():
            receivers = receivers.with_outcomes(find_addresses(addresses, atlas, self.settings, progress))
        atlas.fetch(atlas.tiles_for(receivers.lon, receivers.lat), progress, hold_in)
        return receivers

    def parts(self, atlas: Atlas, receivers: Receivers, options: Options, fill: Fill | None = None) -> Iterator[Part]:
        """The estimates of prepared receivers, a few neighbours at a time, so that the caller need not hold them."""

        def estimate(_: MapSource, place: Place, rows: Ints, estimates: Estimates) -> None:
            estimate_homes(self.engines[options.engine], place, options, receivers.height_m[rows], estimates)

        def work(task: _Task) -> Part:
            if task.source:
                place = self.scenes.place(task.source, task.cell, options.overrides)
                (fill or estimate)(task.source, place, task.rows, task.estimates)
            return task.rows, task.estimates

        tasks = self._tasks(atlas, receivers, options)
        if len(receivers) == 1 or self.settings.workers == 1:
            yield from map(work, tasks)
            return
        pool = ThreadPoolExecutor(self.settings.workers)
        pending: deque[Future[Part]] = deque()
        try:
            for task in tasks:
                pending.append(pool.submit(work, task))
                if len(pending) >= _TASKS_AHEAD * self.settings.workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def warm_up(self) -> None:
        """Answer for one home, so that the code is compiled or loaded before anyone waits for it."""
        for extract in self.atlas().extracts()[:1]:
            inside = extract.coverage.point_on_surface()
            if not inside.is_empty:
                place = self.scenes.place(extract, Cell.at(inside.x, inside.y))
                homes = shapely.get_coordinates(shapely.centroid(place.footprints[place.is_dwelling]))
                nearest = homes[np.argsort(np.hypot(*(homes - place.cell.to_metres(inside.x, inside.y)).T))[:1]]
                list(self.parts(self.atlas(), Receivers.at(*place.cell.to_degrees(*nearest.T)), Options()))

    def _tasks(self, atlas: Atlas, receivers: Receivers, options: Options) -> Iterator[_Task]:
        for rows in _in_pieces(np.flatnonzero(receivers.problem.astype(bool)), _REFUSALS_PER_TASK):
            estimates = _blank(receivers, rows, options)
            statuses = [outcome.status if outcome else "invalid_input" for outcome in receivers.address[rows]]
            estimates.refuse(slice(None), np.array(statuses, object), receivers.problem[rows])
            yield _Task(rows, estimates)

        for cell, in_cell in by_cell(receivers.lon, receivers.lat):
            sources, edges_m, reasons = atlas.choose(cell, receivers.lon[in_cell], receivers.lat[in_cell])
            for source in dict.fromkeys(sources):
                size = self.engines[options.engine].homes_per_task if source else _REFUSALS_PER_TASK
                for some in _in_pieces(np.flatnonzero(sources == source), size):
                    estimates = _blank(receivers, in_cell[some], options)
                    estimates.edge_m[:] = edges_m[some]
                    if source:
                        estimates.osm_date[:] = source.osm_date
                    else:
                        estimates.refuse(slice(None), "no_data", reasons[some])
                    yield _Task(in_cell[some], estimates, source, cell)


def _in_pieces(rows: Ints, size: int) -> Iterator[Ints]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _blank(receivers: Receivers, rows: Ints, options: Options) -> Estimates:
    estimates = Estimates.blank(len(rows), len(options.facades), keep_hours=options.keep_hours)
    estimates.location[:] = np.column_stack([receivers.lon[rows], receivers.lat[rows]])
    for index, outcome in enumerate(receivers.address[rows]):
        if isinstance(outcome, Found):
            estimates.match[index], estimates.matched_address[index] = outcome.level, outcome.label
            estimates.flags[index] = None if outcome.has_town else "address_without_town"
    return estimates
