import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from marigraph_core import averages


@pytest.mark.parametrize("name", ["median", "median_low", "mean"])
@given(st.lists(st.floats(-1e6, 1e6), min_size=1))
def test_an_average_matches_the_standard_library(name, values):
    assert getattr(averages, name)(values) == pytest.approx(getattr(statistics, name)(values), abs=1e-9)
