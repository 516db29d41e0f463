"""The homes and the processes that the benchmarks share."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import httpx
import pandas as pd
import psutil
import shapely

from quietside.osm.grid import cell_ids
from training.cities import City
from training.validation.study import Study, shuffled_homes

_COMMAND = str(Path(sys.executable).with_name("quietside"))


class Run(NamedTuple):
    """What a command took."""

    seconds: float
    peak_gb: float


def memory_gb(process: psutil.Process) -> float:
    """The resident memory of a process and its children."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for one in (process, *process.children(recursive=True)):
            total += one.memory_info().rss
    return total / 1e9


def homes_of(city: City) -> pd.DataFrame:
    return pd.DataFrame(shuffled_homes(city), columns=["lon", "lat"])


def one_per_cell(homes: pd.DataFrame, spares: int = 2) -> pd.DataFrame:
    return homes.groupby(cell_ids(homes.lon.to_numpy(), homes.lat.to_numpy())).head(1 + spares)


@dataclass(frozen=True)
class Bench:
    """Everything runs offline, with the study's work folder as its data directory."""

    study: Study
    scratch: Path

    @cached_property
    def aachen(self) -> City:
        return self.study.city("aachen")

    @cached_property
    def buildings(self) -> pd.DataFrame:
        """A point in every building of Aachen's complete area, sheds included, in a seeded order."""
        cell, buildings = self.aachen.buildings()
        points = shapely.get_coordinates(shapely.point_on_surface(buildings.geometry.to_numpy()))
        lon, lat = cell.to_degrees(*points.T)
        return pd.DataFrame({"lon": lon, "lat": lat}).round(7).sample(frac=1, random_state=0)

    def _start(self, *arguments: object, **given: object) -> psutil.Popen:
        given = {"offline": 1, "data_dir": self.study.work_dir} | {name: one for name, one in given.items() if one}
        settings = {f"QUIETSIDE_{name.upper()}": str(value) for name, value in given.items()}
        with (self.scratch / "log").open("w") as log:
            command = [_COMMAND, *map(str, arguments)]
            return psutil.Popen(command, env=os.environ | settings, stdout=subprocess.DEVNULL, stderr=log)

    def run(self, *arguments: object, data_dir: Path | None = None) -> Run:
        """The memory includes that of any Dask workers."""
        started_s, peak_gb, process = time.perf_counter(), 0.0, self._start(*arguments, data_dir=data_dir)
        while process.poll() is None:
            peak_gb = max(peak_gb, sum(map(memory_gb, psutil.Process().children())))
            time.sleep(min(0.5, (time.perf_counter() - started_s) / 50))
        if process.returncode:
            raise RuntimeError((self.scratch / "log").read_text())
        return Run(time.perf_counter() - started_s, peak_gb)

    def estimate(self, homes: pd.DataFrame, cities: list[City], *options: object, data_dir: Path | None = None) -> Run:
        homes.to_csv(path := self.scratch / "homes.csv", index=False)
        return self.run("estimate", path, "-o", self.scratch / "out.csv", *_maps(cities), *options, data_dir=data_dir)

    @contextmanager
    def service(self, cities: list[City], **settings: str) -> Iterator[tuple[psutil.Popen, httpx.Client]]:
        process = self._start("serve", "--port", 0, *_maps(cities), **settings)
        try:
            while not (ready := re.search(r"ready at (\S+)", log := (self.scratch / "log").read_text())):
                if process.poll() is not None:
                    raise RuntimeError(log)
                time.sleep(0.02)
            with httpx.Client(base_url=ready[1], timeout=600, trust_env=False) as http:
                yield process, http
        finally:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
            process.wait()


def _maps(cities: list[City]) -> list[object]:
    return [argument for city in cities for argument in ("--osm", city.path)]
