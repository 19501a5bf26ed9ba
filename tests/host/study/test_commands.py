import json
import tomllib

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from marigraph.corrections import Correction, write_corrections
from marigraph.forecast import backtest, forecaster, hourly_history
from marigraph.formats import read, write
from marigraph.study import Station, fill_gaps, load_recipe, read_stations, run_study
from marigraph_core.commands import Commands
from marigraph_core.errors import InputError
from study_support import hourly_station, monthly_station


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = hourly_station(601).round(3)
    write(table.drop(table.index[100:103]), tmp_path / "hours.csv")
    write(monthly_station().round(3), tmp_path / "months.csv")
    (tmp_path / "list.toml").write_text('[[station]]\nname = "Quay"\nfiles = ["month*.csv"]\n')
    (tmp_path / "later.toml").write_text("format = 2\nnew_setting = 1\n")


def marigraph(line):
    words = line.split()
    result = CliRunner().invoke(Commands("marigraph.cli", "", ""), words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in words else result.stdout


@pytest.mark.parametrize("method", ["vmd", "svmd", "mvmd"])
def test_decompose_finds_the_tide(method):
    parts = marigraph(f"decompose hours.csv --method {method} --json")["parts"]
    assert max(parts[:-1], key=lambda part: part["std"])["period_h"] == pytest.approx(12.4, abs=0.3)


@pytest.mark.parametrize("method", ["vmd", "svmd", "mvmd"])
def test_written_modes_add_up_to_the_level_with_its_gaps(method):
    parts = marigraph(f"decompose hours.csv --method {method} -o modes.csv --json")["parts"]
    table = pd.read_csv("modes.csv")
    total = table[[part["name"] for part in parts]].sum(axis=1, skipna=False)
    assert (len(table), table.level.isna().sum()) == (601, 3)
    np.testing.assert_allclose(total, table.level, atol=1e-5)


def test_filled_values_stand_beside_the_measured_ones():
    assert marigraph("series fill hours.csv -o filled.csv --json")["level"] == {"filled": 3, "missing": 0}
    counts = pd.read_csv("filled.csv").filter(like="_filled").notna().sum()
    assert counts.tolist() == [601] * read("hours.csv").shape[1]


@pytest.mark.parametrize("name", ["filled.csv", "filled.nc"])
def test_filled_values_are_never_read_as_measured_ones(name):
    marigraph(f"series fill hours.csv -o {name}")
    measured = read("hours.csv")
    pd.testing.assert_frame_equal(read(name)[measured.columns].dropna(how="all"), measured)


def test_a_backtest_refuses_a_filled_table():
    filled = fill_gaps(read("hours.csv").asfreq("h"))
    with pytest.raises(InputError, match="as measured"):
        backtest(forecaster("default", 40), hourly_history(filled), filled.index[300])


def test_a_causal_study_refuses_a_filled_table():
    filled = fill_gaps(read("hours.csv").asfreq("h"))
    with pytest.raises(InputError, match="as measured"):
        run_study(load_recipe("mvmd-cnn-bilstm"), [Station("Quay", filled, 40)])


@pytest.mark.parametrize("line", ["decompose", "series fit mlr", "series fill"])
def test_outputs_keep_the_datum(line):
    table = hourly_station(601)
    table.attrs["datum"] = "chart"
    write(table, "chart.csv")
    marigraph(f"{line} chart.csv -o out.csv")
    assert set(pd.read_csv("out.csv").datum) == {"chart"}


def test_filling_keeps_the_flags():
    flags = [1] * 600 + [3]
    write(hourly_station(601).assign(flag=flags), "flagged.csv")
    marigraph("series fill flagged.csv -o out.csv")
    assert pd.read_csv("out.csv").flag.tolist() == flags


def test_a_report_names_its_file_with_the_period_that_was_used(tmp_path):
    marigraph("study svmd-cnn-bilstm months.csv --set models=[mlr] --since 1992-01-01 --until 2008-01-01 -j 1")
    page = (tmp_path / "study.html").read_text()
    assert "Input: months.csv" in page
    assert "Record: 1992-01-16 to 2007-12-16" in page


def test_a_listed_station_has_corrections_of_its_own(tmp_path):
    write_corrections([Correction("shift", -np.inf, np.inf, 0.5)], tmp_path / "fixes.csv")
    with (tmp_path / "list.toml").open("a") as file:
        file.write('corrections = "fixes.csv"\n')
    np.testing.assert_allclose(read_stations("list.toml")[0].table.level, read("months.csv").level + 0.5)


def test_a_model_is_fitted_to_monthly_files_by_the_month():
    assert marigraph("series fit mlr months.csv --json") == marigraph("series fit mlr months.csv --step month --json")


def test_a_printed_recipe_holds_the_changes_that_were_given():
    printed = tomllib.loads(marigraph("study SVMD-CNN-BiLSTM --print-recipe --set lead=2 --land-rate -1.5"))
    assert (printed["format"], printed["lead"], printed["land_motion"]) == (1, 2, -1.5)


def test_monthly_levels_about_a_constant_are_stationary():
    assert marigraph("series adf months.csv --json")["stationary"]


def test_a_tide_is_best_told_by_its_last_two_values():
    assert marigraph("series lags hours.csv --count 2 --json")["chosen"] == [1, 2]


def test_the_level_correlates_with_its_last_value():
    assert marigraph("series correlate hours.csv --json")["level"]["level (t-1)"] > 0.8


def test_boruta_confirms_the_last_level():
    best = marigraph("series boruta hours.csv --inputs level,wind_gust --json")["features"][0]
    assert (best["feature"], best["verdict"]) == ("level (t-1)", "confirmed")


def test_written_forecasts_score_as_their_fit_did():
    linear = marigraph("series fit mlr hours.csv -o linear.csv --json")[0]
    assert marigraph("series score hours.csv linear.csv --json")[0]["rmse"] == pytest.approx(linear["rmse"], abs=1e-4)


def test_a_saved_network_can_be_tested_against_another_model():
    pytest.importorskip("torch")
    marigraph("series fit mlr hours.csv -o linear.csv")
    marigraph("series fit cnn-bilstm hours.csv --set network.epochs=1 --save network.npz")
    marigraph("series predict network.npz hours.csv -o network.csv")
    _, second = marigraph("series score hours.csv linear.csv network.csv --json")
    assert second["dm"] > 0 and second["p_value"] < 0.05


def test_a_copied_recipe_runs_on_a_list_of_stations(tmp_path):
    recipe = marigraph("study svmd-cnn-bilstm --print-recipe")
    (tmp_path / "mine.toml").write_text(recipe.replace('"cnn-bilstm", "mlp", "svr", "gradient-boosting"', '"mlr"'))
    result = marigraph("study mine.toml --stations list.toml --forecasts all.csv -j 1 --json")
    assert result["achievable_live"] and result["scores"][0]["model"] == "SVMD-MLR"
    table = pd.read_csv("all.csv")
    rmse = np.sqrt(np.mean((table["SVMD-MLR"] - table.observed) ** 2))
    assert rmse == pytest.approx(result["scores"][0]["rmse"], 1e-3)
    assert [path.name for path in tmp_path.glob("study*")] == ["study.html"]


def test_a_backtest_says_what_stood_in_for_a_hybrid():
    pytest.importorskip("torch")
    result = marigraph("backtest hours.csv --latitude 45 --model MVMD-CNN-BiLSTM --leads 1 --json")
    assert result["made_by"] == {"autoregression, until there is enough for MVMD-CNN-BiLSTM": 179}


def test_a_listed_station_has_weather_of_its_own(tmp_path):
    table = hourly_station(100).round(3)
    write(table[["level"]], "sea.csv")
    write(table[["pressure"]], "air.csv")
    (tmp_path / "list.toml").write_text('[[station]]\nname = "Quay"\nfiles = ["sea.csv"]\nweather = ["air.csv"]\n')
    np.testing.assert_allclose(read_stations("list.toml")[0].table.pressure, table.pressure)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("study hours.csv months.csv", "not a recipe"),
        ("study mvmd-cnn-bilstm", "either one station's files"),
        ("study mvmd-cnn-bilstm hours.csv -o report.csv", "end its name in .html"),
        ("study mvmd-cnn-bilstm hours.csv --forecasts all.xlsx", "end its name in .csv"),
        ("study later.toml months.csv", "format 2 is that of a later Marigraph"),
        ("study svmd-cnn-bilstm --stations later.toml", "format 2 is that of a later Marigraph"),
        ("study svmd-cnn-bilstm --stations list.toml --forecasts months.csv", "one of the files of Quay"),
        ("study svmd-cnn-bilstm --stations list.toml --weather hours.csv", "its own weather"),
        ("study svmd-cnn-bilstm --stations list.toml --corrections hours.csv", "its own corrections"),
        ("series score hours.csv months.csv", "share only"),
        ("decompose hours.csv --inputs humidity", "choose from level, pressure"),
        ("series fit svr hours.csv --save svr.npz", "Only the networks"),
    ],
)
def test_a_mistake_is_named(line, cause):
    with pytest.raises(InputError, match=cause):
        marigraph(line)
