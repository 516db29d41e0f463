import datetime

import numpy as np
import pandas as pd
import pytest

from quietside.geocode.address import Address
from quietside.support.errors import InputError
from quietside.tables import find_receivers, read_table


@pytest.fixture
def receivers(tmp_path):
    def read(text):
        (tmp_path / "homes.csv").write_text(text, encoding="utf-8")
        return find_receivers(read_table(tmp_path / "homes.csv"))

    return read


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ('id,address\n1,"Markt 1, 01234 Aachen"', Address("Markt 1, 01234 Aachen")),
        ("address\nMarkt 1, 01234 Aachen\nMarkt 2, Aachen", Address("Markt 1, 01234 Aachen")),
        ("id,address\n1,Markt 1, 01234 Aachen", Address("Markt 1, 01234 Aachen")),
        ('Anschrift\n"Markt 1\r\n01234 Aachen"', Address("Markt 1, 01234 Aachen")),
        (
            "Kohorte 2024\n\nNr.;Straße;Hausnr.;Zusatz;PLZ;Ort\n7;Markt;1;a;01234;Aachen",
            Address("Markt 1 a", "01234", "Aachen"),
        ),
        ("No,Street,Town\n7,1 Market St,Dublin", Address("1 Market St", "", "Dublin")),
        ("id,No,Street,Town\n7,1,Market St,Dublin", Address("Market St 1", "", "Dublin")),
        ("straat,huisnummer,toevoeging,postcode\nDam,1,3,1012 JS", Address("Dam 1/3", "1012 JS")),
        ("Address 1,Address 2,City,Country\nFlat 2,1 Quay,Cork,IE", Address("Flat 2, 1 Quay", "", "Cork", "IE")),
        ("street,house_number,Town/City,city_of_birth\nMarkt,1,Ulm,Bonn", Address("Markt 1", "", "Ulm")),
        ("address1,address4,county\n1 Quay,Cobh,Co. Cork", Address("1 Quay, Cobh, county Cork")),
        ("home_address,house_number,zip\nMarkt,1,2134.0", Address("Markt 1", "2134")),
    ],
)
def test_addresses_in_one_column_or_several(receivers, text, address):
    assert receivers(text).address[0] == address


def test_coordinates_go_first_and_an_address_fills_their_gaps(receivers):
    found = receivers("lat,lon,address\n50.7,6.1,Markt 1\n,,Markt 2\nNA,NA,\n50.7,,Markt 4")
    assert found.address.tolist() == [None, Address("Markt 2"), None, None]
    assert found.problem.astype(bool).tolist() == [False, False, True, True]
    assert found.lat[0] == 50.7 and np.isnan(found.lat[1:]).all()


def test_a_house_number_that_became_a_date_is_not_guessed():
    numbers = [datetime.datetime(2024, 3, 1), "01. Mrz", "Jan-03", "1 bis", 12.0]
    found = find_receivers(pd.DataFrame({"street": "Markt", "housenumber": numbers}))
    assert ["date" in (problem or "") for problem in found.problem] == [True, True, True, False, False]
    assert found.address[4] == Address("Markt 12")


def test_shifted_cells_and_endless_addresses_are_bad_rows(receivers):
    found = receivers(f"street,number,town\nMarkt,1,3,Aachen\n{'x' * 400},1,Aachen\nMarkt,1,Aachen")
    assert found.problem.astype(bool).tolist() == [True, True, False]


def test_two_addresses_for_one_row_are_an_error(receivers):
    with pytest.raises(InputError, match="name the same thing"):
        receivers("address,home_address\nMarkt 1,Markt 2")
