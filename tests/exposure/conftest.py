import numpy as np
import pandas as pd
import pytest

import quietside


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
