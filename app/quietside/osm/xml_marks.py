"""What an OSM XML file says that libosmium passes over."""

import bz2
import gzip
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat


@dataclass
class XmlMarks:
    """Other formats have no such marks."""

    deleted: set[tuple[str, int]] = field(default_factory=set)
    """The first letter of each object's type, and its id. JOSM keeps what the user deleted until it is uploaded."""
    is_cut_short: bool = False
    """Overpass ends its answer with a remark if the query ran out of time or memory."""
    has_inline_nodes: bool = False
    """Overpass's `out geom` writes coordinates into the ways, and no nodes."""


def read_xml_marks(path: Path) -> XmlMarks:
    marks, suffix, parser = XmlMarks(), path.suffix.lower(), expat.ParserCreate()
    if suffix in (".pbf", ".opl"):
        return marks

    def remark(text: str) -> None:
        marks.is_cut_short |= "error" in text

    def element(name: str, attributes: dict[str, str]) -> None:
        parser.CharacterDataHandler = remark if name == "remark" else None
        if name == "nd":
            marks.has_inline_nodes |= "lat" in attributes
        elif attributes.get("action") == "delete" or attributes.get("visible") == "false":
            marks.deleted.add((name[0], int(attributes.get("id", 0))))

    parser.StartElementHandler, parser.buffer_text = element, True
    with gzip.open(path) if suffix == ".gz" else bz2.open(path) if suffix == ".bz2" else path.open("rb") as file:
        try:
            parser.ParseFile(file)
        except (expat.ExpatError, EOFError, gzip.BadGzipFile) as error:
            raise ValueError(str(error)) from error
    return marks
