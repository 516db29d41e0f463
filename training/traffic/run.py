"""Fit and validate the traffic model from start to finish."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from quietside.exposure.uncertainty import STANDARD_DEVIATIONS
from quietside.osm.extract_store import ExtractStore
from quietside.traffic.flows import ERROR_KINDS
from quietside.traffic.model import FORMAT_VERSION, MODEL_FILE, TrafficModel
from training.cities import load_cities
from training.manual import ROOT, rewrite_block, rounded, save_figures
from training.traffic.baselines import baseline_columns
from training.traffic.counted_streets import describe_region, join
from training.traffic.counts import REGIONS, read_counts
from training.traffic.fitting import fit_flow, fit_heavy
from training.traffic.hourly import fit_category_3_share, fit_hourly_shares, profile_residuals_db, read_hourly
from training.traffic.report import results
from training.traffic.scores import rms
from training.traffic.stability import CITIES, check_stability
from training.traffic.validation import validate

_INTERVALS = {"lden": "lden", "lnight": "night"}


def fit_and_validate(data_dir: Path, work_dir: Path) -> tuple[TrafficModel, dict[str, Any]]:
    """The model fitted to all counts, and the figures that describe it. Only `work_dir` is written to."""
    all_counted, baselines = [], []
    for region in REGIONS:
        source = ExtractStore(work_dir).open(data_dir / region.map_file)
        all_counted.append(describe_region(source, region, read_counts(data_dir, region), work_dir))
        baselines.append(baseline_columns(source, region, all_counted[-1].counts))
    counted = join(all_counted)
    figures = validate(counted, pd.concat(baselines, ignore_index=True))
    every_count = np.ones(len(counted.counts), bool)
    vehicles, on_highway = read_hourly(data_dir)
    residuals_db = profile_residuals_db(vehicles, on_highway)
    profile_db = {period: {name: rms(one) for name, one in by.items()} for period, by in residuals_db.items()}
    figures["profile_coverage"] = {
        name: np.mean(
            abs(residuals_db[period]["one_profile"]) <= STANDARD_DEVIATIONS * profile_db[period]["one_profile"]
        )
        for name, period in _INTERVALS.items()
    }
    model = TrafficModel(
        flow=fit_flow(counted, every_count),
        heavy=fit_heavy(counted, every_count),
        sd_db={kind: round(figures["by_kind_db"][kind]["rmse"], 2) for kind in ERROR_KINDS},
        profile_sd_db={name: round(profile_db[period]["one_profile"], 2) for name, period in _INTERVALS.items()},
        hourly_shares=fit_hourly_shares(vehicles),
        category_3_share=fit_category_3_share(vehicles, on_highway),
    )
    cities = [city for city in load_cities(data_dir, work_dir, "train") if city.name in CITIES]
    figures |= {"profile_rmse_db": profile_db, **check_stability(cities, model)}
    return model, rounded(figures)


def run(data_dir: Path, work_dir: Path) -> None:
    """Write the model, its figures and the results in its manual."""
    model, figures = fit_and_validate(data_dir, work_dir)
    content = {"format_version": FORMAT_VERSION, **asdict(model)}
    MODEL_FILE.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")
    save_figures("traffic", figures)
    rewrite_block(ROOT / "docs" / "traffic.md", "traffic", results(figures))
