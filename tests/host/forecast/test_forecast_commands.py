import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import marigraph
from forecast_support import open_meteo_answer, station, true_tide, weather_server
from marigraph.cli import backtest, forecast
from marigraph.forecast import hourly_history
from marigraph.formats import write
from marigraph_core.commands import Commands
from marigraph_core.errors import InputError

LONG = station(45).round(3)
PAST = LONG.iloc[:-72]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(PAST, tmp_path / "levels.csv")
    write(LONG.drop(columns="level"), tmp_path / "weather.csv")


def call(module, words):
    line = [module.__name__.rpartition(".")[2], *words.split(), "--latitude=40"]
    return CliRunner().invoke(Commands("marigraph.cli", "", ""), line, catch_exceptions=False)


def test_forecast_gives_every_result(tmp_path):
    printed = call(forecast, "levels.csv --above 9 --below 2 --plot out.png").stdout
    assert printed.count("high") in (5, 6)
    assert "above 9 m within 72 hours: under 1%" in printed
    assert "below 2 m within 72 hours: over 99%" in printed
    assert (tmp_path / "out.png").stat().st_size > 10_000


def test_a_saved_model_gives_the_levels_that_were_written():
    call(forecast, "levels.csv -o out.csv --save model.npz")
    again = json.loads(call(forecast, "levels.csv --load model.npz --json").stdout)
    assert [hour["level"] for hour in again["hours"]] == pytest.approx(pd.read_csv("out.csv").level, abs=0.001)


def test_a_saved_model_that_has_seen_the_future_is_not_used_for_the_past():
    call(forecast, "levels.csv --save model.npz")
    earlier = "levels.csv --issued 2020-01-10T12:00 --json"
    assert call(forecast, earlier + " --load model.npz").stdout == call(forecast, earlier).stdout


def test_a_file_of_weather_gives_what_a_server_does():
    from_file = call(forecast, "levels.csv --weather-forecast weather.csv --json").stdout
    assert json.loads(from_file)["weather_hours"] == 72
    with weather_server(open_meteo_answer(LONG)) as (url, _):
        assert call(forecast, f"levels.csv --open-meteo-url {url} --longitude 28 --json").stdout == from_file


def test_a_failed_weather_service_costs_no_forecast():
    with weather_server(b"", 503) as (url, _):
        failed = call(forecast, f"levels.csv --open-meteo-url {url} --longitude 28 --json")
    assert "does without it" in failed.stderr
    assert json.loads(failed.stdout)["weather_hours"] == 0


def test_backtest_forecasts_from_every_hour_after_the_day_even_a_rejected_one(tmp_path):
    levels = PAST.assign(flag=1)
    levels.loc["2020-02-10 05:00", ["level", "flag"]] = 9.0, 4
    write(levels.drop(levels["2020-02-10 09:00":"2020-02-10 10:00"].index), tmp_path / "levels.csv")
    printed = call(backtest, "levels.csv --train-end 2020-02-08 --leads 1,72 -o out.csv --plot out.png").stdout
    assert printed.count("tide only") == 2
    table = pd.read_csv("out.csv")
    assert list(table) == ["issued", "lead_h", "level", "lower", "upper"]
    assert (table.issued.iloc[0], table.issued.iloc[-1]) == ("2020-02-09T00:00:00Z", "2020-02-11T23:00:00Z")
    assert (len(table), table.level.max() < 3.5, table.notna().all(axis=None)) == (2 * 70, True, True)


def test_the_command_scores_fine_levels_as_python_does(tmp_path):
    times = pd.date_range("2020-01-01", "2020-01-06", freq="6min", tz="UTC", name="time")
    levels = pd.DataFrame({"level": true_tide(times) + np.random.default_rng(0).normal(0, 0.01, len(times))}, times)
    write(levels.round(3), tmp_path / "fine.csv")
    call(backtest, "fine.csv --train-end 2020-01-04 --leads 1 -o out.csv")
    history = hourly_history(marigraph.read("fine.csv"))
    in_python = marigraph.backtest(marigraph.forecaster("default", 40), history, "2020-01-04", [1])
    assert pd.read_csv("out.csv").level.tolist() == pytest.approx(in_python.level.tolist(), abs=1e-4)


def test_ten_minute_values_can_be_written():
    call(forecast, "levels.csv --every 10min -o out.csv")
    assert len(pd.read_csv("out.csv")) == 433


@pytest.mark.parametrize("module", [forecast, backtest])
def test_a_neighbour_that_is_not_used_is_explained(module, tmp_path):
    write(PAST, tmp_path / "north.csv")
    assert "north was not used: it shares fewer than 60 days" in call(module, "levels.csv --neighbour north.csv").stderr


def test_a_neighbour_can_be_a_folder(tmp_path):
    (tmp_path / "north").mkdir()
    write(PAST.iloc[:500], tmp_path / "north/first.csv")
    write(PAST.iloc[500:], tmp_path / "north/second.csv")
    assert "The neighbour north was not used" in call(forecast, "levels.csv --neighbour north").stderr


def test_a_perfect_weather_forecast_is_labelled():
    assert (
        "with a perfect weather forecast"
        in call(backtest, "levels.csv --train-end 2020-02-08 --perfect-weather").stdout
    )


@pytest.mark.parametrize(
    ("module", "words", "told"),
    [
        (backtest, "--leads 0,73", "from 1 to 72"),
        (backtest, "--leads soon", "whole hours"),
        (backtest, "--train-end 01/02/2020", "write it like"),
        (backtest, "--train-end 2019-01-01", "end the training later"),
        (backtest, "--train-end 2021-01-01", "end the training earlier"),
        (backtest, "-o levels.csv", "one of the files to read"),
        (forecast, "--issued 2019-01-01", "later --issued"),
        (forecast, "--issued 2020-01-01T05:00", "13 hours"),
        (forecast, "--issued 2020-03-01 --weather-forecast weather.csv", "give a newer one"),
        (forecast, "--load weather.csv", "not a saved forecaster"),
        (forecast, "--above nan", "--above cannot be nan"),
    ],
)
def test_bad_input_is_one_sentence(module, words, told):
    with pytest.raises(InputError, match=told):
        call(module, f"levels.csv {words}")


@pytest.mark.parametrize(
    "options", ["", "--weather-forecast weather.csv", "--weather-forecast weather.csv --timezone GMT-4"]
)
def test_local_moves_the_printed_times(options):
    printed = (call(forecast, f"levels.csv --local {zone} {options}").stdout for zone in ("UTC", "+10:00"))
    utc, local = (text.splitlines()[2] for text in printed)
    assert pd.Timestamp(local[4:20]) - pd.Timestamp(utc[4:20]) == pd.Timedelta(hours=10)


def test_the_default_forecast_loads_no_deep_or_plotting_library():
    script = (
        "import sys; from marigraph.cli.forecast import command;"
        "command(['levels.csv', '--latitude=40'], standalone_mode=False);"
        "sys.exit(', '.join({'torch', 'sklearn', 'matplotlib'} & set(sys.modules)) or None)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
