"""Turn links with traffic into the pieces and sections that acoustics works on."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from quietside.acoustics.emission import JUNCTION_REACH_M, NO_JUNCTION, ROUNDABOUT, SOURCE_HEIGHT_M, TRAFFIC_LIGHTS
from quietside.acoustics.outlines import line_segments
from quietside.acoustics.roads import A_GAINS, Roads, vehicle_powers
from quietside.arrays import Bools, Floats, Ints, Objects, Texts
from quietside.exposure.strokes import chain_links, distance_along_strokes_m
from quietside.indicators.levels import to_energy
from quietside.traffic.profiles import daily_flows

PIECE_M = 10.0
FLYOVER_HEIGHT_M = 5.0

_JUNCTION_STEP_M = 50.0
_TYPICAL_STREET_DB_PER_M = 70.0
# The nearest surface of CNOSSOS-EU table F-4. Every other tag is the reference asphalt.
_SURFACE_CODES = {
    **dict.fromkeys(("sett", "cobblestone", "unhewn_cobblestone"), "NL11"),
    **dict.fromkeys(("paving_stones", "bricks", "brick"), "NL10"),
    **dict.fromkeys(("concrete", "concrete:plates", "concrete:lanes"), "NL08"),
}


class Sections(NamedTuple):
    """What is known of each section besides its traffic."""

    osm_id: Texts
    name: Texts
    highway: Texts
    surface: Texts
    junction: Ints
    junction_distance_m: Floats
    aadt_sd_db: Floats
    users_traffic: Bools


def _flyovers(links: pd.DataFrame, railways: Objects) -> Bools:
    """Bridges over a road or a railway. The ground is flat, so a bridge over water is level with its street."""
    lines, bridge = links.geometry.to_numpy(), links.bridge.to_numpy(bool)
    beneath = shapely.STRtree(np.concatenate([lines[~bridge], railways]))
    crossing = np.flatnonzero(bridge)[beneath.query(lines[bridge], predicate="crosses")[0]]
    return links.osm_id.isin(links.osm_id.iloc[crossing]).to_numpy()


def _junctions(links: pd.DataFrame, signals: Objects, pieces: Floats, stroke: Ints) -> tuple[Ints, Floats]:
    """The kind of junction nearest to each piece along its stroke, and the distance to it in steps."""
    length_m = np.hypot(*(pieces[:, 2:] - pieces[:, :2]).T)
    end_m = length_m.cumsum()
    vertices = np.concatenate([pieces[:, :2], pieces[:, 2:]]).round(2) @ [1, 1j]
    vertex_m, vertex_stroke = np.concatenate([end_m - length_m, end_m]), np.tile(stroke, 2)
    distances_m = []
    for places in (signals, links.geometry[links.roundabout.to_numpy(bool)].to_numpy()):
        marked = np.isin(vertices, shapely.get_coordinates(places).round(2) @ [1, 1j])
        distances_m.append(
            distance_along_strokes_m(end_m - length_m / 2, stroke, vertex_m[marked], vertex_stroke[marked])
        )
    nearest_m = np.minimum(np.minimum(*distances_m), JUNCTION_REACH_M)
    kind = np.where(
        nearest_m < JUNCTION_REACH_M,
        np.where(distances_m[0] <= distances_m[1], TRAFFIC_LIGHTS, ROUNDABOUT),
        NO_JUNCTION,
    )
    return kind, (nearest_m // _JUNCTION_STEP_M + 0.5) * _JUNCTION_STEP_M


def road_sources(links: pd.DataFrame, signals: Objects, railways: Objects) -> tuple[Floats, Roads, Sections]:
    """The rows of `World.pieces` for links in the open air, their traffic, and their description."""
    order, backwards, stroke_of_link = chain_links(links)
    links = links.iloc[order]
    lines = np.where(backwards, shapely.reverse(links.geometry.to_numpy()), links.geometry.to_numpy())
    pieces, link = line_segments(shapely.segmentize(lines, PIECE_M))
    stroke = stroke_of_link[link]
    junction, junction_distance_m = _junctions(links, signals, pieces, stroke)

    starts = np.diff(np.column_stack([link, junction, junction_distance_m]), axis=0, prepend=-1).any(axis=1)
    section = starts.cumsum() - 1
    table = links.iloc[link[starts]]
    sections = Sections(
        osm_id=table.osm_id.to_numpy(str),
        name=table["name"].where(table["name"] != "", table.ref).to_numpy(str),
        highway=table.highway.to_numpy(str),
        surface=np.array([_SURFACE_CODES.get(surface, "REF") for surface in table.surface], str),
        junction=junction[starts],
        junction_distance_m=junction_distance_m[starts],
        aadt_sd_db=table.aadt_sd_db.to_numpy(float),
        users_traffic=table.users_traffic.to_numpy(bool),
    )
    speed_kmh = np.ascontiguousarray(table[["speed_kmh", "heavy_speed_kmh", "heavy_speed_kmh"]].to_numpy(float))
    roads = Roads(
        section=section.astype(np.int32),
        stroke=stroke.astype(np.int32),
        daily_flow=daily_flows(table.aadt.to_numpy(float), table.heavy_share.to_numpy(float), sections.highway),
        forward_share=np.where(table.oneway.to_numpy(bool), 1.0 - backwards[link[starts]], 0.5),
        speed_kmh=speed_kmh,
        power=vehicle_powers(speed_kmh, sections.surface, sections.junction, sections.junction_distance_m),
    )
    height_m = SOURCE_HEIGHT_M + FLYOVER_HEIGHT_M * _flyovers(links, railways)
    importance = roads.daily_power_per_m().sum(axis=1) @ A_GAINS / 24 / to_energy(_TYPICAL_STREET_DB_PER_M)
    return np.column_stack([pieces, height_m[link], importance[section]]), roads, sections
