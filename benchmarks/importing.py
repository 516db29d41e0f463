"""The import of an extract the size of a small country, made of copies of a city."""

from pathlib import Path
from typing import Any

import osmium
from osmium.osm.mutable import Node, Relation, Way

from benchmarks.bench import Bench

_SIDE = 9
_APART_DEGREES = 0.45
_IDS_APART = 10**7


def _write_copies(source: Path, target: Path) -> None:
    item: Any
    objects: dict[str, list[Any]] = {"n": [], "w": [], "r": []}
    numbers: dict[tuple[str, int], int] = {}
    for item in osmium.FileProcessor(source):
        kind = item.type_str()
        number = numbers.setdefault((kind, item.id), len(numbers) + 1)
        if kind == "n":
            parts: Any = (item.lon, item.lat)
        elif kind == "w":
            parts = [numbers["n", node.ref] for node in item.nodes if ("n", node.ref) in numbers]
        else:
            parts = [(one.type, numbers.get((one.type, one.ref), _IDS_APART - 1), one.role) for one in item.members]
        objects[kind].append((number, parts, dict(item.tags)))

    copies = [(copy * _IDS_APART, *(_APART_DEGREES * step for step in divmod(copy, _SIDE))) for copy in range(_SIDE**2)]
    with osmium.SimpleWriter(target) as writer:
        for first, east, north in copies:
            for number, (lon, lat), tags in objects["n"]:
                writer.add_node(Node(id=first + number, location=(lon + east, lat + north), tags=tags))
        for first, *_ in copies:
            for number, nodes, tags in objects["w"]:
                writer.add_way(Way(id=first + number, nodes=[first + node for node in nodes], tags=tags))
        for first, *_ in copies:
            for number, members, tags in objects["r"]:
                moved = [(kind, first + ref, role) for kind, ref, role in members]
                writer.add_relation(Relation(id=first + number, members=moved, tags=tags))


def country(bench: Bench) -> dict[str, Any]:
    _write_copies(bench.aachen.path, path := bench.scratch / "country.osm.pbf")
    run = bench.run("osm", "add", path, data_dir=bench.scratch / "country")
    return {"copies": _SIDE**2, "megabytes": path.stat().st_size / 1e6, **run._asdict()}
