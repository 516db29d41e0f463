"""From an address to the one building that it names. In doubt it is refused."""

import math
import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from quietside.geocode.address import Address, Found, MatchLevel, Outcome, Refused
from quietside.geocode.index import EXACT, IN_RANGE, INTERPOLATED, AddressIndex, House, Squares
from quietside.geocode.locality import Locality, country_code, country_name, one_typo_away, read_locality
from quietside.geocode.parsing import ParsedAddress, numbers_in, parse_address, touches_street, without_flats
from quietside.geocode.spelling import letters_key, name_key, plain, without_umlauts
from quietside.osm.grid import METRES_PER_DEGREE
from quietside.osm.maps import ADD_A_MAP

_NO_NUMBER = Refused("not_found", "The address has no house number. A street alone is too coarse.")
_NO_TOWN = Refused("no_data", f"No loaded map knows the town, district or postcode of this address. {ADD_A_MAP}")
_NO_STREET = Refused("not_found", "The street is not mapped in this town or postcode, or the house number is missing.")
_NO_STREET_ANYWHERE = Refused("not_found", f"No loaded map has a street of this name. {ADD_A_MAP}")
_NO_HOUSE = Refused("not_found", "The street is mapped, but not this house number.")
_SEVERAL_STREETS = Refused("ambiguous", "Several streets or towns fit this address. Add its town and its postcode.")
_SEVERAL_HOUSES = Refused("ambiguous", "Several buildings have this address. Give the coordinates of the home.")
_LEVELS: tuple[MatchLevel, ...] = ("exact", "range", "interpolated")
_SHORTEST_FOR_TYPOS = 7
_SAME_PLACE_M = 15.0
_MOST_FLOORS = 10
_WITH_FLAT = re.compile(r"((\d+)[a-z]?)(?:/.*|[,-](\d{1,2})[a-z]?)")


class Matcher:
    """For one thread."""

    def __init__(self, index: AddressIndex) -> None:
        self._index = index
        self._locality = lru_cache(4096)(lambda text: read_locality(index, text))
        self._has_street = lru_cache(65_536)(index.has_street)

    def match(self, address: Address) -> Outcome:
        line, rest = without_flats(address.line), plain(f",{address.postcode},{address.town}")
        if code := country_code(address.country):
            rest += f",{plain(country_name(code))}"
        choices = sorted(parse_address(line), key=lambda parsed: (-len("".join(parsed.street)), -len(parsed.number)))
        if not choices:
            return _NO_NUMBER
        exact = [(one, key) for one in choices if self._has_street(key := name_key(one.street))]
        # In `Am Bach 12 Brand`, the district Brand may have numbers of its own.
        claimed = {
            one.after for one, _ in exact if not one.number_first and not touches_street(one.before, before=True)
        }
        exact = [(one, key) for one, key in exact if not (one.number_first and one.from_street in claimed)]
        outcomes = [self._on_street(parsed, street, rest) for parsed, street in exact]
        if outcome := next((one for one in outcomes if one not in (None, _NO_STREET, _NO_TOWN)), None):
            return outcome
        for parsed, street in self._misspelt(choices, rest):
            if (outcome := self._on_street(parsed, street, rest)) and outcome not in (_NO_STREET, _NO_TOWN):
                return _as_misspelt(outcome)
        return next(filter(None, outcomes), None) or self._why_no_street(line, rest)

    def _why_no_street(self, line: str, rest: str) -> Refused:
        locality = self._locality(line.partition(",")[2] + rest)
        if locality.town_area or locality.postcode_area:
            return _NO_STREET
        return _NO_TOWN if locality.is_given else _NO_STREET_ANYWHERE

    def _where(self, parsed: ParsedAddress, rest: str) -> Locality | None:
        """None if the reading leaves words over that may be part of the street's name."""
        beside = parsed.after if parsed.number_first else parsed.before
        if touches_street(beside, before=not parsed.number_first):
            touching = beside.split(",")[0 if parsed.number_first else -1]
            if (locality := self._locality(touching)).unknown or not (locality.towns or locality.postcode_area):
                return None
        after = self._locality(parsed.after + rest)
        # Before the street stands a house's name or a person's, unless the town does.
        return after if after.is_given else self._locality(f"{parsed.before},{parsed.after}{rest}")

    def _misspelt(self, choices: list[ParsedAddress], rest: str) -> Iterator[tuple[ParsedAddress, str]]:
        """Readings with the only street of their town that is one slip away. Digits and initials must be right."""
        for parsed in choices:
            typed = {name_key(parsed.street), *map(letters_key, (parsed.street, without_umlauts(parsed.street)))}
            if len(letters_key(parsed.street)) < _SHORTEST_FOR_TYPOS or not (locality := self._where(parsed, rest)):
                continue
            area = locality.town_area or locality.postcode_area
            if not area:
                continue
            known = self._index.spellings_in(area)
            near = {known[name] for key in typed for name in one_typo_away(key, list(known))}
            if len(near) == 1 and _has_same_marks(street := near.pop(), parsed.street):
                yield parsed, street

    def _area(self, locality: Locality, street: Squares) -> Squares | Refused:
        """The squares of a street's name that agree with the town and the postcode."""
        if not locality.is_given:
            return street
        in_town, in_postcode = street & (locality.town_area or set()), street & (locality.postcode_area or set())
        if in_postcode:
            # A postcode outweighs a district that the maps do not know, but not a town that lies elsewhere.
            return in_postcode if locality.town_area is None else (in_postcode & in_town) or _NO_STREET
        if locality.unknown or locality.town_area is None:
            return _NO_STREET if locality.postcode_area else _NO_TOWN
        if locality.postcode_area is not None and self._index.has_postcodes(in_town):
            return _NO_STREET if locality.postcode_area else _NO_TOWN
        return in_town or _NO_STREET

    def _on_street(self, parsed: ParsedAddress, street: str, rest: str) -> Outcome | None:
        if (locality := self._where(parsed, rest)) is None:
            return None
        streets = self._index.streets(street)
        if isinstance(area := self._area(locality, frozenset(streets)), Refused):
            return area
        if locality.country and locality.country not in (self._index.countries_in(area) or {locality.country}):
            return _NO_TOWN
        candidates = {streets[square] for square in area}
        if len(candidates) > 1 or (not locality.is_given and len(next(iter(candidates)).towns) > 1):
            return _SEVERAL_STREETS
        postal = {town for town in locality.towns if self._index.is_postal_town(town)}

        def houses(number: str) -> list[House]:
            found = [house for house in self._index.houses(street, number) if house.square in area]
            same_postcode = [house for house in found if house.postcode and house.postcode == locality.postcode]
            in_town = [house for house in found if _may_be_meant(house, postal, locality.district)]
            same_town_only = postal & next(iter(candidates)).towns
            return [house for house in in_town if house in same_postcode] or (
                in_town if in_town or same_town_only else same_postcode
            )

        outcome = _choose(houses(parsed.number)) or _by_parts(
            parsed, houses, lambda: self._index.has_sub_numbers(street, area)
        )
        if isinstance(outcome, Found) and not locality.is_given:
            return outcome._replace(has_town=False)
        return _as_misspelt(outcome) if locality.misspelt else outcome


def _may_be_meant(house: House, postal_towns: set[str], district: str) -> bool:
    """A street can run on into a village with numbers of its own."""
    if postal_towns and house.town:
        return house.town in postal_towns
    return not (district and house.district) or house.district == district


def _as_misspelt(outcome: Outcome) -> Outcome:
    if isinstance(outcome, Found) and outcome.level != "interpolated":
        return outcome._replace(level="spelling")
    return outcome


def _has_same_marks(street: str, words: tuple[str, ...]) -> bool:
    same_digits = re.findall(r"\d+", street) == re.findall(r"\d+", "".join(words))
    is_numbered = any(re.fullmatch("[ivx]+", word) for word in words) or street[0] != name_key(words)[0]
    return (
        same_digits
        and not is_numbered
        and (all(len(word) > 1 for word in words) or street.endswith(name_key(words[-1:])))
    )


def _choose(houses: list[House]) -> Outcome | None:
    if not houses:
        return None
    kind = min(house.kind for house in houses)
    houses = sorted((house for house in houses if house.kind == kind), key=lambda house: (house.lon, house.lat))
    if indoors := [house for house in houses if house.building]:
        houses, is_one = indoors, len({house.building for house in indoors}) == 1
    else:
        is_one = all(_apart_m(houses[0], house) <= _SAME_PLACE_M for house in houses)
    house = houses[len(houses) // 2]
    return Found(house.lon, house.lat, _LEVELS[kind], house.label) if is_one else _SEVERAL_HOUSES


def _by_parts(
    parsed: ParsedAddress, houses: Callable[[str], list[House]], has_sub_numbers: Callable[[], bool]
) -> Outcome:
    """A typed range whose numbers are all one building, or a number with a flat's number after it."""
    if numbers := numbers_in(parsed.number):
        found = [[house for house in houses(number) if house.kind != INTERPOLATED] for number in numbers]
        if found[0] and found[-1]:
            return _choose([house._replace(kind=IN_RANGE) for some in found for house in some]) or _NO_HOUSE
    flat = None if parsed.number_first else _WITH_FLAT.fullmatch(parsed.number)
    if flat and (int(flat[3]) < min(int(flat[2]), _MOST_FLOORS) if flat[3] else not has_sub_numbers()):
        whole = flat[1]
    elif parsed.has_flat_number and (staircase := re.fullmatch(r"(\d+)[a-z]", parsed.number)):
        whole = staircase[1]
    else:
        return _NO_HOUSE
    outcome = _choose([house for house in houses(whole) if house.kind == EXACT]) or _NO_HOUSE
    return outcome._replace(level="flat") if isinstance(outcome, Found) else outcome


def _apart_m(one: House, other: House) -> float:
    east = (one.lon - other.lon) * math.cos(math.radians(one.lat))
    return METRES_PER_DEGREE * math.hypot(east, one.lat - other.lat)
