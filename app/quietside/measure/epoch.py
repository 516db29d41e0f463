"""The indicators of one measured epoch, and why any are missing."""

import numpy as np

from quietside.indicators.catalogue import AGE_GROUPS, EMERGENCES_DB, EVENT_THRESHOLDS_DB
from quietside.indicators.decibels import exceeded, to_db
from quietside.indicators.hourly import (
    EVENT_GAP_S,
    HOUR_S,
    QUARTER_HOUR_S,
    centre_of_gravity_hz,
    count_events,
    level_indicators,
    limit_energy,
)
from quietside.indicators.loudness import loudness_indicators, third_octave_loudness
from quietside.measure import soundscape
from quietside.measure.columns import RISE_PERCENTS, SPECTRUM, TONAL_BANDS, TONES
from quietside.measure.logs.samples import EpochSamples
from quietside.measure.spectrum import AUDIBLE, BANDS_HZ, between, in_octaves
from quietside.support.arrays import Floats, Ints

LEAST_FOR_PERCENTILES_S = 5
LEAST_FOR_RATES_S = 60
LEAST_FOR_SLEEP_S = QUARTER_HOUR_S // 2

# How far a band must lie above both neighbours to be a tone, in the survey method of ISO 1996-2.
_TONE_MARGINS = limit_energy(np.select([BANDS_HZ <= 125, BANDS_HZ <= 400], [15.0, 8.0], 5.0))[1:-1]
_BRIDGED_S = 4.1
_RATES = ("en", "et", "dla", "intermittency")


def _means(energy: Floats, block: int) -> Floats:
    """Of whole blocks of samples."""
    blocks = len(energy) // block
    return energy[: blocks * block].reshape(blocks, block, *energy.shape[1:]).mean(axis=1)


def _bridged(samples: EpochSamples) -> tuple[Floats, Ints]:
    """The energies with each held through a short gap after it, and where they resume after each longer gap."""
    steps = np.diff(samples.offsets_s) / samples.step_s
    is_long = (steps - 1) * samples.step_s > _BRIDGED_S
    repeats = np.append(np.where((steps > 1.75) & ~is_long, np.rint(steps), 1), 1).astype(int)
    return np.repeat(samples.a_energy, repeats), repeats.cumsum()[:-1][is_long]


class Epoch:
    """`values` lacks what the log cannot give, and `reasons` says why."""

    def __init__(self, samples: EpochSamples, window_db: float) -> None:
        self.values: dict[str, float] = {"laeq": float(to_db(samples.a_energy.mean()))}
        self.reasons: list[str] = []
        self.seconds = len(samples.a_energy) * samples.step_s
        self._per_second = round(1 / samples.step_s)
        # The model's histories have eight steps a second, so much finer logs are averaged to eight or ten.
        self._block = next((self._per_second // fine for fine in (8, 10) if self._per_second % fine == 0), 1)
        self._has_history = samples.step_s <= 1 and self.seconds >= LEAST_FOR_PERCENTILES_S
        if self._has_history:
            self._add_history(samples, window_db)
        else:
            self.reasons.append(
                "Percentiles, events, rises, PSD, loudness and tonality need steps of 1 s or less, for "
                f"{LEAST_FOR_PERCENTILES_S} s or more."
            )
        self._add_spectrum(samples)
        if samples.z_energy is not None and not np.isnan(samples.z_energy).any():
            self.values["lzeq"] = float(to_db(samples.z_energy.mean()))
        self._add_fine_spectra(samples)

    def _put(self, values: dict[str, Floats]) -> None:
        self.values |= {name: float(value[0]) for name, value in values.items()}

    def _add_history(self, samples: EpochSamples, window_db: float) -> None:
        bridged, resumes = _bridged(samples)
        second_energy = _means(bridged, self._per_second)
        seconds = len(second_energy)
        a_energy = _means(bridged[: seconds * self._per_second], self._block)[np.newaxis]
        values = level_indicators(a_energy, self._block / self._per_second, window_db, seconds)
        del values["laeq"]  # it lacks a last, broken second
        ascending = np.sort(a_energy, axis=1)
        shares = {"lamax": 0, "la01": 1, "la95": 95, "la99": 99, "lamin": 100}
        values |= {name: to_db(exceeded(ascending, share)) for name, share in shares.items()}
        limits_db = {f"en_la50_{rise}": values["la50"] + rise for rise in EMERGENCES_DB} | {"en_la10": values["la10"]}
        limits_db |= {f"en{threshold}": np.array([float(threshold)]) for threshold in EVENT_THRESHOLDS_DB}
        run = np.searchsorted(np.unique(resumes // self._per_second), np.arange(seconds), side="right")
        place = np.arange(seconds) - np.searchsorted(run, run)
        runs = np.zeros((run[-1] + 1, place.max() + 1))
        runs[run, place] = second_energy
        watched_s = np.count_nonzero((run == 0) | (place >= EVENT_GAP_S))  # a rise just after a gap cannot be seen
        for name, limit_db in limits_db.items():
            events = count_events(runs, np.repeat(limit_db, len(runs))).sum(keepdims=True)
            values[name] = events * HOUR_S / max(1, watched_s)
        follows = np.diff(run) == 0
        if follows.any():
            rises_db = np.sort(np.diff(to_db(second_energy))[follows])[np.newaxis]
            values |= {f"dla{share:02}": exceeded(rises_db, share) for share in RISE_PERCENTS}
        if seconds < LEAST_FOR_SLEEP_S:
            values = {name: value for name, value in values.items() if name[4:] not in AGE_GROUPS}
            self.reasons.append(f"PSD needs {LEAST_FOR_SLEEP_S} s of the epoch.")
        if watched_s < LEAST_FOR_RATES_S:
            values = {name: value for name, value in values.items() if not name.startswith(_RATES)}
            self.reasons.append(f"Events, times, rises and intermittency need {LEAST_FOR_RATES_S} s.")
        self._put(values)

    def _add_spectrum(self, samples: EpochSamples) -> None:
        if samples.band_energy is None:
            self.reasons.append("The spectrum, loudness, sharpness, tonality and articulation index need bands.")
            return
        band_energy = samples.band_energy[~np.isnan(samples.band_energy).all(axis=1)]
        if len(band_energy) < 0.9 * len(samples.band_energy):
            self.reasons.append("Bands are missing in more than a tenth of the rows, so nothing is taken from them.")
            return
        mean = band_energy.mean(axis=0, dtype=float)
        if not np.isnan(mean[between(25, 10000)]).any():
            self.values["lzeq"] = float(to_db(np.nansum(mean)))
        if not np.isnan(mean[soundscape.SPEECH_BANDS]).any():
            self.values["articulation_index"] = soundscape.articulation_index(mean)
        if np.isnan(mean[between(50, 10000)]).any():
            self.reasons.append("Loudness, sharpness and cog need every band from 50 Hz to 10 kHz.")
        else:
            self.values["cog"] = float(centre_of_gravity_hz(in_octaves(mean)))
            self._add_loudness(band_energy)
        if samples.from_octaves:
            self.reasons.append("The spectrum and tonality need third octaves.")
            return
        self.values |= dict(zip((one.name for one in SPECTRUM), to_db(mean[AUDIBLE]).tolist(), strict=True))
        if np.isnan(mean[AUDIBLE]).any():
            self.reasons.append("Bands that were not measured have no level, and their neighbours no tone.")
        self._add_tones(band_energy, ~np.isnan(mean))

    def _add_loudness(self, band_energy: Floats) -> None:
        if self._has_history:
            thirds = np.nan_to_num(_means(band_energy, self._block)[np.newaxis, :, between(25, 12500)])
            sone, acum = third_octave_loudness(thirds)
            self._put(loudness_indicators(sone, acum) | {"n05": exceeded(np.sort(sone), 5)})
            ascending = np.sort(acum)
            self._put({name: exceeded(ascending, share) for name, share in (("s_max", 0), ("s01", 1), ("s50", 50))})

    def _add_tones(self, band_energy: Floats, measured: np.ndarray) -> None:
        if self._has_history:
            seconds = _means(band_energy, self._per_second)
            stands_out = seconds[:, 1:-1] > _TONE_MARGINS * np.maximum(seconds[:, :-2], seconds[:, 2:])
            judged = (measured[:-2] & measured[2:])[TONAL_BANDS[1:-1]]
            stands_out = stands_out[:, TONAL_BANDS[1:-1]]
            shares = np.where(judged, 100 * stands_out.mean(axis=0), np.nan)
            self.values |= dict(zip((one.name for one in TONES), shares.tolist(), strict=True))
            self.values["tonality"] = 100 * stands_out.any(axis=1).mean()

    def _add_fine_spectra(self, samples: EpochSamples) -> None:
        if samples.fine is None:
            self.reasons.append("The bioacoustic index and link density need audio.")
            return
        self.values["bioacoustic_index"] = soundscape.bioacoustic_index(samples.fine.mean)
        if len(samples.fine.snippets) >= soundscape.LEAST_SNIPPETS:
            self.values["link_density"] = soundscape.link_density(samples.fine.snippets)
        else:
            self.reasons.append(
                f"Link density needs {soundscape.LEAST_SNIPPETS * soundscape.SNIPPET_S} s of audio that reaches "
                f"{soundscape.LINK_TOP_HZ / 1000:g} kHz."
            )
