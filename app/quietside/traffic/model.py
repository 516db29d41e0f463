"""The fitted figures of the traffic model."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from quietside.bundled import MODELS_DIR
from quietside.errors import ModelError

FORMAT_VERSION = 1
MODEL_FILE = MODELS_DIR / "traffic.json"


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
