"""How often a retyped address reaches its building, and how often one that the map lacks is placed anyway."""

import re
from collections import Counter
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import osmium
import pandas as pd
import shapely

from quietside.geocode.address import Address, Found, Outcome
from quietside.geocode.indexing import open_index
from quietside.geocode.matching import Matcher
from quietside.osm.extract import Extract
from quietside.osm.extract_store import ExtractStore
from quietside.osm.layers import BUILDINGS
from training.cities import City
from training.validation.retyping import retyped
from training.validation.study import Study
from training.workspace import random_for

CITIES = {
    **dict.fromkeys(("aachen", "berlin_reinickendorf", "lauf", "munich", "bad_hersfeld"), "DE"),
    **{"liechtenstein": "LI", "geneva": "CH", "lorient": "FR", "monaco_riviera": "MC", "porto": "PT"},
    **{"amsterdam": "NL", "zeeland_nl": "NL", "copenhagen": "DK", "helsinki": "FI", "london_city": "GB"},
    **{"dublin": "IE", "queens": "US NY", "reisterstown": "US MD", "phoenix_sun_city": "US AZ"},
}
"""The country of each, and its state."""
SAMPLE = 5000
_ON_OUTLINE_DEGREES = 1e-9  # 0.1 mm: an entrance is a node of the outline
_NEIGHBOUR_DEGREES = 0.002


def _same_address(street: str, number: str) -> str:
    return re.sub(r"\s", "", f"{street}|{number}".casefold())


def mapped_addresses(city: City) -> pd.DataFrame:
    """The addresses that stand on exactly one building, sheds apart, from the file's own tags."""
    cell, source = city.buildings()[0], city.open()
    buildings = source.around(cell, BUILDINGS, 15_000.0).query("use != 'outbuilding'").reset_index(drop=True)
    footprints = cell.unproject(buildings.geometry.to_numpy())
    tree, row_of = shapely.STRtree(footprints), {osm_id: row for row, osm_id in enumerate(buildings.osm_id)}
    rows = []
    item: Any
    for item in osmium.FileProcessor(city.path).with_filter(osmium.filter.KeyFilter("addr:housenumber")):
        if isinstance(item, osmium.osm.Node):
            holders = tree.query(shapely.Point(item.lon, item.lat), predicate="intersects").tolist()
        else:
            holders = [row_of.get(f"{'way' if item.is_way() else 'relation'}/{item.id}")]
        tags = [item.tags.get(f"addr:{key}", "") for key in ("street", "housenumber", "postcode", "city")]
        rows += [(*tags, holder) for holder in holders if holder is not None and tags[0] and tags[1][0].isdigit()]
    found = pd.DataFrame(rows, columns=["street", "number", "postcode", "town", "building"])
    found["key"] = list(map(_same_address, found.street, found.number))
    found = found[found.groupby("key").building.transform("nunique") == 1].drop_duplicates("key")
    found = found.assign(footprint=footprints[found.building])
    return found.assign(town=found.town.where(found.town != "", _nearest_towns(city, found)))


def _nearest_towns(city: City, addresses: pd.DataFrame) -> list[str]:
    """For an address that names none: that of a neighbour, or else the nearest named place."""
    mapped: Any = osmium.FileProcessor(city.path, osmium.osm.NODE).with_filter(osmium.filter.KeyFilter("place"))
    nodes = [
        (node.tags["place"] in ("city", "town", "village"), shapely.Point(node.lon, node.lat), node.tags["name"])
        for node in mapped
        if "name" in node.tags and node.tags["place"] not in ("country", "state", "locality", "square", "island")
    ]
    places = [place for is_town, *place in nodes if is_town] or [place for _, *place in nodes]
    towns, footprints = np.full(len(addresses), city.name.title(), object), addresses.footprint.to_numpy()
    neighbours = list(addresses[addresses.town != ""][["footprint", "town"]].itertuples(index=False))
    for named, reach in ((places, None), (neighbours, _NEIGHBOUR_DEGREES)):
        rows, nearest = shapely.STRtree([one[0] for one in named]).query_nearest(footprints, reach, all_matches=False)
        towns[rows] = [named[at][1] for at in nearest]
    return towns.tolist()


def _copy_without(city: City, keys: set[str], path: Path) -> None:
    item: Any
    with osmium.SimpleWriter(path) as writer:
        for item in osmium.FileProcessor(city.path):
            tags = item.tags
            if "addr:street" in tags and _same_address(tags["addr:street"], tags.get("addr:housenumber", "")) in keys:
                item = item.replace(tags={key: value for key, value in tags if not key.startswith("addr:")})
            writer.add(item)


def retyped_addresses(addresses: pd.DataFrame, city_name: str) -> list[str]:
    random, (country, _, state) = random_for("retyping", city_name), CITIES[city_name].partition(" ")
    parts = addresses[["street", "number", "postcode", "town"]].itertuples(index=False)
    return [retyped(street, number, postcode, town, country, random, state) for street, number, postcode, town in parts]


def match_retyped(extract: Extract, addresses: pd.DataFrame, city_name: str) -> pd.DataFrame:
    typed = retyped_addresses(addresses, city_name)
    with closing(open_index([extract], extract.folder.parents[2])) as index:
        matcher = Matcher(index)
        outcomes: list[Outcome] = [matcher.match(Address(text)) for text in typed]
    points = [shapely.Point(one[:2]) if isinstance(one, Found) else None for one in outcomes]
    return addresses.assign(
        typed=typed,
        outcome=pd.Series(outcomes, index=addresses.index),
        kind=[one.level if isinstance(one, Found) else one.status for one in outcomes],
        placed=[isinstance(one, Found) for one in outcomes],
        right=shapely.dwithin(addresses.footprint.to_numpy(), points, _ON_OUTLINE_DEGREES),
    )


def trial(city: City) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A sample of the addresses in the whole map, and a tenth of them in a map from which that tenth was removed."""
    addresses = mapped_addresses(city).sample(frac=1, random_state=random_for("addresses", city.name))
    removed = addresses[-len(addresses) // 10 :]
    with TemporaryDirectory() as scratch:
        _copy_without(city, set(removed.key), path := Path(scratch, "thinned.osm.pbf"))
        missing = match_retyped(ExtractStore(Path(scratch)).open(path), removed, city.name)
    return match_retyped(city.open(), addresses[:SAMPLE], city.name), missing


def check_addresses(study: Study) -> dict[str, Any]:
    figures = {}
    for name in CITIES:
        present, missing = trial(study.city(name))
        placed = missing.placed & (missing.kind != "interpolated")
        figures[name] = {
            "addresses": len(present),
            "right": present.right.mean(),
            "wrong": (present.placed & ~present.right).mean(),
            "outcomes": Counter(present.kind),
            "removed": len(missing),
            "removed_placed": placed.mean(),
            "removed_placed_elsewhere": (placed & ~missing.right).mean(),
        }
    return figures
