"""What is left of a station's hourly levels without the tide, and which of those hours are fit to learn from."""

from functools import cached_property

import numpy as np
import pandas as pd

from marigraph.forecast.history import LAST_READING, HourlyArrays
from marigraph.forecast.hours import HORIZON, Array, to_times
from marigraph.forecast.windows import following, lagged, last_true
from marigraph_core.quality import RAISED_ABOVE

_MEDIAN_FILTER_H = 5
_DISTURBED_BEFORE_H = 2
_DISTURBED_AFTER_H = 6
_LONGEST_BRIDGED_GAP_H = 6


class ResidualSeries:
    """The residual in each hour from a history's first level to its last.

    A forecast starts only from a row that is `known`. Nothing at or before such a row depends on a later one.

    Args:
        history: The levels and the weather.
        tide: Metres in each of those hours, and in HORIZON more.
        spike_limit_m: A larger second difference is a spike or a tsunami, and no surge.

    Attributes:
        observed: The level less the tide, with NaN in gaps.
        residual: The same with gaps bridged and spikes filtered. This is what models read.
        roughness: The absolute second difference, before spikes are filtered.
    """

    def __init__(self, history: HourlyArrays, tide: Array, spike_limit_m: float) -> None:
        self.history = history
        self.first_hour = history.first_hour
        self.tide = tide
        self.observed = history.level - tide[: len(history)]
        self.known = np.isfinite(self.observed)
        bridged = self.observed.copy()
        gaps = np.flatnonzero(~self.known)
        if len(gaps):
            bridged[gaps] = np.interp(gaps, np.flatnonzero(self.known), self.observed[self.known])
        self.roughness = np.abs(np.diff(bridged, 2, prepend=[bridged[0]] * 2))
        self._spikes = np.flatnonzero(self.roughness > spike_limit_m)
        self.residual = bridged
        if len(self._spikes):
            # A running median removes a spike or a tsunami, yet follows the fastest surge within two hours.
            self.residual[self._spikes] = np.median(lagged(bridged, self._spikes, range(_MEDIAN_FILTER_H)), axis=0)

    def __len__(self) -> int:
        return len(self.known)

    def to_frame(self) -> pd.DataFrame:
        """Return the history as a table, with the residual as its `level`."""
        table = pd.DataFrame(self.history.columns, to_times(self.first_hour + np.arange(len(self))))
        return table.drop(columns=LAST_READING).assign(level=np.where(self.known, self.residual, np.nan))

    @cached_property
    def disturbed(self) -> Array:
        """Hours near a spike or a raised alert. This looks ahead, so it serves only to choose what to learn from."""
        marks = self.history.columns.get("alert", np.zeros(len(self))) > RAISED_ABOVE
        marks[self._spikes] = True
        rows = np.flatnonzero(marks)[:, None] + np.arange(-_DISTURBED_BEFORE_H, _DISTURBED_AFTER_H + 1)
        marks[rows.clip(0, len(self) - 1)] = True
        # An alert that is raised most of the time is set too low, and says nothing.
        return np.asarray(marks if marks.mean() < 0.5 else np.zeros_like(marks))

    @cached_property
    def trainable(self) -> Array:
        """Hours that have a level and are not disturbed."""
        return np.asarray(self.known & ~self.disturbed)

    def training_rows(self) -> Array:
        """Return the trainable rows whose next HORIZON hours have no disturbance, and no gap too long to bridge."""
        in_long_gap = np.arange(len(self)) - last_true(self.known) > _LONGEST_BRIDGED_GAP_H
        unusable_so_far = np.cumsum(self.disturbed | in_long_gap)
        return np.flatnonzero(self.trainable[:-HORIZON] & (unusable_so_far[HORIZON:] == unusable_so_far[:-HORIZON]))

    def targets(self, rows: Array) -> Array:
        """Return the residuals of the HORIZON hours after each row, with NaN where an hour is not trainable."""
        usable = np.where(self.trainable, self.observed, np.nan)
        return following(np.concatenate([usable, np.full(HORIZON, np.nan)]), rows)
