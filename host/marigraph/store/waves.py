"""A station's de-tided levels around an alert, and the wave that they show."""

from dataclasses import dataclass

import numpy as np

from marigraph.forecast.result import YOUNG_DAYS
from marigraph.store.columns import Column, Table
from marigraph.store.database import UnknownStationError
from marigraph.store.reader import Store
from marigraph.waves import ARRIVAL_SEARCH_S, WaveMeasures, measure_wave
from marigraph_core.errors import InputError
from marigraph_core.quality import Reason

LEAD_IN_S = 1800  # This much quiet water before the onset gives the surge and the usual noise.
MAX_DURATION_S = 48 * 3600
MAX_RECORDS = 50_000  # This is more than the longest period holds, so the store gives records and not means.


@dataclass(frozen=True)
class Residuals:
    """A station's levels minus the tide.

    Attributes:
        times: Unix seconds.
        values: Metres, or NaN where a record has no level.
        off_scale: True where the water was beyond the sensor's range, so that the value is only a bound.
    """

    times: Column
    values: Column
    off_scale: np.ndarray[tuple[int, ...], np.dtype[np.bool_]]

    def measure(self, onset: float, peak: float | None = None) -> WaveMeasures:
        """Measure the wave of an alert. See `marigraph.waves.measure_wave`."""
        return measure_wave(self.times, self.values, onset, peak)

    def went_off_scale(self, since: float) -> bool:
        """Return whether the water has left the sensor's range since a time in Unix seconds."""
        return bool(self.off_scale[self.times >= since].any())


def read_residuals(store: Store, name: str, onset: float, ended: float | None = None) -> Residuals:
    """Read the de-tided levels from half an hour before an alert until its end, for at most 48 hours.

    Args:
        store: The host's store.
        name: The station.
        onset: When the alert was raised, in Unix seconds.
        ended: When it ended, or None if it has not.

    Raises:
        UnknownStationError: If the store has no such station.
    """
    until = min(ended or np.inf, onset + MAX_DURATION_S)
    table = store.series(name, onset - LEAD_IN_S, until, MAX_RECORDS).columns
    off_scale = np.isin(table["reason"], [Reason.AT_LEAST, Reason.AT_MOST])
    return Residuals(table["time"], _remove_tide(store, name, table, onset), off_scale)


def predict_tide(store: Store, name: str, times: Column) -> Column | None:
    """Return the tide in metres at `times` in Unix seconds, or None if the station has no usable fit.

    A model file that cannot be read counts as no fit. The host will replace it, and a wave must be shown meanwhile.

    Raises:
        UnknownStationError: If the store has no such station.
    """
    try:
        return store.tide(name, times)
    except UnknownStationError:
        raise
    except InputError:
        return None


def _remove_tide(store: Store, name: str, table: Table, onset: float) -> Column:
    """Prefer the host's fit of the tide, because a long wave drags the level that the gauge expects."""
    level = table["level"]
    before_wave = (table["time"] < onset - ARRIVAL_SEARCH_S) & ~np.isnan(level)
    forecast = store.forecast(name)
    if forecast and forecast["history_days"] >= YOUNG_DAYS and before_wave.any():
        tide = predict_tide(store, name, table["time"])
        if tide is not None:
            surge = float(np.median((level - tide)[before_wave]))
            return level - tide - surge
    return np.where(np.isnan(level), np.nan, table.get("departure", np.nan))
