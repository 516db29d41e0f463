"""The one way from receivers to estimates, which the API, the command line and Python users all take."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import shapely

from quietside.exposure.engine import Engine
from quietside.exposure.estimates import Estimates, Part, join_parts
from quietside.exposure.homes import Homes, Refusal, estimate_homes, refuse_homes
from quietside.exposure.options import EngineName, Options
from quietside.exposure.physics_engine import PhysicsEngine
from quietside.exposure.receivers import Receivers
from quietside.exposure.surrogate_engine import SurrogateEngine
from quietside.geocode.address import Refused
from quietside.geocode.lookup import find_addresses
from quietside.osm.grid import Cell, by_cell
from quietside.osm.maps import MapCatalogue, Maps
from quietside.scene.cache import SceneCache
from quietside.support.arrays import Ints, in_chunks
from quietside.support.progress import Progress, in_parallel, silent
from quietside.support.settings import Settings
from quietside.surrogate.rehearsal import start_rehearsal
from quietside.surrogate.trees import load_trees

Result = TypeVar("Result")

_REFUSALS_PER_TASK = 1000


class Estimator:
    """Holds the maps, the engines and the cached scenes. Threads may share it."""

    def __init__(self, settings: Settings, progress: Progress = silent, scenes_dir: Path | None = None) -> None:
        self.settings = settings
        if settings.workers > 1:
            start_rehearsal()
        self.engines: dict[EngineName, Engine[Any]] = {
            "surrogate": SurrogateEngine(load_trees()),
            "physics": PhysicsEngine(),
        }
        self.scenes = SceneCache(scenes_dir or settings.data_dir / "cache" / "scenes", settings.cache_bytes / 2)
        self.catalogue = MapCatalogue(settings, progress)

    def estimate(
        self, receivers: Receivers, options: Options, progress: Progress = silent, maps: Maps | None = None
    ) -> Estimates:
        """One estimate per receiver, in order. Each depends on its own surroundings alone."""
        maps = maps or self.catalogue.current()
        located = locate(receivers, maps, self.settings, progress)
        options.overrides.check_reach(located.lon, located.lat)
        parts = self.parts(maps, located, options, progress)
        return join_parts(parts, len(located), options)

    def parts(self, maps: Maps, located: Receivers, options: Options, progress: Progress = silent) -> Iterator[Part]:
        """The estimates of a few neighbours at a time, so that the caller need not hold them all."""

        def step(homes: Homes) -> Estimates:
            if homes.source is None:
                return refuse_homes(homes, options)
            scene = self.scenes.get(homes.source, homes.cell, options.overrides)
            return estimate_homes(self.engines[options.engine], scene, homes, options)

        return self.map_homes(step, maps, located, options, progress)

    def map_homes(
        self, step: Callable[[Homes], Result], maps: Maps, located: Receivers, options: Options, progress: Progress
    ) -> Iterator[tuple[Ints, Result]]:
        """Apply a step to the homes of each cell, on all workers. Yields their rows and what it returns."""
        groups, done = group_by_cell(maps, located, self.engines[options.engine].homes_per_task), 0
        groups = _scenes_ahead(groups, self.settings.workers)
        progress("Estimating", done, len(located))

        def reported(homes: Homes) -> Result:
            progress("Estimating", done, len(located))  # a caller that has lost interest raises here
            return step(homes)

        with closing(in_parallel(reported, groups, min(self.settings.workers, len(located)))) as results:
            for homes, result in results:
                yield homes.rows, result
                progress("Estimating", done := done + len(homes.rows), len(located))

    def warm_up(self) -> None:
        """Answer for one home, so that the code is compiled or loaded before anyone waits for it."""
        maps = self.catalogue.current()
        for extract in maps.extracts()[:1]:
            inside = extract.coverage.point_on_surface()
            if not inside.is_empty:
                cell = Cell.at(inside.x, inside.y)
                scene = self.scenes.get(maps.choose(cell, *shapely.get_coordinates(inside).T)[0][0] or extract, cell)
                homes = shapely.get_coordinates(shapely.centroid(scene.footprints[scene.is_dwelling]))
                nearest = homes[np.argsort(np.hypot(*(homes - scene.cell.to_metres(inside.x, inside.y)).T))[:1]]
                list(self.parts(maps, Receivers.at(*scene.cell.to_degrees(*nearest.T)), Options()))


def locate(
    receivers: Receivers, maps: Maps, settings: Settings, progress: Progress, freeze_in: Path | None = None
) -> Receivers:
    """Look up the addresses, and download the maps that are missing."""
    receivers = receivers.in_covered_order(maps.covered)
    if addresses := receivers.addresses():
        receivers = receivers.with_outcomes(find_addresses(addresses, maps, settings, progress))
    maps.fetch(maps.tiles_for(receivers.lon, receivers.lat), progress, freeze_in)
    return receivers


def locate_offline(receivers: Receivers, maps: Maps, settings: Settings, progress: Progress) -> Receivers | None:
    """As `locate`, or None if that would ask another server."""
    if addresses := receivers.addresses():
        outcomes = find_addresses(addresses, maps, settings.model_copy(update={"offline": True}), progress)
        if settings.asks_geocoder and any(isinstance(one, Refused) for one in outcomes.values()):
            return None
        receivers = receivers.with_outcomes(outcomes)
    return None if maps.must_download(receivers.lon, receivers.lat) else receivers


def _scenes_ahead(groups: Iterator[Homes], workers: int) -> Iterator[Homes]:
    """The first group of each cell goes some cells early, so that no worker waits for a scene that another builds."""
    later = deque[list[Homes]]()
    for _, (first, *rest) in groupby(groups, attrgetter("cell")):
        yield first
        later.append(rest)
        if len(later) >= workers:
            yield from later.popleft()
    yield from chain.from_iterable(later)


def group_by_cell(maps: Maps, located: Receivers, size: int) -> Iterator[Homes]:
    """The rows of up to `size` neighbouring places at a time. Rows that have no place come first."""
    for rows in in_chunks(np.flatnonzero(located.problem.astype(bool)), _REFUSALS_PER_TASK):
        statuses = (outcome.status if outcome else "invalid_input" for outcome in located.address[rows])
        refusals: list[Refusal] = list(zip(statuses, located.problem[rows], strict=True))  # type: ignore[arg-type]
        yield Homes(rows, located.take(rows), np.full(len(rows), np.nan), refusals=refusals)
    for cell, rows in by_cell(located.lon, located.lat):
        sources, edge_m, reasons = maps.choose(cell, located.lon[rows], located.lat[rows])
        for source in dict.fromkeys(sources):
            alike = np.flatnonzero(sources == source)
            task = located.take(rows[alike]).places() // (size if source else _REFUSALS_PER_TASK)
            tasks = np.split(alike[np.argsort(task, kind="stable")], np.bincount(task).cumsum()[:-1])
            for some in (some for one in tasks for some in in_chunks(one, _REFUSALS_PER_TASK)):
                refusals = [("no_data", reason) for reason in reasons[some] if not source]
                yield Homes(rows[some], located.take(rows[some]), edge_m[some], source, cell, refusals)
