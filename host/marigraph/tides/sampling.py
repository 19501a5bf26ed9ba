"""Refusing a record whose length or sampling cannot support a harmonic fit."""

import numpy as np

from marigraph.tides.observations import Observations
from marigraph.tides.times import HOUR_US, M2_PERIOD_H
from marigraph_core.errors import InputError
from marigraph_core.units import HOURS_PER_DAY, HOURS_PER_YEAR

_LEAST_SPAN_H = 23
_LEAST_READINGS = 12
_MOST_YEARS = 300
_LONGEST_UNSAMPLED_H = 6.5  # of the day; readings by daylight alone make minor constituents pass for each other

_SPARSE_INTERVAL_H = 3  # closer readings cannot all be high or low waters
_MOST_PHASE_LOCKING = 0.5  # the mean resultant length of the readings' tidal phases; 0 if they are spread evenly
_MOST_ALTERNATION = 0.98  # the share of readings at which the level turns


def checked_span_h(record: Observations) -> float:
    """Return the hours that a record covers.

    Raises:
        InputError: If the record is too short, too long or flat, or holds only high and low waters.
    """
    times_us = record.times_us[record.censoring == 0]
    span_h = float(times_us[-1] - times_us[0]) / HOUR_US if len(times_us) else 0.0
    if len(times_us) < _LEAST_READINGS or span_h < _LEAST_SPAN_H:
        raise InputError(
            f"{len(times_us)} usable levels over {span_h:.0f} hours are too few to fit a tide: "
            "give at least a day, and a month if you can."
        )
    if record.times_us[-1] - record.times_us[0] > _MOST_YEARS * HOURS_PER_YEAR * HOUR_US:
        raise InputError(f"The levels span more than {_MOST_YEARS} years: look for a wrong date.")
    if np.ptp(record.levels) == 0:
        raise InputError(
            f"Every level is {record.levels[0]:g} m, so there is no tide to fit: check the gauge or column."
        )
    if _holds_only_turning_points(record):
        raise InputError(
            "These levels are high or low waters alone, which do not show the shape of the tide between them: "
            "give levels that were read at least every 3 hours."
        )
    return span_h * len(times_us) / (len(times_us) - 1)


def check_whole_day_is_sampled(record: Observations) -> None:
    """Raise InputError if the gauge was never read during a long part of the day."""
    quarters_per_day = 4 * HOURS_PER_DAY
    quarters = np.flatnonzero(np.bincount(record.times_us // (HOUR_US // 4) % quarters_per_day))
    unsampled_h = np.diff(quarters, append=quarters[0] + quarters_per_day).max() / 4
    if unsampled_h > _LONGEST_UNSAMPLED_H:
        raise InputError(
            f"No day has a level for the same {unsampled_h:.0f} hours, so a full fit would go astray in them: "
            "give levels by day and night, or name the constituents to fit and distrust the diurnal ones."
        )


def _holds_only_turning_points(record: Observations) -> bool:
    """Tell whether the tide chose the times. Least squares assumes that it did not, and would be confidently wrong."""
    if np.median(np.diff(record.times_us)) <= _SPARSE_INTERVAL_H * HOUR_US:
        return False
    # High and low waters are half a cycle apart, so at twice M2's frequency both have the same phase.
    phases = 4 * np.pi * record.times_us / HOUR_US / M2_PERIOD_H
    is_locked = abs(np.exp(1j * phases).mean()) > _MOST_PHASE_LOCKING
    # A diurnal tide is not locked to M2, but its highs and lows still alternate.
    changes = np.diff(record.levels)
    alternates = np.mean(changes[1:] * changes[:-1] < 0) > _MOST_ALTERNATION
    return bool(is_locked or alternates)
