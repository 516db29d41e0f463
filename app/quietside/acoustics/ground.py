"""The ground: rasters of its elevation and its ground factor G, and the ground effect (CNOSSOS-EU, section 2.5.6)."""

import math
from typing import NamedTuple

import numpy as np

from quietside.indicators.decibels import NEPERS_PER_DB, OCTAVES_HZ
from quietside.support.arrays import Floats, Ints
from quietside.support.compiled import Index, compiled, compiled_inner

BANDS = len(OCTAVES_HZ)
WAVELENGTHS_M = 340.0 / OCTAVES_HZ
DEFAULT_GROUND_FACTOR = 0.5
"""Assumed where the map shows no land cover: gardens and paving mixed. 0 is hard and 1 porous."""
PIXEL_M = 2.5
RELIEF_M = 5.0

_WAVENUMBERS = 2 * np.pi / WAVELENGTHS_M
# The terms in frequency of w, equation 2.5.17.
_W_NUMERATOR = 0.0185 * OCTAVES_HZ**2.5
_W_QUADRATIC = OCTAVES_HZ**1.5
_W_LINEAR = 1300.0 * OCTAVES_HZ**0.75


class GroundMap(NamedTuple):
    """The ground factor G in percent, by column and row of `PIXEL_M` from a south-west corner."""

    west_m: float
    south_m: float
    percent: Ints
    elevation_m: Floats
    """At the nodes of a grid from the same corner; a single node if the ground is level. Walls share its datum."""
    node_m: float
    """The spacing of those nodes."""


def uniform_ground(box_m: tuple[float, float, float, float], ground_factor: float) -> GroundMap:
    """Level, at an elevation of 0."""
    west_m, south_m = (math.floor(edge / PIXEL_M) * PIXEL_M for edge in box_m[:2])
    shape = (math.ceil((box_m[2] - west_m) / PIXEL_M), math.ceil((box_m[3] - south_m) / PIXEL_M))
    return GroundMap(
        west_m, south_m, np.full(shape, round(100 * ground_factor), np.uint8), np.zeros((1, 1), np.float32), RELIEF_M
    )


def relief_shape(ground: GroundMap, node_m: float = RELIEF_M) -> tuple[int, int]:
    """The nodes that cover the map."""
    columns, rows = (math.ceil(pixels * PIXEL_M / node_m) + 1 for pixels in ground.percent.shape)
    return columns, rows


@compiled_inner
def elevation_m(ground: GroundMap, x: float, y: float) -> float:
    """Bilinear, and held beyond the edge."""
    nodes = ground.elevation_m
    if nodes.size == 1:
        return float(nodes[0, 0])
    across = min(max((x - ground.west_m) / ground.node_m, 0.0), nodes.shape[0] - 1.001)
    up = min(max((y - ground.south_m) / ground.node_m, 0.0), nodes.shape[1] - 1.001)
    west, south, east, north = Index(int(across)), Index(int(up)), Index(int(across) + 1), Index(int(up) + 1)
    west_m = nodes[west, south] + (up - south) * (nodes[west, north] - nodes[west, south])
    east_m = nodes[east, south] + (up - south) * (nodes[east, north] - nodes[east, south])
    return west_m + (across - west) * (east_m - west_m)


@compiled
def _elevations_m(ground: GroundMap, points: Floats) -> Floats:
    return np.array([elevation_m(ground, points[row, 0], points[row, 1]) for row in range(len(points))])


def elevations_m(ground: GroundMap, points: Floats) -> Floats:
    """Under rows that start with x and y."""
    return _elevations_m(ground, np.array(points[:, :2], np.float64, order="C"))


@compiled
def paint(ground: GroundMap, edges: Floats, first_edge: Ints, ground_factors: Floats) -> None:
    """Fill polygons in order, by the even-odd rule. Polygon i has the rows first_edge[i:i+2] of x0, y0, x1, y1."""
    columns, rows = ground.percent.shape
    for polygon, ground_factor in enumerate(ground_factors):
        outline = edges[first_edge[polygon] : first_edge[polygon + 1]]
        if len(outline) == 0:
            continue
        crossings = np.empty(len(outline))
        first_column = max(0, int((outline[:, 0].min() - ground.west_m) / PIXEL_M))
        for column in range(first_column, min(columns, int((outline[:, 0].max() - ground.west_m) / PIXEL_M) + 1)):
            x = ground.west_m + (column + 0.5) * PIXEL_M
            count = 0
            for edge in range(len(outline)):
                x0, y0, x1, y1 = outline[edge, 0], outline[edge, 1], outline[edge, 2], outline[edge, 3]
                if (x0 <= x) != (x1 <= x):
                    row = (y0 + (x - x0) / (x1 - x0) * (y1 - y0) - ground.south_m) / PIXEL_M
                    position = count
                    while position > 0 and crossings[position - 1] > row:
                        crossings[position] = crossings[position - 1]
                        position -= 1
                    crossings[position] = row
                    count += 1
            for entry in range(0, count - 1, 2):
                for pixel in range(max(0, round(crossings[entry])), min(rows, round(crossings[entry + 1]))):
                    ground.percent[column, pixel] = round(100 * ground_factor)


@compiled_inner
def soft_length_m(ground: GroundMap, x: float, y: float, ux: float, uy: float, length_m: float, step_m: float) -> float:
    """The integral of G from (x, y) along the unit vector (ux, uy), by the midpoint rule."""
    steps = int(length_m / step_m) + 1
    stride = length_m / steps / PIXEL_M
    column, row = (x - ground.west_m) / PIXEL_M, (y - ground.south_m) / PIXEL_M
    last_column, last_row = ground.percent.shape[0] - 1, ground.percent.shape[1] - 1
    total = 0
    for step in range(steps):
        along = (step + 0.5) * stride
        across, up = min(max(int(column + ux * along), 0), last_column), min(max(int(row + uy * along), 0), last_row)
        total += ground.percent[Index(across), Index(up)]
    return total * length_m / (100 * steps)


@compiled_inner
def _exp_minus(x: float) -> float:
    """exp(-x) for x >= 0, within 2e-5 and in a form that vectorises."""
    y = x / 8
    root = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24))))
    root *= root
    root *= root
    return 1 / (root * root)


@compiled_inner
def ground_gain(
    gain: Floats, zs: float, zr: float, dp: float, g_path: float, g_source: float, favourable: bool
) -> None:
    """Write 10^(-Aground/10) per octave (equations 2.5.14 to 2.5.20).

    `zs` and `zr` are the ends' heights over the mean ground plane, and `dp` the distance between their feet, in metres.
    `g_path` is the mean ground factor of the path and `g_source` that under the source, each from 0 to 1.
    """
    heights = max(zs + zr, 1e-3)
    dp = max(dp, 1e-3)
    relative_range = dp / (30 * heights)
    g_near = g_path * relative_range + g_source * (1 - relative_range) if relative_range <= 1 else g_path
    bound_db = 3 * (1 - g_near) * (3 - 2 / relative_range if favourable and relative_range > 1 else 1.0)
    hard = g_path < 1e-9
    bound = math.exp(NEPERS_PER_DB * (3.0 if hard and not favourable else bound_db))
    if hard:
        for band in range(BANDS):
            gain[band] = bound
        return
    if favourable:
        curvature_m, turbulence_m = 1e-4 * (dp / heights) ** 2, 6e-3 * dp / heights
        zs += curvature_m * zs * zs + turbulence_m
        zr += curvature_m * zr * zr + turbulence_m
    g_power = (g_path if favourable else g_near) ** 1.3
    for band in range(BANDS):
        w_dp = (
            dp * _W_NUMERATOR[band] * g_power**2 / ((_W_QUADRATIC[band] * g_power + _W_LINEAR[band]) * g_power + 1.16e6)
        )
        cf_over_k = dp * (1 + 3 * w_dp * _exp_minus(math.sqrt(w_dp))) / ((1 + w_dp) * _WAVENUMBERS[band])
        root = math.sqrt(2 * cf_over_k)
        ends = (zs * (zs - root) + cf_over_k) * (zr * (zr - root) + cf_over_k)
        gain[band] = min(bound, 4 / (dp * dp) * _WAVENUMBERS[band] ** 2 * ends)
