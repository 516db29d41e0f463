"""The speed of vector tiles."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx
import mercantile
import numpy as np

from benchmarks.bench import Bench

VIEW_PX = 840, 800
"""The map of the page in a window of 1280 by 800. It opens at zoom 18."""

_CENTRE, _NEARBY = (6.0839, 50.7753), (6.0905, 50.7785)


def _view(lon: float, lat: float) -> list[str]:
    middle, half_m = np.array(mercantile.xy(lon, lat)), np.array(VIEW_PX) / 2 * mercantile.CE / 256 / 2**18
    tiles = mercantile.tiles(*mercantile.lnglat(*middle - half_m), *mercantile.lnglat(*middle + half_m), 18)
    return [f"/v1/tiles/{tile.z}/{tile.x}/{tile.y}.mvt" for tile in tiles]


def _seconds(http: httpx.Client, paths: list[str]) -> float:
    started_s = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda path: http.get(path).raise_for_status(), paths))
    return time.perf_counter() - started_s


def tiles(bench: Bench) -> dict[str, Any]:
    """The extract is imported, and nothing else is cached. Both views lie in Aachen's old town."""
    bench.run("osm", "add", bench.aachen.path, data_dir=(data_dir := bench.scratch / "tiles"))
    with bench.service([], data_dir=str(data_dir)) as (_, http):
        figures = {"first_s": _seconds(http, _view(*_CENTRE)), "next_s": _seconds(http, _view(*_NEARBY))}
        cached_s = [_seconds(http, [path]) for path in 50 * _view(*_CENTRE)]
    run = bench.run("map", "-o", (path := bench.scratch / "aachen.pmtiles"), data_dir=data_dir)
    archive = {"megabytes": path.stat().st_size / 1e6, **run._asdict()}
    return figures | {"cached_ms": 1000 * float(np.quantile(cached_s, 0.95)), "archive": archive}
