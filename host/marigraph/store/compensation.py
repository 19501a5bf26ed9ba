"""Working out the speed of sound again, for records whose sonar was wired otherwise than the gauge assumed."""

from functools import lru_cache

import numpy as np

from marigraph.store.columns import RECORDS, Column, Table
from marigraph.store.database import Database, fetch_value
from marigraph_core.acoustics import STANDARD_PRESSURE, Air, sound_factor
from marigraph_core.protocol.entries import CompensationMode
from marigraph_core.units import PLAUSIBLE_WEATHER, SECONDS_PER_DAY

DEFAULT_HUMIDITY_PERCENT = 75.0  # What a gauge assumes when it has no hygrometer.
MAX_TEMPERATURE_C = 100  # A housing in the sun is hotter than any air.
WEATHER_LOOK_BACK_S = 30 * SECONDS_PER_DAY  # A station that never had weather must not be searched in full.


def sound_factors(
    db: Database, station: int, records: Table, mode: CompensationMode, assumed_temperature: float | None
) -> Column:
    """Return the factor by which each record's range must be multiplied.

    As on the gauge, the last weather is held through a gap in it. The factor is NaN for a record that has no range, or
    no weather at all.

    Args:
        db: The store, which is searched for the weather before the first record.
        station: The station's id.
        records: At least one record, in time order.
        mode: How the sonar was really wired.
        assumed_temperature: In °C, for the mode "fixed".
    """
    has_weather = ~np.isnan(records["air_temperature"])
    last_with_weather = np.maximum.accumulate(np.where(has_weather, np.arange(len(has_weather)), -1))
    earlier_factor = np.nan
    if not has_weather[0] and records["weather_stale"].any():
        earlier = _last_records_with_weather(db, station, records["time"][0])
        earlier_factor = np.fmax.reduce(_own_factors(earlier, mode, assumed_temperature), initial=np.nan)
    # The index -1, of the records before the first weather, picks the earlier factor.
    factors = np.append(_own_factors(records, mode, assumed_temperature), earlier_factor)[last_with_weather]
    is_known = (has_weather | (records["weather_stale"] == 1)) & ~np.isnan(records["range_mm"])
    return np.where(is_known, factors, np.nan)


def _last_records_with_weather(db: Database, station: int, before: float) -> Table:
    query = """
        SELECT max(time) FROM visible_records WHERE station = ? AND time BETWEEN ? AND ? AND air_temperature IS NOT NULL
    """
    last = fetch_value(db, query, station, before - WEATHER_LOOK_BACK_S, before)
    return RECORDS.read(db, "FROM visible_records WHERE station = ? AND time = ?", (station, last))


def _own_factors(records: Table, mode: CompensationMode, assumed_temperature: float | None) -> Column:
    """Use each record's own weather."""
    air = records["air_temperature"]
    assumed = records["housing_temperature"] if assumed_temperature is None else np.full_like(air, assumed_temperature)
    assumed = np.where(np.isnan(assumed), air, assumed)
    humidity = np.nan_to_num(records["humidity"], nan=DEFAULT_HUMIDITY_PERCENT)
    pressure = np.nan_to_num(records["pressure"], nan=STANDARD_PRESSURE)
    plausible = (np.abs(air) < MAX_TEMPERATURE_C) & (np.abs(assumed) < MAX_TEMPERATURE_C)
    plausible &= pressure >= PLAUSIBLE_WEATHER["pressure"].low
    conditions = np.column_stack([air, humidity, pressure, assumed])[plausible]
    factors = np.full_like(air, np.nan)
    factors[plausible] = [_factor(mode, *row) for row in conditions.tolist()]
    return factors


@lru_cache(4096)  # The weather changes far more slowly than records come.
def _factor(mode: CompensationMode, temperature: float, humidity: float, pressure: float, assumed: float) -> float:
    return round(sound_factor(mode, Air(temperature, humidity, pressure), assumed), 6)
