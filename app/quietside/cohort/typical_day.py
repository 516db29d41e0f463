"""What a report needs beyond the columns: the hours, and sleep behind each kind of window, at a sample of homes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from quietside.exposure.estimates import join_parts
from quietside.exposure.estimator import Estimator
from quietside.exposure.options import Options
from quietside.exposure.receivers import SIDE, TRAFFIC_DB, WINDOW_DB, Receivers
from quietside.indicators.catalogue import AGE_GROUPS, HOURLY_NAMES, MODELLED_NAMES
from quietside.indicators.sleep import WINDOWS_DB
from quietside.osm.grid import cell_ids
from quietside.osm.maps import Maps
from quietside.support.arrays import Bools, Ints

LEAST_HOMES, MOST_HOMES = 20, 150
QUARTILES = (0.25, 0.5, 0.75)

_CURVES = ("laeq", "la50")


def _drawn(located: Receivers, wanted: Bools, size: int) -> Ints:
    """Wanted rows of distinct places. A hash orders the places, so that the order is the same whichever are wanted."""
    rank = pd.util.hash_array((located.lon + 1j * located.lat)[wanted])
    return np.flatnonzero(wanted)[np.unique(rank, return_index=True)[1][:size]]


def in_sampled_cells(located: Receivers) -> Bools:
    """The rows in the cells that the sample will come from, if at least half of the places get an answer."""
    cells = cell_ids(np.nan_to_num(located.lon), np.nan_to_num(located.lat))
    return np.isin(cells, cells[_drawn(located, ~np.isnan(located.lon), 2 * MOST_HOMES)])


def describe_sample(
    estimator: Estimator, maps: Maps, located: Receivers, answered: Bools, options: Options
) -> dict[str, Any]:
    """Quartiles and means alone, for the metadata. Empty for too few homes, and for the slow physics engine."""
    rows = _drawn(located, answered, MOST_HOMES)
    if len(rows) < LEAST_HOMES or options.engine == "physics":
        return {}
    homes, options = located.take(np.repeat(rows, len(WINDOWS_DB))), replace(options, keep_hours=True, explain=False)
    homes.own[:, WINDOW_DB], homes.own[:, [SIDE, TRAFFIC_DB]] = np.tile(list(WINDOWS_DB.values()), len(rows)), np.nan
    estimates = join_parts(estimator.parts(maps, homes, options), len(homes), options)
    hours = np.quantile(estimates.hours[:: len(WINDOWS_DB)].astype(float), QUARTILES, axis=0).round(1)
    means = estimates.dwelling.astype(float).reshape(len(rows), len(WINDOWS_DB), len(options.facades), -1).mean(axis=0)
    sdi = means[..., [MODELLED_NAMES.index(f"sdi_{group}") for group in AGE_GROUPS]].round(3)
    sample = {
        facade: {name: hours[:, side, :, HOURLY_NAMES.index(name)].tolist() for name in _CURVES}
        | {"sdi": dict(zip(WINDOWS_DB, sdi[:, side].tolist(), strict=True))}
        for side, facade in enumerate(options.facades)
    }
    return {"sample": {"homes": len(rows), "facades": sample}}
