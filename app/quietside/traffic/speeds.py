"""Driving speeds: the limit where it is tagged, else a borrowed one, else a default."""

import numpy as np
import pandas as pd

from quietside.support.arrays import Floats
from quietside.traffic.links import assumed

# Assumed: no measured speed is fitted.
_BUILT_UP_BUILDINGS_PER_M = 0.04
_LEAST_TAGGED_ROADS = 3
_LEAST_TAGGED_SHARE = 0.25
_LEAST_RURAL_KMH = 60.0
_LEAST_KMH = 10.0
_ROUNDABOUT_KMH = (30.0, 40.0)
_SLIP_KMH = 70.0
_HEAVY_KMH, _HEAVY_MOTORWAY_KMH = 80.0, 90.0


def _borrowed_kmh(links: pd.DataFrame, built_up: pd.Series) -> pd.Series:
    """The median limit of the same road, or else of the same kind of road, in the same setting."""
    limit_kmh = links.maxspeed_kmh.mask(links.roundabout | links.tunnel)
    kind = [links.highway, built_up]
    label = links.name.where(links.name != "", links.ref)
    same_road = limit_kmh.groupby([*kind, label]).transform("median").where(label != "")
    tagged = limit_kmh.notna()
    # Where few roads are tagged, they are the exceptions.
    usual = (links.osm_id.where(tagged).groupby(kind).transform("nunique") >= _LEAST_TAGGED_ROADS) & (
        tagged.groupby(kind).transform("mean") >= _LEAST_TAGGED_SHARE
    )
    borrowed_kmh = same_road.fillna(limit_kmh.groupby(kind).transform("median").where(usual))
    country_road = ~built_up & (assumed(links, "rural_kmh") >= _LEAST_RURAL_KMH)
    return borrowed_kmh.mask(country_road & (borrowed_kmh < _LEAST_RURAL_KMH))


def speeds_kmh(links: pd.DataFrame) -> tuple[Floats, Floats]:
    """The speeds of light and of heavy vehicles on each link."""
    built_up = (links.urbanity >= 0.5) | (links.buildings / links.length_m.clip(100) >= _BUILT_UP_BUILDINGS_PER_M)
    default_kmh = assumed(links, "urban_kmh").where(built_up, assumed(links, "rural_kmh"))
    guess_kmh = _borrowed_kmh(links, built_up).fillna(default_kmh)
    guess_kmh = guess_kmh.mask(links.slip, guess_kmh.clip(upper=_SLIP_KMH))
    greatest_kmh = np.where(links.roundabout, np.where(built_up, *_ROUNDABOUT_KMH), assumed(links, "greatest_kmh"))
    light_kmh = np.clip(links.maxspeed_kmh.fillna(guess_kmh).to_numpy(), _LEAST_KMH, greatest_kmh)
    return light_kmh, heavy_speeds_kmh(light_kmh, links.highway)


def heavy_speeds_kmh(light_kmh: Floats, highway: pd.Series) -> Floats:
    return np.minimum(light_kmh, np.where(highway.str.startswith("motorway"), _HEAVY_MOTORWAY_KMH, _HEAVY_KMH))
