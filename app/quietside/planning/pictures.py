"""Layers as PNG files, in colours that colour-blind readers can tell apart."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import rasterio.transform
import shapely
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, Normalize
from matplotlib.figure import Figure

from quietside.indicators.catalogue import Indicator
from quietside.osm.grid import Box
from quietside.osm.layers import BUILDINGS, ROADS
from quietside.osm.maps import Maps
from quietside.planning.raster import Raster, metric_crs
from quietside.planning.view import features_in
from quietside.support.arrays import Floats
from quietside.support.files import atomic_write
from quietside.tables.shapes import WGS84

_COLOURS = colormaps["magma_r"]
_BANDS_DB = np.arange(35, 81, 5)


def _scale(indicator: Indicator, values: Floats) -> dict[str, Any]:
    if indicator.unit == "dB(A)":
        return {"cmap": _COLOURS, "norm": BoundaryNorm(_BANDS_DB, _COLOURS.N, extend="both")}
    return {"cmap": _COLOURS, "norm": Normalize(*np.nanquantile(values, [0, 0.99]))}


def _projected(shapes: Any, crs: pyproj.CRS) -> gpd.GeoSeries:
    return gpd.GeoSeries(list(shapes), crs=WGS84).to_crs(crs)


class Picture:
    """Panels that each show one box, with its buildings and roads."""

    def __init__(self, maps: Maps, box: Box, titles: list[str], *, see_through: bool = False) -> None:
        self._crs = metric_crs(box)
        west, south, east, north = _projected([shapely.box(*box)], self._crs).total_bounds
        self._width_m = max(east - west, north - south)
        width, height = 7.5 * np.array([east - west, north - south]) / self._width_m
        self._figure = Figure(figsize=(max(width, 4) * len(titles) + 1.5, max(height, 3) + 1), layout="constrained")
        self._panels: list[Axes] = list(self._figure.subplots(1, len(titles), squeeze=False)[0])
        buildings, roads = (features_in(maps, box, layer) for layer in (BUILDINGS, ROADS))
        self._credit = "; map © OpenStreetMap contributors, ODbL" if len(buildings) or len(roads) else ""
        fill = "none" if see_through else "#cfd4d9"
        layers = (
            (buildings.geometry, {"facecolor": fill, "edgecolor": "#98a1aa", "linewidth": 0.2, "zorder": 2}),
            (roads.geometry[~roads.tunnel.astype(bool)], {"color": "#6b7480", "linewidth": 0.5, "zorder": 2}),
        )
        for axes, title in zip(self._panels, titles, strict=True):
            for shapes, style in layers:
                if len(shapes):
                    _projected(shapes, self._crs).plot(ax=axes, **style)
            axes.set(title=title, xlim=(west, east), ylim=(south, north), xticks=[], yticks=[], xlabel="", ylabel="")
            axes.set_aspect("equal")

    def draw_raster(self, raster: Raster, indicator: Indicator) -> None:
        rows, columns = raster.values.shape
        west, south, east, north = rasterio.transform.array_bounds(rows, columns, raster.transform)
        self._panels[0].set_autoscale_on(False)
        image = self._panels[0].imshow(
            raster.values, extent=(west, east, south, north), **_scale(indicator, raster.values)
        )
        self._add_legend(image, indicator)

    def draw_points(self, places: Floats, values: Floats, indicator: Indicator, width_m: float) -> None:
        """`places` are [point, panel, longitude or latitude], and `values` [point, panel]."""
        size = max(1.0, 7 * 72 * width_m / self._width_m) ** 2
        for panel, axes in enumerate(self._panels):
            x_m, y_m = pyproj.Transformer.from_crs(WGS84, self._crs, always_xy=True).transform(*places[:, panel].T)
            dots = axes.scatter(x_m, y_m, size, values[:, panel], linewidths=0, zorder=3, **_scale(indicator, values))
        self._add_legend(dots, indicator)

    def draw_lines(self, lines: pd.Series | list[Any], panel: int) -> None:
        for line in _projected(lines, self._crs):
            self._panels[panel].plot(*line.xy, color="#0072b2", linewidth=3, zorder=4)

    def _add_legend(self, shown: Any, indicator: Indicator) -> None:
        label = ", ".join(filter(None, [indicator.name, indicator.unit]))
        self._figure.colorbar(shown, ax=self._panels, label=label, shrink=0.8)

    def save(self, path: Path, subject: str = "Road traffic only") -> None:
        self._figure.supxlabel(f"{subject}. Quietside{self._credit}", size="small")
        with atomic_write(path) as draft:
            self._figure.savefig(draft, dpi=110, metadata={"Software": None})
