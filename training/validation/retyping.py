"""Write a mapped address as a person might. None of the matcher's own tables is used."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np


class _Habits(NamedTuple):
    short: dict[str, str]
    """From a piece of a street's name to its short forms, with `|` between them."""
    flats: str
    """Around the street and its number."""
    endings: str
    """Countries and counties."""
    number_first: float = 0.05
    """The chance of it."""
    place: str = "{postcode} {town}"
    street_and_number: str = "{street} {number}"


_GERMAN = {"straße": "str.|strasse|str", "Straße": "Str.|Strasse|Str", "strasse": "str.|straße", "platz": "pl."}
_ENGLISH = {
    **{"Street": "St|St.", "Road": "Rd|Rd.", "Avenue": "Ave|Av.", "Terrace": "Tce", "Place": "Pl", "Square": "Sq"},
    **{"Drive": "Dr", "Park": "Pk", "Upper": "Upr", "Lower": "Lwr", "Saint": "St.", "Lane": "Ln", "Court": "Ct"},
}
_AMERICAN = _ENGLISH | {"Boulevard": "Blvd", "Circle": "Cir", "Parkway": "Pkwy", "Terrace": "Ter", "Turnpike": "Tpke"}
_AMERICAN |= {"North": "N", "South": "S", "East": "E", "West": "W"}
_FRENCH = {"Avenue": "Av.|Ave", "Boulevard": "Bd|Bld", "Place": "Pl.", "Chemin": "Ch.", "Route": "Rte", "Saint": "St"}
_FRENCH |= {"Rue de la": "Rue", "Rue du": "Rue", "Rue des": "R. des"}
_BRITISH_FLATS = "Flat 3, {}|Apt 12, {}|Apartment 4B {}"
HABITS = {
    "DE": _Habits(_GERMAN, "{}, Whg. 3|{}, 2. OG|{} Wohnung 12", "Deutschland|Germany", 0.2),
    "LI": _Habits(_GERMAN, "{}, Whg. 3|{}, 2. Stock", "Liechtenstein"),
    "IE": _Habits(_ENGLISH, _BRITISH_FLATS, "Ireland|Co. Dublin", 0.8, "{town} {postcode}"),
    "GB": _Habits(_ENGLISH, _BRITISH_FLATS, "UK|England|Greater London", 0.95, "{town} {postcode}"),
    "US": _Habits(_AMERICAN, "{} Apt 4B|{} #12|{}, Unit 3", "USA|United States", 1.0, "{town}, {state} {postcode}"),
    "FR": _Habits(_FRENCH, "Appt 12, {}|Bât. B, {}|{}, 3e étage", "France", 0.95),
    "MC": _Habits(_FRENCH, "Appt 12, {}|Bât. B, {}|{}, 3e étage", "Monaco", 0.95),
    "CH": _Habits(_FRENCH, "{}, app. 12|{}, 3e étage", "Suisse|Switzerland|GE", 0.4),
    "NL": _Habits(
        {"straat": "str.|str", "laan": "ln", "plein": "pl.", "Sint": "St.", "gracht": "gr.", "Burgemeester": "Burg."},
        "{}, kamer 3|{}, 2 hoog",
        "Nederland|The Netherlands",
    ),
    "PT": _Habits(
        {"Rua de": "Rua|R. de", "Rua do": "Rua|R. do", "Rua da": "R. da", "Avenida": "Av.", "Travessa": "Tv.|Trav."}
        | {"Praça": "Pç.", "Largo": "Lg.", "São": "S.", "Doutor": "Dr."},
        "{}, 2º Esq.|{}, 3º Dto|{}, R/C",
        "Portugal",
        street_and_number="{street}, {number}",
    ),
    "DK": _Habits(
        {"gade": "g.", "Boulevard": "Blvd.", "Sankt": "Skt.", "Gammel": "Gl.", "Plads": "Pl."},
        "{}, 2. tv|{}, st. th.|{}, 3. sal",
        "Danmark|Denmark",
    ),
    "FI": _Habits({"katu": "k.", "Pohjoinen": "Pohj.", "Eteläinen": "Et."}, "{} as. 12|{} as 5", "Suomi|Finland"),
}


def _with_typo(street: str, random: np.random.Generator) -> str:
    """Drop, double, replace or swap one letter of the longest word, if that has six or more."""
    word = max(re.finditer(r"[^\W\d]+", street), key=lambda found: len(found[0]), default=None)
    if word is None or len(word[0]) < 6:
        return street
    at = int(random.integers(word.start() + 1, word.end() - 1))
    letter, following = street[at], street[at + 1]
    slips = (following, letter * 2 + following, random.choice(list("aeinrst")) + following, following + letter)
    return street[:at] + slips[random.integers(len(slips))] + street[at + 2 :]


def _without_accents(text: str, spell_out: bool) -> str:
    if spell_out:
        spelt = {"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "æ": "ae", "ø": "oe"}
        spelt |= {letter.upper(): letters.title() for letter, letters in spelt.items()}
        text = text.translate(str.maketrans(spelt))
    letters = unicodedata.normalize("NFD", text.replace("ß", "ss"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def retyped(
    street: str, number: str, postcode: str, town: str, country: str, random: np.random.Generator, state: str = ""
) -> str:
    """Each change has its own chance, so most addresses get several."""
    habits = HABITS[country]

    def sometimes(chance: float) -> bool:
        return random.random() < chance

    def one_of(choices: str) -> str:
        return str(random.choice(choices.split("|")))

    if sometimes(0.15):
        street = _with_typo(street, random)
    if sometimes(0.5):
        street = re.sub(rf"({'|'.join(habits.short)})\b", lambda found: one_of(habits.short[found[0]]), street)
    if sometimes(0.3):
        street = street.replace("-", " ").replace("'", "")
    if sometimes(0.4):
        number = re.sub(r"(?<=\d)([A-Za-z])$", r" \1", number).replace("-", " - ")
    order = "{number} {street}" if sometimes(habits.number_first) else habits.street_and_number
    line = order.format(street=street, number=number)
    if sometimes(0.15):
        line = one_of(habits.flats).format(line)
    place = habits.place.format(postcode=postcode if sometimes(0.7) else "", town=town, state=state)
    text = f"{line}{',' if sometimes(0.8) else ''} {place.strip()}"
    if sometimes(0.1):
        text += f", {one_of(habits.endings)}"
    if sometimes(0.4):
        text = _without_accents(text, spell_out=sometimes(0.6))
    return (text, text.lower(), text.upper())[random.choice(3, p=[0.6, 0.2, 0.2])]
