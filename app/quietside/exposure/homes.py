"""From receivers in one scene to their estimates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from quietside.arrays import Floats, Ints
from quietside.exposure.engine import Engine, Heard
from quietside.exposure.estimates import Estimates, Options
from quietside.exposure.explanation import explain
from quietside.exposure.facades import facade_candidates, open_point
from quietside.exposure.flags import NEAR_EDGE_M, spell_flags
from quietside.exposure.place import SNAP_M, Place
from quietside.exposure.uncertainty import margins_db, weighted_by_sound
from quietside.indicators.dwelling import dwelling_indicators

_NO_DWELLING = f"No mapped dwelling lies within {SNAP_M:.0f} m. To evaluate the coordinates themselves, use at-point."
_NO_FACADE = "The building has no outside wall with 3 m free in front of it."
_INDOORS = "The point is more than 1 m inside a building. Move it outside, or ask for the façades instead of at-point."

Answered = Sequence[Sequence[Heard[Any]]]
"""For each answered receiver, the sound at each of its façades."""


def estimate_homes(
    engine: Engine[Any], place: Place, options: Options, wanted_height_m: Floats, estimates: Estimates
) -> None:
    """Fill in `estimates`, which has the receivers' `location` and `edge_m`."""
    rows, sides = find_sides(engine, place, options, wanted_height_m, estimates)
    describe_sides(engine, place, options, wanted_height_m, estimates, rows, sides)


def find_sides(
    engine: Engine[Any], place: Place, options: Options, wanted_height_m: Floats, estimates: Estimates
) -> tuple[Ints, Answered]:
    """The rows that can be answered, and the sound at their façades. The others are refused."""
    points = np.column_stack(place.cell.to_metres(*estimates.location.T))
    return (_at_points if options.at_point else _at_facades)(engine, place, options, points, wanted_height_m, estimates)


def describe_sides(
    engine: Engine[Any],
    place: Place,
    options: Options,
    wanted_height_m: Floats,
    estimates: Estimates,
    rows: Ints,
    sides: Answered,
) -> None:
    if len(rows) == 0:
        return
    points = np.column_stack(place.cell.to_metres(*estimates.location.T))
    distinct = {(heard.receiver, heard.lden_energy): heard for home in sides for heard in home}
    number = {key: index for index, key in enumerate(distinct)}
    spread = np.array([[number[heard.receiver, heard.lden_energy] for heard in home] for home in sides])

    hours = engine.hours(place, list(distinct.values()), options.conditions)
    x_m, y_m, height_m = np.array([receiver[:3] for receiver, _ in distinct]).T
    estimates.status[rows] = "ok"
    estimates.position[rows] = np.column_stack([*place.cell.to_degrees(x_m, y_m), height_m])[spread]
    estimates.dwelling[rows] = dwelling_indicators(hours, options.conditions.periods)[spread]
    estimates.margin_db[rows] = np.array([margins_db(one, place.scene.sections) for one in distinct.values()])[spread]
    if options.keep_hours:
        estimates.hours[rows] = hours[spread]
    if options.explain:
        estimates.explanation[rows] = np.array([explain(engine, one, place.scene) for one in distinct.values()])[spread]

    own_share = np.array([weighted_by_sound(home[0], place.scene.sections.users_traffic) for home in sides])
    estimates.flags[rows] = spell_flags(
        place.context_flags(points[rows])
        | {
            "near_data_edge": estimates.edge_m[rows] < NEAR_EDGE_M,
            "not_a_dwelling": np.array(
                [building in place.other_building_ids for building in estimates.building_id[rows]]
            ),
            "height_lowered": height_m[spread[:, 0]] < wanted_height_m[rows],
            "outside_training": np.array([any(heard.outside_training for heard in home) for home in sides]),
            "loose_address": np.array([level not in (None, "exact", "geocoder") for level in estimates.match[rows]]),
            "address_without_town": estimates.flags[rows].astype(bool),
            "own_traffic": own_share >= 0.5,
            "some_own_traffic": (own_share >= 0.01) & (own_share < 0.5),
        }
    )


def _at_facades(
    engine: Engine[Any], place: Place, options: Options, points: Floats, height_m: Floats, estimates: Estimates
) -> tuple[Ints, Answered]:
    building, moved = place.find_buildings(points)
    estimates.refuse(np.flatnonzero(building < 0), "no_building", _NO_DWELLING)
    rows = np.flatnonzero(building >= 0)
    estimates.building_id[rows] = place.scene.buildings.id[building[rows]].tolist()
    estimates.snap_m[rows] = np.hypot(*(moved - points)[rows].T)
    candidates = facade_candidates(place, building[rows], moved[rows], height_m[rows])
    has_walls = np.array([bool(home) for home in candidates], bool)
    estimates.refuse(rows[~has_walls], "no_building", _NO_FACADE)
    return rows[has_walls], engine.choose_facades(place, [home for home in candidates if home], options.conditions)


def _at_points(
    engine: Engine[Any], place: Place, options: Options, points: Floats, height_m: Floats, estimates: Estimates
) -> tuple[Ints, Answered]:
    found = [open_point(place, point, float(wanted_m)) for point, wanted_m in zip(points, height_m, strict=True)]
    outdoors = np.array([receiver is not None for receiver in found])
    estimates.refuse(np.flatnonzero(~outdoors), "invalid_input", _INDOORS)
    rows, receivers = np.flatnonzero(outdoors), [receiver for receiver in found if receiver]
    moved = np.array([receiver[:2] for receiver in receivers]).reshape(-1, 2)
    estimates.snap_m[rows] = np.hypot(*(moved - points[rows]).T)
    return rows, [(heard,) for heard in engine.listen(place, receivers, options.conditions)]
