"""A mean is no better than the worst that went into it: the highest of its rows' `doubts` gives its `marks`."""

import numpy as np
from numpy.typing import NDArray

from marigraph_core.quality import Flag, Reason

Floats = NDArray[np.float64]

# Least grave first. Fits act on a bound and on a dry harbour, so nothing may hide those.
_GRAVEST = (Reason.STEP, Reason.MAINTENANCE, Reason.UNCORRECTED, Reason.AT_MOST, Reason.AT_LEAST, Reason.DRY)
_REASONS = np.array([*(reason for reason in Reason if reason not in _GRAVEST), *_GRAVEST])
_RANKS = _REASONS.argsort()


def flag_severity(levels: Floats, flags: Floats, reasons: Floats) -> NDArray[np.int64]:
    """Each row's place in one order, from no level through good to gravely suspect. `reasons` are their numbers.

    A row with no level casts no doubt, unless the harbour was dry: then the low water is unknown.
    """
    ranks = _RANKS[np.where(reasons < len(_RANKS), reasons, Reason.NONE).astype(int)]
    flags = np.where(np.isnan(flags), Flag.NOT_EVALUATED, flags).astype(int)
    suspect = (reasons == Reason.DRY) | ((flags >= Flag.SUSPECT) & ~np.isnan(levels))
    return np.where(suspect, Flag.SUSPECT + ranks, flags * ~np.isnan(levels))


def aggregate_flags(levels: Floats, doubt: NDArray[np.int64]) -> tuple[Floats, Floats]:
    """The flags and the reasons' numbers, for means with these levels."""
    reasons, missing = _REASONS[np.maximum(doubt - Flag.SUSPECT, 0)], np.isnan(levels)
    flags = np.where(missing, Flag.MISSING, np.clip(doubt, Flag.GOOD, Flag.SUSPECT))
    return flags.astype(float), np.where(missing & (reasons != Reason.DRY), Reason.NONE, reasons).astype(float)
