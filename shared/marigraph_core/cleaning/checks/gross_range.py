"""The gross range test: levels that no sea can have, and levels at an end of the sensor's scale or on the bed."""

import math
from dataclasses import dataclass, field

import numpy as np

from marigraph_core.averages import median
from marigraph_core.cleaning import parameters
from marigraph_core.cleaning.samples import Codes, Floats, Site
from marigraph_core.quality import Reason


@dataclass
class GrossRangeTest:
    """Compares each level with the site's limits, and with the levels of the last learning period."""

    usual_level: float = math.nan
    support: int = 0  # how many more of the latest levels were near the usual one than far from it
    new_levels: Floats = field(default_factory=lambda: np.empty(0))

    def check(self, site: Site, level: Floats, given: Codes) -> Codes:
        """Return the sensor's reasons, with OUT_OF_RANGE, AT_LEAST, AT_MOST and NO_DATA added."""
        reason = given.copy()
        if site.highest is not None:
            reason[level >= site.highest] = Reason.AT_LEAST
        if site.lowest is not None:
            reason[level <= site.lowest] = Reason.AT_MOST
        if site.bed_level is not None:
            reason[level <= site.bed_level + parameters.WET_DEPTH_M] = Reason.AT_MOST
            reason[level < site.bed_level - parameters.BED_TOLERANCE_M] = Reason.OUT_OF_RANGE
        reason[given == Reason.MAINTENANCE] = Reason.MAINTENANCE

        size = np.abs(level)
        reason[size > parameters.HIGHEST_LEVEL_M] = Reason.OUT_OF_RANGE
        reason[np.abs(level - self.usual_level) > parameters.HIGHEST_WAVE_M] = Reason.OUT_OF_RANGE
        reason[np.isnan(level) & (given == Reason.NONE)] = Reason.NO_DATA
        self.new_levels = np.concatenate([self.new_levels, level[size <= parameters.HIGHEST_LEVEL_M]])
        return reason

    def learn(self) -> None:
        """Update the usual level. It moves far only when most levels have, as after a very large change of datum."""
        is_far = np.abs(self.new_levels - self.usual_level) > parameters.HIGHEST_WAVE_M
        self.support = min(self.support + int((~is_far).sum() - is_far.sum()), parameters.MOST_SUPPORT_SAMPLES)
        if self.support < 0:
            self.support = 0
            self.usual_level = median(self.new_levels[is_far].tolist())
        elif not is_far.all():
            self.usual_level = median(self.new_levels[~is_far].tolist())
        self.new_levels = np.empty(0)

    def shift_datum(self, metres: float) -> None:
        """Expect later levels to be higher by this much."""
        self.usual_level += metres
        self.new_levels = self.new_levels + metres
