import pytest
import shapely

from quietside.osm.layers import BUILDINGS
from quietside.traffic.flows import estimate_traffic
from sketch import CELL, Sketch


class Streets(Sketch):
    def traffic(self):
        source = self.open()
        return estimate_traffic(source, CELL, source.around(CELL, BUILDINGS, 1500).assign(height_m=7.0), 1500)


@pytest.fixture
def sketch(sketch):
    return lambda: Streets(sketch().path)


@pytest.fixture
def crossing():
    """The links that a line between two points crosses."""
    return lambda links, *ends: links[shapely.intersects(links.geometry.to_numpy(), shapely.LineString(ends))]
