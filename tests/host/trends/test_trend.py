import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from marigraph.formats import read
from marigraph.trends import fit_trend, flood_days, red_noise, return_levels
from marigraph.trends.trend import decimal_years
from marigraph_core.errors import InputError
from support import run


def red(chance, count, link, size):
    return lfilter([size * (1 - link**2) ** 0.5], [1, -link], chance.normal(size=count + 200))[200:]


def months(years, rate=3.0, acceleration=0.0, noise=0.0):
    times = pd.date_range("1950-01-01", periods=12 * years, freq="MS", tz="UTC") + pd.Timedelta(days=15)
    age = decimal_years(times) - 1950
    level = (rate * age + acceleration * age**2 / 2) / 1000 + 0.08 * np.cos(2 * np.pi * (times.month - 3) / 12)
    return pd.Series(level + red(np.random.default_rng(0), len(age), 0.5, noise), times)


@pytest.mark.parametrize(("name", "rate", "ci95"), [("379", 1.37, 0.97), ("155", 1.54, 0.20), ("265", -0.14, 0.29)])
def test_noaas_published_trends_are_matched(data, name, rate, ci95):
    assert fit_trend(read(data / f"monthly/{name}.rlrdata")).relative == (
        pytest.approx(rate, abs=0.15),
        pytest.approx(ci95, rel=0.25),
    )


@pytest.mark.parametrize(("count", "link", "white"), [(96, 0.6, 0), (240, 0.8, 1)])
def test_the_interval_holds_the_truth_in_red_and_white_noise_with_gaps(count, link, white):
    chance, held = np.random.default_rng(1), []
    for _ in range(800):
        kept = np.flatnonzero(chance.random(count) > 0.05)
        noise = red(chance, count, link, 1) + chance.normal(0, white, count)
        fit = red_noise.fit(kept, np.column_stack([np.ones(len(kept)), kept]), noise[kept])
        held.append(abs(fit.solution[1]) < fit.ci95(np.array([0, 1])))
    assert 0.93 <= np.mean(held) <= 0.97


def test_seasons_that_are_missing_early_do_not_tilt_the_rate():
    levels = months(20)
    trend = fit_trend(levels[(levels.index.year >= 1960) | (levels.index.month > 6)])
    assert trend.relative.rate == pytest.approx(3, abs=0.01)
    assert trend.seasonal_cycle[[3, 9]].tolist() == pytest.approx([0.08, -0.08], abs=0.001)
    assert trend.project(2000).level == pytest.approx(0.003 * 50.5, abs=0.001)


def test_acceleration_is_given_only_where_the_record_can_carry_it():
    assert fit_trend(months(30, acceleration=0.1, noise=0.02)).acceleration is None
    found = fit_trend(months(70, acceleration=0.1, noise=0.02)).acceleration
    assert abs(found.rate - 0.1) < found.ci95 < 0.03


def test_a_short_record_is_told_so():
    with pytest.raises(InputError, match="too short"):
        fit_trend(months(4))
    assert "not the long term" in fit_trend(months(10, noise=0.02)).notes[0]


def test_return_levels_and_flood_days_follow_a_known_tail_up_with_the_sea():
    days, scale = 40 * 365, 0.1
    times = pd.date_range("1980-01-01", periods=24 * days, freq="h", tz="UTC")
    level = 0.005 * (decimal_years(times) - 1980)
    storms = np.random.default_rng(0).exponential(scale, days)
    level += np.outer(storms, np.exp(-((np.arange(24) - 12) ** 2) / 2)).ravel()
    levels = pd.DataFrame({"level": level}, times)
    trend = fit_trend(levels)
    for year in (2019, 2040):
        mean = 0.005 * (year + 0.5 - 1980)
        table = return_levels(levels, trend, year)
        truth = mean + scale * np.log(365.25 * table.index.to_numpy())
        assert ((table.lower < truth) & (truth < table.upper)).all()
        assert table.level[1] == pytest.approx(truth[0], abs=0.03)
        assert flood_days(levels, trend, year, 0.6)[0] == pytest.approx(365.25 * np.exp((mean - 0.6) / scale), rel=0.15)


def test_the_command_adds_the_lands_motion_and_draws(tmp_path):
    months(40, noise=0.03).rename("level").rename_axis("time").to_csv(tmp_path / "levels.csv")
    options = "--json", "--land-rate", -1.5, 0.5, "--year", 2030, "--plot", tmp_path / "trend.png"
    result = json.loads(run("marigraph", "trend", tmp_path / "levels.csv", *options).stdout)
    relative, absolute = result["relative"], result["absolute"]
    assert abs(relative["rate"] - 3) < relative["ci95"]
    assert absolute["rate"] == pytest.approx(relative["rate"] - 1.5, abs=0.001)
    assert absolute["ci95"] == pytest.approx(np.hypot(relative["ci95"], 0.98), abs=0.001)
    assert result["extrapolation"]["ci95"] > result["now"]["ci95"]
    assert (tmp_path / "trend.png").stat().st_size > 20_000


def test_a_station_in_the_store_has_the_trend_of_its_file(tmp_path):
    months(12, noise=0.03).round(3).rename("level").rename_axis("time").to_csv(tmp_path / "levels.csv")
    (config := tmp_path / "host.toml").write_text('data_dir = "host"')
    assert run("marigraph", "import", "quay", tmp_path / "levels.csv", "-c", config).returncode == 0
    from_file, from_store = (
        json.loads(run("marigraph", "trend", *source, "--json").stdout)["relative"]
        for source in ([tmp_path / "levels.csv"], ["--station", "quay", "-c", config])
    )
    assert from_store == pytest.approx(from_file, abs=0.01)
