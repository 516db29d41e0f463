"""A façade's attenuation, and the split of the indoor level, from a pair of logs."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from quietside.indicators.catalogue import Indicator
from quietside.indicators.decibels import to_db, to_energy
from quietside.indicators.hourly import QUARTER_HOUR_S
from quietside.measure.columns import REASON, SECONDS, START
from quietside.measure.indicators import laid_out
from quietside.measure.seconds import Seconds
from quietside.measure.spectrum import AUDIBLE, BANDS_HZ, GAINS, IS_OCTAVE, between
from quietside.measure.transmission import Events, aligned, attenuation_db, find_events, find_lags_s
from quietside.support.arrays import Bools, Floats
from quietside.support.errors import InputError
from quietside.tables.findings import MAIN, Findings, Sheet
from quietside.tables.problems import first_problems

WIDEST_MARGIN_DB = 1.0

_OTHER_STATE_DB = 4.0
_LEAST_OWN_SHARE = 0.3
_A_GAINS = GAINS["A"][AUDIBLE]
_BAND_COLUMNS = (
    Indicator("band", "Hz", "The band's centre, or A for the A-weighted level of the sound that was measured."),
    Indicator("attenuation_db", "dB", "The outdoor level minus the indoor level that it causes."),
    Indicator("attenuation_db_lo", "dB", "The lower end of its 95 % interval."),
    Indicator("attenuation_db_hi", "dB", "The upper end of its 95 % interval."),
    Indicator("events", "", "How many outdoor events it rests on."),
    REASON,
)
_SPLIT_COLUMNS = (
    START,
    SECONDS,
    Indicator("lag_s", "s", "How far the indoor clock, which `start` follows, is ahead of the outdoor one."),
    Indicator("laeq_outdoor", "dB(A)", "The level outdoors."),
    Indicator("laeq_indoor", "dB(A)", "The level indoors."),
    Indicator("laeq_from_outdoor", "dB(A)", "The part of the indoor level that comes from outdoors."),
    Indicator("laeq_from_indoor", "dB(A)", "The part that arises indoors."),
    Indicator("lamax_from_outdoor", "dB(A)", "The loudest second of the part from outdoors."),
    Indicator("attenuation_db", "dB", "The A-weighted attenuation in this quarter-hour alone, where its events tell."),
    REASON,
)


def _states(events: Events, quarters: int) -> tuple[Floats, Bools]:
    """Each quarter-hour's own attenuation where it is clear, and whether it is far from the one that fits the most.

    A quarter-hour without events is far from it if the one before or after is.
    """
    edges = np.searchsorted(events.second, QUARTER_HOUR_S * np.arange(1, quarters))
    parts = zip(np.split(events.ratio, edges), np.split(events.weight, edges), strict=True)
    middle, low, high = np.array([attenuation_db(*part, least_events=4) for part in parts]).T
    own_db = np.where(high < low + _OTHER_STATE_DB, middle, np.nan)
    candidates = own_db[~np.isnan(own_db), np.newaxis]
    if not len(candidates):
        return own_db, np.zeros(quarters, bool)
    misfit_db = np.maximum(low - candidates, candidates - high)
    usual = np.nansum(np.clip(misfit_db, 0, _OTHER_STATE_DB), axis=1).argmin()
    far = pd.Series(misfit_db[usual])
    return own_db, (np.fmax(far.ffill(), far.bfill()) > _OTHER_STATE_DB).to_numpy()


def _band_table(outside: Floats, inside: Floats, usual: Bools) -> pd.DataFrame:
    """A row for each channel."""
    rows = []
    for channel, band in enumerate(["A", *(f"{hz:g}" for hz in BANDS_HZ[AUDIBLE])]):
        events = find_events(outside[:, channel], inside[:, channel])
        kept = usual[events.second // QUARTER_HOUR_S]
        middle, low, high = attenuation_db(events.ratio[kept], events.weight[kept])
        is_known = high < middle + WIDEST_MARGIN_DB and low > middle - WIDEST_MARGIN_DB
        reason = None if is_known else "Too few outdoor events are heard above the room's own sound in this band."
        is_measured = np.isfinite(outside[:, channel] * inside[:, channel]).any()
        rows.append((band, *([middle, low, high] if is_known else [np.nan] * 3), kept.sum(), reason, is_measured))
    return pd.DataFrame(rows, columns=[*(column.name for column in _BAND_COLUMNS), "is_measured"])


def _from_outdoor(outside: Floats, bands: pd.DataFrame) -> Floats:
    """A-weighted 1 s energies: band by band if known bands and their neighbours carry nearly all of it, else whole."""
    whole_db, bands_db = bands.attenuation_db.iloc[0], bands.attenuation_db[1:]
    gains = to_energy(-bands_db.interpolate(limit_direction="both").to_numpy()) * _A_GAINS
    through = np.nansum(outside[:, 1:], axis=0) * gains
    beside_known = bands_db.rolling(3, center=True, min_periods=1).count() > 0
    reach_far_enough = bands.is_measured[1:][between(100, 3150)[AUDIBLE]].all()
    if not (reach_far_enough and through[beside_known].sum() > 0.9 * through.sum()):
        return outside[:, 0] * to_energy(-whole_db)
    by_bands = np.nan_to_num(outside[:, 1:]) @ gains.astype(np.float32)
    return np.where(by_bands > 0, by_bands, outside[:, 0] * to_energy(-whole_db))


def _split(outside: Floats, indoor: Seconds, bands: pd.DataFrame, other_state: Bools) -> pd.DataFrame:
    seconds = pd.DataFrame(
        {"out": outside[:, 0], "inside": indoor.energy[:, 0], "through": _from_outdoor(outside, bands)}
    )
    seconds = seconds.dropna(subset=["out", "inside"]).astype(float)
    quarters = seconds.groupby(seconds.index // QUARTER_HOUR_S)
    means = quarters.mean()
    unsplit = other_state[means.index] | ~(means.through < means.inside * to_energy(2 * WIDEST_MARGIN_DB))
    through = np.minimum(means.through, means.inside).mask(unsplit)
    own = (means.inside - through).where(through < (1 - _LEAST_OWN_SHARE) * means.inside)
    reasons = {
        "The attenuation is another here, or is not known. A window may have been opened or closed.": unsplit,
        "The room's own sound is too weak to be told from that from outdoors.": own.isna(),
    }
    return pd.DataFrame(
        {
            "start": pd.to_datetime(pd.Series(indoor.local_starts, dtype="Int64"), unit="us")[means.index],
            "seconds": quarters.size(),
            "laeq_outdoor": to_db(means.out),
            "laeq_indoor": to_db(means.inside),
            "laeq_from_outdoor": to_db(through),
            "laeq_from_indoor": to_db(own),
            "lamax_from_outdoor": to_db(quarters.through.max().mask(unsplit)),
            "reason": first_problems(reasons),
        }
    )


def find_insulation(outdoor: Seconds, indoor: Seconds) -> Findings:
    have_bands = all(np.isfinite(log.energy[:, 1:]).any() for log in (outdoor, indoor))
    if have_bands and outdoor.from_octaves != indoor.from_octaves:
        raise InputError("One log has octaves and the other third octaves. Export both alike.")
    lags_s = find_lags_s(outdoor, indoor)
    outside = aligned(outdoor, indoor, lags_s)
    quarter_db, other_state = _states(find_events(outside[:, 0], indoor.energy[:, 0]), len(indoor.local_starts))
    bands = _band_table(outside, indoor.energy, ~other_state)
    if bands.attenuation_db.isna().all():
        raise InputError(
            "No band's attenuation is clear within 1 dB. Too few outdoor events are heard above the room's own sound, "
            "or the attenuation changes. Measure for longer, by day, or with the windows left as they are."
        )
    if bands.attenuation_db.median() < 1:
        raise InputError("The second log is no quieter than the first. Name the outdoor log first.")
    split = _split(outside, indoor, bands, other_state)
    split = split.assign(
        lag_s=lags_s[QUARTER_HOUR_S // 2 :: QUARTER_HOUR_S][split.index].round(1),
        attenuation_db=quarter_db[split.index],
    )
    shown = np.append(True, IS_OCTAVE[AUDIBLE] | ~np.bool_(outdoor.from_octaves or indoor.from_octaves))
    bands = laid_out(bands[bands.is_measured & shown].astype({"reason": "str"}), _BAND_COLUMNS)
    notes = [f"The indoor clock is ahead by {lags_s[0]:.1f} s at the start, and by {lags_s[-1]:.1f} s at the end."]
    if other := int(other_state[split.index].sum()):
        notes.append(f"The attenuation is that of the usual state. {other} quarter-hours with another are left out.")
    sheets = {MAIN: Sheet(bands, _BAND_COLUMNS), "split": Sheet(laid_out(split, _SPLIT_COLUMNS), _SPLIT_COLUMNS)}
    return Findings(sheets, partial(_draw, bands, split), notes=notes)


def _draw(bands: pd.DataFrame, split: pd.DataFrame, figure: Figure) -> None:
    spectrum, history = figure.subplots(2)
    errors = [bands.attenuation_db - bands.attenuation_db_lo, bands.attenuation_db_hi - bands.attenuation_db]
    spectrum.bar(range(len(bands)), bands.attenuation_db, yerr=errors, color=["#222222"] + ["#56b4e9"] * len(bands))
    spectrum.set_xticks(range(len(bands)), bands.band, rotation=90)
    spectrum.set(title="Attenuation, where it can be told", xlabel="Hz", ylabel="dB", xlim=(-1, len(bands)))
    hours = (split.index - split.index[0]) * QUARTER_HOUR_S / 3600
    styles = {
        "outdoor": ("#999999", "o"),
        "indoor": ("#222222", "o"),
        "from_outdoor": ("#0072b2", "x"),
        "from_indoor": ("#d55e00", "+"),
    }
    for part, (colour, marker) in styles.items():
        history.plot(hours, split[f"laeq_{part}"], marker, color=colour, markersize=5, label=part.replace("_", " "))
    history.set(title="LAeq of each quarter-hour", xlabel="Hours from the start", ylabel="dB(A)")
    figure.legend(loc="outside lower center", ncols=4)
