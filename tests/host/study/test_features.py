import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from marigraph.study import fill_gaps, mvmd
from marigraph.study.features import Encoder
from marigraph.study.gaps import CausalFiller
from study_support import hourly_station, small_recipe

NAN = np.nan


def test_only_short_gaps_between_two_values_are_filled():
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
    whole = CausalFiller(values, 3).at(np.arange(len(values)), back)
    for row in range(len(values)):
        np.testing.assert_array_equal(whole[row], CausalFiller(values[: row + 1], 3).at(np.array([row]), back)[0])


@pytest.mark.parametrize(
    ("column", "expected"),
    [(0, [1, 1, 1, 1]), (1, [1, 1, 1, 0])],
    ids=["the level holds", "weather returns to its mean"],
)
def test_an_open_gap_is_filled_from_the_past(column, expected):
    values = np.array([[1, 1], *[[NAN, NAN]] * 3])
    assert CausalFiller(values, 2).at(np.array([3]), np.arange(4)[::-1])[0, column].tolist() == expected


def test_causal_features_are_the_end_of_the_windows_own_decomposition():
    table = hourly_station(200)
    encoder = Encoder.fit(table, small_recipe("mvmd-cnn-bilstm", {"decomposition.bands": []}))
    values = encoder.standardised(table)
    window = values[119:151]
    found = mvmd(window, 4, tol=1e-6, sweeps=50, standardise=False)
    found.modes[0] += window.mean(axis=0)
    found.remainder[:] -= window.mean(axis=0)
    assert encoder.causal(values, np.array([99, 150]))[1] == pytest.approx(found.to_frame()[-3:].to_numpy(), abs=1e-5)


@pytest.fixture(scope="module")
def level_bands():
    """The level's bands at lag 100, with the standardised level that they came from."""
    table = hourly_station(400)
    encoder = Encoder.fit(table, small_recipe("svmd-boruta-bilstm", {"decomposition.window": 256, "lags": [100]}))
    values = encoder.standardised(table)
    rows = np.arange(300, 400)
    features = pd.DataFrame(encoder.causal(values, rows)[:, 0], columns=encoder.causal_names())
    return features.filter(like="level"), values[rows - 99, 0]


def test_pooled_bands_add_up_to_the_series(level_bands):
    bands, level = level_bands
    assert bands.sum(axis=1).to_numpy() == pytest.approx(level, abs=1e-5)


def test_the_tide_is_in_the_band_from_17_to_9_hours(level_bands):
    assert level_bands[0].std().idxmax() == "level band 3"
