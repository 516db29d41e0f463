"""Daily flows: the trips of a side street's own dwellings, plus fitted through traffic."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from quietside.osm.grid import Cell
from quietside.osm.layers import ROADS
from quietside.osm.source import MapSource
from quietside.support.arrays import Bools, Floats, Ints, Objects
from quietside.traffic.links import MAIN, junction_count, sum_at_junctions
from quietside.traffic.model import TrafficModel, load_model
from quietside.traffic.speeds import speeds_kmh
from quietside.traffic.streets import ROUTING_HALO_M, describe_streets

ERROR_KINDS = ("local", "major", "collector")
# All that follows is assumed, since counters favour busy streets. The fitted figures are in `TrafficModel`.
TRIPS_PER_DWELLING = 5.0
_LEAST_AADT, _LEAST_SERVICE_AADT = 25.0, 10.0
_GREATEST_LOCAL_AADT = 6000.0
_NEIGHBOURHOOD_TRIPS = 15.0  # about the betweenness of the median residential street
_SHORTCUT_TRIPS = 200.0
_DENSEST_KM_PER_KM2 = 12.0  # the counts reach no further
_LANE_EXPONENT = 0.5  # assumed: too few counted roads have their lanes tagged
_LOCAL_HEAVY_SHARE = 0.015
_BUS_AADT, _BUS_HEAVY_SHARE = 200.0, 0.9

_SLIP_SHARE = 0.15

_ESTIMATES = ("aadt", "heavy_share", "speed_kmh", "heavy_speed_kmh", "aadt_sd_db")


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


def local_aadt(links: pd.DataFrame) -> Floats:
    """The flow that needs no fit: buses on a bus road, and elsewhere the trips of the dwellings behind a link."""
    least = np.where(links.road_class == "service", _LEAST_SERVICE_AADT, _LEAST_AADT * links.road_share)
    trips = np.clip(TRIPS_PER_DWELLING * links.dwellings_behind.to_numpy(), least, _GREATEST_LOCAL_AADT)
    return np.where(links.access == "bus", _BUS_AADT * links.road_share, trips)


def through_share(links: pd.DataFrame) -> Floats:
    """How much of the fitted through traffic of a usual road a link carries.

    Counters stand on the busy side streets, so an access street gets that traffic only as far as more routes use
    it than a typical one. Most of them carry their local trips alone.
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
    local, through = local_aadt(links), through_share(links) * np.exp(_weighted_sum(predictors, model.flow))
    heavy = local * np.where(links.access == "bus", _BUS_HEAVY_SHARE, _LOCAL_HEAVY_SHARE)
    heavy += through * expit(_weighted_sum(predictors, model.heavy))
    aadt, heavy_share = join_up(links, local + through, heavy / (local + through))
    sd_db = [model.sd_db[kind] for kind in error_kind(links)]
    return links.assign(aadt=aadt, heavy_share=heavy_share, aadt_sd_db=sd_db)


def _groups(links: pd.DataFrame, chosen: Bools) -> Ints:
    """A number for each junction, shared by those that the chosen links connect."""
    size = junction_count(links)
    pairs = links.start.to_numpy()[chosen], links.end.to_numpy()[chosen]
    return connected_components(sparse.coo_array((np.ones(chosen.sum()), pairs), (size, size)), directed=False)[1]


def _slip_aadt(links: pd.DataFrame, aadt: Floats, slip: Bools) -> Floats:
    """A share of the geometric mean of the main roads that a group of slip roads touches, or else of its class."""
    start, end, share = links.start.to_numpy(), links.end.to_numpy(), links.road_share.to_numpy()
    group = _groups(links, slip)
    road = links.main.to_numpy() & ~slip
    roads = np.bincount(group, sum_at_junctions(links, road))[group[start]]
    log_sum = np.bincount(group, sum_at_junctions(links, road * np.log(aadt / share)))[group[end]]
    return 2 * share * _SLIP_SHARE * np.where(roads > 0, np.exp(log_sum / np.maximum(roads, 1)), aadt / share)


def join_up(links: pd.DataFrame, aadt: Floats, heavy_share: Floats) -> tuple[Floats, Floats]:
    """The flows and heavy shares, with those of slip roads and roundabouts, which are seldom counted, derived.

    Half of the flow on a roundabout's arms enters it, and goes half-way round on average.
    """
    ring = links.roundabout.to_numpy()
    slip = (links.slip & links.main).to_numpy() & ~ring
    aadt = np.where(slip, _slip_aadt(links, aadt, slip), aadt)
    group = _groups(links, ring)
    arms, heavy = (
        np.bincount(group, sum_at_junctions(links, flow * ~ring))[group[links.start]]
        for flow in (aadt, aadt * heavy_share)
    )
    joined = ring & (arms > 0)
    return np.where(joined, arms / 4, aadt), np.where(joined, heavy / np.maximum(arms, 1e-9), heavy_share)


def estimate_traffic(source: MapSource, cell: Cell, buildings: pd.DataFrame, reach_m: float) -> pd.DataFrame:
    """The links (parts of ways between junctions) within `reach_m` of a cell, on its plane, in a fixed order.

    `buildings` are those within the same reach, with `height_m`; there may be none. The road's own columns gain:

    - `oneway`; such a link's `geometry` and `nodes` run with the traffic;
    - `aadt`, vehicles a day on this line in both directions, and `aadt_sd_db`, the error to expect in 10 lg(aadt);
    - `heavy_share`, of CNOSSOS-EU categories 2 and 3;
    - `speed_kmh` and `heavy_speed_kmh`.
    """
    roads = source.around(cell, ROADS, ROUTING_HALO_M)
    no_links = roads.drop(columns="direction").iloc[:0].assign(oneway=False, **dict.fromkeys(_ESTIMATES, np.nan))
    if roads.empty:
        return no_links
    links = assign_flows(describe_streets(source, cell, roads, buildings), load_model())
    links["speed_kmh"], links["heavy_speed_kmh"] = speeds_kmh(links)
    in_reach = shapely.intersects(links.geometry.to_numpy(), shapely.box(*cell.box_m(reach_m)))
    return links.loc[in_reach, no_links.columns].reset_index(drop=True)
