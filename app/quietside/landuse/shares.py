"""The share of each class within circles around points, counted on a fixed grid of pixels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import rasterio
import rasterio.features
import shapely

from quietside.support.arrays import Floats

RADII_M = (50, 300)
REACH_M = max(RADII_M)

_PIXEL_M = 2.0


def share_names(classes: Sequence[str]) -> list[str]:
    return [f"{name}_{radius_m}m" for name in classes for radius_m in RADII_M]


def shares_around(cover: pd.DataFrame, classes: Sequence[str], x_m: Floats, y_m: Floats) -> Floats:
    """[point, `share_names`], from the `name` and `geometry` of areas on the points' plane."""
    margin = round(REACH_M / _PIXEL_M) + 1
    column, row = np.floor(x_m / _PIXEL_M).astype(int), np.floor(y_m / _PIXEL_M).astype(int)
    west, south = column.min() - margin, row.min() - margin
    column, row, shape = column - west, row - south, (row.max() + margin - south, column.max() + margin - west)
    transform = rasterio.Affine(_PIXEL_M, 0, west * _PIXEL_M, 0, _PIXEL_M, south * _PIXEL_M)
    window = shapely.box(*_PIXEL_M * np.array([west, south, west + shape[1], south + shape[0]]))
    cover = cover[shapely.intersects(shapely.envelope(cover.geometry.to_numpy()), window)]
    shares = np.zeros((len(x_m), len(classes), len(RADII_M)))
    for name, areas in cover[cover.name.isin(classes)].groupby("name").geometry:
        covered = rasterio.features.rasterize(areas, shape, transform=transform, dtype="uint8")
        up_to = covered.cumsum(axis=1, dtype=np.int32)
        for which, radius_m in enumerate(RADII_M):
            radius = round(radius_m / _PIXEL_M)
            across = np.arange(-radius, radius + 1)
            half = np.sqrt(radius**2 - across**2).astype(int)
            rows, columns = row[:, np.newaxis] + across, column[:, np.newaxis]
            pixels = (up_to[rows, columns + half] - up_to[rows, columns - half - 1]).sum(axis=1)
            shares[:, classes.index(name), which] = pixels / (2 * half + 1).sum()
    return shares.reshape(len(x_m), -1)
