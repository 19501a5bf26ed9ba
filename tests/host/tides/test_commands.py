import json
import re

import pandas as pd
import pytest
from click.testing import CliRunner

from marigraph.cli import predict, tides
from marigraph.formats import read, write
from marigraph.tides import load_tide, surges
from marigraph_core.commands import Commands
from marigraph_core.errors import InputError
from support import run
from tides_support import LATITUDE, sea, times, weather


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tides")
    levels = sea(times(200)) + weather(200 * 24, 1, 0.02)
    write(levels.round(3).to_frame(), folder / "levels.csv")
    outputs = "-o", "tide.json", "--plot", "fit.png", "--surge", "surge.csv", "--skew-surge", "skew.csv"
    done = run("marigraph", "tides", "levels.csv", "--latitude", LATITUDE, "--json", *outputs, cwd=folder)
    assert done.returncode == 0, done.stderr
    (folder / "printed.json").write_text(done.stdout)
    return folder


def call(module, *arguments):
    return CliRunner().invoke(module.command, list(map(str, arguments)), catch_exceptions=False).stdout


def test_tides_prints_the_largest_constituent_first(folder):
    result = json.loads((folder / "printed.json").read_text())
    first = result["constituents"][0]
    assert (first["name"], round(first["amplitude"], 2), round(first["phase"])) == ("M2", 1.0, 40)


def test_tides_prints_the_datums(folder):
    result = json.loads((folder / "printed.json").read_text())
    assert result["datums"]["MSL"] == pytest.approx(2, abs=0.01)
    assert result["observed_datums"]["datums"]["MHW"] == pytest.approx(result["datums"]["MHW"], abs=0.02)


def test_tides_writes_the_surge(folder):
    assert pd.read_csv(folder / "surge.csv").surge.std() == pytest.approx(0.022, abs=0.004)


def test_tides_writes_a_skew_surge_for_each_tide(folder):
    assert len(pd.read_csv(folder / "skew.csv")) == pytest.approx(200 * 24 / 12.42, abs=2)


def test_tides_draws_the_fit(folder):
    assert (folder / "fit.png").read_bytes().startswith(b"\x89PNG")


def test_the_printed_json_loads_as_the_saved_fit(folder):
    assert load_tide(folder / "printed.json").constants == load_tide(folder / "tide.json").constants


def test_tides_prints_a_table_by_default(folder):
    assert re.search(r"\nM2 +12.421 +(1.00|0.99)", call(tides, folder / "levels.csv", "--latitude", LATITUDE))


def test_tides_will_not_write_over_its_input(folder):
    with pytest.raises(InputError, match="another name"):
        line = ["tides", str(folder / "levels.csv"), "--latitude=44", "--surge", str(folder / "levels.csv")]
        CliRunner().invoke(Commands("marigraph.cli", "", ""), line, catch_exceptions=False)


def test_a_tide_table_follows_the_local_clock_through_its_change(folder, tmp_path):
    asked = folder / "tide.json", "--start", "2027-03-27", "--end", "2027-03-28", "--local", "Europe/Rome"
    waters = json.loads(call(predict, *asked, "--json"))["high_and_low_waters"]
    expected = load_tide(folder / "tide.json").high_and_low_waters("2027-03-26T23:00Z", "2027-03-28T22:00Z")
    assert [pd.Timestamp(row["time"]) for row in waters] == list(expected.index)
    assert (waters[0]["time"][-6:], waters[-1]["time"][-6:]) == ("+01:00", "+02:00")
    printed = call(predict, *asked, "--plot", tmp_path / "table.svg")
    assert f"Sun  {waters[-1]['time'][:16].replace('T', ' ')}" in printed
    assert (tmp_path / "table.svg").stat().st_size > 1000


def test_predicted_levels_above_a_datum_read_back(folder, tmp_path):
    call(
        predict,
        folder / "tide.json",
        "--start",
        "2027-01-01",
        "--every",
        "6min",
        "--datum",
        "lat",
        "-o",
        tmp_path / "p.csv",
    )
    table = read(tmp_path / "p.csv")
    lat = json.loads(call(predict, folder / "tide.json", "--datums", "--json"))["datums"]["LAT"]
    assert (len(table), table.attrs["datum"]) == (7 * 240, "LAT")
    assert (table.level + lat - sea(table.index)).abs().max() < 0.03


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ("--start 01/02/2027", "like 2027-06-01"),
        ("--start 2027-02-01 --end 2027-01-01", "must follow"),
        ("--local Mars/Olympus", "Europe/Rome"),
        ("--every 6", "6min"),
        ("--every 1s --days 365", "-o FILE"),
        ("--datum NAVD88", "one of HAT"),
    ],
)
def test_predict_names_the_cure_for_a_bad_option(folder, options, cure):
    with pytest.raises(InputError, match=cure):
        call(predict, folder / "tide.json", *options.split())


@pytest.fixture(scope="module")
def stepped(folder):
    levels = read(folder / "levels.csv")
    write((levels - 0.6 * (levels.index < levels.index[1500])[:, None]).round(3), folder / "stepped.csv")
    return folder / "stepped.csv"


@pytest.fixture(scope="module")
def stepped_fit(folder, stepped):
    return json.loads(call(tides, stepped, "--latitude", LATITUDE, "--json", "--surge", folder / "stepped-surge.csv"))


def test_a_change_of_datum_does_not_pass_for_a_long_tide(folder, stepped_fit):
    expected = json.loads((folder / "printed.json").read_text())["datums"]
    assert stepped_fit["datums"] == pytest.approx(expected, abs=0.04)


def test_the_saved_fit_tells_of_a_change_of_datum(stepped_fit):
    assert re.match(r"The level steps by \+0\.(59|60|61) m", stepped_fit["notes"][0])


def test_observed_datums_rest_on_the_levels_after_a_change_of_datum(stepped, stepped_fit):
    assert pd.Timestamp(stepped_fit["observed_datums"]["start"]) > read(stepped).index[1500]


def test_no_measured_level_is_moved_for_a_change_of_datum(folder, stepped, stepped_fit):
    assert pd.read_csv(folder / "stepped-surge.csv").level.tolist() == read(stepped).level.tolist()


def test_a_step_on_a_controlled_datum_counts_as_the_sea(stepped):
    fit = json.loads(call(tides, stepped, "--latitude", LATITUDE, "--json", "--controlled-datum"))
    assert fit["mean"] == pytest.approx(read(stepped).level.mean(), abs=0.03)


@pytest.mark.parametrize("function", [surges.surge, surges.skew_surges])
def test_surges_do_not_depend_on_where_a_long_record_is_cut(folder, monkeypatch, function):
    levels = read(folder / "levels.csv")
    levels.iloc[980:1040] = 2.0  # It is frozen across a cut.
    tide = load_tide(folder / "tide.json")
    whole = function(levels, tide)
    monkeypatch.setattr(surges, "CHUNK_ROWS", 1000)
    pd.testing.assert_frame_equal(function(levels, tide), whole, atol=1e-5)


def test_a_fit_is_not_saved_under_the_name_of_a_table(folder):
    with pytest.raises(InputError, match=r"in \.json"):
        load_tide(folder / "tide.json").save(folder / "tide.csv")
