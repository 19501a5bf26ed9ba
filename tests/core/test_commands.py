import subprocess
import sys
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import click
import pytest
from click.testing import CliRunner

from marigraph_core.commands import MOMENT, Commands, with_option_names
from marigraph_core.errors import InputError


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("2027", "2027-01-01", "2028-01-01"),
        ("2027-12", "2027-12-01", "2028-01-01"),
        (" 2028-02-28 ", "2028-02-28", "2028-02-29"),
        ("20270601", "2027-06-01", "2027-06-02"),
        ("2027/6/1", "2027-06-01", "2027-06-02"),
        ("2027-06-01 9:05", "2027-06-01T09:05", None),
        ("2027-06-01t12:00:30.5z", "2027-06-01T12:00:30.5", None),
        ("20270601T0000+0200", "2027-05-31T22:00", None),
    ],
)
def test_a_moment_spans_all_that_it_names(text, start, end):
    moment = MOMENT.read("--at", text)
    assert moment.start() == datetime.fromisoformat(start).replace(tzinfo=UTC)
    assert moment.end() == datetime.fromisoformat(end or start).replace(tzinfo=UTC)


def test_a_day_in_a_zone_whose_clocks_skip_its_midnight_is_23_hours():
    day, zone = MOMENT.read("--at", "2018-11-04"), ZoneInfo("America/Sao_Paulo")
    assert (f"{day.start(zone):%d %H}", f"{day.end(zone):%d %H}") == ("04 03", "05 02")
    assert MOMENT.read("--at", "2018-11-04T00:00Z").start(zone).hour == 0


@pytest.mark.parametrize(
    "text", ["", "01/02/2027", "2027-02-30", "2027-06-01+02:00", "2027-06 12:00", "1699-12-31", "9999-12-31", "202706"]
)
def test_what_is_no_moment_is_refused_with_an_example(text):
    with pytest.raises(InputError, match=r"--at cannot be .* like 2027-06-01"):
        MOMENT.read("--at", text)


REFUSED = {
    "marigraph_gauge.cli": [
        ("replay in.csv --sensor-height 5 -o ./in.csv", "files to read"),
        ("init --idsl in.csv -o in.csv --force", "files to read"),
        ("simulate sim --fast --sea in.csv --truth in.csv", "files to read"),
        ("simulate sim --duration 1m --truth a.csv --past 1d a.csv", "its own name"),
        ("simulate sim --duration 1m --past 1d nowhere/a.csv", "folder does not exist"),
        ("calibrate -c in.csv --moved --height inf", "--height cannot be inf"),
    ],
    "marigraph.cli": [
        ("clean in.csv -o in.csv", "files to read"),
        ("trend in.csv -o ./in.csv", "files to read"),
        ("predict in.csv -o in.csv", "files to read"),
        ("land-motion in.csv -o in.csv", "files to read"),
        ("tides in.csv --surge a.csv --skew-surge a.csv", "its own name"),
        ("tides in.csv --surge nowhere/a.csv", "folder does not exist"),
        ("convert in.csv -o out.xlsx", r"\.csv or \.nc"),
        ("convert in.csv --latitude nan", "--latitude cannot be nan"),
        ("clean in.csv --bed-level inf", "--bed-level cannot be inf"),
        ("trend in.csv --land-rate 1 nan", "--land-rate cannot be nan"),
        ("trend in.csv --column level_filtered", "lacks real water"),
    ],
}


@pytest.mark.parametrize(("cli", "line", "cure"), [(cli, *case) for cli, cases in REFUSED.items() for case in cases])
def test_any_command_refuses_options_that_would_cost_a_file_or_spoil_a_result(tmp_path, monkeypatch, cli, line, cure):
    monkeypatch.chdir(tmp_path)
    (source := tmp_path / "in.csv").write_text(text := "time,level\n2024-01-01T00:00Z,1\n2024-01-01T00:01Z,1\n")
    with pytest.raises(InputError, match=cure):
        CliRunner().invoke(Commands(cli, "", ""), line.split(), catch_exceptions=False)
    assert (list(tmp_path.iterdir()), source.read_text()) == ([source], text)


def test_a_librarys_argument_is_shown_as_the_commands_option():
    command = click.Command("x", params=[click.Option(["--date-order"]), click.Option(["-j", "--jobs", "workers"])])
    with click.Context(command):
        text = with_option_names("give `date_order`, `jobs=1` or `other`")
    assert text == "give --date-order, --jobs 1 or `other`"


SLOW_COMMAND = """
import signal, pathlib, click
from marigraph_core.files import whole_file

@click.command()
def command():
    with whole_file(pathlib.Path("out/levels.csv")):
        signal.raise_signal(signal.SIGTERM)
"""


def test_a_terminated_command_leaves_no_partial_file(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "program").mkdir()
    (tmp_path / "program/import_.py").write_text(SLOW_COMMAND)
    script = "from marigraph_core.commands import Commands; Commands('program', '', '').run()"
    done = subprocess.run([sys.executable, "-c", script, "import"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.strip(), list((tmp_path / "out").iterdir())) == (143, "Interrupted.", [])
