from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quietside.geocode.address import Address, Found, Refused
from quietside.geocode.indexing import open_index
from quietside.geocode.matching import Matcher
from sketch import CELL, Sketch
from training.validation.addresses import mapped_addresses, match_retyped
from training.validation.study import Study

FAR = 9000


@pytest.fixture(scope="module")
def match(tmp_path_factory):
    """Two towns, 9 km apart. A house is known by the x of its corner."""
    towns = Sketch(tmp_path_factory.mktemp("towns") / "towns.osm").way((0, 0), (900, 0), highway="residential")

    def house(x, street, number, town="Kölleda", postcode="01234", **tags):
        address = {"addr__street": street, "addr__housenumber": number, "addr__city": town, "addr__postcode": postcode}
        towns.house(x, 10, **{key: value for key, value in address.items() if value} | tags)

    for x, number in [(0, "12"), (20, "12a"), (40, "14"), (60, "20-24"), (80, "1;3"), (100, "7"), (120, "7")]:
        house(x, "Müllerstraße", number)
    house(140, "Müllerstraße", "14", building="garage")
    house(160, "Mount Street Upper", "5")
    house(180, "Mount Street Lower", "5")
    house(200, "Saint Mary's Road", "9 bis")
    house(220, "", "4", addr__place="Hinterwald")
    house(460, "", "1", addr__place="Hinterwald", addr__country="DE")
    house(440, "Ringweg", "6 1/2")
    house(480, "Ringweg", "30", town="", postcode="01235")
    towns.node((300, 400), place="county", name="Landkreis Sömmerda")
    house(240, "", "8")
    towns.relation({len(towns.ways): "house"}, type="associatedStreet", name="Rue de l'Église")
    for index, number in enumerate(["89-91", "89-95", "90-02", "91-10"]):
        house(260 + 20 * index, "110th Avenue", number)
    house(340, "Alte Vaalser Straße", "2")
    house(360, "Vaalser Straße", "3")
    house(380, "Markt", "1")
    house(400, "Ringweg", "6", town="", postcode="")
    towns.house(420, 10).node((424, 14), addr__street="Ringweg", addr__housenumber="8")
    for x, number in [(500, "2"), (580, "10")]:
        towns.node((x + 4, 14), addr__street="Feldweg", addr__housenumber=number)
    towns.way((504, 14), (584, 14), addr__interpolation="even")
    towns.node((300, 200), place="suburb", name="Oberdorf")
    house(FAR, "Müllerstraße", "12", "Neustadt", "99999")
    house(FAR + 20, "Müllerstraße", "99", "Neustadt", "99999")
    towns.way((FAR, 0), (FAR + 99, 0), highway="residential", name="Markt")

    with closing(open_index([towns.open()], towns.path.parent)) as index:
        matcher = Matcher(index)

        def find(*parts):
            outcome = matcher.match(Address(*parts))
            if isinstance(outcome, Refused):
                return outcome.status
            return round((CELL.to_metres(outcome.lon, outcome.lat)[0] - 4.5) / 20) * 20, outcome.level

        find.outcome = matcher.match
        yield find


@pytest.mark.parametrize(
    ("typed", "x"),
    [
        ("Müllerstraße 12, 01234 Kölleda", 0),
        ("MUELLERSTR. 12 KOELLEDA", 0),
        ("12 muller strasse, kolleda, Germany", 0),
        ("Müllerstr.12, D-01234", 0),
        ("Müllerstraße 12, 1234", 0),
        ("Kölleda, Müllerstraße 12", 0),
        ("c/o Schmidt, Müllerstraße 12, 2. OG links, Oberdorf, Kölleda", 0),
        ("Müllerstraße 12, Hinterwald, Kölleda", 0),
        ("Markt 1 Hinterwald Kölleda", 380),
        ("Müllerstraße 12, a, Kölleda, NRW", 20),
        ("90-2 110th Ave, Kölleda", 300),
        ("Ringweg 6½, Kölleda", 440),
        ("Müllerstraße 12 A, Kölleda", 20),
        ("Flat 14, 12a Müllerstraße, Kölleda", 20),
        ("Müllerstraße 14 Whg. 12, Kölleda", 40),
        ("Müllerstraße 20 - 24, Kölleda", 60),
        ("Müllerstraße 1, 3, Kölleda", 80),
        ("5 Upper Mount St", 160),
        ("Rose Cottage, 5 Mount St. Lwr, Kölleda, Kreis Sömmerda", 180),
        ("9bis St Marys Rd", 200),
        ("Hinterwald 4, Kölleda", 220),
        ("8, rue de l\u2019eglise, Kölleda", 240),
        ("89-91 110 Ave, Kölleda, NY 01234-5678", 260),
        ("Alte Vaalserstr. 2", 340),
        ("Markt 1, Kölleda", 380),
        ("Ringweg 6, 01234 Kölleda", 400),
        ("Ringweg 8, Oberdorf", 420),
        ("Müllerstraße 12, Neustadt", FAR),
        ("Müllerstraße 12, 99999", FAR),
        ("Müllerstraße 12 - 01234 Kölleda", 0),
        ("Müllerstraße n. 12, Kölleda", 0),
        ("8, rue de l'Église 01234 Kölleda", 240),
    ],
)
def test_an_address_as_people_write_it(match, typed, x):
    assert match(typed) == (x, "exact")


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("Müllerstraße 22, Kölleda", (60, "range")),
        ("Müllerstraße 3, Kölleda", (80, "range")),
        ("Müllerstraße 12/3, Kölleda", (0, "flat")),
        ("Mülerstraße 12, Kölleda", (0, "spelling")),
        ("5 Mount Street Uper, Kölleda", (160, "spelling")),
        ("Müllerstraße 12, Neustdat", (FAR, "spelling")),
        ("Feldweg 6, Kölleda", (540, "interpolated")),
    ],
)
def test_a_looser_match_says_so(match, typed, found):
    assert match(typed) == found


@pytest.mark.parametrize(
    ("typed", "status"),
    [
        ("Müllerstraße 16, Kölleda", "not_found"),
        ("Müllerstraße 14b, Kölleda", "not_found"),
        ("Müllerstraße 21, Kölleda", "not_found"),
        ("Müllerstraße 99, Kölleda", "not_found"),
        ("Müllerstraße, Kölleda", "not_found"),
        ("Flat 12, Müllerstraße, Kölleda", "not_found"),
        ("Müllerstraße 12, 99999 Kölleda", "not_found"),
        ("Markt 1, Neustadt", "not_found"),
        ("Alte Vaalser Straße 3, Kölleda", "not_found"),
        ("Neue Vaalser Straße 3, 01234 Kölleda", "not_found"),
        ("3 Vaalser Straße Nord, 01234", "not_found"),
        ("5 Mount Street, Kölleda", "not_found"),
        ("89-93 110th Avenue, Kölleda", "not_found"),
        ("89-91 111th Avenue, Kölleda", "not_found"),
        ("Müllerstraße 12½, Kölleda", "not_found"),
        ("Ringweg 6/1, Kölleda", "not_found"),
        ("Ringweg 30, 01234", "not_found"),
        ("Oak Court 12, Müllerstraße, Kölleda", "not_found"),
        ("Apt 4 Block 12, Müllerstraße, Kölleda", "not_found"),
        ("Müllerstraße 14 (b), Kölleda", "not_found"),
        ("Füllerstraße 12, Kölleda", "not_found"),
        ("Feldweg 5, Kölleda", "not_found"),
        ("Müllerstraße 12", "ambiguous"),
        ("Müllerstraße 99", "ambiguous"),
        ("Markt 1, Germany", "ambiguous"),
        ("Müllerstraße 7, Kölleda", "ambiguous"),
        ("Müllerstraße 12-14, Kölleda", "ambiguous"),
        ("Müllerstraße 14, Hamburg", "no_data"),
        ("Müllerstraße 14, Kölleda Santo", "no_data"),
        ("Müllerstraße 14, Goes, Kölleda", "no_data"),
        ("Müllerstraße, 012 34 Kölleda", "not_found"),
        ("Ringweg 8, Co. Cork", "no_data"),
        ("Ringweg 8, Luxembourg", "no_data"),
        ("Ringweg 8, Kölleda, Australia", "no_data"),
        ("Ringweg 8, NL", "no_data"),
        ("Hamburg, Müllerstraße 14", "no_data"),
        ("Müllerstraße 14, 20095", "no_data"),
        ("Müllerstraße 14, 01299 Kölleda", "no_data"),
        ("Müllerstraße 14, Vorort, Kölleda", "no_data"),
    ],
)
def test_an_address_in_doubt_is_never_placed(match, typed, status):
    assert match(typed) == status


def test_the_postcode_and_the_town_may_be_given_apart(match):
    assert match("Müllerstraße 12", "1234", "") == match("Müllerstraße 12", "", "Kölleda") == (0, "exact")
    assert [match("Ringweg 8", "", "Kölleda", country) for country in ("de", "Austria")] == [(420, "exact"), "no_data"]
    assert match.outcome(Address("muellerstr 12", "1234")).label == "Müllerstraße 12, 01234 Kölleda"


@given(
    st.lists(
        st.sampled_from(["Markt", "1", "12-", "/", ",", "'", "%", "Kölleda", "flat", "\0", "²"]) | st.text(max_size=5)
    )
)
def test_any_text_has_an_outcome(match, words):
    assert isinstance(match.outcome(Address(" ".join(words))), Found | Refused)


@pytest.mark.parametrize("name", ["liechtenstein", "porto", "london_city", "zeeland_nl", "helsinki"])
def test_real_addresses_retyped(shared_data, data_dir, name):
    city = Study(shared_data, data_dir).city(name)
    found = match_retyped(city.open(), mapped_addresses(city).sample(1000, random_state=1), name)
    assert found.right.mean() >= 0.95
    assert (found.placed & ~found.right).mean() <= 0.002
