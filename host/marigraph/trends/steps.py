"""Sudden, lasting changes of level, as when a gauge is moved or an earthquake drops the quay."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.means import daily_means
from marigraph.trends import red_noise
from marigraph.trends.red_noise import Floats
from marigraph.trends.screening import CLOSE, by_sampling, screened_hours

SURE = 4  # 95% half-widths in plain AR(1) noise. The step is looked for everywhere, and El Niño alone can reach 3.6
MOST_STEPS = 5
LEAST_IN_MONTHS, LEAST_IN_DAYS = 0.1, 0.2  # metres; the sea itself makes smaller ones
FEWEST_ROWS = 6  # on each side
SMEAR = 2  # means that a step may fall within, which belong to neither side


class Steps(NamedTuple):
    rows: list[int]  # the first after each step
    columns: Floats  # −1 before each step, so that the rest of a fit describes the latest datum
    kept: NDArray[np.bool_]


def find_steps(counts: NDArray[np.int64], design: Floats, levels: Floats, least: float) -> Steps:
    """Steps of `least` metres or more in means, which `design` otherwise describes. `counts` numbers their spans."""
    # One step hides another in the scatter that it makes, so all are proposed before any is judged.
    rows: list[int] = []
    while len(rows) < MOST_STEPS:
        _, columns, kept = _at(rows, len(levels))
        if kept.sum() < design.shape[1] + 4 * FEWEST_ROWS:
            break
        row, size = _likeliest(np.column_stack([design, columns])[kept], levels[kept])
        row = int(np.flatnonzero(kept)[row])
        if abs(size) < least or any(abs(row - other) < FEWEST_ROWS for other in rows):
            break
        rows.append(row)
    while rows:
        _, columns, kept = _at(rows, len(levels))
        whole = np.column_stack([design, columns])[kept]
        sureness = np.zeros(len(rows))
        if np.linalg.matrix_rank(whole) == whole.shape[1]:
            fit = red_noise.fit(counts[kept], whole, levels[kept], red_noise.RED)
            sizes = np.abs(fit.solution[-len(rows) :])
            sureness = sizes * (sizes >= least) / [fit.ci95(each) for each in np.eye(whole.shape[1])[-len(rows) :]]
        if sureness.min() >= SURE:
            break
        del rows[len(rows) - 1 - int(sureness[::-1].argmin())]
    return _at(rows, len(levels))


def without_steps(levels: pd.DataFrame) -> pd.DataFrame:
    """Hourly or closer levels on their latest datum, less the days around each step. `.attrs["steps"]` lists those.

    The size of a step is as uncertain as the weather around it: a decimetre or more, if a storm came with it.
    """
    times, close = levels.index, by_sampling(levels).get(CLOSE, levels[:0])
    is_hourly = len(close) > 1 and close.index.to_series().diff().median() <= pd.Timedelta(hours=1)
    means = daily_means(screened_hours(close)[0] if is_hourly else close[:0])["level"].dropna()
    days = means.index.to_numpy("M8[D]").astype(np.int64)
    years = (days - days[:1]) / 365.2425
    seasons = [part(2 * np.pi * years) for part in (np.cos, np.sin)] if len(days) > 300 else []
    design = np.column_stack([np.ones(len(days)), years, *seasons])
    found = find_steps(days, design, means.to_numpy(), LEAST_IN_DAYS)
    steps = {}
    if found.rows:
        whole = np.column_stack([design, found.columns])[found.kept]
        fit = red_noise.fit(days[found.kept], whole, means.to_numpy()[found.kept], red_noise.RED)
        for row, size in zip(found.rows, fit.solution[design.shape[1] :], strict=True):
            before, after = times < means.index[row - SMEAR], times > means.index[row + SMEAR - 1]
            levels = levels.assign(level=(levels["level"] + size * before).where(before | after))
            steps[means.index[row]] = float(size)
    levels = levels.copy(deep=False)
    levels.attrs["steps"] = dict(sorted(steps.items()))
    return levels


def _at(rows: list[int], count: int) -> Steps:
    after = np.arange(count)[:, None] - np.array(rows, int)
    return Steps(rows, -1.0 * (after < 0), ((after < -SMEAR // 2) | (after >= SMEAR // 2)).all(axis=1))


def _likeliest(design: Floats, levels: Floats) -> tuple[int, float]:
    """The row at which a step takes most from the sum of squares, and its size."""
    basis = np.linalg.qr(design)[0]
    sums = np.cumsum(levels - basis @ (basis.T @ levels))
    unexplained = np.arange(1, len(levels) + 1) - (np.cumsum(basis, axis=0) ** 2).sum(axis=1)
    sizes = -sums / np.where(unexplained > 1e-3, unexplained, np.inf)
    row = FEWEST_ROWS + int(np.argmax(np.abs(sizes * sums)[FEWEST_ROWS - 1 : -FEWEST_ROWS]))
    return row, float(sizes[row - 1])
