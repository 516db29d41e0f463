from itertools import count

import pytest
import shapely

from quietside.osm.grid import Cell
from quietside.osm.layers import BUILDINGS
from quietside.osm.library import Library
from quietside.traffic.estimate import estimate_traffic

CELL = Cell.at(6.09, 50.77)


class Sketch:
    """A small map drawn in metres on the plane of one cell. Ways that share a point share a node."""

    def __init__(self, path):
        self.path, self.nodes, self.ways = path, {}, []

    def way(self, *points, **tags):
        self.ways.append(([self.nodes.setdefault(point, len(self.nodes) + 1) for point in points], tags))
        return self

    def house(self, x, y):
        return self.way((x, y), (x + 9, y), (x + 9, y + 9), (x, y + 9), (x, y), building="house")

    def traffic(self):
        lines = ['<osm version="0.6">']
        for point, node in self.nodes.items():
            lon, lat = CELL.to_degrees(*point)
            lines.append(f'<node id="{node}" lon="{lon:.7f}" lat="{lat:.7f}"/>')
        for way, (nodes, tags) in enumerate(self.ways, 1):
            lines += [f'<way id="{way}">', *(f'<nd ref="{node}"/>' for node in nodes)]
            lines += [*(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items()), "</way>"]
        self.path.write_text("\n".join([*lines, "</osm>"]))
        source = Library(self.path.parent).open(self.path)
        return estimate_traffic(source, CELL, source.around(CELL, BUILDINGS, 1500).assign(height_m=7.0), 1500)


@pytest.fixture
def sketch(tmp_path):
    numbers = count()
    return lambda: Sketch(tmp_path / f"{next(numbers)}.osm")


@pytest.fixture
def crossing():
    """The links that a line between two points crosses."""
    return lambda links, *ends: links[shapely.intersects(links.geometry.to_numpy(), shapely.LineString(ends))]
