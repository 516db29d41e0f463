"""The figures of the traffic model, as tables for the manual."""

from typing import Any

from training.manual import table

_TRIALS = {
    "cambridgeshire": "Cambridgeshire",
    "copenhagen": "Copenhagen",
    "transfer": "First to second (bias)",
    "pooled_cambridgeshire": "Both: Cambridgeshire",
    "pooled_copenhagen": "Both: Copenhagen",
}
_PREDICTORS = {
    "constant": "Best constant",
    "class": "Baseline: road class",
    "class_and_betweenness": "Baseline: class and betweenness",
    "model": "**Quietside**",
    "without_betweenness": "Quietside without betweenness",
    "without_density": "Quietside without street density",
    "without_prior": "Quietside without the side-street prior",
    "without_prior_or_betweenness": "Quietside without the prior or betweenness",
}
_SUBSETS = {
    "all": "All counts",
    "checked": "Without the Copenhagen counts that lie outside the complete map or fail the street-name match",
    "off_dead_ends": "Without counts whose nearest road is a dead-end access street. This subset was chosen after"
    " seeing the errors, so it explains the result and does not replace it",
}


def _trial_table(caption: str, scores: dict[str, Any]) -> str:
    def cell(trial: str, score: dict[str, float]) -> str:
        return f"{score['rmse']:.2f}" + (f" ({score['bias']:+.1f})" if trial == "transfer" else "")

    rows = [[_PREDICTORS[name], *(cell(trial, scores[name][trial]) for trial in _TRIALS)] for name in scores]
    sizes = ["Counts", *(scores["model"][trial]["counts"] for trial in _TRIALS)]
    return table(caption, ["", *_TRIALS.values()], [*rows, sizes])


def results(figures: dict[str, Any]) -> list[str]:
    gross, speed = figures["gross_errors"], figures["speed_rmse_kmh"]
    all_counts, *subsets = (
        _trial_table(f"**Daily flow**, RMSE of 10 lg(flow) in dB. {caption}:", figures["flow_db"][subset])
        for subset, caption in _SUBSETS.items()
    )
    return [
        all_counts,
        f"In Cambridgeshire {gross['counts']} counts are off by more than {gross['above_db']:.0f} dB,"
        f" {gross['on_side_streets']} of them on side streets."
        f" They make {100 * gross['share_of_squared_error']:.0f} % of the squared error.",
        *subsets,
        table(
            "**Intervals**, fitted on both regions, in dB. The first three RMSEs are `aadt_sd_db`:",
            ["Roads", "Counts", "RMSE", "Best constant", "Bias", "Median error", "Inside the 90 % interval"],
            (
                [
                    name.capitalize(),
                    *(row[key] for key in ("counts", "rmse", "constant_rmse", "bias", "median")),
                    f"{100 * row['coverage']:.1f} %",
                ]
                for name, row in figures["by_kind_db"].items()
            ),
        ),
        _trial_table("**Heavy share**, RMSE in percentage points:", figures["heavy_points"]),
        table(
            "**Hours**, RMSE in dB of a period's share of the day's flow, leaving out one site at a time:",
            ["Period", "Constant flow", "One profile (used)", "Highways and streets apart"],
            ([period.capitalize(), *row.values()] for period, row in figures["profile_rmse_db"].items()),
        ),
        table(
            "**Stability**, in one cell of each place, over links other than service roads. Changes are RMS (mean) dB:",
            ["Place", "Median residential flow", "Median own trips", "Map cut to 1.4 km", "Seen from the next cell"],
            (
                [
                    name.replace("_", " ").title(),
                    *(round(row[key]) for key in ("residential_aadt", "residential_own_aadt")),
                    *(f"{row[key]['rms']:.1f} ({row[key]['bias']:+.1f})" for key in ("cut_db", "next_cell_db")),
                ]
                for name, row in figures["cities"].items()
            ),
        ),
        f"**Speeds.** On {speed['links']} tagged links of those cells, the RMSE is {speed['borrowed']:.1f} km/h when"
        f" every second way loses its tag, and {speed['default']:.1f} km/h when all do. The best constant scores"
        f" {speed['constant']:.1f} km/h.",
    ]
