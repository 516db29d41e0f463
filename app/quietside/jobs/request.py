"""What a job was asked to do, as it is stored, and the files that came with it."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from quietside.exposure.conditions import EngineName, parse_conditions
from quietside.exposure.estimates import Options
from quietside.scene.overrides import NO_OVERRIDES, Overrides
from quietside.tables import read_table
from quietside.tables.user_data import read_overrides

HOURLY_BY_DEFAULT_ROWS = 100_000


@dataclass(frozen=True)
class JobRequest:
    """A field that is added later needs a default, so that stored jobs still open."""

    file: str
    """The name of the table in the job's folder, as are `traffic` and `buildings`."""
    traffic: str | None = None
    buildings: str | None = None
    crs: str | None = None
    engine: EngineName = "surrogate"
    at_point: bool = False
    window: str | float = "open"
    periods: str = "7,19,23"
    traffic_scale: float = 1.0
    explain: bool = False
    hourly: bool | None = None
    """None until the number of rows has decided it."""
    offline: bool = False
    reflections: int | None = None
    wall_loss: float | None = None

    def table(self, folder: Path) -> pd.DataFrame:
        return read_table(folder / self.file, folder)

    def overrides(self, folder: Path) -> Overrides:
        traffic, buildings = (
            read_table(folder / name, folder) if name else None for name in (self.traffic, self.buildings)
        )
        return read_overrides(traffic, buildings, self.crs)

    def options(self, overrides: Overrides = NO_OVERRIDES) -> Options:
        conditions = parse_conditions(self.window, self.periods, self.traffic_scale, self.reflections, self.wall_loss)
        return Options(self.engine, self.at_point, conditions, overrides, self.explain, bool(self.hourly))
