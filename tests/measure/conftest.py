from itertools import count

import pytest

from quietside.exposure.options import Conditions
from quietside.measure.indicators import measure_logs
from quietside.measure.logs.samples import LogOptions


@pytest.fixture
def measure(tmp_path):
    """The tables of a log that is given as a frame, as text or as a path. The main one is `epochs`."""
    numbers = count()

    def run(log, epoch_s=None, **reading):
        if hasattr(log, "to_csv") or isinstance(log, str):
            text, log = log if isinstance(log, str) else log.to_csv(index=False), tmp_path / f"{next(numbers)}.csv"
            log.write_text(text, encoding="utf-8")
        found = measure_logs([log], LogOptions(**reading), Conditions(), site="here", epoch_s=epoch_s)
        return {name or "epochs": sheet.table for name, sheet in found.sheets.items()} | {
            "notes": " ".join(found.notes)
        }

    return run


@pytest.fixture(scope="session")
def measurements(shared_data):
    return shared_data / "measurements"
