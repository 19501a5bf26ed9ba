"""From the reasons that the checks give to one reason and one QARTOD flag for each sample."""

import numpy as np
from numpy.typing import NDArray

from marigraph_core.cleaning import parameters
from marigraph_core.cleaning.samples import Codes, Floats, Mask, Site
from marigraph_core.quality import Flag, Reason

# Each reason with its flag. Where several reasons apply to one sample, the one that stands last here is given.
_FLAGS = {
    Reason.NONE: Flag.GOOD,
    Reason.MARKED: Flag.SUSPECT,
    Reason.FEW_ECHOES: Flag.SUSPECT,
    Reason.UNCORRECTED: Flag.SUSPECT,
    Reason.FLAT: Flag.SUSPECT,
    Reason.IMPLAUSIBLE: Flag.SUSPECT,
    Reason.STEP: Flag.SUSPECT,
    Reason.AT_LEAST: Flag.SUSPECT,
    Reason.AT_MOST: Flag.SUSPECT,
    Reason.NO_DATA: Flag.MISSING,
    Reason.NO_ECHO: Flag.MISSING,
    Reason.DRY: Flag.MISSING,
    Reason.DROPOUT: Flag.REJECTED,
    Reason.SPIKE: Flag.REJECTED,
    Reason.STUCK: Flag.REJECTED,
    Reason.REPEATED_TIME: Flag.REJECTED,
    Reason.OBSTRUCTED: Flag.REJECTED,
    Reason.OPERATOR: Flag.REJECTED,
    Reason.MAINTENANCE: Flag.SUSPECT,
    Reason.OUT_OF_RANGE: Flag.REJECTED,
}
_BY_SEVERITY = np.array(list(_FLAGS), np.int8)
_SEVERITY = np.argsort(_BY_SEVERITY)
_FLAG_OF_REASON = np.array([_FLAGS[reason] for reason in Reason], np.int8)


def most_severe(*reasons: NDArray[np.integer]) -> Codes:
    """Return the most severe of several reasons for each sample."""
    severity = np.max([_SEVERITY[each] for each in reasons], axis=0)
    reason: Codes = _BY_SEVERITY[severity]
    return reason


def with_dry_harbour(site: Site, level: Floats, reason: Codes, in_alert: Mask) -> Codes:
    """Return the reasons with the bed told from a wave: in an alert the sea is at most at the bed, else it is dry."""
    on_the_bed = reason == Reason.DRY
    if site.bed_level is not None:
        on_the_bed |= (reason == Reason.AT_MOST) & (level <= site.bed_level + parameters.WET_DEPTH_M)
    on_the_bed &= np.isfinite(level)
    return np.where(on_the_bed, np.where(in_alert, Reason.AT_MOST, Reason.DRY), reason).astype(np.int8)


def flags_of(level: Floats, reason: Codes) -> Codes:
    """Return the flag of each sample. One with no level is missing, unless its reason rejects it."""
    flag = _FLAG_OF_REASON[reason]
    flag[np.isnan(level) & (flag < Flag.REJECTED)] = Flag.MISSING
    return flag
