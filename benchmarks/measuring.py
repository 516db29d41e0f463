"""A week of third octaves at 125 ms, and an hour of audio, through `quietside measure indicators`."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import soundfile

from benchmarks.bench import Bench
from quietside.measure.spectrum import BANDS_HZ

_DAYS = 7
_STEPS_A_DAY = 8 * 86_400


def logs(bench: Bench) -> dict[str, Any]:
    random, log, audio = np.random.default_rng(0), bench.scratch / "week.csv", bench.scratch / "hour.wav"
    with log.open("wb") as file:
        for day in range(_DAYS):
            times = pd.date_range(f"2024-05-{day + 10}", periods=_STEPS_A_DAY, freq="125ms", unit="ms")
            levels = {f"{hz:g} Hz": random.normal(45, 6, _STEPS_A_DAY).round(1) for hz in BANDS_HZ}
            options = pyarrow.csv.WriteOptions(include_header=day == 0)
            pyarrow.csv.write_csv(pa.table({"time": times, **levels}), file, options)
    with soundfile.SoundFile(audio, "w", 48_000, 1, "PCM_24") as recording:
        for _ in range(60):
            recording.write(random.normal(0, 0.01, 60 * 48_000))
    command = ("measure", "indicators", "-o", bench.scratch / "out.csv")
    hour, week = bench.run(*command, audio, "--full-scale", 100), bench.run(*command, log)
    return {"gigabytes": log.stat().st_size / 1e9, "week": week._asdict(), "audio": hour._asdict()}
