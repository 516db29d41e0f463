"""The levels of whole buildings and of each stretch of their walls, as a map draws them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import shapely
from scipy.spatial.distance import cdist

from quietside.acoustics.geometry import outline_segments
from quietside.exposure.columns import indicator_values
from quietside.exposure.estimator import Estimator
from quietside.exposure.facades import SAME_SIDE_COSINE, WALL_DISTANCE_M
from quietside.exposure.homes import Homes, Sides, choose_sides, describe_homes, place_homes, refuse_homes
from quietside.exposure.options import Options
from quietside.indicators.catalogue import RAIL_LEVELS
from quietside.scene.scene import Scene
from quietside.support.arrays import Floats

OF_WALLS = ("lden", "lnight", "lden_map", "lnight_map")
LEVELS = (
    *(f"{name}_{side}" for name in (*OF_WALLS, "lden_total") for side in ("most", "least")),
    *(level.name for level in RAIL_LEVELS[:4]),
)

_PIECE_M = 5.0


class BuildingLevels(NamedTuple):
    """Without an estimate, the levels are NaN and there are no walls."""

    status: str
    near_edge: bool
    levels_db: Floats
    """LEVELS."""
    walls: Floats
    """Rows of two ends in degrees, and where the wall lies from the quietest (0) to the loudest (1)."""

    def of_wall_db(self, share: float) -> Floats:
        """OF_WALLS."""
        return self.levels_db[: 2 * len(OF_WALLS)].reshape(-1, 2) @ [share, 1 - share]


def _walls(scene: Scene, building: int, points: list[Any], coarse_db: Floats, sides: Sides) -> Floats:
    """Each piece of the outline takes the candidate in front of it. A party wall has none."""
    most, least = (points.index(side.receiver) for side in sides[:2])
    share = np.clip((coarse_db - coarse_db[least]) / max(coarse_db[most] - coarse_db[least], 0.1), 0, 1)
    share[[least, most]] = 0, 1
    pieces, candidates = (
        outline_segments(shapely.segmentize(scene.footprints[[building]], _PIECE_M))[0],
        np.array(points, float),
    )
    course = pieces @ [-1, -1j, 1, 1j]
    normals = (-1j * course / abs(course))[:, None].view(float)
    away_m = cdist((pieces[:, :2] + pieces[:, 2:]) / 2 + WALL_DISTANCE_M * normals, candidates[:, :2])
    away_m[(normals @ candidates[:, 3:5].T < SAME_SIDE_COSINE) & (abs(course) > _PIECE_M / 2)[:, None]] = np.inf
    heard = away_m.min(axis=1) < 0.7 * _PIECE_M
    ends = np.column_stack(scene.cell.to_degrees(*pieces[heard].reshape(-1, 2).T)).reshape(-1, 4)
    return np.column_stack([ends, share[away_m.argmin(axis=1)[heard]]])


def building_levels(estimator: Estimator, options: Options, homes: Homes) -> list[BuildingLevels]:
    """A step for `Estimator.map_homes`. The coarse trace places each wall between the two extremes."""
    walls: list[Floats] = [np.zeros((0, 5))] * len(homes.rows)
    if homes.source is None:
        estimates = refuse_homes(homes, options)
    else:
        engine, scene = (
            estimator.engines[options.engine],
            estimator.scenes.get(homes.source, homes.cell, options.overrides),
        )
        sides = choose_sides(engine, scene, homes, placed := place_homes(scene, homes, options), options)
        estimates = describe_homes(engine, scene, homes, placed, sides, replace(options, levels_only=True))
        for row, (one, home) in enumerate(zip(placed, sides, strict=True)):
            if one.facades and home and (coarse_db := home[0].candidates_db) is not None:
                walls[row] = _walls(scene, one.building, one.facades.receivers, coarse_db, home)
    values = indicator_values(estimates, options)
    near_edge = ["near_data_edge" in (flags or "") for flags in estimates.flags]
    return list(
        map(BuildingLevels, estimates.status, near_edge, np.column_stack([values[name] for name in LEVELS]), walls)
    )
