"""`quietside landuse` and `quietside study` against measured sites, a planted target and cohorts of known truth."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from quietside.cohort.correlation import correlations
from quietside.landuse.fitting import fit_points
from quietside.landuse.predictors import PredictorFinder, PredictorSources
from quietside.osm.layers import BUILDINGS, ZONES
from quietside.planning.raster import metric_crs
from quietside.planning.view import features_in
from quietside.support.progress import silent
from quietside.support.settings import Settings
from quietside.tables import read_table
from quietside.tables.findings import MAIN, Findings
from quietside.tables.variables import choose_columns
from training.tools.constructed import exposures, unrelated_outcomes

COHORTS = 400
PEOPLE = 1500
NOISE_DB = 2.0


def _summary(findings: Findings) -> dict[str, Any]:
    top = findings.sheets["importance"].table.predictor[:2].tolist()
    return {name: findings.about[name] for name in ("points", "areas", "scores")} | {"top": top}


def check_parks(data: Path, scratch: Path) -> dict[str, Any]:
    """The 67 shares of land use. The untuned trees are scikit-learn's, on the same folds and on ten others."""
    sites = read_table(data / "landuse/nps_sites.csv.gz")
    names = choose_columns(sites, "*200m,*5km*", list(sites.loc[:, "Barren200m":"Wetlands5km"].columns))
    finder = PredictorFinder(
        PredictorSources(False, False, None, names, False), Settings(data_dir=scratch), None, None, "none", silent
    )
    figures = {}
    for target in ("L50dBA", "LeqdBA"):
        findings = fit_points(sites, target, finder, "park", 0.0)
        used = findings.sheets[MAIN].table.dropna(subset="fold")
        inputs, truth = used[names].replace("NA", None).astype(float).fillna(0), used[target].astype(float)
        folds = [(np.flatnonzero(used.fold != one), np.flatnonzero(used.fold == one)) for one in used.fold.unique()]
        others = [GroupKFold(5, shuffle=True, random_state=seed).split(inputs, groups=used.park) for seed in range(10)]
        same, *other = (
            r2_score(truth, cross_val_predict(GradientBoostingRegressor(random_state=0), inputs, truth, cv=split))
            for split in (folds, *others)
        )
        figures[target] = _summary(findings) | {"untuned_r2": same, "untuned_r2_range": [min(other), max(other)]}
    return figures


def planted_points(finder: PredictorFinder, count: int) -> pd.DataFrame:
    """Louder by 20 dB for residential land within 300 m, and quieter by 20 for buildings within 50 m.

    The shares are exact intersections in UTM, so they owe nothing to the pixels that the tool counts.
    """
    coverage, random = finder.maps.extracts()[0].coverage, np.random.default_rng(0)
    crs = metric_crs(coverage.bounds)
    inner = gpd.GeoSeries([coverage], crs=4326).to_crs(crs).buffer(-320)
    points = inner.sample_points(count, rng=0).explode(ignore_index=True)
    zones, buildings = (features_in(finder.maps, coverage.bounds, layer) for layer in (ZONES, BUILDINGS))
    shares = {}
    for name, areas, radius_m in (("a", zones[zones.value == "residential"], 300), ("b", buildings, 50)):
        parts = gpd.GeoSeries(list(areas.geometry), crs=4326).to_crs(crs)
        circles = points.buffer(radius_m)
        near = (shapely.union_all(parts.iloc[parts.sindex.query(circle)]) for circle in circles)
        shares[name] = np.array(
            [one.intersection(circle).area / circle.area for one, circle in zip(near, circles, strict=True)]
        )
    truth_db, degrees = 55 + 20 * shares["a"] - 20 * shares["b"], points.to_crs(4326)
    table = {"lon": degrees.x, "lat": degrees.y, "laeq": truth_db + random.normal(0, NOISE_DB, count)}
    return pd.DataFrame(table).assign(truth=truth_db, true_residential=shares["a"], true_buildings=shares["b"])


def check_planted(data: Path, scratch: Path) -> dict[str, Any]:
    settings = Settings(data_dir=scratch, osm=[data.parent / "osm/aachen.osm.pbf"], offline=True)
    finder = PredictorFinder(PredictorSources(True, False, None, [], False), settings, None, None, None, silent)
    points = planted_points(finder, 400)
    findings = fit_points(points, "laeq", finder, None, 600.0)
    table = findings.sheets[MAIN].table
    errors = pd.concat([table.residential_300m - table.true_residential, table.buildings_50m - table.true_buildings])
    return _summary(findings) | {"best_r2": r2_score(points.laeq, points.truth), "worst_share": errors.abs().max()}


def check_correlations(data: Path, scratch: Path) -> dict[str, Any]:
    """Each cohort is tried as it is, and with a correlation of 0.15 planted between `arp` and one outcome."""
    random, trials = np.random.default_rng(0), []
    rho = 6 / np.pi * np.arcsin(0.15 / 2)  # Spearman's for two normal variables
    for _ in range(COHORTS):
        indicators, outcomes = exposures(PEOPLE, random), unrelated_outcomes(PEOPLE, random)
        none = correlations(indicators, outcomes)
        cause = (indicators.arp - 55) / (7 * np.sqrt(0.25 + 0.87**2 + 0.3**2))
        outcomes["score"] = 0.15 * cause + np.sqrt(1 - 0.15**2) * outcomes.score
        planted = correlations(indicators, outcomes).query("indicator == 'arp' and outcome == 'score'").iloc[0]
        trials.append(
            {
                "false_uncorrected": (none.p < 0.05).any(),
                "false": none.significant.any(),
                "found": planted.significant,
                "covered": planted.rho_lo <= rho <= planted.rho_hi,
            }
        )
    return pd.DataFrame(trials).astype(float).mean().to_dict() | {"pairs": len(none)}
