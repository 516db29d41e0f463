"""The address indexes of some maps, read as one.

Streets, towns and postcodes are sets of squares about 500 m wide, so that they can be intersected quickly.
"""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from quietside.osm.grid import METRES_PER_DEGREE
from quietside.osm.store import open_database

SCHEMA = """
CREATE TABLE houses (street, number, square, kind, building, lon, lat, town, district, postcode, label);
CREATE TABLE streets (street, square, town, spelt, PRIMARY KEY (street, square, town, spelt)) WITHOUT ROWID;
CREATE TABLE names (name, square, postal, PRIMARY KEY (name, square, postal)) WITHOUT ROWID;
CREATE TABLE places (name, lon, lat, radius_m, settlement);
CREATE TABLE regions (name PRIMARY KEY) WITHOUT ROWID;
"""
INDEXES = """
CREATE INDEX houses_by_number ON houses (street, number);
CREATE INDEX streets_by_square ON streets (square);
CREATE INDEX names_by_square ON names (square);
CREATE INDEX places_by_name ON places (name);
CREATE INDEX places_by_latitude ON places (lat);
"""
EXACT, IN_RANGE, INTERPOLATED = range(3)
IN_COUNTRY, NEAR_COUNTRY = "@in ", "@near "
"""Before a country's code among the regions: addresses name it, or its border is in the file."""

_SQUARE_LON, _SQUARE_LAT, _ROW = 0.008, 0.005, 100_000
_AROUND = [row * _ROW + column for row in (-1, 0, 1) for column in (-1, 0, 1)]
_NEARLY_NEAREST = 1.25
_REMEMBERED = 2048

Squares = frozenset[int]


class House(NamedTuple):
    """One mapped use of a house number."""

    square: int
    kind: int
    building: str | None
    lon: float
    lat: float
    town: str
    district: str
    """Of the postcode."""
    postcode: str
    label: str


class Street(NamedTuple):
    """Roads and addresses of one name that hang together."""

    squares: Squares
    towns: frozenset[str]


def square_of(lon: Any, lat: Any) -> Any:
    return (lat + 90) // _SQUARE_LAT * _ROW + (lon + 180) // _SQUARE_LON


def _around(squares: Iterable[int]) -> set[int]:
    return {square + step for square in squares for step in _AROUND}


def _connected(squares: set[int]) -> Iterator[Squares]:
    while squares:
        group = frontier = {squares.pop()}
        while frontier := _around(frontier) & squares:
            squares -= frontier
            group = group | frontier
        yield frozenset(group)


class AddressIndex:
    """For one thread. Close it after use."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._databases = list(map(open_database, files))
        remembered = lru_cache(_REMEMBERED)
        self.streets = remembered(self._streets)
        self.area = remembered(self._area)
        self.is_postal_town = remembered(self._is_postal_town)
        self.has_sub_numbers = remembered(self._has_sub_numbers)
        self.spellings_in = lru_cache(64)(self._spellings_in)
        self.regions = lru_cache(1)(self._regions)
        self.town_names = lru_cache(1)(self._town_names)

    def close(self) -> None:
        for database in self._databases:
            database.close()

    def _query(self, sql: str, *parameters: Any) -> list[Any]:
        return [row for database in self._databases for row in database.execute(sql, parameters)]

    def addressed_buildings(self) -> int:
        return sum(count for (count,) in self._query("SELECT count(DISTINCT building) FROM houses"))

    def has_street(self, street: str) -> bool:
        return bool(self._query("SELECT 1 FROM streets WHERE street = ? LIMIT 1", street))

    def _streets(self, street: str) -> dict[int, Street]:
        """The streets of one name, under each of their squares."""
        towns: dict[int, set[str]] = {}
        for square, town in self._query("SELECT square, town FROM streets WHERE street = ?", street):
            towns.setdefault(square, set()).add(town)
        found = (
            Street(group, frozenset(town for square in group for town in towns[square] if town))
            for group in _connected(set(towns))
        )
        return {square: one for one in found for square in one.squares}

    def houses(self, street: str, number: str) -> list[House]:
        sql = f"SELECT {', '.join(House._fields)} FROM houses WHERE street = ? AND number = ?"
        return [House(*row) for row in self._query(sql, street, number)]

    def _spellings_in(self, area: Squares | None) -> dict[str, str]:
        """The key of each street in an area, under itself and under its full spelling."""
        sql = "SELECT DISTINCT street, spelt FROM streets"
        within = " WHERE square IN (SELECT value FROM json_each(?))"
        rows = self._query(sql) if area is None else self._query(sql + within, json.dumps(list(area)))
        return {spelling: street for street, spelt in sorted(rows) for spelling in (street, spelt)}

    def has_postcodes(self, area: Squares) -> bool:
        sql = "SELECT 1 FROM names WHERE square IN (SELECT value FROM json_each(?)) AND name LIKE '#%' LIMIT 1"
        return bool(self._query(sql, json.dumps(list(area))))

    def _has_sub_numbers(self, street: str, area: Squares) -> bool:
        """Whether 12/1 is a house of its own there, as in Baden-Württemberg."""
        sql = "SELECT square FROM houses WHERE street = ? AND number LIKE '%/%'"
        return any(square in area for (square,) in self._query(sql, street))

    def _regions(self) -> frozenset[str]:
        """The keys of counties and states, and the countries."""
        return frozenset(name for (name,) in self._query("SELECT name FROM regions"))

    def is_in_country(self, code: str) -> bool | None:
        """None if the maps do not say which country they show."""
        for mark in (IN_COUNTRY, NEAR_COUNTRY):
            if any(name.startswith(mark) for name in self.regions()):
                return mark + code in self.regions()
        return None

    def countries_in(self, area: Squares) -> set[str]:
        sql = "SELECT name FROM names WHERE square IN (SELECT value FROM json_each(?)) AND name LIKE '@%'"
        return {name.removeprefix(IN_COUNTRY) for (name,) in self._query(sql, json.dumps(list(area)))}

    def _is_postal_town(self, name: str) -> bool:
        return bool(self._query("SELECT 1 FROM names WHERE name = ? AND postal LIMIT 1", name))

    def _town_names(self) -> list[str]:
        rows = self._query("SELECT DISTINCT name FROM names WHERE name >= 'a' UNION SELECT name FROM places")
        return sorted({name for (name,) in rows})

    def _area(self, name: str) -> Squares:
        """Where a town, a district or a postcode applies: beside addresses that name it, and around its place."""
        squares = _around(square for (square,) in self._query("SELECT square FROM names WHERE name = ?", name))
        for place in self._query("SELECT lon, lat, radius_m, settlement FROM places WHERE name = ?", name):
            squares |= self._around_place(name, *place)
        return frozenset(squares)

    def _around_place(self, name: str, lon: float, lat: float, radius_m: float, settlement: bool) -> set[int]:
        """A settlement ends where a neighbour is clearly nearer for its size, or where addresses name another."""
        metres_per_degree = METRES_PER_DEGREE * np.array([max(math.cos(math.radians(lat)), 0.1), 1.0])
        steps = np.array([_SQUARE_LON, _SQUARE_LAT])
        reach = np.ceil(radius_m / metres_per_degree / steps).astype(int)
        offsets = np.mgrid[-reach[0] : reach[0] + 1, -reach[1] : reach[1] + 1].reshape(2, -1).T
        points = (np.array([lon + 180, lat + 90]) // steps + 0.5 + offsets) * steps - [180, 90]

        def remoteness(place: Sequence[float]) -> Any:
            return np.hypot(*((points - place[:2]) * metres_per_degree).T) / place[2]

        own = remoteness((lon, lat, radius_m))
        inside = own <= 1
        if settlement:
            sql = "SELECT DISTINCT lon, lat, radius_m FROM places WHERE settlement AND lat BETWEEN ? AND ?"
            for rival in self._query(f"{sql} AND abs(lon - ?) < 0.4", lat - 0.25, lat + 0.25, lon):
                # A village within a city's reach may be part of that city.
                if rival[2] * 2 > radius_m:
                    inside &= (own <= _NEARLY_NEAREST * remoteness(rival)) | (own < 0.3)
        squares = set(square_of(*points[inside].T).astype(np.int64).tolist())
        if settlement and self.is_postal_town(name):
            sql = "SELECT square FROM names WHERE postal AND square IN (SELECT value FROM json_each(?))"
            squares -= {square for (square,) in self._query(sql, json.dumps(list(squares)))}
        return squares
