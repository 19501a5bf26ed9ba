"""`marigraph convert`, and through it the options and output that commands share."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from marigraph.cli._show import print_json, print_table
from marigraph.formats import read
from marigraph_core.commands import Commands
from marigraph_core.errors import InputError
from support import run


@pytest.fixture
def feet(tmp_path):
    times = pd.date_range("2024-03-13", periods=960, freq="6min")
    table = pd.DataFrame({"Date Time": times.strftime("%m/%d/%Y %H:%M"), "Water Level": 5.0})
    pd.concat([table, table.iloc[:1]]).to_csv(tmp_path / "feet.csv", index=False)
    return tmp_path / "feet.csv"


def test_one_sentence_asks_for_all_that_a_file_leaves_unsaid(tmp_path, feet):
    asked = run("marigraph", "convert", feet, "-o", tmp_path / "daily.nc")
    assert (asked.returncode, asked.stderr.count("\n"), list(tmp_path.iterdir())) == (1, 1, [feet])
    assert "give --unit (m, cm, mm, ft or in) and --timezone" in asked.stderr


def test_it_converts_a_file_once_it_has_the_answers(tmp_path, feet):
    out = tmp_path / "daily.nc"
    answers = ["--unit", "ft", "--timezone", "-10:00", "--datum", "MLLW"]
    done = run("marigraph", "convert", feet, *answers, "--mean", "daily", "-o", out, "--json", "--plot", f"{out}.png")
    summary = json.loads(done.stdout)
    assert (summary["start"], summary["rows"], summary["repeated"]) == ("2024-03-13T10:00:00Z", 960, 1)
    assert "1 row with a repeated time" in done.stderr
    assert (list(read(out)["level"].dropna()), read(out).attrs["datum"]) == ([1.524] * 3, "MLLW")
    assert (tmp_path / "daily.nc.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("option", "name", "cure"), [("--plot", "a.gif", ".png"), ("-o", "no/a.csv", "folder"), ("-o", "feet.csv", "name")]
)
def test_an_output_that_cannot_be_is_refused_before_the_work(tmp_path, feet, option, name, cure):
    done = run("marigraph", "convert", feet, option, tmp_path / name)
    assert done.returncode and cure in done.stderr and "--unit" not in done.stderr


def test_an_output_is_not_put_in_a_folder_that_is_read(tmp_path, feet):
    with pytest.raises(InputError, match="another folder"):
        line = ["convert", str(tmp_path), "-o", str(tmp_path / "all.csv")]
        CliRunner().invoke(Commands("marigraph.cli", "", ""), line, catch_exceptions=False)


def test_help_imports_nothing_heavy():
    script = "import sys, marigraph.cli.convert; print({'numpy', 'matplotlib', 'rich'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


def test_results_print_as_strict_json(capsys):
    print_json({"a": np.array([1.5, np.nan]), "b": pd.NaT, "c": np.int8(3), "d": pd.Timestamp(0, tz="UTC")})
    assert json.loads(capsys.readouterr().out) == {"a": [1.5, None], "b": None, "c": 3, "d": "1970-01-01T00:00:00Z"}


def test_results_print_as_aligned_text(capsys):
    print_table(["Name", "m"], [["M2", 10.5], ["\x1b[2J", -0.25], ["K1", np.nan]])
    assert capsys.readouterr().out == "Name       m\nM2    10.500\n [2J  -0.250\nK1\n"


def test_a_wide_character_takes_two_places_in_a_table(capsys):
    print_table(["Name", "m"], [["東京", 1], ["Sulina", 2]])
    assert capsys.readouterr().out == "Name    m\n東京    1\nSulina  2\n"


def test_the_station_and_its_position_pass_from_command_to_command_in_csv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text("time,level\n2024-01-01T00:00Z,1\n")
    for line in ("convert in.csv --station Quay --latitude 0 --longitude -5.5 -o a.csv", "clean a.csv -o b.csv"):
        CliRunner().invoke(Commands("marigraph.cli", "", ""), line.split(), catch_exceptions=False)
    assert read("b.csv").attrs.items() >= {"station": "Quay", "latitude": 0, "longitude": -5.5}.items()
