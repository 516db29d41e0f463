"""Write a mapped address as a person might. None of the matcher's own tables is used."""

import re
import unicodedata

import numpy as np

_SHORT = {
    **{"straße": ("str.", "strasse", "str"), "Straße": ("Str.", "Strasse", "Str"), "platz": ("pl.",)},
    **{"Street": ("St", "St."), "Road": ("Rd", "Rd."), "Avenue": ("Ave", "Av."), "Terrace": ("Tce",), "Place": ("Pl",)},
    **{"Square": ("Sq",), "Drive": ("Dr",), "Park": ("Pk",), "Upper": ("Upr",), "Lower": ("Lwr",), "Saint": ("St.",)},
}
_FLATS = {"de": ("{}, Whg. 3", "{}, 2. OG", "{} Wohnung 12"), "en": ("Flat 3, {}", "Apt 12, {}", "Apartment 4B {}")}
_COUNTRIES = {"de": ("Deutschland", "Germany"), "en": ("Ireland", "Co. Dublin")}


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
        text = text.translate(str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "Ä": "Ae", "Ö": "Oe", "Ü": "Ue"}))
    letters = unicodedata.normalize("NFD", text.replace("ß", "ss"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def retyped(street: str, number: str, postcode: str, town: str, language: str, random: np.random.Generator) -> str:
    """Each change has its own chance, so most addresses get several."""

    def sometimes(chance: float) -> bool:
        return random.random() < chance

    if sometimes(0.15):
        street = _with_typo(street, random)
    if sometimes(0.5):
        street = re.sub(rf"({'|'.join(_SHORT)})\b", lambda found: random.choice(_SHORT[found[0]]), street)
    if sometimes(0.3):
        street = street.replace("-", " ").replace("'", "")
    if sometimes(0.4):
        number = re.sub(r"(?<=\d)([A-Za-z])$", r" \1", number).replace("-", " - ")
    line = f"{number} {street}" if sometimes(0.8 if language == "en" else 0.2) else f"{street} {number}"
    if sometimes(0.15):
        line = random.choice(_FLATS[language]).format(line)
    postcode = postcode if sometimes(0.7) else ""
    place = f"{town} {postcode}" if language == "en" else f"{postcode} {town}"
    text = f"{line}{',' if sometimes(0.8) else ''} {place.strip()}"
    if sometimes(0.1):
        text += f", {random.choice(_COUNTRIES[language])}"
    if sometimes(0.4):
        text = _without_accents(text, spell_out=sometimes(0.6))
    return (text, text.lower(), text.upper())[random.choice(3, p=[0.6, 0.2, 0.2])]
