"""Finds steps: sudden, lasting changes of level, as when a gauge is moved or an earthquake drops the quay."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from marigraph.means import daily_means
from marigraph.tides import Tide, surge
from marigraph.trends.arrays import Floats, Integers, Mask
from marigraph.trends.noise import AR1_NOISE, SEA_LEVEL_NOISE, NoiseFamily
from marigraph.trends.regression import regress
from marigraph.trends.screening import Sampling, screen_hours, split_by_sampling
from marigraph_core.units import DAYS_PER_YEAR

# A step must be this many half-widths of its 95% interval, under each kind of noise. The limits are high because every
# row is tried. In AR(1) noise El Niño alone reaches 3.6, and a sea that wanders over decades reaches more.
LEAST_HALF_WIDTHS_IN_AR1_NOISE = 4.0
LEAST_HALF_WIDTHS_IN_SEA_LEVEL_NOISE = 2.75
MOST_STEPS = 5
FEWEST_ROWS_BESIDE_A_STEP = 6
LEAST_STEP_IN_DAILY_MEANS_M = 0.2  # The sea itself makes smaller ones.
DAYS_FOR_SEASONS = 300
DAYS_BESIDE_A_STEP = 2  # A daily mean is a filter of 39 hours, so a step spoils the days around it.
LEAST_COLUMN_NORM = 1e-3


def step_columns(rows: list[int], row_count: int) -> Floats:
    """Return a design column for each step, given the first row after it.

    A column is −1 before its step and 0 after, so the rest of a fit describes the latest datum.
    """
    return np.where(np.arange(row_count)[:, None] < np.array(rows, int), -1.0, 0.0)


def clear_of_steps(rows: list[int], row_count: int) -> Mask:
    """Mark the rows that belong wholly to one side. A step may fall within the mean on either side of it."""
    return ~np.isin(np.arange(row_count), [*rows, *(row - 1 for row in rows)])


def find_steps(row_numbers: Integers, design: Floats, levels: Floats, least_size_m: float) -> list[int]:
    """Return the first row after each significant step in a series of means.

    Args:
        row_numbers: The place of each mean in time, such as a count of months.
        design: The columns that describe the series apart from its steps.
        levels: The means, in metres.
        least_size_m: Smaller steps are not reported.
    """
    # One step hides another in the scatter that it makes, so all are proposed before any is tested.
    rows = _propose_steps(design, levels, least_size_m)
    while rows:
        sizes, half_widths = _fit_steps(row_numbers, design, levels, rows, AR1_NOISE)
        significance = np.where(sizes >= least_size_m, sizes / half_widths, 0.0)
        if significance.min() >= LEAST_HALF_WIDTHS_IN_AR1_NOISE:
            sizes, half_widths = _fit_steps(row_numbers, design, levels, rows, SEA_LEVEL_NOISE)
            return sorted(compress(rows, sizes / half_widths >= LEAST_HALF_WIDTHS_IN_SEA_LEVEL_NOISE))
        # Of equally weak steps, the one that was proposed last is dropped.
        del rows[np.flatnonzero(significance == significance.min())[-1]]
    return []


def without_steps(levels: pd.DataFrame) -> pd.DataFrame:
    """Move hourly or closer levels to their latest datum, and empty the days around each step.

    The size of a step is as uncertain as the weather around it: a decimetre or more, if a storm came with it.

    Args:
        levels: A table with `level` in metres, indexed by time. Levels more than an hour apart are not changed.

    Returns:
        A copy, whose `.attrs["steps"]` gives the size of each step in metres, by its time.
    """
    means = _screened_daily_means(levels)
    days = means.index.to_numpy("M8[D]").astype(np.int64)
    years = (days - days[:1]) / DAYS_PER_YEAR
    design = np.column_stack([np.ones(len(days)), years])
    if len(days) > DAYS_FOR_SEASONS:
        design = np.column_stack([design, np.cos(2 * np.pi * years), np.sin(2 * np.pi * years)])

    rows = find_steps(days, design, np.asarray(means, np.float64), LEAST_STEP_IN_DAILY_MEANS_M)
    steps = {}
    if rows:
        kept = clear_of_steps(rows, len(days))
        with_steps = np.column_stack([design, step_columns(rows, len(days))])
        fit = regress(days[kept], with_steps[kept], np.asarray(means, np.float64)[kept], AR1_NOISE)
        times = pd.DatetimeIndex(pd.to_datetime(levels.index, utc=True))
        for row, size in zip(rows, fit.solution[design.shape[1] :], strict=True):
            is_before = times < means.index[row - DAYS_BESIDE_A_STEP]
            is_after = times > means.index[row + DAYS_BESIDE_A_STEP - 1]
            levels = levels.assign(level=(levels["level"] + size * is_before).where(is_before | is_after))
            steps[means.index[row]] = float(size)
    levels = levels.copy(deep=False)
    levels.attrs["steps"] = steps
    return levels


def fit_tide_across_steps(levels: pd.DataFrame, fit: Callable[[pd.DataFrame], Tide]) -> tuple[Tide, pd.DataFrame]:
    """Fit the tide of a record whose datum may have stepped.

    A step would pass for a long tide, so the constituents are fitted without it. Its size is too uncertain to move
    measured levels by, so the mean level comes only from the levels after the last step.

    Args:
        levels: A table with `level` in metres, indexed by UTC time.
        fit: `fit_tide`, with its options.

    Returns:
        The tide, whose `notes` tell of each step, and the levels that are on its datum, as they were measured.
    """
    moved = without_steps(levels)
    steps = moved.attrs.pop("steps")
    tide = fit(moved)
    if not steps:
        return tide, levels
    latest = moved[moved.index > max(steps)]
    notes = [f"The level steps by {size:+.2f} m near {time:%Y-%m-%d}." for time, size in steps.items()]
    notes.append(
        f"The mean level and the datums rest only on the levels after {max(steps):%Y-%m-%d}. To use all the levels, "
        "correct the record with marigraph review, or give --controlled-datum if the sea made the step."
    )
    mean = tide.mean + float(surge(latest, tide)["surge"].mean())
    return replace(tide, mean=mean, notes=(*tide.notes, *notes)), latest


def _screened_daily_means(levels: pd.DataFrame) -> "pd.Series[float]":
    subdaily = split_by_sampling(levels).get(Sampling.SUBDAILY, levels[:0])
    if len(subdaily) < 2 or subdaily.index.to_series().diff().median() > pd.Timedelta(hours=1):
        return pd.Series(index=pd.DatetimeIndex([], tz="UTC"), dtype=float)
    hours, _ = screen_hours(subdaily)
    return daily_means(hours)["level"].dropna()


def _propose_steps(design: Floats, levels: Floats, least_size_m: float) -> list[int]:
    rows: list[int] = []
    while len(rows) < MOST_STEPS:
        kept = clear_of_steps(rows, len(levels))
        if kept.sum() < design.shape[1] + 4 * FEWEST_ROWS_BESIDE_A_STEP:
            break
        with_steps = np.column_stack([design, step_columns(rows, len(levels))])
        place, size = _best_step(with_steps[kept], levels[kept])
        row = int(np.flatnonzero(kept)[place])
        if abs(size) < least_size_m or any(abs(row - other) < FEWEST_ROWS_BESIDE_A_STEP for other in rows):
            break
        rows.append(row)
    return rows


def _best_step(design: Floats, levels: Floats) -> tuple[int, float]:
    """Return the row at which a step most reduces the sum of squares, and the step's size.

    A step's column is constant up to its row, so cumulative sums give its fit at every row at once.
    """
    basis = np.linalg.qr(design)[0]
    residual_sums = np.cumsum(levels - basis @ (basis.T @ levels))
    column_norms = np.arange(1, len(levels) + 1) - (np.cumsum(basis, axis=0) ** 2).sum(axis=1)
    sizes = -residual_sums / np.where(column_norms > LEAST_COLUMN_NORM, column_norms, np.inf)
    reductions = np.abs(sizes * residual_sums)[FEWEST_ROWS_BESIDE_A_STEP - 1 : -FEWEST_ROWS_BESIDE_A_STEP]
    row = FEWEST_ROWS_BESIDE_A_STEP + int(np.argmax(reductions))
    return row, float(sizes[row - 1])


def _fit_steps(
    row_numbers: Integers, design: Floats, levels: Floats, rows: list[int], noise: Sequence[NoiseFamily]
) -> tuple[Floats, Floats]:
    """Return the absolute size of each step, and its 95% half-width. Steps that cannot be fitted have no size."""
    kept = clear_of_steps(rows, len(levels))
    with_steps = np.column_stack([design, step_columns(rows, len(levels))])[kept]
    if np.linalg.matrix_rank(with_steps) < with_steps.shape[1]:
        return np.zeros(len(rows)), np.ones(len(rows))
    fit = regress(row_numbers[kept], with_steps, levels[kept], noise)
    half_widths = [fit.ci95(column) for column in range(design.shape[1], with_steps.shape[1])]
    return np.abs(fit.solution[design.shape[1] :]), np.array(half_widths)
