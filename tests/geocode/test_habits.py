from contextlib import closing

import pandas as pd
import pytest
from i18naddress import load_validation_data

import quietside
from quietside.geocode.address import Address
from quietside.geocode.habits import COUNTRIES
from quietside.geocode.indexing import open_index
from quietside.geocode.matching import Matcher
from quietside.geocode.spelling import POSTCODE, street_key
from sketch import CELL, Sketch


@pytest.mark.parametrize("code", COUNTRIES)
def test_the_published_examples_of_postcodes_are_read_whole(code):
    for example in load_validation_data(code.lower())[code]["zipex"].lower().split(","):
        assert POSTCODE.fullmatch(example) or example in ("bfpo 61", "gir 0aa"), example  # the forces and a bank


@pytest.mark.parametrize("code", COUNTRIES)
def test_no_two_street_types_of_a_country_become_one(code):
    names = {f"Linden{one[1:]}" if one[0] == "-" else f"Linden {one}" for one in COUNTRIES[code].street_types.split()}
    spellings = {"NO": 3, "PL": 1}  # gata and gate; vei, veien and vegen; aleja and aleje
    assert len(set(map(street_key, names))) == len(names) - spellings.get(code, 0)


@pytest.fixture(scope="module")
def village(tmp_path_factory):
    """A short street with one postcode, and a long one with two, of which one house has none."""
    village = Sketch(tmp_path_factory.mktemp("village") / "village.osm").way((-800, 0), (800, 0), highway="primary")

    def house(x, y, street, number, postcode):
        address = {"addr__street": street, "addr__housenumber": number, "addr__city": "Oakham", "addr__country": "GB"}
        village.house(x, y, **address, **({"addr__postcode": postcode} if postcode else {}))

    for number in (1, 3, 5):
        house(20 * number, 10, "Mill Lane", number, "LE15 6AA")
    for x, number, postcode in [
        (-400, 2, "LE15 7BB"),
        (-380, 4, ""),
        (0, 6, "LE15 7BB"),
        (300, "186 - 240", "LE16 1CC"),
    ]:
        house(x, 60, "High Street", number, postcode)
    return village.framed()


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("5 LE15 6AA", ("exact", 100)),
        ("le156aa, 1", ("exact", 20)),
        ("LE15 6AA", ("postcode", 60)),
        ("LE15 7BB", "ambiguous"),
        ("7, LE15 6AA", "not_found"),
        ("4 High St, Oakham, Rutland, LE15 7BB", ("exact", -380)),
        ("4 High St, Oakham LE16 1CC", "not_found"),
        ("6 High St, Oakham LE16 1CC", "not_found"),
        ("186 High Street, Oakham", ("range", 300)),
        ("240 High Street, Oakham", ("range", 300)),
    ],
)
def test_postcodes(village, typed, expected):
    with closing(open_index([village.open()], village.path.parent)) as index:
        found = Matcher(index).match(Address(typed))
    assert expected == (getattr(found, "status", None) or (found.level, round(CELL.to_metres(*found[:2])[0] - 4.5, -1)))


def test_a_table_of_postcodes_and_numbers(village):
    homes = pd.DataFrame({"postcode": ["LE15 6AA"] * 3 + ["", ""], "house_number": ["5", "", "7", "", ""]})
    found = quietside.estimate(homes.assign(town=["Oakham"] * 4 + [""]), osm=village.write(), progress=False)
    assert found.match[:2].tolist() == ["exact", "postcode"] and "postcode_only" in found["flags"][1]
    assert "Mill Lane 5, LE15 6AA Oakham; Mill Lane 3" in found.reason[2]
    assert "only a town" in found.reason[3] and "no address" in found.reason[4]


def test_every_language_of_a_name():
    homes = pd.DataFrame({"address": ["Mannerheimvägen 5, Helsingfors", "Mannerheimintie 5, Helsinki"]})
    found = quietside.estimate(homes, sample=True, progress=False)
    assert found.match.tolist() == ["exact"] * 2 and found.building_id.nunique() == 1
