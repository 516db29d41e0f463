"""Logs and cohorts whose truth is known, for the checks and for the tests."""

from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from scipy import signal

from quietside.acoustics.passby import STEP_S, simulate
from quietside.cohort.correlation import FACADE_INDICATORS
from quietside.exposure.estimator import Estimator
from quietside.exposure.options import Conditions
from quietside.exposure.physics_engine import PhysicsEngine
from quietside.indicators.decibels import OCTAVES_HZ, THIRDS_HZ, to_db, to_energy
from quietside.osm.grid import Cell
from quietside.support.arrays import Floats
from quietside.support.installation import SAMPLE_EXTRACTS
from quietside.support.settings import Settings
from training.validation.study import extreme_facades

START = pd.Timestamp("2024-05-06")


def as_log(
    energy: Floats, bands_hz: Floats = THIRDS_HZ, step_s: float = 1.0, start: pd.Timestamp = START
) -> pd.DataFrame:
    """[step, band] as a meter would write it."""
    table = pd.DataFrame(to_db(energy).round(1), columns=[f"LZeq {hz:g} Hz" for hz in bands_hz])
    table.insert(0, "time", start + pd.to_timedelta(np.arange(len(energy)) * step_s, "s"))
    return table


def passing_traffic(seconds: int, random: np.random.Generator) -> Floats:
    """[second, third]: a pass-by a minute, each with a spectrum of its own, over a background of 48 dB(A)."""
    shape = to_energy(-3.0 * np.log2(np.maximum(THIRDS_HZ, 1000) / 1000))
    energy = np.tile(to_energy(37.0) * shape, (seconds, 1))
    for at_s in random.uniform(0, seconds, seconds // 60):
        near = np.arange(max(0, int(at_s) - 60), min(seconds, int(at_s) + 60))
        course = 1 / (1 + ((near - at_s) / random.uniform(1, 3)) ** 2)
        energy[near] += np.outer(course, shape * to_energy(random.normal(58, 4) + random.normal(0, 2, len(shape))))
    return energy * to_energy(random.normal(0, 1, energy.shape))


def household(seconds: int, random: np.random.Generator) -> Floats:
    """[second, third]: a hum of 23 dB(A) that wanders, knocks, and a quarter of the time voices of about 45 dB(A)."""
    wander_db = signal.lfilter([0.1], [1, -0.999], random.normal(size=seconds))
    talking = np.repeat(random.random(seconds // 120 + 1) < 0.25, 120)[:seconds]
    voices = talking * to_energy(random.normal(30, 6, seconds)) + (random.random(seconds) < 0.005) * to_energy(45.0)
    voice_shape = to_energy(-3.0 * np.abs(np.log2(THIRDS_HZ / 500)))
    energy = np.outer(to_energy(10 + wander_db), np.ones(len(THIRDS_HZ))) + np.outer(voices, voice_shape)
    return energy * to_energy(random.normal(0, 1, energy.shape))


def heard_indoors(
    outdoor: Floats,
    own: Floats,
    attenuation_db: Floats | float,
    lags_s: tuple[float, float],
    random: np.random.Generator,
) -> tuple[Floats, Floats]:
    """What an indoor meter logs, whose clock drifts from the first lag to the second; and the part from outdoors.

    The room reverberates for about a second, and scatters each second's level by 1 dB.
    """
    seconds = np.arange(len(outdoor))
    reverberant = signal.lfilter([0.8], [1, -0.2], outdoor, axis=0)
    at_s = seconds - np.linspace(*lags_s, len(seconds))
    through = np.column_stack([np.interp(at_s, seconds, band) for band in reverberant.T]) * to_energy(-attenuation_db)
    scatter = to_energy(random.normal(0, 1, through.shape))
    through *= scatter / scatter.mean()
    return through + own, through


def exposures(people: int, random: np.random.Generator) -> pd.DataFrame:
    """Indicators that overlap as ours do: each façade's share a level, and counts are 0 at most homes."""
    most = random.normal(size=people)
    levels = {"most": most, "least": 0.5 * most + random.normal(0, 0.87, people)}
    table = {}
    for name in FACADE_INDICATORS:
        value = levels["most" if name.endswith("most") else "least"] + random.normal(0, 0.3, people)
        table[name] = np.maximum(0, value - 1.5) if name.startswith(("e", "np", "sdi")) else 55 + 7 * value
    return pd.DataFrame(table).round(2)


def unrelated_outcomes(people: int, random: np.random.Generator) -> pd.DataFrame:
    """A normal score, a skewed one, a scale of five steps, and a common and a rare diagnosis."""
    return pd.DataFrame(
        {
            "score": random.normal(size=people),
            "skewed": random.lognormal(size=people),
            "scale": random.integers(1, 6, people),
            "common": random.random(people) < 0.3,
            "rare": random.random(people) < 0.03,
        },
        dtype=float,
    )


def simulated_logs(data_dir: Path, quarters: int) -> dict[str, pd.DataFrame]:
    """The physics engine's histories at both façades of a home in the middle of Kotka, by day and by night."""
    estimator = Estimator(
        Settings(data_dir=data_dir, osm=[one for one in SAMPLE_EXTRACTS if "kotka" in one.name], offline=True)
    )
    extract = estimator.catalogue.current().extracts()[0]
    scene = estimator.scenes.get(extract, cell := Cell.at(*extract.coverage.centroid.coords[0]))
    homes = shapely.point_on_surface(scene.footprints[scene.is_dwelling])
    middle = shapely.Point(cell.to_metres(*extract.coverage.centroid.coords[0]))
    home = shapely.get_coordinates(homes[shapely.distance(homes, middle).argmin()])
    facades = extreme_facades(PhysicsEngine(), scene, home)[0] or ()
    logs = {}
    for side, immission in zip(("most", "least"), facades, strict=True):
        for hour in (3, 16):
            shares, random = Conditions().hour_shares(scene.sources.kinds)[hour], np.random.default_rng(hour)
            history = simulate(immission.trace, scene.sources, shares, 0.5, quarters, random)
            logs[f"{side}_{hour}"] = as_log(history.reshape(-1, len(OCTAVES_HZ)), OCTAVES_HZ, STEP_S)
    return logs
