import json

import numpy as np
import pandas as pd
import pytest

from support import run
from trends_support import monthly_levels, sea_levels


def trend_json(*arguments):
    done = run("marigraph", "trend", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def monthly(tmp_path_factory):
    path = tmp_path_factory.mktemp("trend") / "monthly.csv"
    monthly_levels(40, noise_m=0.03).round(3).to_csv(path)
    return path


@pytest.fixture(scope="module")
def hourly_run(tmp_path_factory):
    """One run on hourly levels that writes everything. Returns its folder and what it printed."""
    folder = tmp_path_factory.mktemp("floods")
    sea_levels(6).round(3).to_csv(folder / "hourly.csv")
    files = ["--peaks", folder / "peaks.csv", "--plot", folder / "trend.png"]
    done = run("marigraph", "trend", folder / "hourly.csv", "--datum-step", "2003-01-01", "--threshold", 3.17, *files)
    assert done.returncode == 0, done.stderr
    return folder, done.stdout


def test_the_lands_motion_is_added(monthly):
    result = trend_json(monthly, "--land-rate", -1.5, 0.5)
    relative = result["relative"]
    expected = {"rate": relative["rate"] - 1.5, "ci95": np.hypot(relative["ci95"], 0.98)}
    assert result["absolute"] == pytest.approx(expected, abs=0.001)


def test_a_station_in_the_store_has_the_trend_of_its_file_in_a_period(monthly, tmp_path):
    config = tmp_path / "host.toml"
    config.write_text('data_dir = "host"')
    assert run("marigraph", "import", "quay", monthly, "-c", config).returncode == 0
    period = ["--since", "1960-01-01", "--until", "1975-01-01"]
    from_store = trend_json("--station", "quay", "-c", config, *period)
    assert from_store["means"] == 15 * 12
    assert from_store["relative"] == pytest.approx(trend_json(monthly, *period)["relative"], abs=0.01)


@pytest.mark.parametrize("row", ["Relative, with no step", "Relative, by NOAA's AR(1)", "peaks over 3.17 m"])
def test_the_tables_show(hourly_run, row):
    assert row in hourly_run[1]


def test_every_peak_is_written(hourly_run):
    folder, printed = hourly_run
    peaks = pd.read_csv(folder / "peaks.csv", comment="#")
    assert f"highest of {len(peaks)} peaks" in printed
    assert peaks["level_now"].min() > 3.17


def test_the_plot_is_drawn(hourly_run):
    assert (hourly_run[0] / "trend.png").stat().st_size > 20_000


def test_monthly_means_have_no_peaks_to_write(monthly, tmp_path):
    done = run("marigraph", "trend", monthly, "--peaks", tmp_path / "peaks.csv")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "hourly" in done.stderr
