"""The changes of a scenario, as a request or a file gives them."""

from pathlib import Path
from typing import Annotated, Self

import shapely
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from quietside.support.errors import InputError, LimitError
from quietside.tables.rows import decode

MAX_CHANGES = 200
MAX_FILE_BYTES = 20_000_000
MAX_SPAN_DEGREES = 0.5


def _in_degrees(points: list[list[float]]) -> list[list[float]]:
    if any(abs(lat) > 90 for _, lat in points):
        raise ValueError("a point is longitude, then latitude")
    if not 0 < max(max(axis) - min(axis) for axis in zip(*points, strict=True)) <= MAX_SPAN_DEGREES:
        raise ValueError(f"the points must differ, by at most {MAX_SPAN_DEGREES} degrees")
    return points


_Point = Annotated[list[Annotated[float, Field(ge=-180, le=180)]], Field(min_length=2, max_length=2)]
_Points = Annotated[list[_Point], Field(min_length=2, max_length=2000), AfterValidator(_in_degrees)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, allow_inf_nan=False)


class NewWall(_Strict):
    """A noise barrier. It lets no sound through."""

    line: _Points = Field(description="Longitude, then latitude.", examples=[[[24.9401, 60.1684], [24.9409, 60.1687]]])
    height_m: float = Field(ge=0.5, le=30)
    absorption: float = Field(0.1, ge=0, le=1, description="Of both faces, in every octave.")


class BuildingChange(_Strict):
    """A new building has an `outline`. A mapped one is named by its `id`, and goes if its height is 0."""

    outline: _Points | None = Field(None, description="Longitude, then latitude.")
    id: str | None = Field(None, max_length=100, description="A result's building_id.", examples=["way/42"])
    height_m: float = Field(ge=0, le=1000)

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.outline is None) == (self.id is None):
            raise ValueError("give either an outline or an id")
        if self.outline and not (self.height_m and len(self.outline) > 2 and shapely.Polygon(self.outline).is_valid):
            raise ValueError("a new building needs a height, and an outline that does not cross itself")
        return self


class RoadChange(_Strict):
    """Other traffic on one OSM way, or on every way of a name. Traffic does not reroute."""

    osm_id: str | None = Field(None, pattern=r"^(way/)?[0-9]{1,18}$", examples=["way/42"])
    name: str | None = Field(None, min_length=1, max_length=200, description="As `explain` gives it.")
    aadt: float | None = Field(None, ge=0, le=500_000, description="Vehicles a day on each way, so per carriageway.")
    traffic_scale: float | None = Field(None, ge=0, le=100, description="A factor on its flow.")
    heavy_share: float | None = Field(None, ge=0, le=1)
    speed_kmh: float | None = Field(None, ge=5, le=160)
    closed: bool = False

    @model_validator(mode="after")
    def _is_clear(self) -> Self:
        if (self.osm_id is None) == (self.name is None):
            raise ValueError("give either an osm_id or a name")
        if (self.aadt is not None) + (self.traffic_scale is not None) + self.closed > 1:
            raise ValueError("give only one of aadt, traffic_scale and closed")
        return self


class Changes(_Strict):
    """All are made together."""

    walls: list[NewWall] = Field([], max_length=MAX_CHANGES)
    buildings: list[BuildingChange] = Field([], max_length=MAX_CHANGES)
    roads: list[RoadChange] = Field([], max_length=MAX_CHANGES)

    def labels(self) -> list[str]:
        return [f"{kind}.{index}" for kind in type(self).model_fields for index in range(len(getattr(self, kind)))]


def read_changes(path: Path) -> Changes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise LimitError(f"'{path.name}' is larger than {MAX_FILE_BYTES / 1e6:.0f} MB.")
    try:
        return Changes.model_validate_json(decode(path.read_bytes()))
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "the file"
        raise InputError(
            f"'{path.name}' is not JSON with walls, buildings and roads. {where}: {problem['msg']}."
        ) from None
