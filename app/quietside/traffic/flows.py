"""Daily flows: the trips of a side street's own dwellings, plus fitted through traffic."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from quietside.arrays import Floats
from quietside.traffic.classes import MAIN
from quietside.traffic.connectors import join_up
from quietside.traffic.model import TrafficModel

TRIPS_PER_DWELLING = 5.0
_LEAST_AADT = 10.0
_OWN_HEAVY_SHARE = 0.015
_BUS_AADT, _BUS_HEAVY_SHARE = 200.0, 0.9


def terms(links: pd.DataFrame) -> dict[str, Floats]:
    """The predictors of through traffic, for the whole road that a link is part of."""
    road_class = links.road_class.to_numpy()
    return {
        "constant": np.ones(len(links)),
        **{name: (road_class == name).astype(float) for name in (*MAIN, "unclassified")},
        "trips_300s": np.log1p(links.trips_300s.to_numpy() / 10),
        "wide_density": np.log(links.wide_density.to_numpy() + 0.5),
    }


def _weighted_sum(predictors: Mapping[str, Floats], coefficients: Mapping[str, float]) -> Floats:
    return np.sum([coefficient * predictors[name] for name, coefficient in coefficients.items()], axis=0)


def own_aadt(links: pd.DataFrame) -> Floats:
    """The flow that needs no fit: buses on a bus road, and elsewhere the trips of the dwellings behind a link."""
    trips = np.maximum(_LEAST_AADT, TRIPS_PER_DWELLING * links.dwellings_behind)
    return np.where(links.access == "bus", _BUS_AADT * links.road_share, trips)


def through_share(links: pd.DataFrame) -> Floats:
    """The share of its road's fitted through traffic that a link carries."""
    return (links.road_share * ~links.dead_end).to_numpy()


def error_kind(links: pd.DataFrame) -> Floats:
    """The groups of road for which an error is stated."""
    major = links.road_class.isin(["motorway", "trunk", "primary"])
    return np.select([~links.main | links.slip, major], ["local", "major"], "collector")


def assign_flows(links: pd.DataFrame, model: TrafficModel) -> pd.DataFrame:
    """Described links with `aadt`, `heavy_share` and `aadt_sd_db`."""
    predictors = terms(links)
    own, through = own_aadt(links), through_share(links) * np.exp(_weighted_sum(predictors, model.flow))
    heavy = own * np.where(links.access == "bus", _BUS_HEAVY_SHARE, _OWN_HEAVY_SHARE)
    heavy += through * expit(_weighted_sum(predictors, model.heavy))
    aadt, heavy_share = join_up(links, own + through, heavy / (own + through))
    sd_db = [model.sd_db[kind] for kind in error_kind(links)]
    return links.assign(aadt=aadt, heavy_share=heavy_share, aadt_sd_db=sd_db)
