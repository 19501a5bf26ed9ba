"""Steps and ramps in a daily series whose noise has a long memory.

The test statistic is the difference between the means of a window before and a window after each day, for windows of
many lengths. Its noise is measured in the series itself, for each pair of lengths, as an Allan deviation is.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from marigraph.review.residuals import Floats, as_floats, robust_sigma
from marigraph_core.units import DAYS_PER_YEAR

Rows = NDArray[np.intp]

WINDOW_DAYS = tuple(2**power for power in range(1, 13))
LEAST_INDEPENDENT_WINDOWS = 10  # for measuring the noise; longer windows are taken to be no better
# One storm can fill a short window, so its mean is far from normally distributed. Days: factor on its noise.
SHORT_WINDOW_PENALTIES = {4: 3.0, 8: 2.0, 16: 1.4}
CORRELATION_WINDOW_DAYS = 16
SIZING_DAYS = 365  # on each side of a change
SHORTEST_RAMP_DAYS = 60
RAMP_GRID_POINTS = 40
RAMP_PREFERENCE_CHI2 = 16  # by which a ramp must fit better than a step
SEASONAL_HARMONICS = (1, 2)  # cycles a year
LEAST_DAYS_FOR_SEASONS = 600


@dataclass(frozen=True)
class Change:
    """A ramp over the rows from `start` until before `end`, or a step to row `start` if the two are equal."""

    start: int
    end: int
    size: float = 0.0  # metres
    sigma: float = np.inf  # of the size, from the sea's own slow changes

    @property
    def score(self) -> float:
        """The size in standard deviations."""
        return abs(self.size) / self.sigma


class DailySeries:
    """The days that have a value. A row is a place among those.

    Args:
        days: Their numbers, in order.
        values: Metres.
        sigmas: The scatter of each from day to day.
        floors: The least standard deviation that a change between long windows may be given there.
    """

    def __init__(self, days: Rows, values: Floats, sigmas: Floats, floors: Floats) -> None:
        self.days = days
        self.values = values
        self.weights = sigmas**-2.0
        self._floors = floors
        self._unadjusted = values
        self._noise_by_windows: dict[tuple[int, int], float] = {}
        self._summed_weights = _running_sums(self.weights)
        self._summed_floors = _running_sums(floors)
        self.adjust([])

    def adjust(self, changes: list[Change]) -> None:
        """Remove the seasonal cycle and measure the noise again, now that these changes are known."""
        if len(self.days) >= LEAST_DAYS_FOR_SEASONS:
            angles = 2 * np.pi * self.days[:, None] * np.array(SEASONAL_HARMONICS) / DAYS_PER_YEAR
            seasons = np.hstack([np.cos(angles), np.sin(angles)])
            design = np.column_stack([seasons, *(self.shape(change) for change in changes)])
            coefficients, _ = self._fit(design, self._unadjusted, slice(None))
            self.values = self._unadjusted - seasons @ coefficients[: seasons.shape[1]]
        self._summed_values = _running_sums(self.values * self.weights)
        self._summed_noise = _running_sums((self.values - self.model(changes)) * self.weights)
        self._noise_by_windows.clear()

    def shape(self, change: Change) -> Floats:
        """Return the share of a change that has happened by each row."""
        if change.start == change.end:
            return (np.arange(len(self.days)) >= change.start).astype(float)
        first_day, last_day = self.days[[change.start, change.end - 1]]
        return as_floats(np.clip((self.days - first_day) / (last_day - first_day), 0, 1))

    def model(self, changes: list[Change]) -> Floats:
        """Return the sum of the changes at each row."""
        return sum((change.size * self.shape(change) for change in changes), np.zeros(len(self.days)))

    def strongest_step(self, stretch: slice, longest: int) -> tuple[Change, slice] | None:
        """Return the step with the highest score whose windows lie in a stretch of rows, and the rows of its windows.

        Args:
            stretch: The rows to search.
            longest: The longest window to try, in days.
        """
        best = None
        for before, after in product([days for days in WINDOW_DAYS if days <= longest], repeat=2):
            rows = np.arange(stretch.start + before, stretch.stop - after + 1)
            if len(rows):
                sizes = self._differences(self._summed_values, rows, before, after)
                sigmas = self._sigmas(rows, before, after)
                place = int((np.abs(sizes) / sigmas).argmax())
                row = int(rows[place])
                step = Change(row, row, float(sizes[place]), float(sigmas[place]))
                if best is None or step.score > best[0].score:
                    best = (step, slice(row - before, row + after))
        return best

    def steps_at(self, rows: Rows, stretch: slice) -> Iterator[Change]:
        """Yield a step at each of these rows for each pair of windows that lie in a stretch of rows."""
        for before, after in product(WINDOW_DAYS, repeat=2):
            fitting = rows[(rows >= stretch.start + before) & (rows <= stretch.stop - after)]
            if len(fitting):
                sizes = self._differences(self._summed_values, fitting, before, after)
                sigmas = self._sigmas(fitting, before, after)
                yield from map(Change, fitting.tolist(), fitting.tolist(), sizes.tolist(), sigmas.tolist())

    def step_log_likelihoods(self, rows: slice, size: float) -> Floats:
        """Return, for a step of this size at each of the rows, the log-likelihood beside the best of them."""
        values = self.values[rows]
        weights = self.weights[rows] / self._inflation()
        is_after = np.arange(len(values)) >= self._best_split(rows)
        middle = np.average(values - size * is_after, weights=weights) + size / 2
        # One wild day must not move the step.
        evidence = np.clip((middle - values) * np.sign(size), -abs(size), abs(size)) * abs(size) * weights
        log_likelihoods = _running_sums(evidence)[:-1]
        return np.asarray(log_likelihoods - log_likelihoods.max())

    def best_shape(self, step: Change, rows: slice) -> Change:
        """Return the step, or a ramp through it that fits these rows clearly better."""
        _, step_misfit = self._fit(self.shape(step)[:, None], self.values, rows)
        starts = np.unique(np.linspace(rows.start, step.start, RAMP_GRID_POINTS).astype(int))
        ends = np.unique(np.linspace(step.start + 1, rows.stop, RAMP_GRID_POINTS).astype(int))
        pairs = np.array(list(product(starts, ends)))
        first_days = self.days[pairs[:, 0], None]
        lengths = self.days[pairs[:, 1] - 1, None] - first_days
        weights = self.weights[rows]
        shapes = np.clip((self.days[rows] - first_days) / np.maximum(lengths, 1), 0, 1)
        shapes -= np.average(shapes, axis=1, weights=weights)[:, None]
        centred = self.values[rows] - np.average(self.values[rows], weights=weights)
        misfits = centred**2 @ weights - (shapes @ (weights * centred)) ** 2 / np.maximum(shapes**2 @ weights, 1e-12)
        best = int(misfits.argmin())
        is_long = pairs[best, 1] - pairs[best, 0] >= SHORTEST_RAMP_DAYS
        if is_long and (step_misfit - misfits[best]) / self._inflation() > RAMP_PREFERENCE_CHI2:
            return replace(step, start=int(pairs[best, 0]), end=int(pairs[best, 1]))
        return step

    def sized(self, changes: list[Change]) -> list[Change]:
        """Return the changes in order, each with its size and its standard deviation in the presence of the others."""
        changes = sorted(changes, key=lambda change: (change.start, change.end))
        design = np.column_stack([self.shape(change) for change in changes]) if changes else np.empty((0, 0))
        middles = [0, *((change.start + change.end) // 2 for change in changes), len(self.days)]
        result = []
        for place, change in enumerate(changes):
            rows = slice(max(change.start - SIZING_DAYS, 0), change.end + SIZING_DAYS)
            sizes, _ = self._fit(design, self.values, rows)
            middle = middles[place + 1]
            before = max(middle - middles[place], 1)
            after = max(middles[place + 2] - middle, 1)
            sigma = float(self._sigmas(np.array([middle]), before, after)[0])
            result.append(replace(change, size=float(sizes[place]), sigma=sigma))
        return result

    def _fit(self, design: Floats, values: Floats, rows: slice) -> tuple[Floats, float]:
        """Return the weighted least-squares coefficients, with a constant fitted too, and the sum of squares."""
        weights = self.weights[rows]
        columns = np.column_stack([design[rows], values[rows]])
        columns = (columns - np.average(columns, axis=0, weights=weights)) * np.sqrt(weights)[:, None]
        coefficients = np.linalg.lstsq(columns[:, :-1], columns[:, -1], rcond=None)[0]
        return np.asarray(coefficients, float), float(np.sum((columns[:, -1] - columns[:, :-1] @ coefficients) ** 2))

    def _best_split(self, rows: slice) -> int:
        weights = self.weights[rows]
        sums = np.cumsum(weights * (self.values[rows] - np.average(self.values[rows], weights=weights)))[:-1]
        shares = np.cumsum(weights)[:-1] / weights.sum()
        return int((sums**2 / (shares * (1 - shares))).argmax()) + 1

    def _inflation(self) -> float:
        """Return by what factor days that are not independent would overstate a chi-squared."""
        window = min(CORRELATION_WINDOW_DAYS, self._longest_measured_window())
        return max(1.0, self._noise(window, window) ** 2 * window / 2)

    def _longest_measured_window(self) -> int:
        return max(len(self.days) // LEAST_INDEPENDENT_WINDOWS, WINDOW_DAYS[0])

    def _differences(self, sums: Floats, rows: Rows, before: int, after: int) -> Floats:
        weights = self._summed_weights
        mean_after = (sums[rows + after] - sums[rows]) / (weights[rows + after] - weights[rows])
        return np.asarray(mean_after - (sums[rows] - sums[rows - before]) / (weights[rows] - weights[rows - before]))

    def _local_scales(self, rows: Rows, before: int, after: int) -> Floats:
        """Return the daily scatter in the two windows. The shorter one counts for more."""
        weights = self._summed_weights
        variance_before = before / (weights[rows] - weights[rows - before])
        variance_after = after / (weights[rows + after] - weights[rows])
        share_before = after**0.5 / (before**0.5 + after**0.5)
        return as_floats(np.sqrt(share_before * variance_before + (1 - share_before) * variance_after))

    def _noise(self, before: int, after: int) -> float:
        """Return the standard deviation of the statistic, in units of the daily scatter."""
        before, after = (min(window, self._longest_measured_window()) for window in (before, after))
        if (before, after) not in self._noise_by_windows:
            rows = np.arange(before, len(self.days) - after + 1)
            scaled = self._differences(self._summed_noise, rows, before, after) / self._local_scales(
                rows, before, after
            )
            self._noise_by_windows[before, after] = max(robust_sigma(scaled), (1 / before + 1 / after) ** 0.5)
        return self._noise_by_windows[before, after]

    def _sigmas(self, rows: Rows, before: int, after: int) -> Floats:
        rows = rows.clip(before, len(self.days) - after)
        sigmas = self._noise(before, after) * self._local_scales(rows, before, after)
        floors = (self._summed_floors[rows + after] - self._summed_floors[rows - before]) / (before + after)
        penalty = next((factor for days, factor in SHORT_WINDOW_PENALTIES.items() if min(before, after) < days), 1)
        return np.asarray(np.maximum(sigmas * penalty, floors))


def _running_sums(values: Floats) -> Floats:
    return np.concatenate([[0.0], np.cumsum(values)])
