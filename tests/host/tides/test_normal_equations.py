"""The fitter's shortcut over whole days, against the design matrix written out in full."""

import numpy as np
import pytest

from marigraph.tides import Waves
from marigraph.tides.least_squares import HarmonicFitter
from marigraph.tides.observations import Observations
from marigraph.tides.times import to_microseconds
from tides_support import LATITUDE, times

WAVES = Waves(LATITUDE, ["M2", "K1", "M2", "M4"], offsets=[0, 0, 1 / 8766, 0])
SAMPLINGS = {
    "whole days": lambda random: times(20),
    "scattered gaps": lambda random: times(20, "10min")[random.random(2880) > 0.2],
    "mostly missing": lambda random: times(20, "10min")[random.random(2880) > 0.8],
    "repeated times": lambda random: times(20).repeat(random.integers(1, 3, 480)),
    "two intervals": lambda random: times(10).append(times(5, "6min", start="2021-03-11 00:03")),
}


def fitter_of(index, random, filters=None):
    record = Observations(to_microseconds(index), random.normal(size=len(index)), np.zeros(len(index), np.int8))
    fitter = HarmonicFitter(WAVES, record, filters)
    design = np.column_stack([np.ones(len(index)), WAVES.basis(index).view(float), record.levels - fitter.offset])
    without_trend = np.delete(np.delete(fitter.normal, 1, axis=0), 1, axis=1)
    return without_trend, design


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_the_normal_matrix_is_that_of_the_design(sampling):
    random = np.random.default_rng(1)
    normal, design = fitter_of(SAMPLINGS[sampling](random), random)
    assert normal == pytest.approx(design.T @ design, abs=1e-6)


def test_whitening_filters_each_row_by_the_hours_since_the_last_gap():
    random = np.random.default_rng(2)
    index = times(20)[random.random(480) > 0.1]
    normal, design = fitter_of(index, random, np.array([[0.5, 0], [1, -0.8]]))
    follows = np.r_[False, np.diff(index.hour) % 24 == 1]
    white = np.where(follows[:, None], design - 0.8 * np.roll(design, 1, axis=0), 0.5 * design)
    assert normal == pytest.approx(white.T @ white, abs=0.01)
