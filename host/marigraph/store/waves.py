"""A station's de-tided levels around an alert, and the wave that they show."""

from dataclasses import dataclass

import numpy as np

from marigraph.forecast.result import YOUNG_DAYS
from marigraph.store.columns import Column, Table
from marigraph.store.reader import Store
from marigraph.store.stations import UnknownStationError
from marigraph.waves import LEAD_IN_S, WaveMeasures, is_before_wave, measure_wave
from marigraph_core.errors import InputError
from marigraph_core.quality import Reason
from marigraph_core.units import SECONDS_PER_HOUR

MAX_DURATION_S = 48 * SECONDS_PER_HOUR
MAX_RECORDS = 50_000  # This is more than the longest period holds, so the store gives records and not means.


@dataclass(frozen=True)
class Wave:
    """A wave at one station.

    Attributes:
        measures: Its arrival, height and period.
        off_scale: Whether the water left the sensor's range, so that the true height is greater.
        times: The times of the levels, in Unix seconds.
        residual: The levels minus the tide, in metres, or NaN where a record has no level.
    """

    measures: WaveMeasures
    off_scale: bool
    times: Column
    residual: Column


def read_wave(
    store: Store,
    name: str,
    onset: float,
    ended: float | None = None,
    peak: float | None = None,
    period: tuple[float, float] | None = None,
) -> Wave:
    """Read and measure the wave of an alert.

    Args:
        store: The host's store.
        name: The station.
        onset: When the alert was raised, in Unix seconds.
        ended: When it ended, or None if it has not.
        peak: The largest departure that the gauge has reported, in metres.
        period: The levels to return, if not those of `wave_period`. It does not change the measures.

    Raises:
        UnknownStationError: If the store has no such station.
    """
    since, until = period or wave_period(onset, ended)
    table = store.series(name, since, until, MAX_RECORDS).columns
    times = table["time"]
    residual = _remove_tide(store, name, table, onset)
    until_end = times < (ended or np.inf)
    measures = measure_wave(times[until_end], residual[until_end], onset, peak)
    is_bound = np.isin(table["reason"], [Reason.AT_LEAST, Reason.AT_MOST])
    off_scale = bool((is_bound & until_end & (times >= measures.arrival)).any())
    return Wave(measures, off_scale, times, residual)


def wave_period(onset: float, ended: float | None) -> tuple[float, float]:
    """Return the period from half an hour before an alert until its end, or for 48 hours. Times are Unix seconds."""
    return onset - LEAD_IN_S, min(ended or np.inf, onset + MAX_DURATION_S)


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
    before_wave = is_before_wave(table["time"], onset) & ~np.isnan(level)
    forecast = store.forecast(name)
    if forecast and forecast["history_days"] >= YOUNG_DAYS and before_wave.any():
        tide = predict_tide(store, name, table["time"])
        if tide is not None:
            surge = float(np.median((level - tide)[before_wave]))
            return level - tide - surge
    return np.where(np.isnan(level), np.nan, table.get("departure", np.nan))
