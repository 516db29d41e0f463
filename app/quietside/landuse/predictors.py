"""The predictors of a land-use model at any places."""

from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from quietside.exposure.estimator import Estimator, locate
from quietside.exposure.options import Options
from quietside.exposure.provenance import describe_maps, model_version
from quietside.exposure.receivers import Receivers
from quietside.geocode.lookup import find_addresses
from quietside.indicators.catalogue import DWELLING_NAMES
from quietside.landuse.cover import ANY_CLASS, OSM_CLASSES, REACH_M, OwnLayer, osm_cover, share_names, shares_around
from quietside.osm.grid import Cell, by_cell
from quietside.osm.layers import GROUND, ZONES
from quietside.osm.maps import MapCatalogue, Maps
from quietside.support.arrays import Floats, Ints, Objects, or_none
from quietside.support.errors import InputError
from quietside.support.progress import Progress
from quietside.support.settings import Settings
from quietside.tables import find_receivers
from quietside.tables.problems import Problems
from quietside.tables.variables import MissingCodes, read_variable, refuse_shifted_rows, spelling_of

ROAD_LEVEL = "road_laeq24"
LAYER_PREFIX = "layer_"
LAYER_REACH = f"{LAYER_PREFIX}{ANY_CLASS}_{REACH_M}m"

_POINTS_AT_ONCE = 20_000
_NEAR_THE_EDGE = f"The map ends within {REACH_M} m of this place."
_OUTSIDE_THE_LAYER = f"Your layer does not reach {REACH_M} m around this place."


class PredictorSources(NamedTuple):
    """Where the predictors come from. A model keeps this."""

    osm: bool
    layer: bool
    layer_column: str | None
    columns: list[str]
    road_level: bool

    @property
    def need_places(self) -> bool:
        return self.osm or self.layer or self.road_level


class Predictors(NamedTuple):
    """One entry per row."""

    predictors: pd.DataFrame
    problems: Problems
    places: Receivers | None


class PredictorFinder:
    """Opens the maps and the layer once."""

    def __init__(
        self,
        sources: PredictorSources,
        settings: Settings,
        layer: Path | None,
        crs: str | None,
        missing: str | None,
        progress: Progress,
    ) -> None:
        if sources.layer != bool(layer):
            raise InputError(f"The model was fitted {'with' if sources.layer else 'without'} --layer. Apply it so too.")
        if sources.layer_column and not layer:
            raise InputError("--classes names a column of --layer. Pass the layer too.")
        self.sources, self.codes = sources, MissingCodes(missing)
        self._settings, self._crs, self._progress = settings, crs, progress
        self.layer = OwnLayer(layer, sources.layer_column, crs) if layer else None

    @cached_property
    def maps(self) -> Maps:
        return MapCatalogue(self._settings, self._progress).current()

    def describe(self) -> dict[str, Any]:
        road_model = {"model_version": model_version("surrogate")} if self.sources.road_level else {}
        return describe_maps(self.maps.extracts()) | road_model if self.sources.osm or road_model else {}

    def notes(self) -> list[str]:
        extracts = self.maps.extracts() if self.sources.osm else []
        kinds = [f"{layer.name} dropped for missing parts" for layer in (GROUND, ZONES)]
        dropped = {one.name: sum(one.problems.get(kind, 0) for kind in kinds) for one in extracts}
        return self.codes.notes + [
            f"The edge of the map {name} cuts {count:,} areas of land use, which are left out of the shares."
            for name, count in dropped.items()
            if count
        ]

    def _column(self, frame: pd.DataFrame, name: str) -> Floats:
        if (theirs := spelling_of(frame, name)) is None:
            raise InputError(f"The model was fitted with the column '{name}', which this table lacks.")
        return read_variable(frame, theirs)

    def of_table(self, frame: pd.DataFrame, *, with_places: bool = False) -> Predictors:
        refuse_shifted_rows(frame)
        own = self.codes.blank(pd.DataFrame({name: self._column(frame, name) for name in self.sources.columns}))
        found = Predictors(pd.DataFrame(index=range(len(frame))), Problems(len(frame)), None)
        if with_places or self.sources.need_places:
            found = self.of_places(find_receivers(frame, self._crs))
        if clashing := own.columns.intersection(found.predictors.columns).tolist():
            raise InputError(f"The column '{clashing[0]}' has the name of a predictor from the map. Rename it.")
        if not own.empty:
            found.problems.note(own.isna().all(axis="columns").to_numpy(), "The predictors' columns are empty.")
        return found._replace(predictors=found.predictors.join(own))

    def of_places(self, places: Receivers) -> Predictors:
        places = places.in_covered_order(lambda lon, lat: self.maps.covered(lon, lat))
        if self.sources.osm or self.sources.road_level:
            places = locate(places, self.maps, self._settings, self._progress)
        elif addresses := places.addresses():
            places = places.with_outcomes(find_addresses(addresses, self.maps, self._settings, self._progress))
        problems, parts = Problems(len(places)), []
        problems.note_rows(np.arange(len(places)), places.problem)
        if self.sources.osm:
            parts.append(self._shares(places, problems, None))
        if self.layer:
            parts.append(self._shares(places, problems, self.layer).add_prefix(LAYER_PREFIX))
        if self.sources.road_level:
            parts.append(pd.DataFrame({ROAD_LEVEL: self._road_levels_db(places, problems)}))
        return Predictors(pd.concat([pd.DataFrame(index=range(len(places))), *parts], axis="columns"), problems, places)

    def _covers(
        self, cell: Cell, lon: Floats, lat: Floats, layer: OwnLayer | None
    ) -> tuple[list[tuple[pd.DataFrame, Ints]], Objects]:
        """The land use around a cell, with the points that it answers for; and why each other point has none."""
        if layer:
            covered = layer.covers(cell, *cell.to_metres(lon, lat))
            return [(layer.cover(cell), np.flatnonzero(covered))], or_none(_OUTSIDE_THE_LAYER, ~covered)
        sources, edge_m, reasons = self.maps.choose(cell, lon, lat)
        near_edge = sources.astype(bool) & (edge_m < REACH_M)
        sources[near_edge], reasons[near_edge] = None, _NEAR_THE_EDGE
        used = [source for source in dict.fromkeys(sources) if source]
        return [(osm_cover(source, cell, REACH_M), np.flatnonzero(sources == source)) for source in used], reasons

    def _shares(self, places: Receivers, problems: Problems, layer: OwnLayer | None) -> pd.DataFrame:
        classes, done = [*layer.classes, ANY_CLASS] if layer else OSM_CLASSES, 0
        shares = np.full((len(places), len(share_names(classes))), np.nan, np.float32)
        for cell, rows in by_cell(places.lon, places.lat):
            covers, reasons = self._covers(cell, places.lon[rows], places.lat[rows], layer)
            problems.note_rows(rows, reasons)
            for cover, answered in covers:
                for first in range(0, len(answered), _POINTS_AT_ONCE):
                    some = rows[answered[first : first + _POINTS_AT_ONCE]]
                    shares[some] = shares_around(cover, classes, *cell.to_metres(places.lon[some], places.lat[some]))
            self._progress("Measuring land use", done := done + len(rows), len(places))
        return pd.DataFrame(shares, columns=share_names(classes))

    def _road_levels_db(self, places: Receivers, problems: Problems) -> Floats:
        """At the place or, in a building, at its most exposed façade. The height is the usual one, as in a map."""
        estimator, levels_db = Estimator(self._settings), np.full(len(places), np.nan)
        rows = np.flatnonzero(problems.valid)
        for at_point in (True, False):
            points = Receivers.at(places.lon[rows], places.lat[rows])
            estimates = estimator.estimate(points, Options(at_point=at_point), self._progress, self.maps)
            levels_db[rows] = estimates.dwelling[:, 0, DWELLING_NAMES.index("laeq24")]
            indoors = (estimates.status == "invalid_input") & at_point
            problems.note_rows(rows[~indoors], estimates.reason[~indoors])
            rows = rows[indoors]
        return levels_db
