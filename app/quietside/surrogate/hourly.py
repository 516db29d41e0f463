"""The second stage: from corrected energies to every hourly indicator."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from quietside.acoustics.passby import FLOOR_ENERGY, FLOOR_SPECTRUM, STEP_S, STEPS_PER_QUARTER
from quietside.indicators.catalogue import AGE_GROUPS, EVENT_THRESHOLDS_DB, FLOOR_DB, HOURLY_NAMES
from quietside.indicators.hourly import hour_indicators
from quietside.indicators.sleep import AWAKENING_ONSET_DB
from quietside.support.arrays import Bools, Floats
from quietside.surrogate.correction import Corrected
from quietside.surrogate.features import NEAR, POINT_FEATURES, SourceTerms
from quietside.surrogate.hour_features import SHIFT_OF_AGE, hour_features
from quietside.surrogate.trees import DISTURBED, EVENTS, FEATURES, OF_HOUR, POINT_CONTEXT, TIME_ABOVE, Predict
from quietside.surrogate.vehicles import count_vehicles

_CONTEXT = [POINT_FEATURES.index(name) for name in POINT_CONTEXT]
_NEGLIGIBLE = -10.0  # as a logarithm of events an hour, or as log-odds
_INAUDIBLE_DB = FLOOR_DB - 20.0
_MOST_EVENTS = 3600 / 4  # runs of a second, 3 s apart


class Hours(NamedTuple):
    """The rows that the trees read, for hours of any points."""

    hour: Floats
    """[hour, feature]."""
    threshold: Floats
    """[hour, threshold, its own features]."""
    sleep: Floats
    """[hour, distinct age shift, its own features]."""

    def column(self, name: str) -> Floats:
        return self.hour[:, FEATURES["hour"].index(name)]

    def threshold_rows(self) -> tuple[Bools, Floats]:
        """Which thresholds the sound could reach at all, and their rows."""
        wanted = [FEATURES["threshold"].index(name) for name in ("time", "passing", "events_lower")]
        return self._rows(self.threshold, self.threshold[..., wanted].max(axis=-1) > _NEGLIGIBLE)

    def sleep_rows(self) -> tuple[Bools, Floats]:
        """Which sleepers the sound could disturb at all, and their rows."""
        disturbed, peak_db = (self.sleep[..., FEATURES["sleep"].index(name)] for name in ("disturbed", "indoor_peak"))
        return self._rows(self.sleep, (disturbed > _NEGLIGIBLE) | (peak_db > AWAKENING_ONSET_DB - 8.0))

    def _rows(self, own: Floats, possible: Bools) -> tuple[Bools, Floats]:
        return possible, np.hstack([own[possible], self.hour[np.nonzero(possible)[0]]])


def describe_hours(
    terms: SourceTerms, point: Corrected, hour_shares: Floats, favourable: Floats, window_db: Floats
) -> Hours:
    """The features of a point's hours, each with shares of the daily flows, a weather and a window."""
    weathers, weather = np.unique(favourable, return_inverse=True)
    energy = point.energy @ np.array([1 - weathers, weathers])
    counts = count_vehicles(terms, point.summary, energy[NEAR].sum(axis=0))
    hour, threshold, sleep = hour_features(
        counts, energy, terms.sources.kinds.is_heavy, weathers, weather, hour_shares, window_db
    )
    context = np.append(point.summary.features[_CONTEXT], np.float32(point.correction_db))
    return Hours(np.hstack([hour, np.broadcast_to(context, (len(hour), len(context)))]), threshold, sleep)


def join_hours(parts: Sequence[Hours]) -> Hours:
    return Hours(*map(np.concatenate, zip(*parts, strict=True)))


@cache
def _at_the_floor() -> Floats:
    return hour_indicators(
        np.broadcast_to(FLOOR_ENERGY * FLOOR_SPECTRUM, (1, STEPS_PER_QUARTER, len(FLOOR_SPECTRUM))), STEP_S
    )


def predict_hours(hours: Hours, predict: Predict) -> Floats:
    """[hour, hourly indicator], in an order that a real history could have."""
    values = {target.name: predict(target, hours.hour) for target in OF_HOUR}
    values["laeq"] = np.maximum(hours.column("laeq"), FLOOR_DB)
    _put_in_order(values, "la05", "la10", "la50", "la90", least=FLOOR_DB)
    _put_in_order(values, "et_la50_3", "et_la50_10", most=1800.0)
    _put_in_order(values, "n50", "n90")
    _put_in_order(values, "s05", "s10")

    possible, rows = hours.threshold_rows()
    time_s, events = np.zeros((2, *possible.shape))
    time_s[possible], events[possible] = predict(TIME_ABOVE, rows), predict(EVENTS, rows)
    for index, threshold_db in enumerate(EVENT_THRESHOLDS_DB):
        values[f"et{threshold_db}"] = time_s[:, : index + 1].min(axis=1)
        values[f"en{threshold_db}"] = np.minimum(events[:, index], _MOST_EVENTS)

    possible, rows = hours.sleep_rows()
    disturbed = np.zeros(possible.shape)
    disturbed[possible] = predict(DISTURBED, rows)
    disturbed = np.minimum.accumulate(disturbed, axis=1)  # a deeper sleeper is never disturbed more
    values |= {f"psd_{group}": disturbed[:, shift] for group, shift in zip(AGE_GROUPS, SHIFT_OF_AGE, strict=True)}

    indicators = np.column_stack([values[name] for name in HOURLY_NAMES])
    if (inaudible := hours.column("laeq") < _INAUDIBLE_DB).any():  # only these need the loudness model compiled
        indicators[inaudible] = _at_the_floor()
    return indicators


def _put_in_order(values: dict[str, Floats], *falling: str, least: float = 0.0, most: float = np.inf) -> None:
    ordered = np.sort(np.clip([values[name] for name in falling], least, most), axis=0)[::-1]
    values.update(zip(falling, ordered, strict=True))
