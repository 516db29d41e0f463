"""From the homes of one cell to their estimates. `estimate_homes` has the steps in order."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from quietside.acoustics.paths import Receiver
from quietside.exposure.engine import Engine, Immission, explain
from quietside.exposure.estimates import Estimates, Status
from quietside.exposure.facades import LEAST_GAP_M, Facades, facade_candidates, on_side, open_point
from quietside.exposure.flags import NEAR_EDGE_M, spell_flags
from quietside.exposure.options import Conditions, Options
from quietside.exposure.rail import RailAtHomes, rail_at_homes, total_db
from quietside.exposure.receivers import SIDE, SIDES, Receivers
from quietside.exposure.uncertainty import margins_db, ordered_margins_db, weighted_by_sound
from quietside.geocode.address import Found
from quietside.indicators.catalogue import BEDROOM_NAMES, FLOOR_DB, HOURLY_NAMES, MODELLED_NAMES
from quietside.indicators.daily import HOURS, dwelling_indicators, map_levels_db
from quietside.osm.grid import Cell
from quietside.osm.source import MapSource
from quietside.osm.tags import STOREY_M
from quietside.scene.scene import SNAP_M, Scene
from quietside.support.arrays import Floats, Ints, Objects
from quietside.terrain.rasters import FLAT

Refusal = tuple[Status, str]

_NO_DWELLING: Refusal = (
    "no_building",
    f"No mapped dwelling lies within {SNAP_M:.0f} m. To evaluate the coordinates themselves, use at-point.",
)
_NO_FACADE: Refusal = ("no_building", f"The building has no outside wall with {LEAST_GAP_M} m free in front of it.")
_INDOORS: Refusal = (
    "invalid_input",
    "The point is more than 1 m inside a building. Move it outside, or ask for the façades instead of at-point.",
)

Sides = Sequence[Immission[Any]]
"""The sound at a home's most and least exposed façade, and then at its bedroom if it has one; or at its point.

Empty for a home that is refused.
"""

_OF_THE_BEDROOM = [MODELLED_NAMES.index(name) for name in BEDROOM_NAMES]
_SUMMED = [MODELLED_NAMES.index(name) for name in ("lden", "lnight")]


class Homes(NamedTuple):
    """Located receivers that share a cell and a map, or that have no map."""

    rows: Ints
    """Among all the receivers."""
    receivers: Receivers
    edge_m: Floats
    """To the edge of the map."""
    source: MapSource | None = None
    cell: Cell = Cell(0)
    refusals: Sequence[Refusal] = ()
    """For each, if there is no `source`."""

    def points_m(self) -> Floats:
        return np.column_stack(self.cell.to_metres(self.receivers.lon, self.receivers.lat))

    def matches(self) -> list[Found | None]:
        return [one if isinstance(one, Found) else None for one in self.receivers.address]


class Placement(NamedTuple):
    """Where one home is evaluated, or why it cannot be."""

    refusal: Refusal | None = None
    building: int = -1
    snap_m: float = math.nan
    facades: Facades | None = None
    point: Receiver | None = None
    """With at-point, in place of the façades."""


def estimate_homes(engine: Engine[Any], scene: Scene, homes: Homes, options: Options) -> Estimates:
    placements = place_homes(scene, homes, options)
    sides = choose_sides(engine, scene, homes, placements, options)
    return describe_homes(engine, scene, homes, placements, sides, options)


def refuse_homes(homes: Homes, options: Options) -> Estimates:
    """For homes without a map."""
    return _estimates(homes, list(map(Placement, homes.refusals)), options, {})


def place_homes(scene: Scene, homes: Homes, options: Options) -> list[Placement]:
    """Each home's building and the candidate points on its walls or, with at-point, its point in the open."""
    _, first, place = np.unique(homes.receivers.places(), return_index=True, return_inverse=True)
    placements = _place_each(scene, homes._replace(receivers=homes.receivers.take(first)), options)
    return [placements[index] for index in place]


def _place_each(scene: Scene, homes: Homes, options: Options) -> list[Placement]:
    points, height_m = homes.points_m(), homes.receivers.height_m
    if options.at_point:
        found = [open_point(scene, point, wanted_m) for point, wanted_m in zip(points, height_m.tolist(), strict=True)]
        return [
            Placement(snap_m=math.dist(receiver[:2], point), point=receiver) if receiver else Placement(_INDOORS)
            for receiver, point in zip(found, points, strict=True)
        ]
    building, moved = scene.find_buildings(points)
    rows, snap_m, matches = np.flatnonzero(building >= 0), np.hypot(*(moved - points).T), homes.matches()
    labels = [match.label if (match := matches[row]) else None for row in rows]
    walls = facade_candidates(
        scene, building[rows], moved[rows], height_m[rows], labels, all_walls=options.whole_buildings
    )
    placed = {
        row: Placement(None if facades.receivers else _NO_FACADE, building[row], snap_m[row], facades)
        for row, facades in zip(rows.tolist(), walls, strict=True)
    }
    return [placed.get(row, Placement(_NO_DWELLING)) for row in range(len(points))]


def _bedroom(
    engine: Engine[Any], scene: Scene, facades: Facades, extremes: Sides, side: str, options: Options
) -> Sides:
    """An extreme façade that lies on that side, or else the middle one of the side's candidates by level."""
    points = on_side(facades, side)
    known = [one for one in extremes[:: 1 if side == "street" else -1] if one.receiver in points]
    if known or not points:
        return known[:1]
    middle = np.argsort(engine.coarse_levels_db(scene, points, options.conditions), kind="stable")[len(points) // 2]
    return engine.immissions(scene, [points[middle]], options.conditions)


def choose_sides(
    engine: Engine[Any], scene: Scene, homes: Homes, placements: Sequence[Placement], options: Options
) -> list[Sides]:
    """Rows that share a placement share the work."""
    usable, found = {id(one): one for one in placements if not one.refusal}, list[Sides]()
    if options.at_point:
        points = [one.point for one in usable.values() if one.point]
        found += [(one,) for one in engine.immissions(scene, points, options.conditions)]
    else:
        candidates = [one.facades.receivers for one in usable.values() if one.facades]
        found += engine.choose_facades(scene, candidates, options.conditions)
    extremes = dict(zip(usable, found, strict=True))

    @cache
    def sides_of(key: int, side: str | None) -> Sides:
        if key not in usable or not (side and (facades := usable[key].facades)):
            return extremes.get(key, ())
        return *extremes[key], *_bedroom(engine, scene, facades, extremes[key], side, options)

    wanted = [None if math.isnan(side) else SIDES[int(side)] for side in homes.receivers.own[:, SIDE].tolist()]
    return list(map(sides_of, map(id, placements), wanted))


def describe_homes(
    engine: Engine[Any],
    scene: Scene,
    homes: Homes,
    placements: Sequence[Placement],
    sides: Sequence[Sides],
    options: Options,
) -> Estimates:
    """From the sound at each home's sides to its indicators, intervals and flags."""
    known = {"building_id": [str(scene.buildings.id[one.building]) if one.facades else None for one in placements]}
    if len(rows := np.flatnonzero([bool(home) for home in sides])):
        placed, answered = [one for one in placements if not one.refusal], [home for home in sides if home]
        conditions, traffic_index = options.conditions.at_homes(homes.receivers.take(rows))
        candidates = [
            one.facades.receivers if one.facades else [home[0].receiver]
            for one, home in zip(placed, answered, strict=True)
        ]
        extremes = [[one.receiver for one in home[:2]] for home in answered]
        rail = rail_at_homes(engine.rail, scene, homes.points_m()[rows], candidates, extremes, options)
        values = _with_rail(_indicators(engine, scene, answered, conditions, options), rail, options) | {
            "position": _positions(scene.cell, placed, [home[:2] for home in answered]),
            "flags": _flags(scene, homes, rows, placed, answered),
            "traffic_index": traffic_index,
            "terrain": _terrain(homes)[rows],
        }
        known |= {name: _at_rows(array, rows, len(placements)) for name, array in values.items()}
    return _estimates(homes, placements, options, known)


def _indicators(
    engine: Engine[Any], scene: Scene, sides: Sequence[Sides], conditions: Sequence[Conditions], options: Options
) -> dict[str, Any]:
    """Arrays of `Estimates`. A façade that several homes share under the same conditions is computed once."""
    keys = [[(one.receiver, one.lden_energy, own) for one in home] for home, own in zip(sides, conditions, strict=True)]
    by_key = {key: one for named, home in zip(keys, sides, strict=True) for key, one in zip(named, home, strict=True)}
    number, distinct, owns = (
        {key: index for index, key in enumerate(by_key)},
        list(by_key.values()),
        [key[2] for key in by_key],
    )
    of_side = np.array([[number[key] for key in named[:2]] for named in keys])
    hours = (engine.hourly_levels if options.levels_only else engine.hourly_indicators)(scene, distinct, owns)
    map_energy, map_sd_db = zip(*(engine.map_energy(scene, one) for one in distinct), strict=True)
    map_hours_db = [own.hourly_laeq_db(one, scene.sources.kinds) for one, own in zip(map_energy, owns, strict=True)]
    periods = options.conditions.periods
    map_db = map_levels_db(np.array(map_hours_db), periods)
    dwelling = np.hstack([dwelling_indicators(hours, periods), map_db]).astype(np.float32)
    each = zip(distinct, dwelling, map_sd_db, strict=True)
    margin_db = np.array([margins_db(one, scene.sections, *rest) for one, *rest in each])
    values = {"dwelling": dwelling[of_side], "margin_db": ordered_margins_db(dwelling[of_side], margin_db[of_side])}
    bedroom = dwelling[[number[named[-1]] for named in keys]][:, _OF_THE_BEDROOM]
    values["bedroom"] = np.where([[len(home) > 2] for home in sides], bedroom, np.nan)
    if options.keep_hours:
        values["hours"] = hours[of_side]
    if options.explain:
        values["explanation"] = np.array([explain(engine, one, scene) for one in distinct])[of_side]
    return values


def _with_rail(roads: dict[str, Any], rail: RailAtHomes, options: Options) -> dict[str, Any]:
    """The arrays of `Estimates`, from those of the roads alone."""
    rail_db, floor_db = (
        map_levels_db(one, options.conditions.periods) for one in (rail.hours_db, np.full(HOURS, FLOOR_DB))
    )
    totals_db = total_db(roads["dwelling"][..., _SUMMED], rail_db, floor_db)
    values = roads | {"rail": rail.values, "dwelling": np.dstack([roads["dwelling"], totals_db])}
    if options.keep_hours:
        both_db = rail.hours_db, total_db(roads["hours"][..., HOURLY_NAMES.index("laeq")], rail.hours_db)
        values["hours"] = np.concatenate([roads["hours"], np.stack(both_db, axis=-1)], axis=-1)
    if options.explain:
        homes = zip(roads["explanation"], rail.tracks, strict=True)
        values["explanation"] = np.array(
            [[why | {"tracks": own} for why, own in zip(*home, strict=True)] for home in homes]
        )
    return values


def _terrain(homes: Homes) -> Objects:
    terrain, places = homes.source and homes.source.terrain, homes.receivers
    return terrain.names_at(places.lon, places.lat) if terrain else np.full(len(places), FLAT, object)


def _positions(cell: Cell, placements: Sequence[Placement], sides: Sequence[Sides]) -> Floats:
    """[home, side, POSITION]."""

    def position(point: Receiver, facades: Facades | None) -> tuple[float, ...]:
        bearing = math.degrees(math.atan2(point.normal_x, point.normal_y)) % 360
        return *point[:3], *((bearing, point in facades.on_street) if facades else (math.nan, math.nan))

    homes = zip(placements, sides, strict=True)
    on_plane = np.array([[position(one.receiver, placed.facades) for one in home] for placed, home in homes])
    return np.dstack([*cell.to_degrees(on_plane[..., 0], on_plane[..., 1]), on_plane[..., 2:]])


def _flags(scene: Scene, homes: Homes, rows: Ints, placements: Sequence[Placement], sides: Sequence[Sides]) -> Objects:
    buildings, matches = scene.buildings, homes.matches()
    building, addresses = [one.building for one in placements], [matches[row] for row in rows]
    user_share = np.array([weighted_by_sound(home[0], scene.sections.users_traffic) for home in sides])
    raised = {
        "near_data_edge": homes.edge_m[rows] < NEAR_EDGE_M,
        "not_a_dwelling": [index >= 0 and buildings.use[index] == "other" for index in building],
        "one_outside_wall": [one.facades and one.facades.one_sided for one in placements],
        "no_such_side": np.isfinite(homes.receivers.own[rows, SIDE]) & [len(home) == 2 for home in sides],
        "raised_building": [index >= 0 and buildings.base_m[index] >= STOREY_M for index in building],
        "height_lowered": np.array([home[0].receiver.height_m for home in sides])
        < homes.receivers.height_m[rows] - 0.01,
        "outside_training": [any(one.outside_training for one in home) for home in sides],
        "loose_address": [match and match.level not in ("exact", "geocoder", "postcode") for match in addresses],
        "postcode_only": [match and match.level == "postcode" for match in addresses],
        "address_without_town": [match and not match.has_town for match in addresses],
        "own_traffic": user_share >= 0.5,
        "some_own_traffic": (user_share >= 0.01) & (user_share < 0.5),
        "calibrated": [scene.sections.calibrated.any()] * len(rows),
    }
    return np.array(spell_flags(scene.context_flags(homes.points_m()[rows]) | raised), object)


def _at_rows(values: Any, rows: Ints, size: int) -> Any:
    spread = np.full((size, *values.shape[1:]), None if values.dtype == object else np.nan, values.dtype)
    spread[rows] = values
    return spread


def _estimates(homes: Homes, placements: Sequence[Placement], options: Options, known: dict[str, Any]) -> Estimates:
    status, reason = zip(*(one.refusal or ("ok", None) for one in placements), strict=True)
    matches = homes.matches()
    return Estimates.of(
        len(placements),
        len(options.facades),
        keep_hours=options.keep_hours,
        status=status,
        reason=reason,
        match=[one and one.level for one in matches],
        matched_address=[one and one.label for one in matches],
        osm_date=[homes.source and homes.source.osm_date] * len(placements),
        snap_m=[one.snap_m for one in placements],
        edge_m=homes.edge_m,
        location=np.column_stack([homes.receivers.lon, homes.receivers.lat]),
        **known,
    )
