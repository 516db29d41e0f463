"""How closely streets lie around each link, which tells town from country where no building is mapped."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import ndimage

from quietside.arrays import Bools, Floats
from quietside.traffic.links import points_along

_PIXEL_M = 200.0
_SPACING_M = 100.0
_NEAR_M, _WIDE_M = 250.0, 1500.0
# Were the area any smaller, a lone road that runs out of the map would look like a town.
_LEAST_MAPPED_NEAR, _LEAST_MAPPED_WIDE = 0.7, 0.15


def street_density_km_per_km2(
    links: pd.DataFrame, box_m: Sequence[float], is_mapped: Callable[[Floats], Bools]
) -> tuple[Floats, Floats]:
    """Length of street per area near each link and in its wider district, under Gaussian weights.

    Only the mapped part of the box counts as area, so a town does not thin out towards the edge of an extract.
    """
    corner_m = np.array(box_m[:2])
    shape = np.ceil((box_m[2:] - corner_m) / _PIXEL_M).astype(int)
    points_m, link = points_along(links.geometry, _SPACING_M)
    points_on = np.bincount(link)
    pixels = (points_m - corner_m) / _PIXEL_M
    is_street = (links.road_class != "service") & ~links.slip
    # One-way side streets are whole streets; one-way main roads are mostly carriageways.
    street_km = (is_street * np.where(links.main, links.road_share, 1) * links.length_m / 1000 / points_on).to_numpy()
    length_km = np.histogramdd(pixels, [np.arange(size + 1) for size in shape], weights=street_km[link])[0]
    mapped = is_mapped(corner_m + (np.indices(shape).reshape(2, -1).T + 0.5) * _PIXEL_M).reshape(shape)
    covered = np.where(mapped | (length_km > 0), 1.0, 0.0)

    def around_links(raster: Floats, scale_m: float) -> Floats:
        blurred = ndimage.gaussian_filter(raster, scale_m / _PIXEL_M, mode="constant")
        return np.bincount(link, ndimage.map_coordinates(blurred, pixels.T - 0.5, order=1, mode="nearest")) / points_on

    def density(scale_m: float, least_mapped: float) -> Floats:
        area_km2 = np.maximum(around_links(covered, scale_m), least_mapped) * (_PIXEL_M / 1000) ** 2
        return around_links(length_km, scale_m) / area_km2

    return density(_NEAR_M, _LEAST_MAPPED_NEAR), density(_WIDE_M, _LEAST_MAPPED_WIDE)
