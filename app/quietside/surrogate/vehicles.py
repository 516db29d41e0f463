"""How many single vehicles are heard at each level, from the sparse paths and their corrected energy."""

import math
from statistics import NormalDist

import numpy as np

from quietside.acoustics.ground import BANDS
from quietside.acoustics.passby import POWER_SPREAD_DB
from quietside.support.arrays import Floats, Ints
from quietside.support.compiled import compiled, compiled_inner, compiled_part
from quietside.surrogate.features import PathSummary, SourceTerms
from quietside.surrogate.sparse_tracing import indirect_scale

LEVELS = 120
"""Bins of 1 dB, centred on 0 to 119 dB."""
PRESENT, PASSING = 0, 1

_REFLECTION_SPREAD = 0.4  # of the path length; assumed, and the trees correct what follows from it
_SPREAD_BINS = 8
_offsets_db = np.arange(-_SPREAD_BINS, _SPREAD_BINS + 1)
_SPREAD = np.array([NormalDist(-0.115 * POWER_SPREAD_DB**2, POWER_SPREAD_DB).pdf(db) for db in _offsets_db.tolist()])


@compiled_part
def _gains_along_roads(terms: SourceTerms, summary: PathSummary) -> tuple[Ints, Floats]:
    """Stretches of near road in order: their segment, and [length, gain in plain view, gain by all other paths].

    A ray stands for a length of road, over which its gain is spread; a reflected one for more, as such rays are few.
    """
    paths, stroke = summary.paths, terms.sources.stroke
    by_rays, met = np.zeros((len(stroke), 2), np.float32), np.zeros(len(stroke), np.bool_)
    met[paths.segment[: paths.point_sources]] = True
    for path in range(paths.point_sources, len(paths.segment)):
        if summary.near[path]:
            segment, distance_m = paths.segment[path], paths.distance_m[path]
            reflected = paths.order[path] > 0
            width_m = _REFLECTION_SPREAD * distance_m if reflected else paths.length_m[path]
            first = last = segment
            covered_m = terms.segment_m[segment]
            for step in range(1, 40):
                if covered_m >= width_m:
                    break
                if segment >= step and stroke[segment - step] == stroke[segment]:
                    first, covered_m = segment - step, covered_m + terms.segment_m[segment - step]
                if segment + step < len(stroke) and stroke[segment + step] == stroke[segment]:
                    last, covered_m = segment + step, covered_m + terms.segment_m[segment + step]
            met[first : last + 1] = True
            for reached in range(first, last + 1):
                by_rays[reached, int(reflected or paths.screened[path])] += (
                    summary.gain[path] * paths.length_m[path] / covered_m
                )

    size = paths.point_sources + met.sum()
    segments, stretches = np.empty(size, np.int32), np.empty((size, 3))
    count = point = 0
    for segment in np.flatnonzero(met):
        first_point = point
        while point < paths.point_sources and paths.segment[point] == segment:
            segments[count], stretches[count, 0] = segment, paths.length_m[point]
            stretches[count, 1], stretches[count, 2] = by_rays[segment, 0], by_rays[segment, 1]
            stretches[count, 1 + paths.screened[point]] += summary.gain[point]
            count, point = count + 1, point + 1
        if point == first_point and by_rays[segment, 0] + by_rays[segment, 1] > 0:
            segments[count], stretches[count, 0] = segment, terms.segment_m[segment]
            stretches[count, 1], stretches[count, 2] = by_rays[segment, 0], by_rays[segment, 1]
            count += 1
    return segments[:count], stretches[:count]


@compiled_inner
def _add_at_level(counts: Floats, kind: int, level_db: float, amount: float) -> None:
    if level_db > 0 and amount > 0:
        level_db = min(level_db, LEVELS - 1.001)
        below = int(level_db)
        counts[kind, below] += amount * (1 - (level_db - below))
        counts[kind, below + 1] += amount * (level_db - below)


@compiled
def count_vehicles(terms: SourceTerms, summary: PathSummary, near_energy: Floats) -> Floats:
    """[weather, PRESENT or PASSING, kind, level], at a day's flow per hour.

    PRESENT is the mean number of vehicles heard at a level, and PASSING the number an hour that peak at it.
    Together they give `near_energy` [weather].
    """
    segments, stretches = _gains_along_roads(terms, summary)
    sources, in_view, indirect = terms.sources, 1e-9, 1e-9
    for row, segment in enumerate(segments):
        for band in range(BANDS):
            emitted = terms.a_power_per_m[sources.section[segment], band] * stretches[row, 0]
            in_view, indirect = in_view + emitted * stretches[row, 1], indirect + emitted * stretches[row, 2]

    counts, gain_db = np.zeros((len(near_energy), 2, len(sources.kinds.is_heavy), LEVELS)), np.empty(len(segments))
    for weather, energy in enumerate(near_energy):
        scale, present, passing = (
            indirect_scale(in_view, indirect, energy),
            counts[weather, PRESENT],
            counts[weather, PASSING],
        )
        peak, to_energy = 0, energy / (in_view + scale * indirect)
        for row, segment in enumerate(segments):
            gain_db[row] = 10 * math.log10((stretches[row, 1] + scale * stretches[row, 2]) * to_energy + 1e-300)
            peak = row if gain_db[row] > gain_db[peak] else peak
            track_ends = row + 1 == len(segments) or sources.stroke[segments[row + 1]] != sources.stroke[segment]
            here, loudest = sources.section[segment], sources.section[segments[peak]]
            for source in range(sources.kind.shape[1]):
                vehicles = terms.vehicles_per_m[here, source] * stretches[row, 0]
                _add_at_level(
                    present, sources.kind[here, source], terms.power_db[here, source] + gain_db[row], vehicles
                )
                if track_ends:
                    peak_db = terms.power_db[loudest, source] + gain_db[peak]
                    _add_at_level(passing, sources.kind[loudest, source], peak_db, sources.daily_flow[loudest, source])
            peak = row + 1 if track_ends else peak

    spread = np.zeros_like(counts)
    flat, flat_spread = counts.reshape(-1, LEVELS), spread.reshape(-1, LEVELS)
    for row in range(len(flat)):
        for level in range(LEVELS):
            if flat[row, level] > 0:
                for reached in range(max(0, level - _SPREAD_BINS), min(LEVELS, level + _SPREAD_BINS + 1)):
                    flat_spread[row, reached] += flat[row, level] * _SPREAD[reached - level + _SPREAD_BINS]
    return spread
