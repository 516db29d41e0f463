"""Make the changes in one scene, and leave all else exactly as it was, so that the same rays are traced."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from quietside.acoustics.geometry import Geometry, build_geometry, line_segments, wall_rows
from quietside.acoustics.ground import BANDS
from quietside.acoustics.road_emission import vehicle_powers
from quietside.acoustics.sources import Sources
from quietside.osm.grid import Cell
from quietside.osm.source import MapSource
from quietside.planning.changes import BuildingChange, Changes, NewWall, RoadChange
from quietside.scene.assembly import HALO_M, assemble_scene, read_layers
from quietside.scene.overrides import Overrides
from quietside.scene.scene import Scene
from quietside.traffic.model import daily_flows
from quietside.traffic.speeds import heavy_speeds_kmh

_CLOSED_AADT = 1e-9


def _in_reach(cell: Cell, shape: shapely.Geometry) -> bool:
    """The shape is in degrees."""
    return shape.intersects(shapely.box(*cell.bounds_with(HALO_M)))


def with_walls(geometry: Geometry, cell: Cell, walls: Sequence[NewWall]) -> tuple[Geometry, list[int]]:
    """The changed geometry and, as below, which changes touch it."""
    used = [index for index, wall in enumerate(walls) if _in_reach(cell, shapely.LineString(wall.line))]
    if not used:
        return geometry, used
    walls = [walls[index] for index in used]
    segments, wall = line_segments(cell.project(np.array([shapely.LineString(wall.line) for wall in walls])))
    top_m = geometry.ground.level_m + np.array([one.height_m for one in walls])[wall]
    rows = wall_rows(segments, top_m, solid=False, material=len(geometry.reflectance) + wall)
    reflectance = np.vstack([geometry.reflectance, *(np.full(BANDS, 1 - one.absorption) for one in walls)])
    return build_geometry(np.vstack([geometry.walls, rows]), reflectance, geometry.segments, geometry.ground), used


def _with_buildings(
    source: MapSource, scene: Scene, overrides: Overrides, changes: Sequence[BuildingChange]
) -> tuple[Scene, list[int]]:
    """The traffic and the estimated heights stay those of the map as it is."""
    if not changes:
        return scene, []
    layers = read_layers(source, scene.cell, overrides)
    buildings, used = layers.buildings, []
    for index, change in enumerate(changes):
        if change.outline and _in_reach(scene.cell, outline := shapely.Polygon(change.outline)):
            new = {"osm_id": f"new/{index}", "use": "unknown", "height_m": change.height_m, "users_own": False}
            new |= {"base_m": 0.0, "street": ""}
            buildings = pd.concat([buildings, pd.DataFrame([new | {"geometry": scene.cell.project(outline)}])])
        elif (buildings.osm_id == change.id).any():
            buildings.loc[buildings.osm_id == change.id, "height_m"] = change.height_m
        else:
            continue
        used.append(index)
    standing = buildings[buildings.height_m > 0].reset_index(drop=True)
    return assemble_scene(scene.cell, layers._replace(buildings=standing)), used


def _with_traffic(scene: Scene, changes: Sequence[RoadChange]) -> tuple[Sources, list[int]]:
    sections, sources, used = scene.sections, scene.sources, []
    flow, speed_kmh, power = sources.daily_flow.copy(), sources.speed_kmh.copy(), sources.power.copy()
    for index, change in enumerate(changes):
        way = f"way/{(change.osm_id or '').removeprefix('way/')}"
        where = np.char.lower(sections.name) == change.name.lower() if change.name else sections.osm_id == way
        if not where.any():
            continue
        used.append(index)
        aadt, highway = flow[where].sum(axis=1), sections.highway[where]
        if change.heavy_share is not None:
            flow[where] = daily_flows(aadt, np.full(len(aadt), change.heavy_share), highway)
        if change.closed or change.aadt is not None or change.traffic_scale is not None:
            wanted = aadt * change.traffic_scale if change.traffic_scale is not None else change.aadt or 0.0
            flow[where] *= (np.maximum(wanted, _CLOSED_AADT) / aadt)[:, None]
        if change.speed_kmh is not None:
            heavy_kmh = heavy_speeds_kmh(np.full(len(aadt), change.speed_kmh), pd.Series(highway))
            speed_kmh[where] = np.column_stack([np.full(len(aadt), change.speed_kmh), heavy_kmh, heavy_kmh])
            setting = (sections.surface[where], sections.junction[where], sections.junction_distance_m[where])
            power[where] = vehicle_powers(speed_kmh[where], *setting)
    return sources._replace(daily_flow=flow, speed_kmh=speed_kmh, power=power), used


def changed_scene(source: MapSource, scene: Scene, overrides: Overrides, changes: Changes) -> tuple[Scene, set[str]]:
    """The scene after the changes, and the labels of those that touch it."""
    scene, buildings = _with_buildings(source, scene, overrides, changes.buildings)
    geometry, walls = with_walls(scene.geometry, scene.cell, changes.walls)
    sources, roads = _with_traffic(scene, changes.roads)
    used = {"walls": walls, "buildings": buildings, "roads": roads}
    labels = {f"{kind}.{index}" for kind, indexes in used.items() for index in indexes}
    return replace(scene, geometry=geometry, sources=sources), labels
