import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from marigraph.study import fill_gaps, mvmd
from marigraph.study.features import Encoder
from marigraph.study.gaps import KnownSoFar
from study_support import hourly_station, small_recipe

NAN = np.nan


def test_short_gaps_are_bridged_and_long_ones_and_the_ends_are_not():
    table = pd.DataFrame({"level": [NAN, 1, NAN, NAN, 4, NAN, NAN, NAN, 8, NAN]})
    np.testing.assert_array_equal(fill_gaps(table, 2).level, [NAN, 1, 2, 3, 4, NAN, NAN, NAN, 8, NAN])


def test_wind_is_bridged_the_short_way_round():
    assert fill_gaps(pd.DataFrame({"wind_direction": [340, NAN, 10]})).wind_direction.tolist() == [340, 355, 10]


def test_a_month_with_too_many_missing_values_is_emptied():
    table = hourly_station(24 * 60)
    table.iloc[10:600:2] = NAN
    filled = fill_gaps(table, month_limit=1000)
    assert filled.loc["2020-01"].isna().all(axis=None)
    pd.testing.assert_frame_equal(filled.loc["2020-02"], table.loc["2020-02"])


@given(st.lists(st.tuples(*[st.just(NAN) | st.floats(-3, 3)] * 2), min_size=1, max_size=20))
def test_what_is_known_at_a_row_is_what_a_record_cut_there_would_give(values):
    values, back = np.array(values), np.arange(6)
    whole = KnownSoFar(values, 3).at(np.arange(len(values)), back)
    for row in range(len(values)):
        np.testing.assert_array_equal(whole[row], KnownSoFar(values[: row + 1], 3).at(np.array([row]), back)[0])


def test_in_an_open_gap_the_level_holds_and_weather_returns_to_its_mean():
    values = np.array([[1, 1], *[[NAN, NAN]] * 3])
    assert KnownSoFar(values, 2).at(np.array([3]), np.arange(4)[::-1])[0].tolist() == [[1, 1, 1, 1], [1, 1, 1, 0]]


def test_causal_features_are_the_end_of_the_windows_own_decomposition():
    table = hourly_station(200)
    encoder = Encoder.fit(table, small_recipe("mvmd-cnn-bilstm", {"decomposition.bands": []}))
    values = encoder.standardised(table)
    window = values[119:151]
    found = mvmd(window, 4, tol=1e-6, sweeps=50, standardise=False)
    found.modes[0] += window.mean(axis=0)
    found.remainder[:] -= window.mean(axis=0)
    assert encoder.causal(values, np.array([99, 150]))[1] == pytest.approx(found.to_frame()[-3:].to_numpy(), abs=1e-5)


def test_pooled_bands_add_up_to_the_series_and_hold_their_own_periods():
    table = hourly_station(400)
    encoder = Encoder.fit(table, small_recipe("svmd-boruta-bilstm", {"decomposition.window": 256, "lags": [100]}))
    values, rows = encoder.standardised(table), np.arange(300, 400)
    level = pd.DataFrame(encoder.causal(values, rows)[:, 0], columns=encoder.causal_names()).filter(like="level")
    assert level.sum(axis=1).to_numpy() == pytest.approx(values[rows - 99, 0], abs=1e-5)
    assert level.std().idxmax() == "level band 3"  # from 17 to 9 hours
