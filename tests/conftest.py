import os
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import settings

import quietside
from quietside.osm.extract_store import ExtractStore
from quietside.osm.grid import Cell
from quietside.osm.layers import BUILDINGS
from quietside.support.installation import SAMPLE_EXTRACTS
from sketch import CELL, Sketch

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def data_dir(tmp_path_factory):
    """Every test is offline unless it names a server of its own, and none sees the user's settings or data."""
    directory = tmp_path_factory.mktemp("data")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("QUIETSIDE_")]:
            patch.delenv(name)
        patch.setenv("QUIETSIDE_DATA_DIR", str(directory))
        patch.setenv("QUIETSIDE_OFFLINE", "1")
        patch.setenv("no_proxy", "127.0.0.1")
        yield directory


@pytest.fixture(scope="session")
def shared_data():
    """Reference data that may not be redistributed; see docs/development.md."""
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("the reference data is not beside the checkout")
    return directory


@pytest.fixture
def sketch(tmp_path):
    numbers = count()
    return lambda cell=CELL: Sketch(tmp_path / f"{next(numbers)}.osm", cell)


@pytest.fixture(scope="session")
def kotka():
    return next(path for path in SAMPLE_EXTRACTS if path.name.startswith("kotka"))


@pytest.fixture(scope="session")
def kotka_homes(kotka, data_dir):
    """A point in every house and block of flats that is well inside the sample of Kotka, in a seeded order."""
    extract = ExtractStore(data_dir).open(kotka)
    cell = Cell.at(*extract.coverage.centroid.coords[0])
    buildings = extract.around(cell, BUILDINGS, 3000).query("use != 'outbuilding' and use != 'other'")
    footprints = buildings.geometry.to_numpy()
    points = shapely.point_on_surface(footprints[shapely.area(footprints) > 60])
    lon, lat = np.round(cell.to_degrees(*shapely.get_coordinates(points).T), 7)
    homes = pd.DataFrame({"lat": lat, "lon": lon})[extract.edge_m(cell, lon, lat) > 300].sample(frac=1, random_state=0)
    return homes.reset_index(drop=True).assign(id=[f"{row:05}" for row in range(len(homes))])[["id", "lat", "lon"]]


@pytest.fixture
def street(sketch):
    """A main road along y = 0, and a terrace 10 m deep beside it whose middle house is way/3."""
    street = sketch().way((-800, 0), (800, 0), highway="primary", maxspeed=50, name="High Street")
    for west, east in ((-60, -4), (-4, 4), (4, 60)):
        street.box(west, 10, east - west, 10, building="house", height=9)
    return street.framed()


@pytest.fixture
def estimate(data_dir):
    def run(sketch, *points, columns=None, **options):
        lon, lat = sketch.cell.to_degrees(*np.array(points, float).T)
        homes = pd.DataFrame({"lat": lat, "lon": lon, **(columns or {})})
        return quietside.estimate(homes, osm=sketch.write(), progress=False, **options)

    return run
