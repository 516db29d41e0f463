"""The names under which tables hold a location: coordinates, a geometry or an address."""

import re
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import Literal, NamedTuple

from quietside.tables.columns import header_key, header_words, matching_columns

LATITUDE = ("lat", "latitude", "latitud", "latitudine", "breitengrad", "breedtegraad")
LONGITUDE = ("lon", "long", "lng", "longitude", "longitud", "longitudine", "langengrad", "laengengrad", "lengtegraad")
X = ("x", "easting", "eastings", "rechtswert", "xcoord", "xcoordinate", "coordx", "pointx")
Y = ("y", "northing", "northings", "hochwert", "ycoord", "ycoordinate", "coordy", "pointy")
GEOMETRY = ("geometry", "wkt", "geom", "the_geom", "wkt_geom", "geom_wkt", "geometry_wkt", "wkb", "wkb_geometry")

LAT_LON = ("lat_lon", "lat_long", "lat_lng", "latitude_longitude", "geo_point_2d")
LON_LAT = ("lon_lat", "long_lat", "lng_lat", "longitude_latitude")
_EITHER_ORDER = ("coordinates", "coords", "gps", "xy", "koordinaten", "coordonnees", "coordinaten", "coordenadas")

_OF_A_FACADE = re.compile(r"(input_)*facade_(lon|lat)(?P<side>_most|_least)?(_\d+)?")

Part = Literal[
    "line", "line2", "line3", "line4", "line5", "county", "street", "number", "letter", "suffix", "postcode", "town",
    "country",
]  # fmt: skip

_NAMES: dict[Part, str] = {
    "line": "address addr fulladdress streetaddress postaladdress addressline addressline1 address1 addr1 line1"
    " adres adresse anschrift adress osoite direccion indirizzo morada endereco adresa gatuadress",
    "line2": "addressline2 address2 addr2 line2",
    "line3": "addressline3 address3 addr3 line3",
    "line4": "addressline4 address4 addr4 line4",
    "line5": "addressline5 address5 addr5 line5",
    "county": "county state province kreis landkreis provincie kanton canton",
    "street": "street streetname road strasse str straat straatnaam rue voie calle via rua katu gata"
    " ulica ulice nomvoie vejnavn strassehausnummer strassenr strasseundhausnummer streetandnumber",
    "number": "housenumber houseno housenr housenum streetnumber streetno buildingnumber hausnummer hausnr hnr"
    " huisnummer huisnr husnummer husnr civico nrdomu numerdomu cislodomu housenameornumber housenamenumber",
    "letter": "houseletter housenumberletter buchstabe huisletter bokstav bogstav husbogstav litra littera kirjain",
    "suffix": "housenumbersuffix numbersuffix suffix suffixe housenumberaddition numberaddition housenumberextension"
    " hausnummerzusatz hausnummernzusatz hausnrzusatz adresszusatz zusatz toevoeging toev huisnummertoevoeging"
    " huisnrtoevoeging huisnrtoev indicederepetition esponente",
    "postcode": "postcode postalcode zip zipcode plz postleitzahl eircode codepostal cp cap npa codigopostal"
    " postnummer postnr postinumero pc6 kodpocztowy psc",
    "town": "town city posttown municipality locality village place ort stadt wohnort gemeinde plaats woonplaats"
    " gemeente ville commune localite ciudad localidad municipio comune citta cidade postort kaupunki plzort"
    " poststed by localita nomcommune miejscowosc miasto obec",
    "country": "country countrycode land pays pais paese",
}
_VAGUE_NUMBER = ("number", "no", "nr", "num", "nummer", "numero", "house")
_VAGUE_SUFFIX = ("addition", "ext", "extension", "letter", "rep", "repetition", "letra", "lettera", "bis")
_LIKELY: dict[Part, re.Pattern[str]] = {
    "town": re.compile(
        r"\b(town|city|village|municipal|orts?(name|teil)?\b|wohnort|stadt|gemeinde|gemeente|woonplaats)"
    ),
    "postcode": re.compile(r"\b(post(al)? ?code|zip|plz|postleitzahl|eircode)"),
}
_ELSEWHERE = re.compile("birth|geburt|geboorte|work|arbeit|school|schul")
_QUALIFIERS = ("", "home", "addr", "address", "residential", "residence", "current", "wohn", "woon")


class Kind(Enum):
    """How a location is held."""

    DEGREES = auto()
    XY = auto()
    GEOMETRY = auto()
    PAIR = auto()
    """Both coordinates in one cell."""


class Location(NamedTuple):
    """For each axis (east, then north) or for the one column, the headers that could hold it."""

    kind: Kind
    candidates: tuple[list[str], ...]


def _without_facade_points(headers: Sequence[str]) -> list[str]:
    """A result says where its façades are, which is not where its homes are. A user's own `facade_lon` stays."""
    names = {header: "_".join(header_words(header)) for header in headers}
    is_result = any("faces_street" in name for name in names.values())
    ours = {header: _OF_A_FACADE.fullmatch(name) for header, name in names.items()}
    return [header for header in headers if not ((match := ours[header]) and (match["side"] or is_result))]


def location_columns(headers: Sequence[str], *, projected: bool = False) -> Location | None:
    """The likeliest location: plain names before qualified ones such as `home_lat`, then what suits the system."""
    degrees = Location(Kind.DEGREES, (matching_columns(headers, LONGITUDE), matching_columns(headers, LATITUDE)))
    xy = Location(Kind.XY, (matching_columns(headers, X), matching_columns(headers, Y)))
    geometry = Location(Kind.GEOMETRY, (matching_columns(headers, GEOMETRY),))
    qualified_degrees = Location(Kind.DEGREES, _qualified_pairs(_without_facade_points(headers), LONGITUDE, LATITUDE))
    if projected:  # Only then are `home_x` and `home_y` coordinates: a pandas merge also leaves `age_x` and `age_y`.
        choices = [xy, geometry, Location(Kind.XY, _qualified_pairs(headers, X, Y)), degrees, qualified_degrees]
    else:
        choices = [degrees, geometry, xy, qualified_degrees]
    choices.append(Location(Kind.PAIR, (matching_columns(headers, (*LAT_LON, *LON_LAT, *_EITHER_ORDER)),)))
    return next((choice for choice in choices if all(choice.candidates)), None)


def _qualified_pairs(headers: Sequence[str], east: Iterable[str], north: Iterable[str]) -> tuple[list[str], ...]:
    """Headers that differ only in the word for the axis, such as `home_lon` and `home_lat`."""
    axes = [_qualifiers(headers, set(names)) for names in (east, north)]
    shared = set(axes[0].values()) & set(axes[1].values())
    return tuple([header for header, qualifier in axis.items() if qualifier in shared] for axis in axes)


def _qualifiers(headers: Sequence[str], axis_names: set[str]) -> dict[str, str]:
    qualifiers = {}
    for header in headers:
        words = header_words(header)
        if axis_names.intersection(words):
            qualifiers[header] = " ".join(word for word in words if word not in axis_names)
    return qualifiers


def _named(headers: Sequence[str], names: Sequence[str]) -> list[str]:
    keys = {qualifier + name for qualifier in _QUALIFIERS for name in names}
    return [header for header in headers if header_key(header) in keys]


def names_location(row: Sequence[str]) -> bool:
    """A postcode alone does not count, as a sheet of regional figures may have one."""
    cells = [cell for cell in row if len(cell) < 80]
    parts = address_columns(cells)
    return location_columns(cells, projected=True) is not None or bool(
        parts and (parts["line"] or parts["street"] or parts["number"])
    )


def is_header_of_places(row: Sequence[str]) -> bool:
    """A row of addresses may hold a word such as Via, but it holds a number too."""
    return not re.search(r"(?i)(?<!line )(?<!address )\b\d", "|".join(row)) and names_location(row)


def address_columns(headers: Sequence[str]) -> dict[Part, list[str]] | None:
    """For each part, the headers that could hold it. None unless there is a street, a postcode or a whole address."""
    parts = {part: _named(headers, names.split()) for part, names in _NAMES.items()}
    if not (leading := parts["street"] or parts["line"] or parts["postcode"]):
        return None
    # To overlook a town could place a home in the wrong one, whereas a false find only refuses rows.
    phrases = {header: " ".join(header_words(header)) for header in headers}
    for part, likely in _LIKELY.items():
        found = [header for header, words in phrases.items() if likely.search(words) and not _ELSEWHERE.search(words)]
        parts[part] = parts[part] or found
    if not parts["number"] and (parts["street"] or not parts["line"]):
        # `No.` at the start of a table counts its rows, so such a name only counts beside the street.
        at = headers.index(leading[0])
        beside = [*headers[at + 1 : at + 2], *headers[max(at - 1, 1) : at]]
        if not parts["street"]:
            beside += headers[at + 2 :]
        elif _named(headers[at - 1 : at], _VAGUE_SUFFIX):  # numero, rep, nom_voie
            beside += headers[max(at - 2, 1) : at]
        parts["number"] = _named(beside, _VAGUE_NUMBER)[:1]
    if parts["number"] and not parts["suffix"]:
        at = headers.index([*parts["letter"], *parts["number"]][0])
        parts["suffix"] = _named(headers[at + 1 : at + 2], _VAGUE_SUFFIX)
    return parts
