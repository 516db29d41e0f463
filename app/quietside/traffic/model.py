"""The fitted figures of the traffic model, and the hourly profiles and vehicle categories that they give."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from quietside.acoustics.sources import Kinds
from quietside.support.arrays import Floats
from quietside.support.errors import ModelError
from quietside.support.installation import MODELS_DIR

FORMAT_VERSION = 1
MODEL_FILE = MODELS_DIR / "traffic.json"

LONG_DISTANCE_HIGHWAYS = ("motorway", "motorway_link", "trunk", "trunk_link")


@dataclass(frozen=True)
class TrafficModel:
    """What `python -m training.traffic` fits."""

    flow: dict[str, float]
    """Coefficients of ln(through vehicles a day), by term."""
    heavy: dict[str, float]
    """Coefficients of the log odds that a through vehicle is heavy, by term."""
    sd_db: dict[str, float]
    """Held-out error of 10 lg(flow), by kind of road."""
    profile_sd_db: dict[str, float]
    """Held-out error of `lden` and `lnight` from spreading every road's flow over the hours alike."""
    hourly_shares: list[list[float]]
    """By hour and CNOSSOS category, the share of that category's daily flow."""
    category_3_share: dict[str, float]
    """The share of category 3 among heavy vehicles, on a `highway` and on a `street`."""


@cache
def load_model(path: Path = MODEL_FILE) -> TrafficModel:
    try:
        figures = json.loads(path.read_text(encoding="utf-8"))
        if (version := figures.pop("format_version")) != FORMAT_VERSION:
            raise ModelError(f"{path} has format {version}, not {FORMAT_VERSION}. Reinstall Quietside.")
        return TrafficModel(**figures)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise ModelError(f"The traffic model {path} cannot be read ({error}). Reinstall Quietside.") from error


def road_kinds() -> Kinds:
    """Categories 1, 2 and 3, each with its fitted hourly profile."""
    shares = np.array(load_model().hourly_shares)
    return Kinds(hourly_share=shares / shares.sum(axis=0), is_heavy=np.array([False, True, True]))


def daily_flows(aadt: ArrayLike, heavy_share: ArrayLike, highway: ArrayLike) -> Floats:
    """Vehicles a day of categories 1, 2 and 3, as [road, 3]."""
    category_3 = load_model().category_3_share
    long_distance = np.isin(np.asarray(highway, object), LONG_DISTANCE_HIGHWAYS)
    heavy, heaviest = np.asarray(heavy_share), np.where(long_distance, category_3["highway"], category_3["street"])
    return np.asarray(aadt)[:, None] * np.column_stack([1 - heavy, heavy * (1 - heaviest), heavy * heaviest])
