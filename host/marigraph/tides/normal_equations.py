"""Building and solving the normal equations of a harmonic fit.

The unknowns are the mean, a trend, and then A·cos g and A·sin g for each wave. A normal matrix here has one more row
and column than that: the products of the levels with each column of the design, and with themselves.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from marigraph.tides.arrays import Booleans, Complexes, Floats, Integers
from marigraph.tides.astronomy import CHUNK_ROWS, MOST_TIMES_OF_DAY, Waves
from marigraph.tides.times import DAY_US, HOUR_US
from marigraph_core.errors import InputError

MEAN = 0
TREND = 1
FIRST_WAVE = 2
WAVE_UNKNOWNS = slice(FIRST_WAVE, -1)  # of a normal matrix
_SERIES = [MEAN, TREND, -1]  # where the three columns of `series` stand in a normal matrix


class Estimate(NamedTuple):
    """The unknowns, and their covariance if the noise has unit variance. Both are 0 for an unknown that is left out."""

    unknowns: Floats
    covariance: Floats

    @property
    def constants(self) -> Complexes:
        """A·exp(−ig) for each wave."""
        return np.asarray(self.unknowns[FIRST_WAVE::2] - 1j * self.unknowns[FIRST_WAVE + 1 :: 2])


class FilterGains(NamedTuple):
    """What linear filters of the levels do to the waves: a filter multiplies each wave by a complex number."""

    by_filter: Complexes  # filters by waves; the last filter should be the usual one
    filter_of_row: Integers


def solve(normal: Floats, used: Integers, prior_precision: Floats, prior_mean: Floats | None = None) -> Estimate:
    """Solve the normal equations under a Gaussian prior. With a precision of zero, this is plain least squares.

    Args:
        normal: From `normal_matrix`.
        used: The positions of the unknowns to solve for.
        prior_precision: The inverse of the prior's covariance, for all unknowns.
        prior_mean: For all unknowns. It is zero by default.

    Raises:
        InputError: If the data and the prior together do not determine the unknowns.
    """
    from scipy.linalg import lapack

    moments = normal[:-1, -1]
    if prior_mean is not None:
        moments = moments + prior_precision @ prior_mean
    precision = normal[:-1, :-1] + prior_precision
    left_out = np.setdiff1d(np.arange(len(precision)), used)
    precision[left_out] = 0
    precision[:, left_out] = 0
    precision[left_out, left_out] = 1
    # The matrix is symmetric, so its transpose is the same matrix in the column order that LAPACK works in.
    factor, failed = lapack.dpotrf(precision.T, lower=True, overwrite_a=True)
    if failed:
        raise InputError("These times cannot tell the constituents apart, so the fit is ill-conditioned: give more.")
    lower_half, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
    covariance = lower_half + lower_half.T
    np.fill_diagonal(covariance, lower_half.diagonal())
    covariance[left_out, left_out] = 0
    return Estimate(covariance @ moments, covariance)


def normal_matrix(waves: Waves, times_us: Integers, series: Floats, gains: FilterGains | None = None) -> Floats:
    """Return the normal matrix of equally weighted rows.

    Args:
        waves: The waves to fit.
        times_us: The rows' times, in ascending order.
        series: Three columns: that of the mean, that of the trend, and the levels.
        gains: For rows that have been filtered.
    """
    normal = np.zeros((2 * len(waves) + len(_SERIES),) * 2)
    by_filter = np.ones((1, len(waves)), complex) if gains is None else gains.by_filter
    filter_of_row = np.zeros(len(times_us), int) if gains is None else gains.filter_of_row
    for start in range(0, len(times_us), CHUNK_ROWS):
        rows = np.arange(start, min(start + CHUNK_ROWS, len(times_us)))
        usual = rows[filter_of_row[rows] == len(by_filter) - 1]
        added = _add_full_days(normal, waves, times_us[usual], series[usual], by_filter[-1])
        rest = np.setdiff1d(rows, usual[added], assume_unique=True)
        if len(rest):
            normal += row_products(waves, times_us[rest], series[rest], FilterGains(by_filter, filter_of_row[rest]))
    return normal


def row_products(
    waves: Waves, times_us: Integers, series: Floats, gains: FilterGains | None = None, weights: Floats | None = None
) -> Floats:
    """Return the normal matrix of any rows with any weights, by writing out the design matrix in blocks."""
    size = 2 * len(waves) + len(_SERIES)
    normal = np.zeros((size, size))
    for rows, basis in waves.basis_blocks(times_us):
        if gains is not None:
            basis *= gains.by_filter[gains.filter_of_row[rows]]
        design = np.empty((len(basis), size))
        design[:, _SERIES] = series[rows]
        design[:, WAVE_UNKNOWNS] = basis.view(float)
        if weights is not None:
            design *= np.sqrt(weights[rows, None])
        normal += design.T @ design
    return normal


def _add_full_days(normal: Floats, waves: Waves, times_us: Integers, series: Floats, gain: Complexes) -> Booleans:
    """Add the days that have most of the usual times of day, and return which rows those are.

    A wave is its value at midnight times a rotation. So over a grid of days by times of day, the sum of the products
    of two waves is a sum over the days times a sum over the times of day. The grid's empty cells are then subtracted.
    """
    day_of_row, days = pd.factorize(times_us // DAY_US)
    clock_of_row, clocks_us = pd.factorize(times_us % DAY_US)
    is_full_day = np.bincount(day_of_row) > len(clocks_us) / 2
    if not is_full_day.any() or len(clocks_us) > MOST_TIMES_OF_DAY:
        return np.zeros(len(times_us), bool)
    is_first_at_its_time = np.diff(times_us, prepend=times_us[0] - 1) > 0
    added: Booleans = is_full_day[day_of_row] & is_first_at_its_time
    days = days[is_full_day]
    cells = (np.cumsum(is_full_day) - 1)[day_of_row[added]] * len(clocks_us) + clock_of_row[added]
    series = series[added]

    midnights = waves.at_midnight(days).view(float)
    rotations = np.ascontiguousarray(waves.rotation(clocks_us / HOUR_US) * gain)
    _add_wave_products(normal[WAVE_UNKNOWNS, WAVE_UNKNOWNS], midnights.T @ midnights, rotations)
    normal[np.ix_(_SERIES, _SERIES)] += series.T @ series
    grid = np.zeros(len(days) * len(clocks_us))
    for position, values in zip(_SERIES, series.T, strict=True):
        grid[cells] = values
        by_clock = (grid.reshape(len(days), -1).T @ midnights).view(complex)
        products = (by_clock * rotations).sum(axis=0).view(float)
        normal[position, WAVE_UNKNOWNS] += products
        normal[WAVE_UNKNOWNS, position] += products

    is_empty = np.ones(len(grid), bool)
    is_empty[cells] = False
    if is_empty.any():
        day, clock = np.divmod(np.flatnonzero(is_empty), len(clocks_us))
        gains = FilterGains(gain[None], np.zeros(len(day), int))
        normal -= row_products(waves, days[day] * DAY_US + clocks_us[clock], np.zeros((len(day), len(_SERIES))), gains)
    return added


def _add_wave_products(block: Floats, over_days: Floats, rotations: Complexes) -> None:
    """Add the products of the waves' real and imaginary parts, given those of their values at midnight."""
    real_real = over_days[::2, ::2]
    real_imaginary = over_days[::2, 1::2]
    imaginary_real = over_days[1::2, ::2]
    imaginary_imaginary = over_days[1::2, 1::2]
    # These are the sums of conj(a)·b / 2 and of a·b / 2 over the grid, for each pair of waves a and b.
    conjugate = real_real + imaginary_imaginary + 1j * (real_imaginary - imaginary_real)
    conjugate *= rotations.conj().T @ (rotations / 2)
    plain = real_real - imaginary_imaginary + 1j * (real_imaginary + imaginary_real)
    plain *= rotations.T @ (rotations / 2)
    block[::2, ::2] += conjugate.real + plain.real
    block[::2, 1::2] += conjugate.imag + plain.imag
    block[1::2, ::2] += plain.imag - conjugate.imag
    block[1::2, 1::2] += conjugate.real - plain.real
