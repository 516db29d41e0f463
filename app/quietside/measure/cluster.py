"""From tables of epochs to their clusters, each cluster's medians, and groups of sites by their daily pattern.

Epochs are scaled, then UMAP and HDBSCAN find the kinds of sound environment, as in Equal-Life's report D3.6, 3.1.2.
"""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from quietside.indicators.catalogue import Indicator
from quietside.indicators.daily import HOURS
from quietside.measure.columns import MEASURED, REASON, SITE, START
from quietside.measure.indicators import MAX_EPOCHS, file_label
from quietside.measure.logs.samples import LogOptions
from quietside.measure.logs.stamps import StampReader, is_stamped, text_of
from quietside.support.arrays import Floats, Ints
from quietside.support.errors import InputError, LimitError
from quietside.support.fitted import Fitted
from quietside.tables import read_table
from quietside.tables.columns import with_unique_names
from quietside.tables.findings import MAIN, Findings, Sheet
from quietside.tables.variables import read_variable, refuse_shifted_rows

LEAST_SITES = 6

_LEAST_COVERAGE = 0.5
_MOSTLY = 0.9
_CONSISTENT_IQR = 0.2
_MOST_SITES_DRAWN = 60
_CLUSTER = Indicator("cluster", "", "From 1, the largest first. 0 is an epoch that is like no cluster.")
_EPOCHS = Indicator("epochs", "", "How many epochs it has.")
_SITE_COLUMNS = (
    SITE,
    Indicator("group", "", "Sites with a like daily pattern, from 1. 0 is a site that is like no group."),
    _EPOCHS,
    REASON,
    *(Indicator(f"hour_{hour:02}", "", f"The commonest cluster from {hour:02}:00.") for hour in range(HOURS)),
)

NONE = 0
"""The cluster of an epoch that is like none. The others count from 1, the largest first."""
LEAST_EPOCHS = 60
MOST_FITTED = 20_000

_UMAP = {"n_neighbors": 30, "min_dist": 0.0, "n_components": 8, "random_state": 42}
_MIN_SAMPLES = 20
_THEIR_LEAST_CLUSTER, _THEIR_EPOCHS = 500, 113_050
_VOTERS = 15
_REACH = 1.5


def _starts(cells: pd.Series, log_options: LogOptions) -> pd.Series:
    """As written, or as a spreadsheet has rewritten them."""
    stamps, reader = (
        text_of([pa.array(cells.astype("str").to_numpy(object, na_value=None), pa.string())], None),
        StampReader("start", log_options),
    )
    if not (stamped := is_stamped(stamps)).any():
        return pd.Series(pd.NaT, cells.index, "M8[us]")
    reader.add(stamps.filter(stamped))
    return pd.Series(reader.finish().clock.view("M8[us]"), cells.index[stamped]).reindex(cells.index)


def _read_one(path: Path, log_options: LogOptions) -> pd.DataFrame:
    table = with_unique_names(read_table(path).rename(columns=str.lower))
    refuse_shifted_rows(table)
    if "laeq" not in table or "coverage" not in table:
        raise InputError(f"'{path.name}' is no table of epochs. Make one with `quietside measure indicators`.")
    names = [name for name in ("coverage", *(one.name for one in MEASURED)) if name in table]
    epochs = pd.DataFrame({name: read_variable(table, name, thousands=False) for name in names})
    start = _starts(table["start"], log_options) if "start" in table else pd.NaT
    site = table["site"].astype("str").fillna(file_label(path)) if "site" in table else file_label(path)
    return epochs.assign(site=site, start=start)


def read_epochs(paths: Sequence[Path], log_options: LogOptions) -> pd.DataFrame:
    epochs = pd.concat((_read_one(path, log_options) for path in paths), ignore_index=True)
    if len(epochs) > MAX_EPOCHS:
        raise LimitError(f"There are more than {MAX_EPOCHS:,} epochs. Fit on some, and assign the rest with --model.")
    if (twice := epochs.duplicated() & epochs.start.notna()).any():
        raise InputError(f"Epochs of '{epochs.site[twice.idxmax()]}' are given twice. Pass each once.")
    return epochs


def _usable(epochs: pd.DataFrame, model: Fitted | None) -> tuple[pd.DataFrame, pd.Series]:
    """The values to cluster by, and why the other epochs are left out."""
    whole = epochs.coverage >= _LEAST_COVERAGE
    filled = epochs[whole].notna().mean()
    names = model.about["indicators"] if model else [one.name for one in MEASURED if filled.get(one.name, 0) >= _MOSTLY]
    values = epochs.reindex(columns=names)
    lacking = (
        "The epoch lacks indicators that the clusters rest on, such as " + values.isna().idxmax(axis=1) + "."
        if names
        else ""
    )
    reason = pd.Series(lacking, epochs.index, "str").where(values.isna().any(axis="columns"))
    reason = reason.where(whole, "Less than half of the epoch was measured.")
    return values[reason.isna()], reason


def _daily_patterns(epochs: pd.DataFrame) -> pd.DataFrame:
    """Sites are compared by each cluster's share of each hour, over the hours that nearly all of them have."""
    sites = pd.DataFrame({"epochs": epochs.groupby("site", sort=False).cluster.count()})
    timed = epochs.dropna(subset=["start", "cluster"])
    shares = pd.crosstab([timed.site, timed.start.dt.hour.rename("hour")], timed.cluster, normalize="index")
    commonest = shares.idxmax(axis=1).unstack() if len(timed) else pd.DataFrame()
    hours = commonest.columns[commonest.notna().mean() >= 0.8]
    comparable = commonest.index[commonest[hours].notna().all(axis="columns")] if len(hours) else []
    sites["group"], sites["reason"] = None, "It lacks hours that most sites have."
    if len(comparable) < LEAST_SITES:
        sites["reason"] = f"Grouping needs {LEAST_SITES} sites that were measured in the same hours of the day."
    else:
        patterns = shares.loc[pd.MultiIndex.from_product([comparable, hours])].to_numpy().reshape(len(comparable), -1)
        least = max(3, least_cluster(len(comparable)) // 2)
        sites.loc[comparable, "group"] = find_clusters(patterns, least)
        sites.loc[comparable, "reason"] = None
    by_hour = commonest.reindex(index=sites.index, columns=range(HOURS)).rename(columns="hour_{:02}".format)
    sites = sites.astype({"group": "Int64", "reason": "str"}).join(by_hour.astype("Int64"))
    return sites.reset_index()[[column.name for column in _SITE_COLUMNS]]


def cluster_epochs(epochs: pd.DataFrame, model: Fitted | None = None, least: int | None = None) -> Findings:
    """With a model the epochs are assigned to its clusters; without, new ones are fitted."""
    values, reason = _usable(epochs, model)
    if model and values.empty:
        raise InputError(f"No epoch can be assigned. {reason.mode()[0] if len(reason) else 'The table is empty.'}")
    used, clusters = (model, assign(model, values)) if model else fit_environments(values, least)
    names = used.about["indicators"]
    table = epochs[["site", "start"]].assign(cluster=pd.Series(clusters, values.index, "Int64"), reason=reason)
    groups = values[names].groupby(pd.Series(clusters, values.index, name="cluster"))
    medians, sites = groups.median(), _daily_patterns(table)
    spread = (groups.quantile(0.75) - groups.quantile(0.25)) / used.arrays["scale"]
    shown = pd.DataFrame(standardised(used, medians), medians.index, names)
    sheets = {
        MAIN: Sheet(table, (SITE, START, _CLUSTER, REASON)),
        "medians": Sheet(
            pd.concat([groups.size().rename("epochs"), medians.round(4)], axis="columns").reset_index(),
            (_CLUSTER, _EPOCHS, *(one for one in MEASURED if one.name in names)),
        ),
        "sites": Sheet(sites, _SITE_COLUMNS),
    }
    note = (
        f"{len(values):,} epochs by {len(names)} indicators: {len(set(clusters) - {NONE})} clusters, and "
        f"{np.sum(clusters == NONE):,} epochs like none. {reason.count():,} more are left out."
    )
    draw = partial(_draw, shown, spread < _CONSISTENT_IQR, groups.size(), sites)
    return Findings(sheets, draw, {"settings": used.about}, [note], None if model else used)


def _draw(
    medians: pd.DataFrame, consistent: pd.DataFrame, sizes: pd.Series, sites: pd.DataFrame, figure: Figure
) -> None:
    sites = sites.sort_values(["group", "site"])[:_MOST_SITES_DRAWN]
    heights = [1.5 + 0.22 * len(medians), 0.8 + 0.16 * len(sites)]
    figure.set_size_inches(max(10, 2.5 + 0.13 * medians.shape[1]), sum(heights) + 2)
    heat, days = figure.subplots(2, height_ratios=heights)
    image = heat.imshow(medians, cmap="RdBu_r", vmin=-2.5, vmax=2.5, aspect="auto")
    heat.plot(*np.nonzero(consistent.to_numpy())[::-1], "k*", markersize=4)
    heat.set_xticks(range(medians.shape[1]), medians.columns, rotation=90, size=7)
    heat.set_yticks(range(len(medians)), [f"{cluster or 'none'} ({size:,})" for cluster, size in sizes.items()])
    heat.set(title=f"Medians; a star where the quartiles are within {_CONSISTENT_IQR}", ylabel="Cluster (epochs)")
    figure.colorbar(image, ax=heat, label="Standard deviations", extend="both", pad=0.01)
    count = int(medians.index.max())
    palette = colormaps["tab20"](np.r_[0:14:2, 16:20:2, 1:14:2, 17:20:2])
    colours = ListedColormap([(0.8, 0.8, 0.8, 1.0), *(palette[index % len(palette)] for index in range(count))])
    by_hour = sites.filter(like="hour_").to_numpy(float, na_value=np.nan)
    image = days.imshow(by_hour, colours, vmin=-0.5, vmax=count + 0.5, aspect="auto", extent=(0, HOURS, len(sites), 0))
    labels = [
        name[:30] + ("" if pd.isna(group) else f" ({group})")
        for name, group in zip(sites.site, sites.group, strict=True)
    ]
    days.set_yticks(np.arange(len(sites)) + 0.5, labels, size=7)
    days.set(title="The commonest cluster of each hour", xlabel="Hour", ylabel="Site (group)", xticks=range(0, 25, 3))
    figure.colorbar(image, ax=days, label="Cluster", ticks=MaxNLocator(integer=True), pad=0.01)


def least_cluster(rows: int) -> int:
    """The report's size at its number of epochs, and by the square root from there."""
    return max(3, round(_THEIR_LEAST_CLUSTER * math.sqrt(rows / _THEIR_EPOCHS)))


def find_clusters(points: Floats, least: int) -> Ints:
    """Too few points for UMAP's neighbourhoods are clustered as they are."""
    from sklearn.cluster import HDBSCAN

    if len(points) >= LEAST_EPOCHS:
        from umap import UMAP

        points = UMAP(**_UMAP, n_jobs=1, compatibility_layout=True).fit_transform(points)
    labels = HDBSCAN(min_cluster_size=least, min_samples=min(_MIN_SAMPLES, least), copy=True).fit_predict(points)
    by_size = np.argsort(-np.bincount(labels[labels >= 0]), kind="stable")
    return np.append(np.argsort(by_size) + 1, NONE)[np.maximum(labels, -1)]


def _neighbours(examples: Floats, points: Floats | None) -> tuple[Floats, Ints]:
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=_VOTERS, algorithm="brute").fit(examples).kneighbors(points)


def fit_environments(values: pd.DataFrame, least: int | None) -> tuple[Fitted, Ints]:
    """The model, and each row's cluster. Past MOST_FITTED rows a sample is clustered, and the rest are assigned."""
    values = values.loc[:, values.nunique() > 1]
    if len(values) < LEAST_EPOCHS or values.shape[1] < 2:
        raise InputError(
            f"Clustering needs {LEAST_EPOCHS} epochs that are at least half measured and that differ. "
            f"There are {len(values)}."
        )
    if least and 2 * least > len(values):
        raise InputError(f"Two clusters of {least:,} epochs do not fit in {len(values):,}. Lower --min-size.")
    in_order = np.lexsort(values.to_numpy().T[::-1])  # so that the order of the files has no effect
    chosen = np.random.default_rng(0).permutation(in_order)[:MOST_FITTED]
    mean, scale = values.iloc[in_order].mean().to_numpy(), values.iloc[in_order].std(ddof=0).to_numpy()
    examples = ((values.to_numpy()[chosen] - mean) / scale).astype(np.float32)
    least = max(3, round((least or least_cluster(len(values))) * len(chosen) / len(values)))
    labels = find_clusters(examples, least)
    spacing = pd.Series(_neighbours(examples, None)[0].mean(axis=1)).groupby(labels).quantile(0.99)
    reach = _REACH * spacing.reindex(range(labels.max() + 1), fill_value=0.0).to_numpy()
    arrays = {"mean": mean, "scale": scale, "examples": examples, "labels": labels, "reach": reach}
    model = Fitted("cluster", {"indicators": list(values.columns), "least_cluster": least, "umap": _UMAP}, arrays)
    clusters = assign(model, values) if len(chosen) < len(values) else np.empty(len(values), int)
    clusters[chosen] = labels
    return model, clusters


def standardised(model: Fitted, values: pd.DataFrame) -> Floats:
    return (values[model.about["indicators"]].to_numpy() - model.arrays["mean"]) / model.arrays["scale"]


def assign(model: Fitted, values: pd.DataFrame) -> Ints:
    """By the majority of the nearest fitted epochs, unless they are farther off than that cluster's own ever are."""
    distances, nearest = _neighbours(model.arrays["examples"], standardised(model, values).astype(np.float32))
    votes = model.arrays["labels"][nearest]
    tally = np.stack([(votes == cluster).sum(axis=1) for cluster in range(len(model.arrays["reach"]))], axis=1)
    winner = tally.argmax(axis=1)
    is_like = (2 * tally.max(axis=1) > _VOTERS) & (distances.mean(axis=1) <= model.arrays["reach"][winner])
    return np.where(is_like, winner, NONE)
