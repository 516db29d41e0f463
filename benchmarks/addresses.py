"""Every address of two cities, retyped, against the same homes by their coordinates."""

import time
from typing import Any

import pandas as pd
import shapely

from benchmarks.bench import Bench
from quietside.exposure.estimator import locate
from quietside.exposure.options import Options
from quietside.support.progress import silent
from quietside.tables import find_receivers
from training.validation.addresses import mapped_addresses, retyped_addresses

_CITIES = ("aachen", "dublin")
_ESTIMATED = 1000


def addresses(bench: Bench) -> dict[str, Any]:
    cities = list(map(bench.study.city, _CITIES))
    mapped = [mapped_addresses(city) for city in cities]
    typed = [text for city, some in zip(cities, mapped, strict=True) for text in retyped_addresses(some, city.name)]
    estimator = bench.study.estimator(*(city.path for city in cities))
    maps = estimator.catalogue.current()
    points = shapely.get_coordinates(shapely.point_on_surface(mapped[0].footprint.to_numpy()[:_ESTIMATED]))
    homes = find_receivers(pd.DataFrame(points, columns=["lon", "lat"]))
    locate(find_receivers(pd.DataFrame({"address": typed[:1]})), maps, estimator.settings, silent)
    estimator.estimate(homes, Options())

    started_s = time.process_time()
    locate(find_receivers(pd.DataFrame({"address": typed})), maps, estimator.settings, silent)
    matched_s = time.process_time()
    estimator.estimate(homes, Options())
    home_s, address_s = (time.process_time() - matched_s) / len(homes), (matched_s - started_s) / len(typed)
    return {"addresses": len(typed), "per_second": 1 / address_s, "share_of_a_home": address_s / home_s}
