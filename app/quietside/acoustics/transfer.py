"""How much of each road's sound reaches a receiver, whatever the traffic."""

from typing import NamedTuple

import numpy as np

from quietside.acoustics.arrivals import Arrivals, Effort, Receiver
from quietside.acoustics.emission import vehicles_per_metre
from quietside.acoustics.following import follow_roads
from quietside.acoustics.ground import BANDS
from quietside.acoustics.roads import Roads
from quietside.acoustics.tracing import trace
from quietside.acoustics.world import World
from quietside.arrays import Floats, Ints
from quietside.compiled import compiled

_FEW_PIECES = 2000  # about 20 km of road


class Transfer(NamedTuple):
    """All paths summed: finely along the near roads, and per section for the rest."""

    near_piece: Ints
    near_length_m: Floats
    near_gain: Floats
    """[point source, condition, octave]."""
    far_section: Ints
    far_gain_m: Floats
    """[section, condition, octave]: gain times length of road."""


@compiled
def sum_paths(arrivals: Arrivals, section: Ints) -> Transfer:
    """Add each ray's path to the point sources of its piece or, if that has none, to its section."""
    near = arrivals.point_sources
    first_source = np.full(len(section), -1, np.int32)
    piece_length_m = np.zeros(near)
    for source in range(near):
        piece = arrivals.piece[source]
        if first_source[piece] < 0:
            first_source[piece] = source
        piece_length_m[first_source[piece]] += arrivals.length_m[source]

    sections = section[-1] + 1 if len(section) else 0
    gain_m = np.zeros((near + sections, 2, BANDS), np.float32)
    reached = np.zeros(near + sections, np.bool_)
    for path in range(near, len(arrivals.piece)):
        piece = arrivals.piece[path]
        row = first_source[piece] if first_source[piece] >= 0 else near + section[piece]
        reached[row] = True
        for condition in range(2):
            for band in range(BANDS):
                gain_m[row, condition, band] += arrivals.gain[path, condition, band] * arrivals.length_m[path]

    near_gain = arrivals.gain[:near].copy()
    for source in range(near):
        row = first_source[arrivals.piece[source]]
        for condition in range(2):
            for band in range(BANDS):
                near_gain[source, condition, band] += gain_m[row, condition, band] / piece_length_m[row]
    far = np.flatnonzero(reached[near:])
    return Transfer(arrivals.piece[:near].copy(), arrivals.length_m[:near].copy(), near_gain, far, gain_m[near + far])


def find_transfer(world: World, roads: Roads, receiver: Receiver, effort: Effort, seed: int) -> Transfer:
    """Where roads are so few that the rays could miss them all, they are followed instead."""
    arrivals = trace(world, receiver, effort, seed)
    if len(roads.stroke) < _FEW_PIECES:
        arrivals = follow_roads(world, roads.stroke, receiver, effort, arrivals)
    return sum_paths(arrivals, roads.section)


def section_energy(transfer: Transfer, roads: Roads) -> tuple[Ints, Floats]:
    """Sections, the near ones first and repeated, and the mean energy [.., category, condition, octave] from each.

    As in `Roads.daily_power_per_m`, a day's flow passes in one hour: scale by an hour's share of it.
    """
    sections = np.concatenate([roads.section[transfer.near_piece], transfer.far_section])
    gain_m = np.concatenate([transfer.near_gain * transfer.near_length_m[:, None, None], transfer.far_gain_m])
    density = vehicles_per_metre(roads.daily_flow[sections], roads.speed_kmh[sections])
    return sections, (roads.power[sections] * density[..., None])[:, :, None, :] * gain_m[:, None]
