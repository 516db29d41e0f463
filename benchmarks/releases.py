"""This checkout beside release 0.2.0, which is installed from its commit."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import osmium

from benchmarks.bench import Bench, homes_of
from quietside.osm.grid import cell_ids
from training.manual import ROOT

_RELEASED = "02689de"
_NEW_KEYS, _NEW_VALUES = ("railway", "embankment", "cutting"), ("embankment", "retaining_wall", "dyke", "berm")


def _roads_on_flat_ground(extract: Path, path: Path) -> Path:
    """A copy without what 0.2.0 takes no account of: tracks and earthworks."""
    with osmium.SimpleWriter(path, header=osmium.FileProcessor(extract).header) as writer:
        for one in osmium.FileProcessor(extract):
            tags = {key: value for key, value in one.tags if key not in _NEW_KEYS and value not in _NEW_VALUES}
            writer.add(one if len(tags) == len(one.tags) else one.replace(tags=tags))  # type: ignore[union-attr]
    return path


def _probe(bench: Bench, name: str, extract: Path, **more: str) -> Any:
    folders = {"QUIETSIDE_DATA_DIR": bench.scratch / name, "NUMBA_CACHE_DIR": bench.scratch / f"{name}-compiled"}
    settings = os.environ | {"QUIETSIDE_OFFLINE": "1"} | {key: str(path) for key, path in folders.items()} | more
    command = [
        sys.executable,
        "-P",
        Path(__file__).with_name("probe.py"),
        extract,
        bench.scratch / "homes.csv",
    ]
    return json.loads(subprocess.check_output(list(map(str, command)), env=settings))


def releases(bench: Bench) -> dict[str, Any]:
    """On Aachen, with default options. Both use this environment's libraries."""
    homes = homes_of(bench.aachen)
    homes.assign(cell=cell_ids(homes.lon.to_numpy(), homes.lat.to_numpy())).to_csv(bench.scratch / "homes.csv")
    target, source = str(bench.scratch / "installed"), f"git+{ROOT.as_uri()}@{_RELEASED}"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target, source], check=True)
    roads = _roads_on_flat_ground(bench.aachen.path, bench.scratch / "roads.osm.pbf")
    return {
        "released": _probe(bench, "released", roads, PYTHONPATH=target),
        "now": _probe(bench, "now", roads),
        "whole": _probe(bench, "whole", bench.aachen.path),
    }
