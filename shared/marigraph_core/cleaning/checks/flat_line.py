"""The flat line test: a frozen sensor, a fixed reflector, a clipped crest or a dry bed, but not slack water."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from marigraph_core.cleaning import parameters, rolling
from marigraph_core.cleaning.samples import Codes, Floats, Mask
from marigraph_core.quality import Reason

# Readings are rounded to a tenth of a millimetre or more, so a smaller change is no change.
_SAME_M = 1e-6
# Fewer samples than this can stand still at the crest of any wave.
_FEWEST_SAMPLES = 4
# The share of repeated readings is a mean over about this many samples, and it stays within these limits.
_REPEAT_MEMORY_SAMPLES = 200
_REPEAT_SHARE_LIMITS = (0.05, 0.995)


class Stillness(NamedTuple):
    """How each level has stood still. A run is a series of levels that stay close to their own mean."""

    reason: Codes  # NONE, FLAT, DRY or STUCK
    lag: Floats  # how far the tide has risen above the level during the run, in metres
    duration_s: Floats  # how long the run has lasted
    is_repeat: Mask  # the reading is identical to the one before
    never_moved: Mask  # this is the gauge's first run, so the harbour may be dry


@dataclass
class FlatLineTest:
    """Finds levels that stand still while the tide moves on, and readings that repeat themselves too often."""

    # The present run.
    run_mean: float = math.nan
    run_length: int = 0
    run_since: float = math.nan
    run_first_residual: float = math.nan
    run_is_flat: bool = False
    runs_begun: int = 0
    # The last sample, and how many before it were identical to it.
    last_level: float = math.nan
    last_tide: float = math.nan
    repeats: int = 0
    # What is usual at this station.
    repeat_share: float = 0.9
    lowest_level: float = math.nan
    new_levels: Floats = field(default_factory=lambda: np.empty(0))

    def check(self, time: Floats, level: Floats, tide: Floats) -> Stillness:
        """Judge levels, of which the missing ones are NaN. `tide` is the expected tide at each time."""
        size = len(level)
        result = Stillness(*(np.zeros(size, kind) for kind in (np.int8, float, float, bool, bool)))
        known = np.flatnonzero(np.isfinite(level))
        if len(known):
            of_known = self._check_known(time[known], level[known], tide[known])
            for name in Stillness._fields:
                getattr(result, name)[known] = getattr(of_known, name)
        return result

    def learn(self) -> None:
        """Learn how often a healthy reading repeats itself here, and how low the water goes."""
        if len(self.new_levels) > 1:
            share = np.mean(np.abs(np.diff(self.new_levels)) < _SAME_M)
            weight = len(self.new_levels) / (len(self.new_levels) + _REPEAT_MEMORY_SAMPLES)
            updated = self.repeat_share + weight * (share - self.repeat_share)
            self.repeat_share = float(np.clip(updated, *_REPEAT_SHARE_LIMITS))
            self.lowest_level = float(np.fmin(self.lowest_level, self.new_levels.min()))
        self.new_levels = np.empty(0)

    def _check_known(self, time: Floats, level: Floats, tide: Floats) -> Stillness:
        length = self._run_lengths(level, tide)
        start = rolling.latest_index(length == 1)
        from_last_call = start < 0
        since = np.where(from_last_call, self.run_since, time[start])
        residual = level - tide
        first_residual = np.where(from_last_call, self.run_first_residual, residual[start])
        duration_s = time - since
        lag = first_residual - residual

        # A surge can cancel a slow tide for a while, so the limit grows with the length of the run.
        limit = parameters.FLAT_LAG_M + parameters.SURGE_RATE_M_PER_S / 2 * duration_s
        left_behind = (length >= _FEWEST_SAMPLES) & (np.abs(lag) > limit)
        flat = rolling.latest_index(left_behind) >= np.maximum(start, 0)
        flat |= from_last_call & self.run_is_flat

        log_odds = -self._repeats(level) * math.log(self.repeat_share)
        frozen = log_odds > parameters.FROZEN_LOG_ODDS
        stuck = (log_odds > 2 * parameters.FROZEN_LOG_ODDS) & (duration_s >= parameters.STUCK_AFTER_S)
        # A level that stops at the lowest level ever seen, while the tide goes on falling, is the bed.
        dry = flat & (level < self.lowest_level + parameters.WET_DEPTH_M) & (lag < -2 * parameters.FLAT_LAG_M)
        reason = np.zeros(len(level), np.int8)
        reason[flat | frozen] = Reason.FLAT
        reason[stuck] = Reason.STUCK
        reason[dry] = Reason.DRY

        runs_begun = self.runs_begun + np.cumsum(length == 1)
        self.runs_begun = int(runs_begun[-1])
        self.run_since = float(since[-1])
        self.run_first_residual = float(first_residual[-1])
        self.run_is_flat = bool(flat[-1])
        self.new_levels = np.concatenate([self.new_levels, level[~frozen]])
        return Stillness(reason, lag, duration_s, log_odds > 0, runs_begun == 1)

    def _run_lengths(self, level: Floats, tide: Floats) -> Floats:
        """Return the place of each level in its run, counted from 1."""
        # Where the tide is fast, a noisier reading still counts as standing still.
        tide_change = np.nan_to_num(np.abs(np.diff(tide, prepend=self.last_tide)))
        still_ranges = parameters.STILL_RANGE_M + np.minimum(tide_change / 3, parameters.STILL_RANGE_M)
        mean = self.run_mean
        length = self.run_length
        lengths = []
        for value, still_range in zip(level.tolist(), still_ranges.tolist(), strict=True):
            if abs(value - mean) <= still_range:
                length += 1
                mean += (value - mean) / length
            else:
                length = 1
                mean = value
            lengths.append(length)
        self.run_mean = mean
        self.run_length = length
        self.last_tide = float(tide[-1])
        return np.array(lengths, float)

    def _repeats(self, level: Floats) -> Floats:
        """Count how many readings in a row before each one were identical to it."""
        same = np.abs(np.diff(level, prepend=self.last_level)) < _SAME_M
        start = rolling.latest_index(~same)
        repeats: Floats = np.arange(len(level)) - start + np.where(start < 0, self.repeats, 0.0)
        self.last_level = float(level[-1])
        self.repeats = int(repeats[-1])
        return repeats
