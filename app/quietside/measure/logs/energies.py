"""From the numbers in a log's columns to A-weighted, unweighted and band energies."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from quietside.indicators.decibels import to_db, to_energy
from quietside.measure.logs.layout import Broadband, Layout
from quietside.measure.logs.samples import LogOptions
from quietside.measure.spectrum import BANDS_HZ, FOR_LAEQ, GAINS, Weighting, a_weighted, between
from quietside.support.arrays import Bools, Floats
from quietside.support.errors import InputError
from quietside.tables.columns import quoted

_LOUDEST_DB = 170.0
_QUIETEST_BAND_DB = -90.0
_USUAL_DB = (0.0, 130.0)
_DISAGREEMENT_DB = 3.0
_ROUNDING_DB = 0.101
_RIVALS: tuple[Weighting, ...] = ("Z", "A")


class Energies(NamedTuple):
    """One entry per row. A row whose `a_energy` is NaN is a gap."""

    a_energy: Floats
    z_energy: Floats | None
    band_energy: Floats | None


@dataclass(frozen=True)
class Converter:
    """Takes levels [row, column] in the order of `Layout.levels`."""

    offset_db: float
    a_column: int | None
    z_column: int | None
    band_columns: dict[int, int]
    """From each measured band."""
    is_octaves: bool
    band_weighting: Weighting = "Z"

    def _broadband(self, levels_db: Floats, column: int | None) -> Floats | None:
        if column is None:
            return None
        level_db = levels_db[:, column].astype(float) + self.offset_db
        # Meters write 0, -1 or -999 for none.
        is_level = (level_db > 0.0) & (level_db < _LOUDEST_DB) & (levels_db[:, column] != 0)
        return to_energy(np.where(is_level, level_db, np.nan))

    def bands(self, levels_db: Floats) -> Floats | None:
        """A row that lacks a band from 63 Hz to 8 kHz is NaN throughout. Other missing cells are silent."""
        if not self.band_columns:
            return None
        bands = np.array(list(self.band_columns))
        logged_db = levels_db[:, list(self.band_columns.values())]
        level_db = logged_db + np.float32(self.offset_db)
        missing = ~((level_db > _QUIETEST_BAND_DB) & (level_db < _LOUDEST_DB)) & ~np.isneginf(level_db)
        energy = to_energy(np.where(missing, -np.inf, level_db)) / GAINS[self.band_weighting][bands].astype(np.float32)
        energy[(missing & FOR_LAEQ[bands]).any(axis=1) | (logged_db == 0).all(axis=1)] = np.nan
        band_energy = np.full((len(levels_db), len(BANDS_HZ)), np.nan, np.float32)
        for shift in (-1, 0, 1) if self.is_octaves else (0,):
            band_energy[:, bands + shift] = energy / (3 if self.is_octaves else 1)
        return band_energy

    def a_from_bands(self, band_energy: Floats) -> Floats:
        bands = list(self.band_columns)
        energy = 3 * band_energy[:, bands] @ GAINS["A"][bands] if self.is_octaves else a_weighted(band_energy)
        return np.where(np.isnan(band_energy[:, bands[0]]) | (energy <= 0), np.nan, energy).astype(float)

    def convert(self, levels_db: Floats) -> Energies:
        band_energy = self.bands(levels_db)
        a_energy = self._broadband(levels_db, self.a_column)
        if a_energy is None:
            assert band_energy is not None
            a_energy = self.a_from_bands(band_energy)
        return Energies(a_energy, self._broadband(levels_db, self.z_column), band_energy)


def make_converter(layout: Layout, sample_db: Floats, first_db: Floats, log_options: LogOptions) -> Converter:
    """Rows from all over the log, and its first rows, settle what the header leaves open."""
    column_of = {position: column for column, position in enumerate(layout.levels)}
    filled = (np.isfinite(sample_db) & (sample_db != 0) & (np.abs(sample_db) < 999)).any(axis=0)
    broadband = [one for one in layout.broadband if filled[column_of[one.position]]]
    running = [one for one in broadband if one.is_mean and _is_running_mean(first_db[:, column_of[one.position]])]
    broadband = _best_of_each_weighting(layout, [one for one in broadband if one not in running])
    bands = {band: column_of[at] for band, at in layout.bands.items() if filled[column_of[at]]}
    if bands and (np.diff(list(bands)) != (3 if layout.is_octaves else 1)).any():
        if not broadband:
            raise InputError("The bands are neither a run of third octaves nor of octaves, and there is no LAeq.")
        log_options.note("The bands are neither a run of third octaves nor of octaves, so they are not used.")
        bands = {}
    if running:
        names = quoted(layout.name(one.position) for one in running)
        said = f"A running mean since the start is no level history: {names}."
        if not (broadband or _give_laeq(bands)):
            raise InputError(f"{said} Export the level of each step.")
        log_options.note(said)
    a_level = _a_level(layout, broadband, log_options, has_bands=_give_laeq(bands))
    a_column = None if a_level is None else column_of[a_level.position]
    z_column = next((column_of[one.position] for one in broadband if one.weighting == "Z" and one.is_mean), None)
    converter = Converter(log_options.offset_db, a_column, z_column, bands, layout.is_octaves)
    _check_calibration(sample_db[:, list(bands.values()) if a_column is None else [a_column]], log_options)
    if not bands:
        return converter
    # The option is the broadband level's if that needed it, and then only settles bands that are in doubt.
    given = None if a_level and a_level.weighting is None else log_options.weighting
    weighting = layout.band_weighting or given or _infer_weighting(converter, sample_db, log_options)
    converter = replace(converter, band_weighting=weighting)
    if _give_laeq(bands) and abs(excess_db := _excess_of_bands_db(converter, sample_db)) > _DISAGREEMENT_DB:
        log_options.note(
            f"The bands add up to {excess_db:+.1f} dB from the logged LAeq. Levels follow LAeq; doubt the spectrum."
        )
    return converter


def _is_running_mean(level_db: Floats) -> bool:
    """The mean of n rows can fall by at most 10 lg(n / (n - 1)) at the nth, which real levels soon exceed."""
    falls_db, rows = -np.diff(level_db), np.arange(1, len(level_db))
    is_held = (falls_db <= to_db((rows + 1) / rows) + _ROUNDING_DB).all()
    return bool(len(rows) >= 20 and is_held and np.count_nonzero(falls_db > 0) >= 3 and np.ptp(level_db) > 1)


def _best_of_each_weighting(layout: Layout, columns: list[Broadband]) -> list[Broadband]:
    best = [
        one for one in columns if one.rank == min(other.rank for other in columns if other.weighting == one.weighting)
    ]
    if tied := [
        layout.name(one.position) for one in best if sum(other.weighting == one.weighting for other in best) > 1
    ]:
        raise InputError(f"The columns {quoted(tied)} could each be the level. Choose one with --level-column.")
    return best


def _a_level(
    layout: Layout, broadband: list[Broadband], log_options: LogOptions, *, has_bands: bool
) -> Broadband | None:
    """A mean goes before the sum of the bands, which is None, and that before a sample such as LAF."""
    weighted = [one for one in broadband if (one.weighting or log_options.weighting) == "A"]
    if means := sorted((one for one in weighted if one.is_mean), key=lambda one: one.weighting is None):
        return means[0]
    if has_bands:
        return None
    unsaid = [
        one for one in broadband if not (one.weighting or log_options.weighting) and (one.is_mean or not weighted)
    ]
    if unsaid:
        name = layout.name(unsaid[0].position)
        raise InputError(f"'{name}' does not say how it is weighted. If it is in dB(A), pass --weighting A.")
    if not weighted:
        raise InputError("The log has no A-weighted level, and no bands from 63 Hz to 8 kHz to sum one from.")
    return weighted[0]


def _give_laeq(bands: dict[int, int]) -> bool:
    return bool(bands) and BANDS_HZ[min(bands)] <= 63 and BANDS_HZ[max(bands)] >= 8000


def _check_calibration(sample_db: Floats, log_options: LogOptions) -> None:
    loudest_db = np.where(np.isfinite(sample_db) & (np.abs(sample_db) < 999), sample_db, -np.inf).max(axis=1)
    filled_db = loudest_db[np.isfinite(loudest_db) & (loudest_db != 0)]
    if len(filled_db) and not _USUAL_DB[0] < (usual_db := np.median(filled_db) + log_options.offset_db) < _USUAL_DB[1]:
        raise InputError(
            f"The levels are around {usual_db:.0f} dB, so they are not sound pressure levels. If they only lack a "
            "calibration, pass the decibels to add as --offset."
        )


def _excess_of_bands_db(converter: Converter, sample_db: Floats) -> float:
    """The median of the bands' A-weighted sum over the log's own level; 0 if that cannot be told."""
    energies = converter.convert(sample_db)
    assert energies.band_energy is not None
    excess_db = to_db(converter.a_from_bands(energies.band_energy) / energies.a_energy)
    return float(np.nanmedian(excess_db)) if np.isfinite(excess_db).any() else 0.0


def _infer_weighting(converter: Converter, sample_db: Floats, log_options: LogOptions) -> Weighting:
    """Bands that name no weighting are unweighted, unless the log's own LAeq or their shape says otherwise."""
    as_z, as_a = (abs(_excess_of_bands_db(replace(converter, band_weighting=one), sample_db)) for one in _RIVALS)
    is_whole = _give_laeq(converter.band_columns)
    if is_whole and as_z < as_a - 0.5:
        return "Z"
    looks_weighted = _is_weak_at_the_low_end(converter, sample_db)
    if converter.a_column is not None and as_a < min(
        0.3, as_z - (0 if looks_weighted else 0.5 if is_whole else np.inf)
    ):
        log_options.note("The bands add up to the logged LAeq as they are, so they are taken to be A-weighted.")
        return "A"
    if looks_weighted and log_options.weighting is None:
        raise InputError(
            "The bands name no weighting, and are so weak at the low end that it may be A. Pass --weighting A or Z."
        )
    return log_options.weighting if looks_weighted and log_options.weighting else "Z"


def _is_weak_at_the_low_end(converter: Converter, sample_db: Floats) -> bool:
    band_energy = converter.bands(sample_db)
    assert band_energy is not None

    def usual_db(bands: Bools) -> float:
        energy = band_energy[:, bands]
        return float(to_db(np.median(energy[energy > 1.0]))) if (energy > 1.0).any() else np.nan

    middle_db = usual_db(between(400, 2000))
    if BANDS_HZ[min(converter.band_columns)] > 80:
        return middle_db - usual_db(between(100, 125)) > 10
    return middle_db - usual_db(between(25, 40)) > 20 or middle_db - usual_db(between(50, 80)) > 12
