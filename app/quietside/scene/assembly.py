"""From the map around a cell to its scene."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from quietside.acoustics.geometry import (
    GROUND_EDGE,
    MATERIAL,
    WALL_LOSS,
    Geometry,
    build_geometry,
    outline_segments,
    paint_areas,
    standing_walls,
    wall_rows,
)
from quietside.acoustics.ground import BANDS, DEFAULT_GROUND_FACTOR, GroundMap, elevations_m, paint, uniform_ground
from quietside.acoustics.sources import Sources
from quietside.acoustics.tracing import RANGE_M
from quietside.osm.grid import Box, Cell
from quietside.osm.heights import estimate_heights_m
from quietside.osm.layers import BUILDINGS, EARTHWORKS, GROUND, OTHER_SOURCES, SHORES, SIGNALS, STOPS, TRACKS, WALLS
from quietside.osm.source import MapSource
from quietside.osm.tags import STOREY_M
from quietside.scene.natural_ground import NaturalGround, natural_ground
from quietside.scene.overrides import Overrides
from quietside.scene.rail_sources import Rails, rail_sources
from quietside.scene.relief import Roadway, shape_ground
from quietside.scene.road_sources import lay_out, road_sources
from quietside.scene.scene import Buildings, Context, Scene, Sections, pack
from quietside.scene.water import open_water
from quietside.support.arrays import Bools, Floats, Objects, nearest
from quietside.traffic.flows import estimate_traffic
from quietside.traffic.tracks import cut_into_parts
from quietside.traffic.trains import count_trains

HALO_M = RANGE_M + 100.0
AIRLINE_RUNWAY_M = 1200.0
"""A shorter runway, or one that is not paved, is taken for an airstrip."""

_HOMES_HALO_M = 40.0
_OUTLINE_TOLERANCE_M = 0.1
_PASSAGE_HALF_WIDTH_M = 1.5
_LEAST_WALL_M = 2.5
_SHORTEST_LINK_M = 0.005
_SERVED_STREET_M = 50.0
_STREET_SAMPLE_SEGMENTS = 3


class MapLayers(NamedTuple):
    """The layers of the map around a cell, on its plane."""

    buildings: pd.DataFrame
    """With `height_m`."""
    links: pd.DataFrame
    """With their traffic."""
    barriers: pd.DataFrame
    cover: pd.DataFrame
    shores: pd.DataFrame
    signals: pd.DataFrame
    other_sources: pd.DataFrame
    earthworks: pd.DataFrame
    natural: NaturalGround | None
    rails: Rails | None


def _with_passages(footprints: Objects, streets: Objects) -> Objects:
    """Cut a slot where a street runs through a building, so that it is heard and lets sound through."""
    street, building = shapely.STRtree(footprints).query(streets, predicate="intersects")
    inside = shapely.length(shapely.intersection(streets[street], footprints[building])) > 0.5
    slots = shapely.buffer(streets[street[inside]], _PASSAGE_HALF_WIDTH_M, quad_segs=1)
    footprints = footprints.copy()
    for index, slot in zip(building[inside], slots, strict=True):
        footprints[index] = footprints[index].difference(slot)
    return footprints


def _walls(
    buildings: pd.DataFrame, barriers: pd.DataFrame, links: pd.DataFrame, ground: GroundMap
) -> tuple[Floats, Floats]:
    """Rows of `Geometry.walls`, and `Buildings.ground_m`.

    Walls reach the ground, also those of a raised building. A roof is level, and clears the ground on its uphill side.
    """
    streets = links.geometry[~links.bridge.to_numpy(bool)].to_numpy()
    footprints = _with_passages(buildings.geometry.to_numpy(), streets)
    intricate = shapely.get_num_coordinates(footprints) > 5
    footprints[intricate] = shapely.simplify(footprints[intricate], _OUTLINE_TOLERANCE_M)
    (faces, building), height_m = outline_segments(footprints), buildings.height_m.to_numpy(float)
    foot_m, highest_m = elevations_m(ground, faces), np.full(len(buildings), -np.inf)
    np.maximum.at(highest_m, building, foot_m)
    mean_m = np.bincount(building, foot_m, len(buildings)) / np.maximum(
        1, np.bincount(building, minlength=len(buildings))
    )
    roof_m = np.maximum(mean_m + height_m, highest_m + np.minimum(height_m, _LEAST_WALL_M))
    screens = standing_walls(ground, barriers.geometry.to_numpy(), barriers.height_m.to_numpy(float))
    return np.vstack([wall_rows(faces, roof_m[building], solid=True), screens]), mean_m


def _ground(box_m: Box, cover: pd.DataFrame, water: Objects, roads: Roadway) -> GroundMap:
    """Open water, then tagged land cover, the smaller areas over the larger, and hard carriageways over all."""
    ground = uniform_ground(box_m, DEFAULT_GROUND_FACTOR)
    paint_areas(ground, water, np.zeros(len(water)))
    cover = cover.iloc[np.argsort(-shapely.area(cover.geometry.to_numpy()), kind="stable")]
    paint_areas(ground, cover.geometry.to_numpy(), cover.ground_factor.to_numpy(float))
    start, end = roads.segments[:, :2] @ [1, 1j], roads.segments[:, 2:] @ [1, 1j]
    aside = 1j * (end - start) / abs(end - start) * roads.half_width_m
    corners = np.column_stack([start + aside, end + aside, end - aside, start - aside])
    edges = np.stack([corners, np.roll(corners, -1, axis=1)], axis=2).view(float).reshape(-1, 4)
    paint(ground, edges, np.arange(len(start) + 1) * 4, np.zeros(len(start)))
    return ground


def _is_long_runway(others: pd.DataFrame) -> Bools:
    """With the ways that continue it. One that is drawn as an area counts by half of its outline."""
    lines = others.geometry.to_numpy()
    whole = shapely.get_parts(shapely.line_merge(shapely.MultiLineString(list(lines[others.kind == "airport"]))))
    is_long = shapely.length(whole) / (1 + shapely.is_closed(whole)) >= AIRLINE_RUNWAY_M
    return shapely.intersects(lines, shapely.MultiLineString(list(whole[is_long])))


def _context(others: pd.DataFrame, geometry: Geometry, sources: Sources, sections: Sections) -> Context:
    residential = np.isin(sections.highway, ("residential", "living_street"))[sources.section]
    points = geometry.segments[residential][::_STREET_SAMPLE_SEGMENTS, :2]
    corners = geometry.walls[:, :2].compress(geometry.walls[:, MATERIAL] != GROUND_EDGE, axis=0)
    nearest_m, _ = nearest(corners, points, within=_SERVED_STREET_M)
    others = others[(others.kind != "airport") | _is_long_runway(others)]
    return Context(others.kind.to_numpy(str), pack(others.geometry.to_numpy()), points, np.isfinite(nearest_m))


def _least_height_m(buildings: pd.DataFrame) -> Floats:
    """A raised building whose top is not tagged has at least one storey."""
    base_m = buildings.base_m.to_numpy(float)
    return np.where((base_m > 0) & buildings.tagged_height_m.isna(), base_m + STOREY_M, 0.0)


def buildings_and_links(source: MapSource, cell: Cell, overrides: Overrides) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The buildings with their heights, and the links with their traffic."""
    buildings = overrides.apply_to_buildings(source.around(cell, BUILDINGS, HALO_M), cell, HALO_M)
    buildings["height_m"] = np.maximum(estimate_heights_m(buildings), _least_height_m(buildings))
    return buildings, overrides.apply_to_links(estimate_traffic(source, cell, buildings, HALO_M), cell)


def read_rails(source: MapSource, cell: Cell, overrides: Overrides) -> Rails | None:
    ways = source.around(cell, TRACKS, HALO_M)
    if ways.tunnel.all() or (parts := cut_into_parts(ways, cell.box_m(HALO_M))).empty:
        return None
    routed = overrides.timetable.trips_on(parts, source, cell, HALO_M) if overrides.timetable else None
    return Rails(
        count_trains(parts, routed, overrides.trains_near(cell, 2 * HALO_M)), source.around(cell, STOPS, HALO_M)
    )


def read_layers(source: MapSource, cell: Cell, overrides: Overrides) -> MapLayers:
    buildings, links = buildings_and_links(source, cell, overrides)
    walls, cover, shores, signals, others, earthworks = (
        source.around(cell, layer, HALO_M) for layer in (WALLS, GROUND, SHORES, SIGNALS, OTHER_SOURCES, EARTHWORKS)
    )
    natural = natural_ground(source.terrain, cell, cell.box_m(HALO_M), buildings, cover)
    return MapLayers(
        buildings,
        links,
        walls,
        cover,
        shores,
        signals,
        others,
        earthworks,
        natural,
        read_rails(source, cell, overrides),
    )


def assemble_scene(cell: Cell, layers: MapLayers) -> Scene:
    buildings, links, others = layers.buildings, layers.links, layers.other_sources
    links = links[~links.tunnel.to_numpy(bool) & (shapely.length(links.geometry.to_numpy()) > _SHORTEST_LINK_M)]
    plan, box_m = lay_out(links), cell.box_m(HALO_M)
    ground = _ground(box_m, layers.cover, open_water(layers.shores, links, buildings, box_m), plan.roadway)
    relief = shape_ground(ground, layers.natural, plan.roadway, layers.earthworks)
    railways = others.geometry[others.kind == "railway"].to_numpy()
    segments, sources, sections = road_sources(plan, relief, layers.signals.geometry.to_numpy(), railways)
    walls, ground_m = _walls(buildings, layers.barriers, links, relief.ground)
    geometry = build_geometry(
        np.vstack([walls, relief.edges]), np.full((1, BANDS), 1 - WALL_LOSS), segments, relief.ground
    )
    buildings = buildings.assign(ground_m=ground_m)
    near = buildings[shapely.intersects(buildings.geometry.to_numpy(), shapely.box(*cell.box_m(_HOMES_HALO_M)))]
    homes = Buildings(
        id=near.osm_id.to_numpy(str),
        use=near.use.to_numpy(str),
        height_m=near.height_m.to_numpy(float),
        base_m=near.base_m.to_numpy(float),
        ground_m=near.ground_m.to_numpy(float),
        street=near.street.to_numpy(str),
        users_own=near.users_own.to_numpy(bool),
        wkb=pack(near.geometry.to_numpy()),
    )
    railway = rail_sources(layers.rails, relief.ground, links.geometry[~links.bridge.to_numpy(bool)].to_numpy())
    return Scene(cell, geometry, sources, sections, homes, _context(others, geometry, sources, sections), railway)
