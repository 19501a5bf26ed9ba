"""The stages' building blocks, each against an independent way of working out the same thing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

from cleaner_support import HOUR, sea
from marigraph_core.cleaning import parameters, rolling
from marigraph_core.cleaning.alert.movement import wave_size
from marigraph_core.cleaning.checks import pca
from marigraph_core.cleaning.checks.spike import SpikeTest
from marigraph_core.cleaning.tide import ExpectedTide


@given(st.integers(0, 1000), st.integers(1, 70))
@pytest.mark.parametrize(
    ("ours", "name"), [(rolling.moving_mean, "mean"), (rolling.moving_max, "max"), (rolling.moving_min, "min")]
)
def test_a_moving_statistic_matches_pandas(ours, name, seed, window):
    values = np.random.default_rng(seed).normal(size=100)
    expected = pd.Series(values).rolling(window).agg(name)
    np.testing.assert_allclose(ours(values, window)[window - 1 :], expected[window - 1 :], atol=1e-12)


def test_the_noise_scale_gives_the_standard_deviation_of_white_noise():
    noise = np.random.default_rng(0).normal(0, 0.02, 10_000)
    assert rolling.moving_max(rolling.white_noise(noise, 1), 10).mean() == pytest.approx(0.02, rel=0.1)


def test_a_slope_is_no_wave():
    assert wave_size(0.04 * np.arange(100.0), parameters.LONG_BAND, 60)[50:] == pytest.approx(0, abs=1e-9)


def test_a_sudden_rise_from_rest_is_a_wave_of_its_own_size():
    level = np.where(np.arange(60) >= 40, 0.3, 0.0)
    assert wave_size(level, parameters.SHORT_BAND, 60).max() == pytest.approx(0.3)


def learned_tide(time, level):
    tide = ExpectedTide(60)
    for start in range(0, len(time), 360):
        tide.observe(time[start : start + 360], level[start : start + 360])
        tide.learn(time[start])
    return tide


@pytest.mark.parametrize("step", [0, 3])
def test_a_month_teaches_the_tide_whatever_the_datum_does(step):
    time, level = sea(31 * 24, tide=3)
    month = time < 30 * 24 * HOUR
    tide = learned_tide(time[month], (level + step * (time >= 360 * HOUR))[month])
    error = np.diff((level - tide.height(time))[~month][::60])
    assert error.std() < 0.05 * np.diff(level[~month][::60]).std()


def test_the_model_of_a_window_is_probabilistic_pca():
    _, level = sea(6, noise=0.2, seiche=1)
    (covariance,) = pca.fit(level, np.array([320]), 0).covariance
    windows = np.lib.stride_tricks.sliding_window_view(level[69:320], pca.WINDOW)
    centred = windows - windows.mean(axis=1, keepdims=True)
    # scikit-learn takes out the mean window, which the mirrored copies make zero.
    theirs = PCA(parameters.PCA_COMPONENTS).fit(np.vstack([centred, -centred]))
    np.testing.assert_allclose(np.linalg.eigvalsh(covariance)[::-1][:6], theirs.explained_variance_, rtol=0.05)


def test_judging_all_samples_at_once_is_judging_them_in_order():
    rng = np.random.default_rng(0)
    _, trusted = sea(8, tide=0)
    level = trusted + (rng.random(len(trusted)) < 0.15) * rng.uniform(0.05, 1, len(trusted))
    one_by_one = SpikeTest(60)
    in_order = np.concatenate([one_by_one.check(level[i : i + 1], trusted[i : i + 1]) for i in range(len(level))])
    assert in_order.sum() > 40
    np.testing.assert_array_equal(SpikeTest(60).check(level, trusted), in_order)
