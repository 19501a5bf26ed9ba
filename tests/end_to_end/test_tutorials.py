"""Each tutorial works as it is printed, and reaches the result that it promises."""

import json
import tomllib

import pytest

from tutorial_support import Reader, missing_lines


@pytest.fixture
def reader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Reader(tmp_path) as reader:
        yield reader


def test_the_technician_finds_the_sensors_true_height(reader):
    reader.follow("technician")
    settings = tomllib.loads((reader.folder / "gauge.toml").read_text())
    assert settings["sensor_height"] == pytest.approx(5.07, abs=0.01)


def test_the_operator_handles_a_tsunami_alert(reader):
    reader.follow("operator")
    host = reader.services[0]
    assert "EXERCISE: TSUNAMI ALERT at mangalia" in host.output()


def test_the_scientist_finds_the_true_tide(reader):
    reader.follow("scientist")
    m2 = json.loads((reader.folder / "tide.json").read_text())["constituents"][0]
    assert (m2["name"], m2["amplitude"], m2["phase"]) == ("M2", pytest.approx(0.8, abs=0.01), pytest.approx(120, abs=1))


@pytest.mark.parametrize(
    ("shown", "is_found"),
    [("Wrote 12 rows to a.csv.", True), ("Wrote ... a.csv.", True), ("Wrote 12 levels to a.csv.", False)],
)
def test_only_numbers_may_differ_from_the_page(shown, is_found):
    assert (missing_lines([shown], "Wrote 1,440  rows to a.csv.") == []) == is_found
