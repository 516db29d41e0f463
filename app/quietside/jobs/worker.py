"""The process that runs one job: `python -m quietside.jobs.worker`.

The id and the settings come as two lines of UTF-8 on its input, since any user of a machine can see its arguments.
"""

import errno
import os
import sys
import threading
from contextlib import suppress

from filelock import FileLock

from quietside.cohort.history import without_year
from quietside.cohort.stays import read_history
from quietside.cohort.windows import parse_design
from quietside.jobs.batch import Batch
from quietside.jobs.files import HISTORY_FILES, settings_for
from quietside.jobs.histories import run_history
from quietside.jobs.results import FinishedBatch
from quietside.jobs.store import RECOMPUTED, JobStore
from quietside.support.errors import ClusterError, OutputError, QuietsideError, log_failure
from quietside.support.installation import tune_process
from quietside.support.settings import Settings
from quietside.tables import find_receivers
from quietside.tables.notes import notes_on_homes

TRY_LATER = 75
"""The exit status when the disk is full or the cluster is away: the job is not at fault."""

_RUN_AGAIN = "The first results were damaged. These were computed again, with the maps and the model named here."
_DISK_FULL = "The data directory is full. Free some space."


def _run(settings: Settings, store: JobStore, job_id: str) -> None:
    job, folder = store.get(job_id), store.folder(job_id)
    if not job.is_unfinished:
        return

    def progress(task: str, done: int, total: int | None) -> None:
        counted = f": {done:,} of {total:,}" if total else ""
        store.report(job_id, task + counted, done * job.rows // total if task == "Estimating" and total else None)

    progress("Reading the table", 0, None)
    frame, options = job.request.table(folder), job.request.options(job.request.overrides(folder))
    settings, again = settings_for(settings, job.request), [_RUN_AGAIN] * (folder / RECOMPUTED).exists()
    if job.request.history is None:
        batch = Batch(folder, options)
        about = batch.run(settings, find_receivers(frame, job.request.crs), progress, notes_on_homes(frame) + again)
        summary = FinishedBatch(frame, batch.results, options, about).tally()
    else:
        batch, design = Batch(folder, without_year(options)), parse_design(**job.request.history)
        history = read_history(frame, design, job.request.crs)
        history.notes.extend(again)
        finished = run_history(batch, settings, frame, history, design, options, progress)
        finished.write(*(folder / name for name in HISTORY_FILES.values()))
        about, summary = finished.about, finished.about["history"]["stays"]
    store.succeed(job_id, {"metadata": about, "summary": summary})
    batch.drop_work(results_too=job.request.history is not None)


def _end_with_the_server() -> None:
    while os.read(0, 1024):
        pass
    os._exit(TRY_LATER)


def main() -> int:
    job_id = sys.stdin.buffer.readline().decode().strip()
    settings = Settings.model_validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(15)
    store = None
    try:
        store = JobStore(settings.data_dir, settings.job_days)
        with FileLock(store.directory / "worker.lock"):
            _run(settings, store, job_id)
    except Exception as error:
        is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if is_full or isinstance(error, OutputError | ClusterError) or store is None:
            with suppress(OutputError):
                if store:
                    store.report(job_id, f"Paused, and will resume by itself. {_DISK_FULL if is_full else error}")
            return TRY_LATER
        if not isinstance(error, QuietsideError):
            log_failure(error)
            return 1  # a cache may have been damaged under it, and the next start rebuilds that
        store.fail(job_id, str(error))
    return 0


if __name__ == "__main__":
    tune_process()
    sys.exit(main())
