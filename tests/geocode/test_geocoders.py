import json
import logging

import pandas as pd
import pytest

import quietside
from quietside.support.errors import DownloadError, InputError
from sketch import CELL
from stand_ins import StandIn, overpass_over

LON, LAT = CELL.to_degrees(4, 19)
HOME = pd.DataFrame({"id": ["secret"], "street": ["Feldweg 12"], "postcode": ["52062"], "town": ["Kölleda"]})
HOUSE = {
    "lon": str(LON),
    "lat": str(LAT),
    "display_name": "12, Feldweg",
    "address": {"road": "Feldweg", "house_number": "12"},
}
TOWN = {"boundingbox": [LAT - 0.01, LAT + 0.01, LON - 0.01, LON + 0.01], "address": {"country_code": "de"}}


@pytest.fixture
def lookup(sketch, monkeypatch, tmp_path):
    village = sketch().way((-300, 0), (300, 0), highway="primary")
    village.house(0, 15, addr__street="Feldweg", addr__housenumber="12", addr__city="Kölleda")
    hits = []
    with StandIn(overpass_over(village.write())) as overpass, StandIn(lambda _: json.dumps(hits).encode()) as nominatim:
        monkeypatch.setenv("QUIETSIDE_OVERPASS_URL", overpass.url)
        monkeypatch.setenv("QUIETSIDE_NOMINATIM_URL", nominatim.url)

        def estimate(*answers, homes=HOME, **options):
            hits[:] = answers
            return quietside.estimate(homes, offline=False, data_dir=tmp_path, progress=False, **options).iloc[0]

        estimate.overpass, estimate.nominatim = overpass, nominatim
        yield estimate


def test_by_default_no_part_of_an_address_leaves(lookup, monkeypatch):
    monkeypatch.delenv("QUIETSIDE_NOMINATIM_URL")
    monkeypatch.setattr("quietside.geocode.nominatim.PUBLIC_URL", lookup.nominatim.url)
    row = lookup(HOUSE)
    assert row.status == "no_data" and "needs an extract" in row.reason
    assert lookup.overpass.requests == lookup.nominatim.requests == []


def test_a_geocoder_of_ones_own_counts_only_with_the_very_house(lookup, caplog):
    caplog.set_level(logging.DEBUG)
    row = lookup(HOUSE)
    assert (row.status, row.match, row.building_id) == ("ok", "geocoder", "way/2")
    assert "Feldweg" not in caplog.text
    assert lookup(HOUSE | {"address": {"road": "Feldweg"}}).status == "not_found"
    assert lookup(HOUSE | {"address": {"road": "Feldweg", "house_number": "14"}}).status == "not_found"
    assert lookup(HOUSE, HOUSE | {"lon": "7.0"}).status == "ambiguous"


def test_a_failing_geocoder_stops_the_run_and_is_not_followed_elsewhere(lookup):
    lookup.nominatim.faults = [lambda body: (302, b"", {"Location": lookup.overpass.url})]
    with pytest.raises(DownloadError, match="geocoder"):
        lookup(HOUSE)
    assert lookup.overpass.requests == []


def test_the_public_server_is_no_geocoder_of_ones_own(monkeypatch):
    monkeypatch.setenv("QUIETSIDE_NOMINATIM_URL", "https://nominatim.openstreetmap.org")
    with pytest.raises(InputError, match="personal data"):
        quietside.estimate(HOME, offline=True)


def test_looking_up_towns_sends_their_names_alone(lookup):
    homes = pd.concat(
        HOME.assign(town=town) for town in ("Kölleda", "5206 AB Kölleda", "Feldweg 12, Kölleda", "Mill Lane Kölleda")
    )
    row = lookup(TOWN, homes=homes, lookup_towns=True)
    assert (row.status, row.match) == ("ok", "exact")
    assert [parameters["city"] for parameters, _ in lookup.nominatim.requests] == ["kölleda"]
    sent = json.dumps(lookup.nominatim.requests + lookup.overpass.requests).lower()
    assert not any(word in sent for word in ("feldweg", "52062", "secret"))


def test_a_country_chooses_among_towns_of_one_name(lookup):
    namesake = {"boundingbox": [40, 40.1, -83, -82.9], "address": {"country_code": "us"}}
    assert lookup(namesake, TOWN, lookup_towns=True).status == "ambiguous"
    assert lookup(namesake, TOWN, homes=HOME.assign(country="Germany"), lookup_towns=True).status == "ok"
