"""The host's own check of the water, for when a gauge's word that an alert is over cannot be taken alone.

A gauge that has lost its card in the middle of a tsunami may take the waves for the usual sea. So the host compares the
range of the stored levels, less the tide, with their range before the alert.
"""

from typing import NamedTuple

import numpy as np

from marigraph.store import records
from marigraph.store.database import Database
from marigraph_core.quality import Reason
from marigraph_core.units import SECONDS_PER_HOUR, SECONDS_PER_MINUTE

ROUGH_WINDOW_S = 1800  # A gauge ends its alert after at least this much calm water.
CALM_WINDOW_S = SECONDS_PER_HOUR  # Long enough to hold the crest and the trough of a slow tsunami.
ONSET_MARGIN_S = 600  # The water may have begun to move this long before the alert.

# Calm water ranges less than USUAL_RANGE_FACTOR times its usual range, within these limits. They are wider than a
# gauge's own, so that the host overrules only a gauge that is plainly wrong.
USUAL_RANGE_FACTOR = 2.5
LEAST_CALM_RANGE_M = 0.2
MOST_CALM_RANGE_M = 0.6

TIDE_DEGREE = 2  # Over an hour a parabola fits the largest tides to within a centimetre.
LEAST_MINUTES = 5
LEAST_COVERAGE = 0.8
LONGEST_GAP_S = 600
# Levels with these reasons can stand still while the sea does not.
UNSEEN_REASONS = (Reason.FLAT, Reason.AT_LEAST, Reason.AT_MOST, Reason.MAINTENANCE, Reason.IMPLAUSIBLE)


class WaterRange(NamedTuple):
    metres: float
    is_fully_seen: bool


def is_rough(db: Database, station: int, onset: float, until: float) -> bool:
    """Return whether the last half hour's levels show waves. With no levels they do not."""
    recent = _measure_range(db, station, until - ROUGH_WINDOW_S, until)
    return recent is not None and recent.metres > _calm_limit(db, station, onset)


def is_calm(db: Database, station: int, onset: float, until: float) -> bool:
    """Return whether the water was seen throughout the last hour, and was calm."""
    recent = _measure_range(db, station, until - CALM_WINDOW_S, until)
    return recent is not None and recent.is_fully_seen and recent.metres <= _calm_limit(db, station, onset)


def _calm_limit(db: Database, station: int, onset: float) -> float:
    until = onset - ONSET_MARGIN_S
    usual = _measure_range(db, station, until - CALM_WINDOW_S, until)
    usual_m = usual.metres if usual else 0.0
    return float(np.clip(USUAL_RANGE_FACTOR * usual_m, LEAST_CALM_RANGE_M, MOST_CALM_RANGE_M))


def _measure_range(db: Database, station: int, since: float, until: float) -> WaterRange | None:
    """The range of the minute means about the tide, or None if there are too few."""
    table = records.read(db, station, since, until)
    has_level = ~np.isnan(table["level"])
    elapsed = table["time"][has_level] - since
    minutes, minute_of_record = np.unique(elapsed // SECONDS_PER_MINUTE, return_inverse=True)
    if len(minutes) < LEAST_MINUTES:
        return None
    counts = np.bincount(minute_of_record)
    times = np.bincount(minute_of_record, elapsed) / counts
    levels = np.bincount(minute_of_record, table["level"][has_level]) / counts
    tide = np.polynomial.Polynomial.fit(times, levels, TIDE_DEGREE)
    is_sea = ~np.isin(table["reason"][has_level], UNSEEN_REASONS)
    gaps = np.diff(elapsed[is_sea], prepend=0, append=until - since)
    is_fully_seen = gaps.max() <= LONGEST_GAP_S and is_sea.mean() >= LEAST_COVERAGE
    return WaterRange(float(np.ptp(levels - tide(times))), bool(is_fully_seen))
