"""The names under which tables hold an address."""

import re
from collections.abc import Sequence
from typing import Literal

from quietside.tables.columns import header_key, header_words

Part = Literal[
    "line", "line2", "line3", "line4", "line5", "county", "street", "number", "suffix", "postcode", "town", "country"
]

_NAMES: dict[Part, str] = {
    "line": "address addr fulladdress streetaddress postaladdress addressline addressline1 address1 addr1 line1"
    " adres adresse anschrift adress osoite direccion indirizzo morada endereco",
    "line2": "addressline2 address2 addr2 line2",
    "line3": "addressline3 address3 addr3 line3",
    "line4": "addressline4 address4 addr4 line4",
    "line5": "addressline5 address5 addr5 line5",
    "county": "county state province kreis landkreis provincie kanton canton",
    "street": "street streetname road strasse str straat straatnaam rue voie calle via rua katu gata"
    " vejnavn strassehausnummer strassenr strasseundhausnummer streetandnumber",
    "number": "housenumber houseno housenr housenum streetnumber streetno buildingnumber hausnummer hausnr hnr"
    " huisnummer huisnr husnummer husnr civico",
    "suffix": "housenumbersuffix suffix houseletter hausnummerzusatz hausnummernzusatz hausnrzusatz"
    " adresszusatz buchstabe zusatz huisletter toevoeging"
    " huisnummertoevoeging",
    "postcode": "postcode postalcode zip zipcode plz postleitzahl eircode codepostal cp cap npa codigopostal"
    " postnummer postnr postinumero pc6",
    "town": "town city posttown municipality locality village place ort stadt wohnort gemeinde plaats woonplaats"
    " gemeente ville commune localite ciudad localidad municipio comune citta cidade postort kaupunki plzort",
    "country": "country countrycode land pays pais paese",
}
_VAGUE_NUMBER = ("number", "no", "nr", "num", "nummer", "numero", "house")
_LIKELY: dict[Part, re.Pattern[str]] = {
    "town": re.compile(
        r"\b(town|city|village|municipal|orts?(name|teil)?\b|wohnort|stadt|gemeinde|gemeente|woonplaats)"
    ),
    "postcode": re.compile(r"\b(post(al)? ?code|zip|plz|postleitzahl|eircode)"),
}
_ELSEWHERE = re.compile("birth|geburt|geboorte|work|arbeit|school|schul")
_QUALIFIERS = ("", "home", "addr", "address", "residential", "residence", "current", "wohn", "woon")


def _named(headers: Sequence[str], names: Sequence[str]) -> list[str]:
    keys = {qualifier + name for qualifier in _QUALIFIERS for name in names}
    return [header for header in headers if header_key(header) in keys]


def address_columns(headers: Sequence[str]) -> dict[Part, list[str]] | None:
    """For each part, the headers that could hold it. None unless there is a street or a whole address."""
    parts = {part: _named(headers, names.split()) for part, names in _NAMES.items()}
    if not (parts["line"] or parts["street"]):
        return None
    # To overlook a town could place a home in the wrong one, whereas a false find only refuses rows.
    phrases = {header: " ".join(header_words(header)) for header in headers}
    for part, likely in _LIKELY.items():
        found = [header for header, words in phrases.items() if likely.search(words) and not _ELSEWHERE.search(words)]
        parts[part] = parts[part] or found
    if parts["street"] and not parts["number"]:
        # `No.` at the start of a table counts its rows, so such a name only counts beside the street.
        at = headers.index(parts["street"][0])
        beside = [*headers[at + 1 : at + 2], *headers[max(at - 1, 1) : at]]
        parts["number"] = _named(beside, _VAGUE_NUMBER)[:1]
    return parts
