"""Build the address index of a map when it is first needed, in little memory."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from filelock import FileLock

from quietside.geocode.index import (
    EXACT,
    IN_COUNTRY,
    IN_RANGE,
    INDEXES,
    INTERPOLATED,
    NEAR_COUNTRY,
    SCHEMA,
    AddressIndex,
    square_of,
)
from quietside.geocode.parsing import number_key, numbers_between, numbers_in
from quietside.geocode.spelling import POSTCODE, letters_key, plain, postcode_keys, street_key, town_key, words_of
from quietside.osm.extract import Extract
from quietside.osm.grid import Cell, cell_ids
from quietside.osm.layers import ADDRESSES, BUILDINGS, INTERPOLATIONS, NAMED_STREETS, PLACES, STREET_MEMBERS, Layer
from quietside.support.arrays import Floats, Objects
from quietside.support.compiled import source_digest
from quietside.support.files import atomic_write, remove_partial_writes, transaction
from quietside.support.progress import Progress, silent

Tags = Mapping[str, str]

SETTLEMENT_RADII_M = {"city": 15_000, "town": 6_000, "municipality": 5_000, "village": 3_000}
DISTRICT_RADII_M = {"borough": 6_000, "suburb": 3_000, "island": 3_000} | dict.fromkeys(
    ("quarter", "hamlet", "neighbourhood", "locality", "isolated_dwelling"), 1_800
)
_REGIONS = ("country", "state", "province", "region", "county", "district")
_NAME_KEYS = ("name", "alt_name", "official_name", "short_name", "int_name", "name:en")
_DISTRICT_KEYS = ("addr:suburb", "addr:hamlet", "addr:district", "addr:place")
_STREET_STEP_DEGREES = 0.004
_DRAFT = """
CREATE TABLE draft.found (
    osm_id PRIMARY KEY, cell, lon, lat, number, street, postcode, town, districts, country
) WITHOUT ROWID;
CREATE TABLE draft.members (osm_id PRIMARY KEY, street) WITHOUT ROWID;
"""
_FOUND = """
SELECT osm_id, cell, lon, lat, number, coalesce(nullif(found.street, ''), members.street, ''), postcode, town,
    districts, country
FROM found LEFT JOIN members USING (osm_id)
"""
# A range is not believed if it stands on no building, or if one of its numbers stands on another.
_UNDO_LOOSE_RANGES = f"""
DELETE FROM houses WHERE kind = {IN_RANGE} AND (building IS NULL OR (street, building, label) IN (
    SELECT part.street, part.building, part.label FROM houses AS part JOIN houses AS whole USING (street, number)
    WHERE part.kind = {IN_RANGE} AND whole.kind = {EXACT} AND part.building != whole.building
    AND abs(part.lat - whole.lat) + abs(part.lon - whole.lon) < 0.01
))"""
# In Queens, 89-91 is one house. Such streets are told by nearly all their numbers having a hyphen.
_UNDO_FALSE_RANGES = f"""
DELETE FROM houses WHERE kind = {IN_RANGE} AND street IN (
    SELECT street FROM houses WHERE kind = {EXACT} GROUP BY street HAVING count(*) > 3 AND avg(number LIKE '%-%') > 0.9
)"""


def _names(tags: Tags) -> set[str]:
    return {name for key in _NAME_KEYS for name in tags.get(key, "").replace(" / ", ";").split(";") if name}


def open_index(extracts: Iterable[Extract], data_dir: Path, progress: Progress = silent) -> AddressIndex:
    """An index is kept for as long as its map is, and the code that built it stays the same."""
    folder, files = data_dir / "cache" / "addresses", []
    for extract in extracts:
        files.append(path := folder / f"{extract.key}.{source_digest(__name__)}")
        if path.exists():
            continue
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            remove_partial_writes(folder)
            for old in set(folder.glob("*.*")) - set(files):
                if old.suffix != path.suffix or not any(folder.parent.glob(f"*/{old.stem}")):
                    with suppress(OSError):  # another process may be reading it
                        old.unlink()
            if not path.exists():
                progress(f"Indexing the addresses of {extract.name}", 0, None)
                _build(extract, path)
    return AddressIndex(files)


def _build(extract: Extract, path: Path) -> None:
    with atomic_write(path) as draft, transaction(draft, "Addresses") as database:
        database.execute("ATTACH ? AS draft", (str(draft.with_name("scratch")),))
        database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {SCHEMA}{_DRAFT}")
        _Indexer(database, extract).run()


class _Indexer:
    """Joins addresses to their streets and buildings."""

    def __init__(self, database: sqlite3.Connection, extract: Extract) -> None:
        self._database, self._extract = database, extract
        self._countries: set[str] = set()

    def _each(self, layer: Layer) -> Iterator[tuple[str, Tags, Floats, bytes | None]]:
        stored = self._extract.all_of(layer)
        while rows := list(islice(stored, 10_000)):
            points, owner = shapely.get_coordinates(shapely.from_wkb([row[2] for row in rows]), return_index=True)
            each = zip(rows, np.split(points, np.searchsorted(owner, np.arange(1, len(rows)))), strict=True)
            yield from ((osm_id, json.loads(tags), own, nodes) for (osm_id, tags, _, nodes), own in each)

    def run(self) -> None:
        addresses = self._each(ADDRESSES)
        while some := list(islice(addresses, 10_000)):
            cells = cell_ids(*np.concatenate([points for _, _, points, _ in some]).T).tolist()
            self._insert("found", (self._address(*one[:3], cell) for one, cell in zip(some, cells, strict=True)))
        for osm_id, tags, *_ in self._each(STREET_MEMBERS):
            self._insert("members", [(osm_id, tags["name"])])
        for _, tags, points, _ in self._each(NAMED_STREETS):
            self._add_street(tags, points)
        for _, tags, points, _ in self._each(PLACES):
            self._add_place(tags, points)
        for _, tags, points, nodes in self._each(INTERPOLATIONS):
            self._insert(
                "houses",
                self._interpolate(tags["addr:interpolation"], tags.get("addr:street", ""), nodes or b"", points),
            )
        for cell, rows in groupby(self._database.execute(f"{_FOUND} ORDER BY cell"), key=lambda row: row[1]):
            self._add_cell([row for row in rows if row[5]], *self._buildings_of(Cell(cell)))
        self._database.executescript(f"{INDEXES} {_UNDO_FALSE_RANGES}; {_UNDO_LOOSE_RANGES}")

    def _buildings_of(self, cell: Cell) -> tuple[list[str], Objects]:
        """The ids and the footprints, in degrees, of all but sheds and garages."""
        rows = self._extract.stored(BUILDINGS, cell.bounds)
        uses = {tags: BUILDINGS.read(json.loads(tags)).use for tags in {row[1] for row in rows}}
        rows = [row for row in rows if uses[row[1]] != "outbuilding"]
        return [row[0] for row in rows], shapely.from_wkb(np.array([row[2] for row in rows], object))

    def _insert(self, table: str, rows: Iterable[tuple[Any, ...]]) -> None:
        if rows := list(rows):
            self._database.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)

    def _address(self, osm_id: str, tags: Tags, point: Floats, cell: int) -> tuple[Any, ...]:
        self._add_country(IN_COUNTRY, tags.get("addr:country", ""))
        street = tags.get("addr:street") or tags.get("addr:place", "")
        districts = ";".join(tags[key] for key in _DISTRICT_KEYS if key in tags)
        named = (tags["addr:housenumber"], street, tags.get("addr:postcode", ""), tags.get("addr:city", ""), districts)
        return osm_id, cell, *point[0].tolist(), *named, tags.get("addr:country", "").upper()

    def _add_street(self, tags: Tags, points: Floats) -> None:
        if np.abs(np.diff(points, axis=0)).max() > _STREET_STEP_DEGREES:
            points = shapely.get_coordinates(shapely.segmentize(shapely.linestrings(points), _STREET_STEP_DEGREES))
        squares = set(square_of(*points.T).astype(np.int64).tolist())
        self._insert("streets", (_street_row(name, square, "") for name in _names(tags) for square in squares))

    def _add_place(self, tags: Tags, points: Floats) -> None:
        kind = tags["place"]
        if kind in _REGIONS:
            self._insert("regions", ((town_key(name),) for name in _names(tags)))
            self._add_country(NEAR_COUNTRY, tags.get("ISO3166-1") or tags.get("ISO3166-2", "")[:2])
        elif radius_m := (SETTLEMENT_RADII_M | DISTRICT_RADII_M).get(kind):
            names = _names(tags) | {value for key, value in tags.items() if key.startswith("name:") and kind == "city"}
            keys = set(map(town_key, names)) - {""}
            self._insert("places", ((key, *points[0].tolist(), radius_m, kind in SETTLEMENT_RADII_M) for key in keys))

    def _add_country(self, mark: str, code: str) -> None:
        if len(code) == 2 and (name := mark + code.upper()) not in self._countries:
            self._countries.add(name)
            self._insert("regions", [(name,)])

    def _add_cell(self, rows: list[Any], ids: list[str], footprints: Objects) -> None:
        points = shapely.points(np.array([row[2:4] for row in rows]).reshape(-1, 2))
        point, holder = shapely.STRtree(footprints).query(points, predicate="intersects")
        largest_first = np.argsort(-shapely.area(footprints[holder]), kind="stable")
        holders = dict(zip(point[largest_first].tolist(), holder[largest_first].tolist(), strict=True))
        houses, streets, names = [], set(), set()
        for index, (_, _, lon, lat, number, street, postcode, town, districts, country) in enumerate(rows):
            building, key = ids[holders[index]] if index in holders else None, number_key(number)
            house = _house(street, number, lon, lat, postcode, town)
            houses += [
                (street_key(street), one, house[0], kind, building, *house[1:])
                for kind, numbers in ((EXACT, [key]), (IN_RANGE, numbers_in(key)))
                for one in numbers
            ]
            streets.add((street, house[0], town_key(town)))
            names.add((house[0], postcode, town, districts, country))
        self._insert("houses", houses)
        self._insert("streets", (_street_row(*street) for street in streets))
        self._insert("names", (row for named in names for row in _name_rows(*named) if row[0]))

    def _interpolate(self, rule: str, street: str, nodes: bytes, vertices: Floats) -> Iterator[tuple[Any, ...]]:
        found = (
            (index, self._database.execute(f"{_FOUND} WHERE osm_id = ?", (f"node/{node}",)).fetchone())
            for index, node in enumerate(np.frombuffer(nodes, np.int64).tolist())
        )
        ends = [(index, row) for index, row in found if row]
        for stretch, numbers in enumerate(numbers_between([number_key(row[4]) for _, row in ends], rule)):
            (first, row), (last, other) = ends[stretch : stretch + 2]
            line, name = shapely.linestrings(vertices[first : last + 1]), street or row[5] or other[5]
            for number, share in numbers if name else ():
                point = line.interpolate(share, normalized=True)
                square, *rest = _house(name, number, point.x, point.y, row[6] if row[6] == other[6] else "", row[7])
                self._insert("streets", [_street_row(name, square, "")])
                yield street_key(name), number, square, INTERPOLATED, None, *rest


def _house(street: str, number: str, lon: float, lat: float, postcode: str, town: str) -> tuple[Any, ...]:
    found = POSTCODE.search(plain(postcode))
    label = ", ".join(filter(None, [f"{street.strip()} {number}", f"{postcode} {town}".strip()]))
    return int(square_of(lon, lat)), lon, lat, town_key(town), *(postcode_keys(found) if found else ("", "")), label


def _street_row(name: str, square: int, town: str) -> tuple[str, int, str, str]:
    return street_key(name), square, town, letters_key(words_of(plain(name)))


def _name_rows(square: int, postcode: str, town: str, districts: str, country: str) -> Iterator[tuple[str, int, bool]]:
    yield town_key(town), square, True
    yield country and IN_COUNTRY + country, square, False
    yield from ((town_key(district), square, False) for district in districts.split(";"))
    yield from ((postcode_keys(found)[0], square, False) for found in POSTCODE.finditer(plain(postcode)))
