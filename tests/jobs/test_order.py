import numpy as np

from quietside.cohort import typical_day
from quietside.exposure.options import Options
from quietside.exposure.receivers import Receivers
from quietside.jobs.batch import Batch
from quietside.osm.grid import Cell
from quietside.scene.cache import SceneCache
from quietside.support.progress import silent
from quietside.support.settings import Settings


def test_the_cells_of_the_sample_for_the_report_come_last(tmp_path, monkeypatch, kotka_homes):
    in_kotka, in_helsinki = kotka_homes[["lon", "lat"]].to_numpy()[0], np.array([24.9466, 60.1679])
    homes = Receivers.at(*np.vstack([in_helsinki + 1e-6 * np.arange(20)[:, None], in_kotka]).T)
    asked, get = [], SceneCache.get
    monkeypatch.setattr(SceneCache, "get", lambda *given: asked.append(given[2]) or get(*given))
    monkeypatch.setattr(typical_day, "LEAST_HOMES", 1)
    monkeypatch.setattr(typical_day, "MOST_HOMES", 1)
    about = Batch(tmp_path, Options()).run(Settings(sample=True, workers=1), homes, silent)
    assert about["sample"]["homes"] == 1
    assert asked == [Cell.at(*in_kotka), Cell.at(*in_helsinki), Cell.at(*in_helsinki)]
