"""The same ray tracer as the physics engine's, with far fewer rays.

These settings trade time for error. They were chosen on the training places, with some of those held out.
The seed is fixed and the rays start at the receiver's normal, so moving or turning a scene changes nothing.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from quietside.acoustics.geometry import IMPORTANCE, Geometry
from quietside.acoustics.ground import BANDS
from quietside.acoustics.paths import Paths, Receiver, Sampling
from quietside.acoustics.tracing import REFERENCE_SAMPLING, trace
from quietside.support.arrays import Floats
from quietside.support.compiled import compiled, compiled_part
from quietside.surrogate.features import POINT_FEATURES, PathSummary, SourceTerms, summarise
from quietside.surrogate.surroundings import free_field

SCREENED_SAMPLING = REFERENCE_SAMPLING._replace(
    point_range_m=60.0,
    sources_per_distance=6.0,
    rays=48,
    max_order=16,
    reflected_range_m=900.0,
    canyon_range_m=400.0,
    branch_range_m=150.0,
    canyon_chance=0.25,
    least_sine=0.15,
    ground_step=0.1,
    relief_step=0.15,
)
IN_VIEW_SAMPLING = SCREENED_SAMPLING._replace(rays=32, max_order=8, canyon_range_m=0.0)
"""Enough where a near road in plain view outweighs what the rays could find."""
COARSE_SAMPLING = IN_VIEW_SAMPLING._replace(
    range_m=700.0, point_range_m=40.0, sources_per_distance=3.0, rays=16, max_order=1, branch_range_m=60.0
)
"""Enough to tell which of a dwelling's façades may be the loudest or the quietest."""

SEED: Any = np.int64(0)
"""For a plain 0, numba would compile the tracer a second time."""

_DENSE_SCENE_LINES = 220_000
_MOST_RAYS_FACTOR = 6
_LEAST_INDIRECT_SCALE = 0.3
_PLAIN_VIEW_SHARE = 0.15


@compiled_part
def indirect_scale(in_view: float, indirect: float, corrected: float) -> float:
    """Paths in plain view are exact, so a correction of the total falls on the screened and reflected ones."""
    return max((corrected - in_view) / (indirect + 1e-9), _LEAST_INDIRECT_SCALE)


@compiled
def path_energy(terms: SourceTerms, summary: PathSummary, correction_db: float) -> Floats:
    """What each path adds to the corrected sound."""
    paths = summary.paths
    energy = summary.gain * paths.length_m
    for path, segment in enumerate(paths.segment):
        energy[path] *= terms.a_power_per_m[terms.sources.section[segment]].sum()
    indirect = paths.screened | (paths.order > 0)
    scale = indirect_scale(energy[~indirect].sum(), energy[indirect].sum(), energy.sum() * 10 ** (correction_db / 10))
    return np.where(indirect, scale * energy, energy)


def sampling_in(geometry: Geometry, sampling: Sampling) -> Sampling:
    """Where there are few walls and roads, paths are cheap and each counts for more, so there are more of them.

    Roads count as minor against the scene's own, so that scaling all flows samples the very same paths.
    """
    typical = float(np.sqrt(geometry.segments[:, IMPORTANCE].astype(float)).sum() / max(len(geometry.segments), 1)) ** 2
    sampling = sampling._replace(minor_importance=sampling.minor_importance * max(typical, 1e-12))
    emptiness = _DENSE_SCENE_LINES / (
        len(geometry.walls) + len(geometry.segments) + _DENSE_SCENE_LINES / _MOST_RAYS_FACTOR
    )
    rays = max(sampling.rays, 8 * round(sampling.rays * emptiness / 8))
    finer = math.sqrt(rays / sampling.rays)
    return sampling._replace(
        rays=rays,
        reflected_range_m=sampling.reflected_range_m * finer,
        point_range_m=sampling.point_range_m * finer,
        sources_per_distance=sampling.sources_per_distance * finer,
        ground_step=sampling.ground_step / finer,
        relief_step=sampling.relief_step / finer,
    )


@compiled
def is_in_plain_view(terms: SourceTerms, receiver: Receiver, near: Paths) -> bool:
    """Whether the near roads in view give a good share of what all roads would give in a free field."""
    in_view = 0.0
    for path, segment in enumerate(near.segment):
        for band in range(0 if near.screened[path] else BANDS):
            power_per_m = terms.a_power_per_m[terms.sources.section[segment], band]
            in_view += power_per_m * near.gain[path, 0, band] * near.length_m[path]
    return in_view > _PLAIN_VIEW_SHARE * free_field(terms.surroundings, receiver)[0].sum()


def trace_sparsely(geometry: Geometry, terms: SourceTerms, receivers: Sequence[Receiver]) -> list[Paths]:
    in_view, screened = sampling_in(geometry, IN_VIEW_SAMPLING), sampling_in(geometry, SCREENED_SAMPLING)
    near_only, stroke = in_view._replace(rays=0), terms.sources.stroke

    def to(point: Receiver) -> Paths:
        is_plain = is_in_plain_view(terms, point, trace(geometry, stroke, point, near_only, SEED))
        return trace(geometry, stroke, point, in_view if is_plain else screened, SEED)

    return list(map(to, receivers))


def summarise_points(geometry: Geometry, terms: SourceTerms, receivers: Sequence[Receiver]) -> list[PathSummary]:
    found = zip(receivers, trace_sparsely(geometry, terms, receivers), strict=True)
    return [summarise(geometry, terms, receiver, paths) for receiver, paths in found]


@compiled
def _trace_coarsely(
    geometry: Geometry, terms: SourceTerms, receivers: Floats, sampling: Sampling
) -> tuple[Floats, Floats]:
    energy = np.empty((len(receivers), 2, len(terms.sources.kinds.is_heavy), 2))
    features = np.empty((len(receivers), len(POINT_FEATURES)), np.float32)
    for row, (x_m, y_m, height_m, normal_x, normal_y, on_facade) in enumerate(receivers):
        receiver = Receiver(x_m, y_m, height_m, normal_x, normal_y, on_facade > 0)
        summary = summarise(geometry, terms, receiver, trace(geometry, terms.sources.stroke, receiver, sampling, SEED))
        energy[row], features[row] = summary.energy, summary.features
    return energy, features


def trace_coarsely(geometry: Geometry, terms: SourceTerms, receivers: Sequence[Receiver]) -> tuple[Floats, Floats]:
    """The `energy` and the `features` of the coarsest trace to each point."""
    return _trace_coarsely(
        geometry,
        terms,
        np.array(receivers, float).reshape(-1, len(Receiver._fields)),
        sampling_in(geometry, COARSE_SAMPLING),
    )
