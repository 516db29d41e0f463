"""Single vehicles along the roads, giving a level history.

Vehicles arrive at random times and keep the speed of each section. A vehicle drives its whole stroke, but counts only
where the flow is above its own random mark: so flows may change at junctions while pass-bys stay whole.
"""

import math
from statistics import NormalDist

import numpy as np

from quietside.acoustics.ground import BANDS
from quietside.acoustics.road_emission import vehicle_power_db
from quietside.acoustics.sources import Sources
from quietside.acoustics.tracing import Transfer
from quietside.indicators.catalogue import FLOOR_DB
from quietside.indicators.decibels import A_GAINS, to_energy
from quietside.support.arrays import Floats, Ints
from quietside.support.compiled import compiled, compiled_inner, compiled_part

STEP_S = 0.125
STEPS_PER_QUARTER = 7200
POWER_SPREAD_DB = 2.5
"""Standard deviation of the sound power between vehicles of one kind. Assumed: 2 to 3 dB is usual."""

FLOOR_ENERGY = float(to_energy(FLOOR_DB))
_car = to_energy(vehicle_power_db("1", 50.0))  # the floor sounds like distant cars
FLOOR_SPECTRUM = _car / (_car @ A_GAINS)

_offsets = to_energy([NormalDist(sigma=POWER_SPREAD_DB).inv_cdf((rank + 0.5) / 1024) for rank in range(1024)])
_POWER_FACTORS = (_offsets / _offsets.mean()).astype(np.float32)

_STEADY_RIPPLE = 0.03
_BINS_OF_3_DB = 64
# Steps of the two-dimensional sequence of least discrepancy, from the plastic number.
_MARK_STEP, _POWER_STEP = 0.7548776662466927, 0.5698402909980532


@compiled_part
def _faint_limit(vehicle_energy: Floats, vehicles: Floats, background: float) -> float:
    """The energy under which vehicles together ripple the level by only 3 %, and so may count as steady."""
    mean, variance = np.zeros(_BINS_OF_3_DB), np.zeros(_BINS_OF_3_DB)
    for index, energy in enumerate(vehicle_energy):
        level_bin = min(int(math.log2(max(energy, 1.0))), _BINS_OF_3_DB - 1)
        mean[level_bin] += vehicles[index] * energy
        variance[level_bin] += vehicles[index] * energy * energy
    for level_bin in range(_BINS_OF_3_DB):
        steady = background + mean[: level_bin + 1].sum()
        if variance[: level_bin + 1].sum() > (_STEADY_RIPPLE * steady) ** 2 or 2.0 ** (level_bin + 1) > 0.25 * steady:
            return 2.0**level_bin
    return 2.0**_BINS_OF_3_DB


@compiled_inner
def _add_run(history: Floats, at: int, signature: Floats, start: int, end: int, factor: float) -> None:
    """Add part of a flat signature to a flat history, whose end joins its start."""
    while start < end:
        at %= len(history)
        size = min(end - start, len(history) - at)
        target, part = history[at : at + size], signature[start : start + size]
        for index in range(size):
            target[index] += factor * part[index]
        at, start = at + size, start + size


@compiled_part
def _drive(history: Floats, signature: Floats, flow_per_h: Floats, random: np.random.Generator) -> None:
    """Add the vehicles of one lane. `signature` [step, octave] is one's sound, and `flow_per_h` the flow at each step.

    Their number, marks and powers are spread evenly rather than drawn independently, which cuts the repeat noise.
    """
    greatest = flow_per_h.max()
    steps = len(history) // BANDS
    vehicles = int(greatest * steps * STEP_S / 3600 + random.random())
    if vehicles == 0:
        return
    changes = np.flatnonzero(flow_per_h[1:] != flow_per_h[:-1]) + 1
    bounds = np.concatenate((np.zeros(1, np.int64), changes, np.full(1, len(flow_per_h))))
    times = np.cumsum(random.standard_exponential(vehicles))
    origin, mark, rank = random.random(), random.random(), random.random()
    flat = signature.ravel()
    for turn, vehicle in enumerate(random.permutation(vehicles)):
        entry = int((origin + times[turn] / times[-1]) * steps)
        least_flow = greatest * ((mark + vehicle * _MARK_STEP) % 1)
        factor = _POWER_FACTORS[int((rank + vehicle * _POWER_STEP) % 1 * len(_POWER_FACTORS))]
        run = 0
        while run < len(bounds) - 1:
            first = run
            while run < len(bounds) - 1 and flow_per_h[bounds[run]] > least_flow:
                run += 1
            _add_run(history, (entry + bounds[first]) * BANDS, flat, bounds[first] * BANDS, bounds[run] * BANDS, factor)
            run += 1


@compiled_part
def _signature(spectrum: Floats, steps: Floats, flow_per_h: Floats, forward_share: Floats) -> tuple[Floats, Floats]:
    """Resample one vehicle's sound at point sources, each passed in `steps`, to the history's steps.

    Also returns the flow [direction, step].
    """
    signature = np.zeros((int(steps.sum()) + 2, BANDS), np.float32)
    flows = np.zeros((2, len(signature)))
    start = 0.0
    for point in range(len(steps)):
        end = start + steps[point]
        if flow_per_h[point] > 0:
            for step in range(int(start), int(end) + 1):
                for band in range(BANDS):
                    signature[step, band] += spectrum[point, band] * (min(end, step + 1) - max(start, step))
                if step > start - 0.5 or flows[0, step] + flows[1, step] == 0:
                    flows[0, step] = flow_per_h[point] * forward_share[point]
                    flows[1, step] = flow_per_h[point] - flows[0, step]
        start = end
    return signature, flows


@compiled_part
def _track_bounds(segment: Ints, stroke: Ints) -> Ints:
    """Where each unbroken run of point sources starts, and where the last one ends."""
    breaks = (segment[1:] - segment[:-1] > 1) | (stroke[segment[1:]] != stroke[segment[:-1]])
    return np.concatenate((np.zeros(1, np.int64), np.flatnonzero(breaks) + 1, np.full(1, len(segment))))


@compiled_inner
def _add_steady_and_floor(history: Floats, steady: Floats) -> None:
    for step in range(len(history)):
        weighted = 0.0
        for band in range(BANDS):
            history[step, band] += steady[band]
            weighted += history[step, band] * A_GAINS[band]
        if weighted < FLOOR_ENERGY:
            for band in range(BANDS):
                history[step, band] += (FLOOR_ENERGY - weighted) * FLOOR_SPECTRUM[band]


@compiled
def simulate(
    transfer: Transfer,
    sources: Sources,
    hour_share: Floats,
    favourable: float,
    quarters: int,
    random: np.random.Generator,
) -> Floats:
    """Unweighted octave energy [quarter-hour, step, octave] at the receiver, held at the floor or above.

    `hour_share` is the hour's share of each kind's daily flow, and `favourable` that of favourable conditions.
    """
    section = sources.section[transfer.near_segment]
    per_section = sources.kind.shape[1]
    spectrum = np.empty((per_section, len(section), BANDS))
    vehicle_energy = np.zeros((per_section, len(section)))
    flow_per_h, steps = np.empty_like(vehicle_energy), np.empty_like(vehicle_energy)
    steady = np.zeros(BANDS)
    for source in range(per_section):
        for point, road in enumerate(section):
            flow_per_h[source, point] = sources.daily_flow[road, source] * hour_share[sources.kind[road, source]]
            steps[source, point] = transfer.near_length_m[point] * 3.6 / sources.speed_kmh[road, source] / STEP_S
            for band in range(BANDS):
                gain = (
                    transfer.near_gain[point, 0, band] * (1 - favourable)
                    + transfer.near_gain[point, 1, band] * favourable
                )
                spectrum[source, point, band] = sources.power[road, source, band] * gain
                vehicle_energy[source, point] += spectrum[source, point, band] * A_GAINS[band]
        for row, road in enumerate(transfer.far_section):
            per_metre = (
                sources.daily_flow[road, source]
                * hour_share[sources.kind[road, source]]
                / (1000 * sources.speed_kmh[road, source])
            )
            for band in range(BANDS):
                gain_m = (
                    transfer.far_gain_m[row, 0, band] * (1 - favourable)
                    + transfer.far_gain_m[row, 1, band] * favourable
                )
                steady[band] += sources.power[road, source, band] * per_metre * gain_m

    vehicles = flow_per_h * steps * (STEP_S / 3600)
    faint = _faint_limit(vehicle_energy.ravel(), vehicles.ravel(), max(FLOOR_ENERGY, (steady * A_GAINS).sum()))
    history = np.zeros(quarters * STEPS_PER_QUARTER * BANDS, np.float32)
    bounds = _track_bounds(transfer.near_segment, sources.stroke)
    for source in range(per_section):
        for track in range(len(bounds) - 1):
            first, last = bounds[track + 1], -1
            for point in range(bounds[track], bounds[track + 1]):
                if vehicle_energy[source, point] >= faint:
                    first, last = min(first, point), point + 1
                    continue
                flow_per_h[source, point] = 0.0
                for band in range(BANDS):
                    steady[band] += spectrum[source, point, band] * vehicles[source, point]
            if first < last:
                signature, flows = _signature(
                    spectrum[source, first:last],
                    steps[source, first:last],
                    flow_per_h[source, first:last],
                    sources.forward_share[section[first:last]],
                )
                _drive(history, signature, flows[0], random)
                _drive(history, signature[::-1].copy(), flows[1, ::-1].copy(), random)
    _add_steady_and_floor(history.reshape(-1, BANDS), steady)
    return history.reshape(quarters, STEPS_PER_QUARTER, BANDS)
