"""`quietside measure` against a meter's own reports, published patterns, true classes and constructed logs."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from quietside.exposure.options import Conditions
from quietside.indicators.daily import DIRECTIVE_PERIODS
from quietside.indicators.decibels import THIRDS_HZ, to_db, to_energy
from quietside.measure.cluster import cluster_epochs
from quietside.measure.indicators import measure_logs
from quietside.measure.insulation import find_insulation
from quietside.measure.logs.samples import LogOptions
from quietside.measure.pattern import fit_patterns, read_site_hours
from quietside.measure.seconds import read_seconds
from quietside.measure.sounds import fit_sounds, read_clips
from quietside.measure.spectrum import GAINS, between
from quietside.tables.findings import MAIN
from training.tools.constructed import as_log, heard_indoors, household, passing_traffic, simulated_logs

ATTENUATIONS_DB = (10, 16, 22, 28, 36)

_XL2 = "meters/nti_xl2/2016-06-28_SLM_002"


def _epochs(*logs: Path, epoch_s: int | None = None) -> pd.DataFrame:
    return measure_logs(logs, LogOptions(), Conditions(), epoch_s=epoch_s).sheets[MAIN].table


def check_xl2(data: Path, scratch: Path) -> dict[str, Any]:
    """The greatest difference from the meter's reports of its three whole minutes."""
    lines = (data / f"{_XL2}_123_Rpt_Report.txt").read_text().splitlines()
    reported = np.array([line.split()[4:10:5] for line in lines if line.startswith("\t2016")], float)[:3]
    (alone := scratch / "bands.txt").write_bytes((data / f"{_XL2}_RTA_3rd_Log.txt").read_bytes())
    logs = {"broadband": data / f"{_XL2}_123_Log.txt", "both": data / f"{_XL2}_RTA_3rd_Log.txt", "bands": alone}
    found = {name: _epochs(log, epoch_s=60)[:3] for name, log in logs.items()}
    figures = {name: (table[["laeq", "lzeq"]] - reported).abs().max().to_dict() for name, table in found.items()}
    lines = (data / f"{_XL2}_RTA_3rd_Rpt_Report.txt").read_text().splitlines()
    is_mean = [cell.strip() == "LZeq" for cell in next(line for line in lines if "\tLZeq" in line).split("\t")]
    rows = [
        [cell for cell, wanted in zip(line.split("\t"), is_mean, strict=False) if wanted]
        for line in lines
        if line.startswith("\t2016")
    ]
    bands_db = np.array(rows, float)[:3]
    summed = to_db(to_energy(bands_db) @ np.column_stack([GAINS["A"], GAINS["Z"]]))
    figures["own_bands"] = dict(zip(("laeq", "lzeq"), np.abs(summed - reported).max(axis=0), strict=True))
    return figures | {"each_band": np.abs(found["bands"].filter(like="lzeq_").to_numpy() - bands_db[:, 5:]).max()}


def check_cluster(data: Path, scratch: Path) -> dict[str, Any]:
    for name, log in simulated_logs(scratch, quarters=120).items():
        log.to_parquet(scratch / f"{name}.parquet")
    epochs = _epochs(*sorted(scratch.glob("*.parquet")))
    later = epochs.groupby("site").cumcount() >= 90
    fit = cluster_epochs(epochs[~later])
    assigned = cluster_epochs(epochs[later], fit.model).sheets[MAIN].table
    fitted = fit.sheets[MAIN].table
    real = cluster_epochs(
        _epochs(data / "single_site/noisemonitor_laeq1s.csv.gz", data / "spectra/glacier_bay_1s.csv.gz")
    )
    real_epochs = real.sheets[MAIN].table.dropna(subset="cluster")
    return {
        "fitted": len(fitted),
        "clusters": int(fitted.cluster.max()),
        "rand": adjusted_rand_score(fitted.site, fitted.cluster),
        "assigned": len(assigned),
        "assigned_right": (
            assigned.cluster.map(fitted.groupby("cluster").site.agg(lambda sites: sites.mode()[0])) == assigned.site
        ).mean(),
        "real": len(real_epochs),
        "real_clusters": int(real_epochs.cluster.max()),
        "real_mixed": int((real_epochs[real_epochs.cluster > 0].groupby("cluster").site.nunique() > 1).sum()),
    }


def _one_pair(outdoor: np.ndarray, own: np.ndarray, middle_db: float, scratch: Path) -> dict[str, float]:
    """The attenuation rises with frequency, by a tenth of its value at 500 Hz an octave."""
    true_db = middle_db * (1 + 0.1 * np.clip(np.log2(THIRDS_HZ / 500), -3, 3))
    indoor, through = heard_indoors(outdoor, own, true_db, (7.3, 19.0), np.random.default_rng(1))
    for name, energy in (("out", outdoor), ("in", indoor)):
        as_log(energy).to_parquet(scratch / f"{name}.parquet")
    sheets = find_insulation(
        *(read_seconds(scratch / f"{name}.parquet", LogOptions()) for name in ("out", "in"))
    ).sheets
    errors_db = (sheets[MAIN].table.attenuation_db[1:] - true_db).abs()
    split, quarters = sheets["split"].table, np.arange(len(indoor)) // 900
    parts = {
        name: (
            split[f"laeq_from_{name}"]
            - to_db(pd.Series(energy @ GAINS["A"][between(25, 12500)]).groupby(quarters).mean())
        ).abs()
        for name, energy in (("outdoor", through), ("indoor", own))
    }
    return {
        "bands": errors_db.count(),
        "mean_db": errors_db.mean(),
        "worst_db": errors_db.max(),
        **{f"from_{name}_db": errors.quantile(0.95) if errors.count() else None for name, errors in parts.items()},
        "split": parts["outdoor"].count() / len(split),
    }


def check_insulation(data: Path, scratch: Path) -> dict[str, Any]:
    """Outdoors is a drawn street, or real street recordings end to end; the room is always drawn."""
    real = pd.read_csv(data / "spectra/grafic_1s.csv.gz")[[f"{hz:g}" for hz in THIRDS_HZ]].to_numpy() + 101
    streets = {"drawn": passing_traffic(11 * 3600, np.random.default_rng(2)), "recorded": to_energy(real)}
    return {
        name: {
            middle_db: _one_pair(outdoor, household(len(outdoor), np.random.default_rng(3)), middle_db, scratch)
            for middle_db in ATTENUATIONS_DB
        }
        for name, outdoor in streets.items()
    }


def barcelona_log(data: Path, scratch: Path) -> tuple[Path, pd.Series]:
    """The hours of the study's nodes, and its own pattern for each."""
    nodes = pd.read_csv(data / "network/barcelona_published_patterns.csv").dropna(subset="site").astype({"site": int})
    nodes = nodes[nodes.hours_2019 > 0]
    hours = pd.read_parquet(data / "network/barcelona_hourly.parquet", filters=[("site", "in", nodes.site.tolist())])
    hours.to_parquet(path := scratch / "barcelona.parquet")
    return path, nodes.set_index(nodes.site.astype(str)).pattern


def check_pattern(data: Path, scratch: Path) -> dict[str, Any]:
    path, published = barcelona_log(data, scratch)
    sheets = fit_patterns(read_site_hours(path, LogOptions(), year=2019), 4, DIRECTIVE_PERIODS).sheets
    found = sheets[MAIN].table.set_index("site").pattern.dropna()
    accuracy = sheets["accuracy"].table.set_index("measured")
    by_hour = accuracy.drop(["any", "day"])
    return {
        "sites": len(found),
        "rand": adjusted_rand_score(published[found.index], found),
        "any": accuracy.loc["any"].to_dict(),
        "day": accuracy.loc["day"].dropna().to_dict(),
        **{
            name: {"hour": int(hour), **by_hour.loc[hour].to_dict()}
            for name, hour in (("best", by_hour.new_sites.idxmax()), ("worst", by_hour.new_sites.idxmin()))
        },
    }


def check_sounds(data: Path, scratch: Path) -> dict[str, Any]:
    sheets = fit_sounds(read_clips(data / "clips_esc10/clips.csv")).sheets
    clips = sheets[MAIN].table
    return {
        "clusters": clips.cluster.nunique(),
        "rand": adjusted_rand_score(clips.category, clips.cluster),
        "accuracy": sheets["accuracy"].table.set_index("against").to_dict("index"),
    }
