"""Run both engines once while the image is built, so that their compiled code is in it."""

from tempfile import TemporaryDirectory

import pandas as pd

import quietside

with TemporaryDirectory() as scratch:
    for engine in ("surrogate", "physics"):
        homes = pd.DataFrame({"lat": [60.1679], "lon": [24.9466]})
        result = quietside.estimate(homes, sample=True, offline=True, engine=engine, data_dir=scratch)
        if result.status[0] != "ok":
            raise SystemExit(result.reason[0])
