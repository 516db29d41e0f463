"""Time whichever Quietside is on the path, through its public names. Prints seconds as JSON.

They are the processor's, but for the first answer, which may use all cores.
The arguments are an extract and a table of homes. The data directory is empty, and so is that of the compiled code.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import psutil

import quietside


def _seconds(step: Callable[[], object]) -> float:
    """With those of child processes."""
    before_s = sum(os.times()[:4])
    step()
    return sum(os.times()[:4]) - before_s


def _command(*arguments: str) -> None:
    subprocess.run([Path(sys.executable).with_name("quietside"), *arguments], check=True, capture_output=True)


def _megabytes(folder: str) -> list[float]:
    files = Path(os.environ["QUIETSIDE_DATA_DIR"], "cache", folder).rglob("*")
    return [path.stat().st_size / 1e6 for path in files if path.is_file()]


def _main(extract: str, table: str) -> None:
    homes = pd.read_csv(table)
    one_each, others = homes.drop_duplicates("cell")[["lat", "lon"]], homes[["lat", "lon"]][-1000:]

    def estimating_s(some: pd.DataFrame) -> float:
        return _seconds(lambda: quietside.estimate(some, workers=1, progress=False))

    start_s = min(_seconds(lambda: _command("osm", "list")) for _ in range(2))
    figures = {"import_s": _seconds(lambda: _command("osm", "add", extract)) - start_s}
    started_s = time.perf_counter()
    quietside.estimate(one_each[:1], progress=False)
    figures["first_answer_s"] = time.perf_counter() - started_s
    psutil.wait_procs(psutil.Process().children())  # one that helped to compile
    figures["cell_s"] = estimating_s(one_each[1:]) / len(one_each[1:])
    estimating_s(others)
    figures["home_ms"] = 1000 * estimating_s(others) / len(others)
    print(json.dumps(figures | {"map_mb": sum(_megabytes("maps")), "scene_mb": max(_megabytes("scenes"))}))


if __name__ == "__main__":
    _main(*sys.argv[1:])
