"""From the stored figures of the optional tools to the tables of their pages."""

from collections.abc import Callable
from typing import Any

from training.manual import ROOT, load_figures, percent, rewrite_block, table
from training.tools.studies import COHORTS, NOISE_DB, PEOPLE


def _xl2(found: dict[str, Any]) -> list[str]:
    names = {
        "broadband": "The broadband log",
        "both": "The log of bands, with the broadband log beside it",
        "bands": "The log of bands alone",
        "own_bands": "The meter's own report of bands, summed",
    }
    rows = ([label, *found[name].values()] for name, label in names.items())
    return [
        table("", ["Greatest difference, dB", "LAeq", "LZeq"], rows),
        f"Each single band is within {found['each_band']:.2f} dB of the meter's report.",
    ]


def _cluster(found: dict[str, Any]) -> list[str]:
    rows = [
        [f"Clusters among {found['fitted']} simulated epochs of 4 kinds", found["clusters"]],
        ["Their adjusted Rand index against those kinds", found["rand"]],
        [f"{found['assigned']} new epochs that are assigned to their own kind", percent(found["assigned_right"])],
        [f"Clusters among {found['real']} real epochs of two sites", found["real_clusters"]],
        ["Of those, clusters that mix the sites", found["real_mixed"]],
    ]
    return [table("", ["Check", "Result"], rows)]


def _insulation(found: dict[str, Any]) -> list[str]:
    names = ("worst_db", "from_outdoor_db", "from_indoor_db")
    rows = (
        [street, level, round(pair["bands"]), *("none" if pair[name] is None else pair[name] for name in names)]
        for street, pairs in found.items()
        for level, pair in pairs.items()
    )
    header = ["Street", "Attenuation at 500 Hz, dB", "Bands found, of 28", "Worst error, dB"]
    return [table("", [*header, "Part from outdoors, dB", "Part from indoors, dB"], rows)]


def _pattern(found: dict[str, Any]) -> list[str]:
    labels = {
        "any": "Any one hour",
        "best": f"The best hour, {found['best']['hour']:02}:00",
        "worst": f"The worst hour, {found['worst']['hour']:02}:00",
        "day": "A whole day",
    }
    names = ("same_sites", "same_sites_baseline", "new_sites", "new_sites_baseline")
    rows = (
        [label, *(percent(found[key][name]) if name in found[key] else "" for name in names)]
        for key, label in labels.items()
    )
    return [
        f"On {found['sites']} sites, the adjusted Rand index against the authors' patterns is {found['rand']:.3f}.",
        table("", ["Measured", "The study's split", "Its baseline", "Sites held out", "Their baseline"], rows),
    ]


def _sounds(found: dict[str, Any]) -> list[str]:
    rows = ([f"The {name}", *map(percent, found["accuracy"][name].values())] for name in ("classes", "clusters"))
    return [
        table("", ["Right against", "SVM", "Nearest neighbours", "Network", "Baseline"], rows),
        f"The {found['clusters']} clusters have an adjusted Rand index of {found['rand']:.2f} against the classes.",
    ]


def _scores(label: str, found: dict[str, Any]) -> list[list[Any]]:
    names = {"boosting": label, "mean": "The same, by the mean"}
    return [[name, *found["scores"][model].values()] for model, name in names.items()]


def _parks(found: dict[str, Any]) -> list[str]:
    rows = _scores("L50", found["L50dBA"]) + _scores("LAeq", found["LeqdBA"])
    low, high = found["L50dBA"]["untuned_r2_range"]
    return [
        table("", ["Parks held out", "MAE, dB", "RMSE, dB", "R²"], rows),
        f"For L50, untuned boosting has R² {found['L50dBA']['untuned_r2']:.2f} on the same folds, and {low:.2f} to "
        f"{high:.2f} on ten other splits of the parks.",
    ]


def _planted(found: dict[str, Any]) -> list[str]:
    return [
        table("", ["Squares held out", "MAE, dB", "RMSE, dB", "R²"], _scores("The planted level", found)),
        f"Its {NOISE_DB:g} dB of noise allow R² {found['best_r2']:.2f}. SHAP puts `{found['top'][0]}` and "
        f"`{found['top'][1]}` first.\nNo share is more than {found['worst_share']:.3f} from an exact intersection.",
    ]


def _correlations(found: dict[str, Any]) -> list[str]:
    labels = {
        "false_uncorrected": "No effect: some `p` is under 0.05",
        "false": "No effect: some pair is `significant`",
        "found": "A planted correlation of 0.15: it is `significant`",
        "covered": "The same: its 95 % interval holds the true value",
    }
    header = [f"{COHORTS} cohorts of {PEOPLE:,} people, {found['pairs']} pairs", "Share of the cohorts"]
    return [table("", header, ([label, percent(found[name])] for name, label in labels.items()))]


_BLOCKS: dict[str, dict[str, Callable[[dict[str, Any]], list[str]]]] = {
    "measuring.md": {"xl2": _xl2},
    "measured-analyses.md": {"cluster": _cluster, "insulation": _insulation, "pattern": _pattern, "sounds": _sounds},
    "land-use.md": {"parks": _parks, "planted": _planted},
    "studies.md": {"correlations": _correlations},
}


def rewrite_pages() -> None:
    figures = load_figures("tools")
    for page, blocks in _BLOCKS.items():
        for name, paragraphs in blocks.items():
            rewrite_block(ROOT / "docs" / page, name, paragraphs(figures[name]))
