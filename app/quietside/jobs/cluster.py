"""Run the partitions of a batch on Dask's workers. They share the data directory, and download nothing."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from quietside.exposure.estimates import Estimates, Part, join_parts
from quietside.exposure.estimator import Estimator
from quietside.exposure.options import Options
from quietside.exposure.provenance import code_version
from quietside.exposure.receivers import Receivers
from quietside.osm.grid import by_cell
from quietside.osm.maps import Maps, frozen_maps
from quietside.support.arrays import Ints, in_chunks
from quietside.support.errors import ClusterError, LimitError
from quietside.support.installation import tune_process
from quietside.support.progress import Progress
from quietside.support.settings import Settings

_HOMES_PER_PARTITION = {"surrogate": 512, "physics": 4}
_REFUSALS_PER_PARTITION = 2000
_AHEAD_PER_THREAD = 3


class SharedPaths(NamedTuple):
    """What a worker must find under the same paths."""

    data_dir: Path
    cache_gb: float
    maps_dir: Path
    scenes_dir: Path | None
    download_failure: str

    def maps(self) -> Maps:
        if (maps := frozen_maps(self.maps_dir)) is None:
            raise ClusterError(f"A worker cannot see the batch in {self.data_dir}. Mount it there on every machine.")
        maps.download_failure = self.download_failure
        return maps


@lru_cache(1)
def _estimator(data_dir: Path, cache_gb: float, scenes_dir: Path | None) -> Estimator:
    tune_process()
    return Estimator(Settings(data_dir=data_dir, cache_gb=cache_gb, workers=1, offline=True), scenes_dir=scenes_dir)


def _estimate_partition(
    shared: SharedPaths, version: str, receivers: Receivers, options: Options, *after: Estimates
) -> Estimates:
    if (own := code_version(options.engine)) != version:
        raise ClusterError(f"A worker has Quietside {own}, not {version}. Install the same release everywhere.")
    estimator = _estimator(shared.data_dir, shared.cache_gb, shared.scenes_dir)
    if not after:  # it opens a cell, so the earlier cells are done or nearly so
        estimator.scenes.free_memory()
    return join_parts(estimator.parts(shared.maps(), receivers, options), len(receivers), options)


def _as_given(options: Options) -> Options:
    """A task, unlike scattered data, is made again when the worker that held it dies."""
    return options


def _partitions(receivers: Receivers, homes: int) -> Iterator[tuple[Ints, bool]]:
    """Each with whether it opens a cell. A cell that needs several opens with one home, which builds its scene."""
    groups: list[tuple[Ints, int]] = [(np.flatnonzero(np.isnan(receivers.lon)), _REFUSALS_PER_PARTITION)]
    groups += [(rows, homes) for _, rows in by_cell(receivers.lon, receivers.lat)]
    for rows, size in groups:
        opening = 1 if len(rows) > size else size
        yield from ((some, True) for some in in_chunks(rows[:opening], size))
        yield from ((some, False) for some in in_chunks(rows[opening:], size))


def parts_on_cluster(
    scheduler: str, shared: SharedPaths, progress: Progress, receivers: Receivers, options: Options
) -> Iterator[Part]:
    """Dask runs a partition again if its worker dies."""
    try:
        import distributed
    except ImportError:
        raise ClusterError('A scheduler needs Dask. Install Quietside with its extra: pip install ".[dask]".') from None
    try:
        client = distributed.Client(scheduler, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(f"No Dask scheduler answers at {scheduler}.") from error
    with client:
        progress("Waiting for a Dask worker", 0, None)
        client.wait_for_workers(1)
        version, on_workers = code_version(options.engine), client.submit(_as_given, options, pure=False)
        waiting = _partitions(receivers, _HOMES_PER_PARTITION[options.engine])
        rows_of: dict[object, Ints] = {}
        opening: list[object] = []
        running = distributed.as_completed(loop=client.loop)
        try:
            while True:
                room = _AHEAD_PER_THREAD * max(1, sum(client.nthreads().values())) - len(rows_of)
                for rows, opens in islice(waiting, max(0, room)):
                    arguments = (shared, version, receivers.take(rows), on_workers, *([] if opens else opening))
                    running.add(future := client.submit(_estimate_partition, *arguments, pure=False))
                    rows_of[future], opening = rows, [future] if opens else opening
                if not rows_of:
                    return
                future = next(running)
                yield rows_of.pop(future), future.result()
        except distributed.KilledWorker as error:
            raise LimitError("Several workers died on the same homes. They may need more memory.") from error
        except (distributed.CancelledError, OSError) as error:
            raise ClusterError(f"The cluster failed ({type(error).__name__}). Run it again to resume.") from error
