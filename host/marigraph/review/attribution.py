"""Whose change is it? A rise against a neighbour could as well be a fall at the neighbour.

Each gauge's own change is compared with how the gauges move together at other times. The gauge at fault is the one
whose change the others explain worst, by generalised least squares.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from marigraph.review.comparison import Reference
from marigraph.review.findings import Finding
from marigraph.review.residuals import Floats, robust_sigma

LONGEST_WINDOW_DAYS = 90
SHORTEST_WINDOW_DAYS = 4
LEAST_INDEPENDENT_WINDOWS = 15
CLEAR_CHI2 = 4  # by which one gauge's fault must explain a change better than any other's
OUTLIER_SIGMAS = 4
SMALLEST_VARIANCE_M2 = 1e-6


def attribute(finding: Finding, first_day: int, last_day: int, residuals: Floats, gauges: list[Reference]) -> Finding:
    """Return the finding as it is, or as doubtful, or as another gauge's.

    Args:
        finding: A datum shift or a drift.
        first_day: The day of a shift, or the first of a drift, as a place in `residuals`.
        last_day: The same day for a shift, or the last of a drift.
        residuals: This gauge's daily mean residuals.
        gauges: The neighbours and the second sensor.
    """
    table = pd.DataFrame(np.column_stack([residuals, *(gauge.predictors[:, 0] for gauge in gauges)]))
    window = int(np.clip(table[0].count() // LEAST_INDEPENDENT_WINDOWS, SHORTEST_WINDOW_DAYS, LONGEST_WINDOW_DAYS))
    # A drift may reach an end of the record, so its windows lie just inside it.
    inset = min(window, (last_day - first_day) // 4)
    around = table[max(first_day - 2 * window, 0) : last_day + 2 * window]
    table = table.loc[:, around.count() >= around[0].count() / 2].dropna()
    before = table.loc[: first_day + inset - 1].tail(window)
    after = table.loc[last_day - inset + 1 :].head(window)
    means = table.rolling(window).mean()
    usual_changes = means.diff(window).drop(index=table.loc[first_day : last_day + 2 * window].index).dropna()
    if len(table.columns) < 2 or before.empty or after.empty or len(usual_changes) < window:
        return replace(finding, confident=False)

    precision = np.linalg.inv(_robust_covariance(usual_changes.to_numpy()))
    sizes = precision @ (after.mean() - before.mean()).to_numpy() / np.diag(precision)
    chi2 = sizes**2 * np.diag(precision)
    suspect = int(chi2[1:].argmax()) + 1
    name = gauges[int(table.columns[suspect]) - 1].name
    if chi2[0] - chi2[suspect] >= CLEAR_CHI2:
        return finding
    if chi2[suspect] - chi2[0] < CLEAR_CHI2:
        doubt = f" It could instead be a change the other way at {name}."
        return replace(finding, evidence=finding.evidence + doubt, confident=False)
    evidence = f"The levels at {name} change against this gauge's, which stay as they were."
    return replace(finding, kind="reference", size=round(float(sizes[suspect]), 3), evidence=evidence, confident=False)


def _robust_covariance(changes: Floats) -> Floats:
    """Leave out rows that hold another fault: those far out in any gauge, or in its difference from ours."""
    checked = np.hstack([changes, changes[:, 1:] - changes[:, :1]])
    limits = OUTLIER_SIGMAS * np.array([robust_sigma(column) for column in checked.T])
    is_usual = (np.abs(checked - np.median(checked, axis=0)) <= limits).all(axis=1)
    usual = changes[is_usual] if is_usual.sum() > changes.shape[1] else changes
    return np.asarray(usual.T @ usual / len(usual) + SMALLEST_VARIANCE_M2 * np.eye(changes.shape[1]))
