"""Run the jobs in order, one at a time, each in a process of its own."""

import logging
import subprocess
import sys
import threading
import time

from filelock import FileLock, Timeout

from quietside.jobs.store import Job, JobStore
from quietside.jobs.worker import TRY_LATER
from quietside.support.errors import QuietsideError, log_failure
from quietside.support.settings import Settings

MOST_CRASHES, PATIENCE_S = 4, 120.0
"""A job fails when its process has died that often, over that long, with no row finished."""

_POLL_S = 0.25
_RETRY_S = 5.0
_SWEEP_S = 60.0
_log = logging.getLogger("quietside")


def _cause(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"The data directory cannot be used: {error.strerror}."
    return str(error) if isinstance(error, QuietsideError) else "Quietside has a bug. The server's log says where."


class Runner:
    """A thread. If several servers share a data directory, one of them runs the jobs."""

    def __init__(self, settings: Settings, store: JobStore) -> None:
        self._settings = settings
        self._store = store
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="jobs", daemon=True)
        self._crashes: list[float] = []
        """When the running job's process died."""
        self._swept_s = -_SWEEP_S
        self.trouble = ""
        """Why no job can run at present."""

    def __enter__(self) -> "Runner":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def _serve(self) -> None:
        while not self._stopping.wait(_POLL_S):
            try:
                with FileLock(self._store.directory / "runner.lock", timeout=0):
                    self._sweep_now_and_then()
                    if job := self._store.next_unfinished():
                        self._run(job)
                    else:
                        self.trouble = ""
            except Timeout:
                self.trouble = ""
            except Exception as error:
                if not isinstance(error, QuietsideError | OSError):
                    log_failure(error)
                self.trouble = _cause(error)
                _log.warning("Jobs are paused: %s", self.trouble)
                self._stopping.wait(_RETRY_S)

    def _sweep_now_and_then(self) -> None:
        if time.monotonic() - self._swept_s >= min(_SWEEP_S, self._store.kept_s):
            self._store.sweep()
            self._swept_s = time.monotonic()

    def _run(self, job: Job) -> None:
        command = [sys.executable, "-P", "-m", "quietside.jobs.worker"]
        done = job.done
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as worker:
            try:
                assert worker.stdin
                worker.stdin.write(f"{job.id}\n{self._settings.model_dump_json(exclude={'api_key'})}\n".encode())
                worker.stdin.flush()
                while worker.poll() is None and not self._stopping.wait(_POLL_S):
                    self._sweep_now_and_then()
                    if (now := self._store.get(job.id)).status == "dismissed":
                        break
                    if now.done > done:
                        self.trouble, self._crashes = "", []
                    done = now.done
            finally:
                worker.kill()
        self._store.sweep()
        job = self._store.get(job.id)
        if worker.returncode == TRY_LATER and job.is_unfinished:
            self.trouble = "A job waits for space in the data directory, or for its cluster."
            self._stopping.wait(_RETRY_S)
        elif job.is_unfinished and not self._stopping.is_set():
            self._crashes.append(time.monotonic())
            if len(self._crashes) >= MOST_CRASHES and self._crashes[-1] - self._crashes[0] >= PATIENCE_S:
                self._store.fail(job.id, "Its process keeps dying. It may need more memory; if not, the log says why.")
                self._crashes = []
            elif len(self._crashes) >= MOST_CRASHES:
                self._stopping.wait(_RETRY_S)
        elif not job.is_unfinished:
            self._crashes = []
