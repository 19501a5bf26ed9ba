import numpy as np
import pandas as pd
import pytest

from marigraph.cleaning.live import clean
from marigraph.cleaning.plots import plot_live


@pytest.mark.parametrize(("rows", "step"), [(300, "1min"), (7000, "6min"), (2000, "h")])
@pytest.mark.parametrize("weather", [False, True])
def test_the_live_plot_shows_the_filter_only_if_it_had_weather(tmp_path, rows, step, weather):
    times = pd.date_range("2026", periods=rows, freq=step, tz="UTC")
    table = pd.DataFrame({"level": np.sin((times - times[0]).total_seconds() / 7116)}, times)
    table.iloc[200] += 40
    result = clean(table.assign(pressure=990.0) if weather else table)
    plot_live(result[::-1], tmp_path / "live.svg")
    drawn = (tmp_path / "live.svg").read_text()
    assert "rejected (1)" in drawn
    assert ("Weather filter" in drawn) == weather
