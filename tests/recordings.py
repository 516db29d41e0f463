"""Small measurements whose kinds are plain to see."""

import numpy as np
import pandas as pd
import soundfile
from scipy import signal


def write_network(path, days):
    """Eight sites in steps of 15 minutes: those with even numbers at 70 dB by day, the others at 55."""
    random, times = np.random.default_rng(0), pd.date_range("2024-05-06", periods=96 * days, freq="15min")
    night_db = -8.0 * (times.hour < 7)
    sites = (
        pd.DataFrame(
            {"site": site, "time": times, "laeq": 70 - 15 * (site % 2) + night_db + random.normal(0, 2, len(times))}
        )
        for site in range(8)
    )
    pd.concat(sites).round({"laeq": 1}).to_csv(path, index=False)
    return path


def write_clips(folder, each):
    random = np.random.default_rng(0)
    for name, band_hz in (("hiss", (3000, 6000)), ("hum", (60, 200)), ("voice", (500, 1200))):
        (folder / name).mkdir(parents=True)
        for clip in range(each):
            samples = signal.sosfilt(
                signal.butter(2, band_hz, "band", fs=16_000, output="sos"), random.normal(size=32_000)
            )
            soundfile.write(folder / name / f"{clip}.wav", samples * random.uniform(0.02, 0.2), 16_000)
    return folder


def land_use_points(count=120):
    """Six areas, with a level that rises with `industry` alone."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.random((count, 4)).round(3), columns=["industry", "noise_a", "noise_b", "noise_c"])
    return table.assign(
        area=np.arange(count) % 6, laeq=(50 + 10 * table.industry + random.normal(0, 0.5, count)).round(1)
    )
