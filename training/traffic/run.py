"""Fit and validate the traffic model from start to finish."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from quietside.osm.library import Library
from quietside.traffic.flows import ERROR_KINDS
from quietside.traffic.model import FORMAT_VERSION, MODEL_FILE, TrafficModel
from training.cities import load_cities
from training.traffic.baselines import baseline_columns
from training.traffic.counts import REGIONS, read_counts
from training.traffic.fitting import fit_flow, fit_heavy
from training.traffic.hourly import fit_category_3_share, fit_hourly_shares, profile_errors_db, read_hourly
from training.traffic.report import rewrite_results
from training.traffic.stability import CITIES, check_stability
from training.traffic.survey import join, survey_region
from training.traffic.validation import validate

_DOCS_DIR = Path(__file__).parents[2] / "docs"
_INTERVALS = {"lden": "lden", "lnight": "night"}


def fit_and_validate(data_dir: Path, work_dir: Path) -> tuple[TrafficModel, dict[str, Any]]:
    """The model fitted to all counts, and the figures that describe it. Only `work_dir` is written to."""
    surveys, baselines = [], []
    for region in REGIONS:
        source = Library(work_dir).open(data_dir / region.map_file)
        surveys.append(survey_region(source, region, read_counts(data_dir, region), work_dir))
        baselines.append(baseline_columns(source, region, surveys[-1].counts))
    survey = join(surveys)
    figures = validate(survey, pd.concat(baselines, ignore_index=True))
    every_count = np.ones(len(survey.counts), bool)
    vehicles, on_highway = read_hourly(data_dir)
    profile_db = profile_errors_db(vehicles, on_highway)
    model = TrafficModel(
        flow=fit_flow(survey, every_count),
        heavy=fit_heavy(survey, every_count),
        sd_db={kind: round(figures["by_kind_db"][kind]["rmse"], 2) for kind in ERROR_KINDS},
        profile_sd_db={name: round(profile_db[period]["one_profile"], 2) for name, period in _INTERVALS.items()},
        hourly_shares=fit_hourly_shares(vehicles),
        category_3_share=fit_category_3_share(vehicles, on_highway),
    )
    cities = [city for city in load_cities(data_dir, work_dir, "train") if city.name in CITIES]
    figures |= {"profile_rmse_db": profile_db, **check_stability(cities, model)}
    return model, json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 3))


def run(data_dir: Path, work_dir: Path) -> dict[str, Any]:
    """Write the model, its figures and the results in its manual; return the figures."""
    model, figures = fit_and_validate(data_dir, work_dir)
    files = {
        MODEL_FILE: {"format_version": FORMAT_VERSION, **asdict(model)},
        _DOCS_DIR / "figures/traffic.json": figures,
    }
    for path, content in files.items():
        path.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")
    rewrite_results(_DOCS_DIR / "traffic.md", figures)
    return figures
