import json
import subprocess
import sys
from contextlib import ExitStack

import distributed

from service import COMMAND, environment, eventually


def test_dask_gives_the_same_results_although_a_worker_dies(tmp_path, kotka, cohort, check_results):
    cohort.to_csv(tmp_path / "homes.csv", index=False)
    with ExitStack() as stack:

        def start(*command):
            process = subprocess.Popen(list(map(str, command)), env=environment(data_dir=tmp_path), cwd=tmp_path)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        note = tmp_path / "scheduler.json"
        start(sys.executable, "-m", "dask", "scheduler", *loopback, "--port", 0, "--scheduler-file", note)
        address = json.loads(eventually(lambda: note.exists() and note.read_text()))["address"]
        options = (*loopback, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path)
        workers = [start(sys.executable, "-m", "dask", "worker", address, *options) for _ in range(2)]
        client = stack.enter_context(distributed.Client(address, set_as_default=False))
        client.wait_for_workers(2)

        batch = start(COMMAND, "estimate", "homes.csv", "-o", "out.parquet", "--osm", kotka, "--scheduler", address)
        eventually(lambda: all(any("partition" in key for key in keys) for keys in client.processing().values()))
        workers[0].kill()
        assert batch.wait(400) == 0
        assert len(client.nthreads()) == 1
    check_results((tmp_path / "out.parquet").read_bytes())
