"""Daily flows: the trips of a side street's own dwellings, plus fitted through traffic."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from quietside.arrays import Floats, Objects
from quietside.traffic.classes import MAIN
from quietside.traffic.connectors import join_up
from quietside.traffic.model import TrafficModel

ERROR_KINDS = ("local", "major", "collector")
TRIPS_PER_DWELLING = 5.0
_LEAST_AADT, _LEAST_SERVICE_AADT = 25.0, 10.0
_GREATEST_OWN_AADT = 6000.0
_NEIGHBOURHOOD_TRIPS = 15.0  # about the betweenness of the median residential street
_SHORTCUT_TRIPS = 200.0
_DENSEST_KM_PER_KM2 = 12.0  # the counts reach no further
_LANE_EXPONENT = 0.5  # assumed: too few counted roads have their lanes tagged
_OWN_HEAVY_SHARE = 0.015
_BUS_AADT, _BUS_HEAVY_SHARE = 200.0, 0.9


def terms(links: pd.DataFrame) -> dict[str, Floats]:
    """The predictors of through traffic, for the whole road that a link is part of."""
    road_class = links.road_class.to_numpy()
    is_a = {name: (road_class == name).astype(float) for name in (*MAIN, "unclassified")}
    local = ~links.main.to_numpy()
    trips, density = (
        np.log1p(links.trips.to_numpy() / 10),
        np.log(np.minimum(links.density.to_numpy(), _DENSEST_KM_PER_KM2) + 0.5),
    )
    return {
        "constant": np.ones(len(links)),
        **is_a,
        "trips_arterial": trips * (is_a["primary"] + is_a["secondary"]),
        "trips_tertiary": trips * is_a["tertiary"],
        "trips_local": trips * (local & ~links.for_access.to_numpy()),
        "density_tertiary": density * is_a["tertiary"],
        "density_local": density * local,
        "expressway": links.expressway.to_numpy(),
    }


def _weighted_sum(predictors: Mapping[str, Floats], coefficients: Mapping[str, float]) -> Floats:
    return np.sum([coefficient * predictors[name] for name, coefficient in coefficients.items()], axis=0)


def own_aadt(links: pd.DataFrame) -> Floats:
    """The flow that needs no fit: buses on a bus road, and elsewhere the trips of the dwellings behind a link."""
    least = np.where(links.road_class == "service", _LEAST_SERVICE_AADT, _LEAST_AADT * links.road_share)
    trips = np.clip(TRIPS_PER_DWELLING * links.dwellings_behind.to_numpy(), least, _GREATEST_OWN_AADT)
    return np.where(links.access == "bus", _BUS_AADT * links.road_share, trips)


def through_share(links: pd.DataFrame) -> Floats:
    """How much of the fitted through traffic of a usual road a link carries.

    Counters stand on the busy side streets, so an access street gets that traffic only as far as more routes use
    it than a typical one. Most of them carry their own trips alone.
    """
    trips = (links.trips * links.road_share - _NEIGHBOURHOOD_TRIPS).clip(lower=0)
    shortcut = ~links.dead_end * trips / (trips + _SHORTCUT_TRIPS)
    return (links.road_share * shortcut.where(links.for_access, links.lane_ratio**_LANE_EXPONENT)).to_numpy()


def error_kind(links: pd.DataFrame) -> Objects:
    """Which of `ERROR_KINDS` each link is."""
    major = links.road_class.isin(["motorway", "trunk", "primary"])
    return np.select([~links.main | links.slip, major], ERROR_KINDS[:2], ERROR_KINDS[2])


def assign_flows(links: pd.DataFrame, model: TrafficModel) -> pd.DataFrame:
    """Described links with `aadt`, `heavy_share` and `aadt_sd_db`."""
    predictors = terms(links)
    own, through = own_aadt(links), through_share(links) * np.exp(_weighted_sum(predictors, model.flow))
    heavy = own * np.where(links.access == "bus", _BUS_HEAVY_SHARE, _OWN_HEAVY_SHARE)
    heavy += through * expit(_weighted_sum(predictors, model.heavy))
    aadt, heavy_share = join_up(links, own + through, heavy / (own + through))
    sd_db = [model.sd_db[kind] for kind in error_kind(links)]
    return links.assign(aadt=aadt, heavy_share=heavy_share, aadt_sd_db=sd_db)
