"""What people have built into the ground: the beds of roads, cuttings, embankments, retaining walls and berms.

Each is pressed into the raster of elevations as level strips. Its sharp edges become rows of `Geometry.walls`.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from quietside.acoustics.geometry import GROUND_EDGE, ends_m, line_segments, wall_rows
from quietside.acoustics.ground import GroundMap, relief_shape
from quietside.scene.natural_ground import NaturalGround
from quietside.support.arrays import Bools, Floats, Ints, Objects, nearest
from quietside.support.compiled import compiled

SIDE_SLOPE = 2.0
"""Metres across for each metre up, on the side of an earthwork."""

# Assumed.
_VERGE_M = 2.5
_BED_SIDE_M = 8.0
_STEP_FADES_M = 20.0
_GRADE_M, _RAMP_M = 40.0, 15.0
"""The scales over which a road's own profile, and its rise onto an earthwork, are smoothed."""
_PART_M = 15.0
_EARTHWORK_REACH_M = 150.0


class Strips(NamedTuple):
    """Level across, and sloping back to the ground on either side."""

    segments: Floats
    top_m: Floats
    """[strip, end]."""
    half_width_m: Floats
    side_m: Floats


class Roadway(NamedTuple):
    """The segments of a scene's roads, in order along their strokes."""

    segments: Floats
    stroke: Ints
    half_width_m: Floats
    earthwork_m: Floats
    """Above the natural ground; negative in a cutting."""
    bridge: Bools


class Relief(NamedTuple):
    """The finished ground, and the roads on it."""

    ground: GroundMap
    edges: Floats
    """Rows of `Geometry.walls`."""
    road_m: Floats
    """[segment, end]: the elevation of its surface. A bridge spans its ends."""
    slope: Floats
    """Along each segment."""


@compiled
def _press(ground: GroundMap, strips: Strips, pressed: Floats) -> None:
    """Where strips overlap, the nearer weighs more.

    `pressed` starts at 0. For each node it gets the sums of weighted tops and of weights, and the greatest pull.
    """
    nodes, node_m, touched = ground.elevation_m, ground.node_m, [(0, 0) for _ in range(0)]
    for strip in range(len(strips.segments)):
        x0, y0 = strips.segments[strip, 0] - ground.west_m, strips.segments[strip, 1] - ground.south_m
        dx, dy = (
            strips.segments[strip, 2] - strips.segments[strip, 0],
            strips.segments[strip, 3] - strips.segments[strip, 1],
        )
        reach_m, per_m2 = strips.half_width_m[strip] + strips.side_m[strip], 1 / (dx * dx + dy * dy)
        first_row, end_row = (
            math.ceil((y0 + min(dy, 0) - reach_m) / node_m),
            int((y0 + max(dy, 0) + reach_m) / node_m) + 1,
        )
        first, end = math.ceil((x0 + min(dx, 0) - reach_m) / node_m), int((x0 + max(dx, 0) + reach_m) / node_m) + 1
        for column in range(max(0, first), min(nodes.shape[0], end)):
            for row in range(max(0, first_row), min(nodes.shape[1], end_row)):
                x, y = column * node_m - x0, row * node_m - y0
                along = min(1.0, max(0.0, (x * dx + y * dy) * per_m2))
                away_m = math.sqrt((x - along * dx) ** 2 + (y - along * dy) ** 2)
                pull = min(1.0, (reach_m - away_m) / strips.side_m[strip])
                if pull > 0:
                    if pressed[column, row, 2] == 0:
                        touched.append((column, row))
                    weight = (pull * pull / (1 + away_m)) ** 2
                    top_m = strips.top_m[strip, 0] + along * (strips.top_m[strip, 1] - strips.top_m[strip, 0])
                    pressed[column, row, 0] += weight * (top_m - nodes[column, row])
                    pressed[column, row, 1] += weight
                    pressed[column, row, 2] = max(pressed[column, row, 2], pull)
    for column, row in touched:
        if pressed[column, row, 1] > 0:
            nodes[column, row] += pressed[column, row, 2] * pressed[column, row, 0] / pressed[column, row, 1]


@compiled
def smoothed_along(values: Floats, length_m: Floats, stroke: Ints, bridge: Bools, scale_m: float) -> Floats:
    """[segment, end]: straight lines fitted around each segment under Gaussian weights, and across each bridge."""
    middle_m, fitted = np.cumsum(length_m) - length_m / 2, values.copy()
    for here in np.flatnonzero(~bridge):
        weights = places = squares = heights = products = 0.0
        for step in (-1, 1):
            other = here + (step > 0)
            while 0 <= other < len(stroke) and stroke[other] == stroke[here] and not bridge[other]:
                away_m = middle_m[other] - middle_m[here]
                if abs(away_m) > 2.5 * scale_m:
                    break
                weight, height = (
                    length_m[other] * math.exp(-((away_m / scale_m) ** 2) / 2),
                    (values[other, 0] + values[other, 1]) / 2,
                )
                weights, places, heights = weights + weight, places + weight * away_m, heights + weight * height
                squares += weight * (away_m**2 + length_m[other] ** 2 / 12)
                products += weight * (away_m * height + length_m[other] * (values[other, 1] - values[other, 0]) / 12)
                other += step
        slope = (products - places * heights / weights) / (squares - places * places / weights)
        for end in range(2):
            fitted[here, end] = (heights - slope * places) / weights + slope * (end - 0.5) * length_m[here]
    first = 0
    while first < len(stroke):
        end = first + 1
        if bridge[first]:
            while end < len(stroke) and bridge[end] and stroke[end] == stroke[first]:
                end += 1
            start_z = fitted[first - 1, 1] if first and stroke[first - 1] == stroke[first] else values[first, 0]
            end_z = fitted[end, 0] if end < len(stroke) and stroke[end] == stroke[first] else values[end - 1, 1]
            slope = (end_z - start_z) / length_m[first:end].sum()
            for part in range(first, end):
                fitted[part, 0], fitted[part, 1] = start_z, start_z + slope * length_m[part]
                start_z = fitted[part, 1]
        first = end
    return fitted


def _beside(segments: Floats, left_m: Floats) -> Floats:
    course = (segments[:, 2:] - segments[:, :2]) @ [1, 1j]
    aside = 1j * course / abs(course) * left_m
    return segments + np.tile(np.column_stack([aside.real, aside.imag]), 2)


def _press_in(ground: GroundMap, *several: Strips) -> None:
    strips = Strips(*(np.concatenate(arrays).astype(float, order="C") for arrays in zip(*several, strict=True)))
    if len(strips.segments):
        _press(ground, strips, np.zeros((*ground.elevation_m.shape, 3), np.float32))


def _edges(ground: GroundMap, segments: Floats, top_m: Floats, slack_m: Floats) -> Floats:
    """Those that the raster bears out: the other carriageway, or a crossing road, may have taken the ground away."""
    kept = abs(ends_m(ground, segments) - top_m).max(axis=1, initial=0) < slack_m
    return wall_rows(segments[kept], top_m[kept], solid=False, material=GROUND_EDGE)


def _earthwork_edges(before: GroundMap, ground: GroundMap, strips: Strips, height_m: Floats) -> Floats:
    """The shoulders of embankments, and the brinks of cuttings."""
    rows = []
    for side in (-1, 1):
        segments = _beside(strips.segments, side * (strips.half_width_m + strips.side_m * (height_m < 0)))
        top_m = np.where(height_m[:, None] < 0, ends_m(before, segments), strips.top_m)
        rows.append(_edges(ground, segments, top_m, np.where(abs(height_m) > 0.5, 0.45 * abs(height_m) + 0.3, 0)))
    return np.vstack(rows)


def _banks(ground: GroundMap, segments: Floats, height_m: Floats, half_width_m: Floats) -> Strips:
    return Strips(segments, ends_m(ground, segments) + height_m[:, None], half_width_m, SIDE_SLOPE * abs(height_m))


def _with_nodes(ground: GroundMap) -> GroundMap:
    """A copy that has all its nodes, even if it is level."""
    return ground._replace(elevation_m=np.broadcast_to(ground.elevation_m, relief_shape(ground)).copy())


def with_berms(ground: GroundMap, lines: Objects, height_m: Floats, crest_m: Floats) -> tuple[GroundMap, Floats]:
    """The ground with a bank of earth along each line, and their edges."""
    segments, line = line_segments(shapely.segmentize(lines, _PART_M))
    banks, raised = _banks(ground, segments, height_m[line], crest_m[line] / 2), _with_nodes(ground)
    _press_in(raised, banks)
    crests = (_beside(segments, side * banks.half_width_m) for side in (-1, 1))
    return raised, np.vstack([wall_rows(crest, banks.top_m, solid=False, material=GROUND_EDGE) for crest in crests])


def _steps(ground: GroundMap, segments: Floats, height_m: Floats) -> tuple[Floats, Floats]:
    """Raise the left of each line by half its height and lower the right, both fading out. Returns the upper edges."""
    level_m, width_m = ends_m(ground, segments), np.full(len(segments), _VERGE_M)
    sides = (
        Strips(
            _beside(segments, side * 1.5 * width_m),
            level_m + side * height_m[:, None] / 2,
            width_m,
            0 * width_m + _STEP_FADES_M,
        )
        for side in (-1, 1)
    )
    _press_in(ground, *sides)
    return segments, level_m + height_m[:, None] / 2


def shape_ground(ground: GroundMap, natural: NaturalGround | None, roads: Roadway, earthworks: pd.DataFrame) -> Relief:
    """From level ground. Where a fine raster gives the heights, they stay as they are."""
    level = np.zeros((len(roads.segments), 2))
    if natural is None and earthworks.empty and not roads.earthwork_m.any():
        return Relief(ground, np.zeros((0, 8)), level, level[:, 0])
    before = ground._replace(elevation_m=natural.elevation_m) if natural else ground

    def is_coarse(segments: Floats) -> Bools:
        if natural is None:
            return np.ones(len(segments), bool)
        nodes = ((segments[:, :2] - (ground.west_m, ground.south_m)) / ground.node_m).round().astype(int)
        return ~natural.is_fine[tuple(np.clip(nodes, 0, np.array(natural.is_fine.shape) - 1).T)]

    segments, line = line_segments(shapely.segmentize(earthworks.geometry.to_numpy(), _PART_M))
    height_m, half_width_m = (earthworks[name].to_numpy(float)[line] for name in ("height_m", "half_width_m"))
    is_step, is_bank = is_coarse(segments) & (half_width_m == 0), is_coarse(segments) & (half_width_m > 0)
    banks, ground = _banks(before, segments[is_bank], height_m[is_bank], half_width_m[is_bank]), _with_nodes(before)
    steps = _steps(ground, segments[is_step], height_m[is_step])

    length_m, coarse = np.hypot(*(roads.segments[:, 2:] - roads.segments[:, :2]).T), is_coarse(roads.segments)
    along, natural_m = (length_m, roads.stroke, roads.bridge), ends_m(before, roads.segments)
    grade_m = smoothed_along(natural_m, *along, _GRADE_M) if natural else level
    built_m = np.where(
        roads.earthwork_m[:, None] == 0, ends_m(ground, roads.segments) - natural_m, roads.earthwork_m[:, None]
    )
    built_m = np.clip(
        smoothed_along(built_m * coarse[:, None], *along, _RAMP_M), built_m.min(initial=0), built_m.max(initial=0)
    )
    on_ground = coarse & ~roads.bridge
    if natural is None:  # elsewhere a level bed lies on level ground
        built = np.vstack([segments[:, :2], roads.segments[roads.earthwork_m != 0, :2]])
        on_ground &= np.isfinite(nearest(built, roads.segments[:, :2], within=_EARTHWORK_REACH_M)[0])
    side_m = np.where(roads.earthwork_m == 0, _BED_SIDE_M, SIDE_SLOPE * abs(roads.earthwork_m))
    beds = Strips(
        *(one[on_ground] for one in (roads.segments, grade_m + built_m, roads.half_width_m + _VERGE_M, side_m))
    )
    _press_in(ground, beds, banks)

    road_m = ends_m(ground, roads.segments)
    road_m = np.where(roads.bridge[:, None], np.maximum(road_m, smoothed_along(road_m, *along, 1.0)), road_m)
    tagged = roads.earthwork_m[on_ground] != 0
    edges = [
        _edges(ground, *steps, 0.5 * height_m[is_step] + 0.5),
        _earthwork_edges(before, ground, banks, height_m[is_bank]),
        _earthwork_edges(
            before, ground, Strips(*(one[tagged] for one in beds)), built_m.mean(axis=1)[on_ground][tagged]
        ),
    ]
    return Relief(ground, np.vstack(edges), road_m, np.diff(grade_m)[:, 0] / length_m)
