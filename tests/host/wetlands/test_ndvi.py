from datetime import date

import numpy as np
import pandas as pd

from marigraph.wetlands.ndvi import NdviEquations, ndvi_trend


def test_clouds_that_hide_the_greenest_pixels_do_not_move_the_series():
    levels, pixels = np.array([0.0, -0.02, -0.04, -0.06]), np.linspace(0.3, 0.9, 100)
    ndvi = np.add.outer(levels, pixels).astype("f4")
    ndvi[0, 50:] = ndvi[2, :70] = ndvi[3, 5:] = np.nan
    west, east = NdviEquations.empty(4), NdviEquations.empty(4)
    west.add(range(4), ndvi[:, :70])
    east.add([2, 1], ndvi[[2, 1], 70:])
    series = (west + east).series([date(2020, month, 1) for month in (1, 2, 3, 4)], ["oli"] * 4)
    np.testing.assert_allclose(series["ndvi"], 0.6 + levels[:3], atol=1e-6)  # the last date shows too little


def test_the_trend_is_not_biased_by_a_new_sensor_or_the_seasons():
    random, hits = np.random.default_rng(0), 0
    for _ in range(40):
        years = np.sort(random.uniform(2005, 2022, 60))
        times = pd.to_datetime((years - 1970) * 365.2425, unit="D", utc=True)
        ndvi = 0.8 - 0.002 * (years - 2005) + 0.03 * (years > 2013) + 0.04 * np.sin(2 * np.pi * years)
        series = pd.DataFrame(
            {"ndvi": ndvi + random.normal(0, 0.01, 60), "sensor": np.where(years > 2013, "oli", "tm")}, times
        )
        trend = ndvi_trend(series)
        hits += abs(trend.rate + 0.002) < trend.ci95 < 0.002
    assert hits >= 35
    assert trend.allows_for == ["the sensor", "the season"]


def test_seven_months_give_no_trend():
    times = pd.date_range("2010", periods=7, freq="YS", tz="UTC")
    assert ndvi_trend(pd.DataFrame({"ndvi": np.linspace(0.5, 0.6, 7), "sensor": "oli"}, times)) is None
