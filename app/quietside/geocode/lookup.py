"""Find many addresses: in the loaded maps first, and then only by the means that the user has chosen."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path

from quietside.geocode.address import Address, Outcome, Refused
from quietside.geocode.indexing import open_index
from quietside.geocode.matching import Matcher
from quietside.geocode.nominatim import Nominatim, town_to_send
from quietside.osm.extract import Extract
from quietside.osm.maps import NEEDS_A_MAP, Maps
from quietside.osm.overpass.tiles import HALO_M, Tile, tiles_in
from quietside.support.errors import LimitError
from quietside.support.progress import Progress
from quietside.support.settings import Settings

MOST_TOWNS = 100

_NO_MAP = Refused("no_data", f"Addresses are matched on this machine, and no map is loaded. {NEEDS_A_MAP}")
_REPORT_EVERY = 500

Outcomes = dict[Address, Outcome]


def _each(task: str, find: Callable[[Address], Outcome], addresses: Sequence[Address], progress: Progress) -> Outcomes:
    outcomes = {}
    for done, address in enumerate(addresses):
        if done % _REPORT_EVERY == 0:
            progress(task, done, len(addresses))
        outcomes[address] = find(address)
    progress(task, len(addresses), len(addresses))
    return outcomes


def _in_maps(extracts: list[Extract], addresses: Iterable[Address], data_dir: Path, progress: Progress) -> Outcomes:
    by_town = sorted(addresses, key=lambda address: (address.town, address.postcode, address.line[::-1]))
    with closing(open_index(extracts, data_dir, progress)) as index:
        return _each("Matching addresses", Matcher(index).match if extracts else lambda _: _NO_MAP, by_town, progress)


def _in_towns(
    nominatim: Nominatim, maps: Maps, addresses: list[Address], data_dir: Path, progress: Progress
) -> Outcomes:
    """Download each town's tiles, and match in them."""
    by_town: dict[tuple[str, str], list[Address]] = defaultdict(list)
    for address in addresses:
        if name := town_to_send(address):
            by_town[name.casefold(), address.country].append(address)
    if len(by_town) > MOST_TOWNS:
        raise LimitError(f"At most {MOST_TOWNS} towns are looked up at a time. Use `quietside osm add URL` instead.")
    outcomes: Outcomes = {}
    tiles: dict[tuple[str, str], list[Tile]] = {}
    for town in sorted(by_town):
        if isinstance(box := nominatim.town_box(*town), Refused):
            outcomes |= dict.fromkeys(by_town[town], box)
        else:
            tiles[town] = [tile for kind in HALO_M for tile in tiles_in(kind, box)]
    maps.fetch([tile for some in tiles.values() for tile in some], progress)
    current = maps.downloads.current(tile for some in tiles.values() for tile in some)
    for town, some in tiles.items():
        if all(tile.name in current for tile in some):
            outcomes |= _in_maps(
                [Extract(current[tile.name], tile.name) for tile in some], by_town[town], data_dir, progress
            )
        else:
            outcomes |= dict.fromkeys(by_town[town], Refused("no_data", f"{maps.download_failure} {NEEDS_A_MAP}"))
    return outcomes


def find_addresses(addresses: Iterable[Address], maps: Maps, settings: Settings, progress: Progress) -> Outcomes:
    """A geocoder that fails raises DownloadError, as its rows would otherwise seem not to exist."""
    outcomes = _in_maps(maps.extracts(), set(addresses), settings.data_dir, progress)

    def refused_as(*statuses: str) -> list[Address]:
        return [address for address, one in outcomes.items() if isinstance(one, Refused) and one.status in statuses]

    if not settings.asks_geocoder:
        return outcomes
    with closing(Nominatim(str(settings.nominatim_url) if settings.nominatim_url else None)) as nominatim:
        if settings.lookup_towns:
            return outcomes | _in_towns(nominatim, maps, refused_as("no_data"), settings.data_dir, progress)
        return outcomes | _each("Asking your geocoder", nominatim.locate, refused_as("no_data", "not_found"), progress)
