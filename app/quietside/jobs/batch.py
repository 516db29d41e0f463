"""Estimate a batch in a folder of its own. Whatever stops it, another call goes on where it stopped.

    results.sqlite    the finished rows
    work/maps/        the maps as they were at the start, so that a refresh changes nothing
    work/prepared     the receivers with their addresses looked up
    work/rows-*       names the rows that the results are of
    work/scenes/      scenes with the user's own data, which stay out of the shared cache

`work` belongs to one release and model version and goes when the batch is done, so it is no format that must last.
"""

import hashlib
import json
import pickle
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock, Timeout

from quietside.cohort.typical_day import describe_sample, in_sampled_cells
from quietside.exposure.estimates import Part
from quietside.exposure.estimator import Estimator, locate
from quietside.exposure.options import Options
from quietside.exposure.provenance import code_version, provenance
from quietside.exposure.receivers import Receivers
from quietside.jobs.cluster import SharedPaths, parts_on_cluster
from quietside.jobs.results import ResultStore
from quietside.osm.maps import Maps, frozen_maps
from quietside.support.errors import DamagedError, InputError
from quietside.support.files import atomic_write
from quietside.support.progress import Progress
from quietside.support.settings import Settings

_SAVE_EVERY_S = 1.0

KEPT_DAYS = 7


class Started(NamedTuple):
    """A batch whose addresses are looked up, and whose maps are all there."""

    estimator: Estimator
    shared: SharedPaths
    maps: Maps
    located: Receivers


class Batch:
    """The caller sees to it that one process runs it at a time."""

    def __init__(self, folder: Path, options: Options) -> None:
        self._options = options
        self._results_path = folder / "results.sqlite"
        self._work_dir = folder / "work"
        self._maps_dir = self._work_dir / "maps"

    @property
    def results(self) -> ResultStore:
        return ResultStore(self._results_path, self._options)

    def freeze_maps(self, maps: Maps) -> None:
        if not frozen_maps(self._maps_dir):
            self.drop_work()
            maps.freeze(self._maps_dir)

    def start(self, settings: Settings, receivers: Receivers, progress: Progress) -> Started:
        scenes_dir = self._work_dir / "scenes" if self._options.overrides.key else None
        estimator = Estimator(settings, progress, scenes_dir)
        if not frozen_maps(self._maps_dir):
            estimator.catalogue.current().freeze(self._maps_dir)
        located, download_failure = self._prepared(estimator, receivers, progress)
        self._options.overrides.check_reach(located.lon, located.lat)
        shared = SharedPaths(settings.data_dir, settings.cache_gb, self._maps_dir, scenes_dir, download_failure)
        return Started(estimator, shared, shared.maps(), located)

    def complete(self, started: Started, rows: Receivers, progress: Progress) -> dict[str, Any]:
        """Estimate those of some located rows that are missing. Returns `describe_sample` of them."""
        estimator, shared, maps, _ = started
        if not (note := self._work_dir / f"rows-{rows.checksum()[:24]}").exists():  # a history's depend on the day
            self._drop_results("rows-*")
            note.touch()
        if scheduler := estimator.settings.scheduler:
            self._complete(partial(parts_on_cluster, scheduler, shared, progress), rows, progress)
        else:
            self._complete(partial(estimator.parts, maps), rows, progress)
        sample = describe_sample(estimator, maps, rows, self.results.answered(), self._options)
        estimator.scenes.free_memory()  # for writing the tables
        return sample

    def run(
        self, settings: Settings, receivers: Receivers, progress: Progress, notes: Iterable[str] = ()
    ) -> dict[str, Any]:
        """Estimate the rows that are missing, and return what goes with the results."""
        started = self.start(settings, receivers, progress)
        sample = self.complete(started, started.located, progress)
        return provenance(self._options, started.maps, notes) | {"rows": len(receivers)} | sample

    def _drop_results(self, notes: str) -> None:
        for outdated in (*self._work_dir.glob(notes), *self._results_path.parent.glob("results.sqlite*")):
            outdated.unlink()

    def drop_work(self, *, results_too: bool = False) -> None:
        if results_too:
            self._drop_results("rows-*")
        shutil.rmtree(self._work_dir, ignore_errors=True)

    def _prepared(self, estimator: Estimator, receivers: Receivers, progress: Progress) -> tuple[Receivers, str]:
        """Rows from two model versions or maps never mix: after an upgrade, or damage, the batch starts again."""
        path = self._work_dir / f"prepared-{code_version(self._options.engine)}"
        with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError, DamagedError):
            prepared = pickle.loads(path.read_bytes())
            self.results.finished_rows()
            return prepared
        self._drop_results("prepared-*")
        maps = frozen_maps(self._maps_dir, estimator.settings) or estimator.catalogue.current()
        receivers = locate(receivers, maps, estimator.settings, progress, freeze_in=self._maps_dir)
        with atomic_write(path) as draft:
            draft.write_bytes(pickle.dumps((receivers, maps.download_failure)))
        return receivers, maps.download_failure

    def _complete(
        self, parts: Callable[[Receivers, Options], Iterable[Part]], receivers: Receivers, progress: Progress
    ) -> None:
        """The sample's cells come last, so that their scenes are still in the cache when it needs them."""
        store = self.results
        missing = np.setdiff1d(np.arange(len(receivers)), store.finished_rows())
        is_last = in_sampled_cells(receivers)[missing]
        done, saved_s = len(receivers) - len(missing), time.monotonic()
        unsaved: list[Part] = []
        progress("Estimating", done, len(receivers))
        for some in filter(len, (missing[~is_last], missing[is_last])):
            for rows, estimates in parts(receivers.take(some), self._options):
                unsaved.append((some[rows], estimates))
                done += len(rows)
                if time.monotonic() - saved_s >= _SAVE_EVERY_S or done == len(receivers):
                    store.add(unsaved)
                    unsaved, saved_s = [], time.monotonic()
                    progress("Estimating", done, len(receivers))


def _drop_the_abandoned(parent: Path) -> None:
    for folder in parent.iterdir():
        try:
            if all(time.time() - file.stat().st_mtime > KEPT_DAYS * 86400 for file in (folder, *folder.iterdir())):
                shutil.rmtree(folder)
        except OSError:  # another run has just dropped it
            continue


@contextmanager
def resumable_batch(
    settings: Settings, receivers: Receivers, options: Options, about: dict[str, Any], output: Path
) -> Iterator[Batch]:
    """The batch of exactly this input, these settings, extracts and models. It is deleted if the block ends well."""
    lookups = settings.model_dump_json(include={"offline", "nominatim_url", "lookup_towns"})
    identity = [about, lookups, options.explain, options.keep_hours, receivers.checksum(), str(output.resolve())]
    parent = settings.data_dir / "unfinished"
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    _drop_the_abandoned(parent)
    folder = parent / hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:24]
    folder.mkdir(exist_ok=True)
    try:
        with FileLock(folder / "lock", timeout=0):
            yield Batch(folder, options)
    except Timeout:
        raise InputError("The same command is already running. Wait for it, or stop it.") from None
    shutil.rmtree(folder, ignore_errors=True)
