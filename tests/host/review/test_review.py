"""Faults of known size are put into a made-up record, whose surges the neighbours share."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from marigraph.corrections import apply_corrections
from marigraph.formats import read, write
from marigraph.review import review_record
from marigraph_core.commands import Commands
from marigraph_core.errors import InputError

TIMES = pd.date_range("2021-01-01", "2022-07-01", freq="h", tz="UTC", name="time").as_unit("ns")
START = pd.Timestamp("2021-09-10 06:00Z")
END = pd.Timestamp("2021-11-20 18:00Z")
DURING = (TIMES >= START) & (TIMES < END)
AFTER = TIMES >= START


def red_noise(seed, sigma):
    noise = pd.Series(np.random.default_rng(seed).normal(size=len(TIMES))).ewm(span=48).mean().ewm(span=6).mean()
    return sigma * noise.to_numpy() / noise.std()


def station(seed):
    hours = np.arange(len(TIMES))
    tide = 1.5 * np.cos(2 * np.pi * hours / 12.4206012 + seed) + 0.5 * np.cos(2 * np.pi * hours / 12 + 2 * seed)
    tide += 0.2 * np.cos(2 * np.pi * hours / 23.9344696)
    return pd.Series(tide + red_noise(0, 0.12) + red_noise(seed, 0.03), TIMES, name="level")


LEVELS = station(1)
CALM = LEVELS - red_noise(0, 0.1)
NEIGHBOURS = {"North": station(2), "South": station(3)}


def moved(levels, seconds):
    late = levels.set_axis(levels.index + pd.to_timedelta(seconds, "s")).sort_index(kind="stable")
    return late[~late.index.duplicated()]


def only_finding(levels, latitude=50, **others):
    (finding,) = review_record(levels, latitude, **others).findings
    return finding


@pytest.mark.parametrize("neighbours", [{}, NEIGHBOURS], ids=["alone", "with neighbours"])
def test_a_sound_record_has_no_findings(neighbours):
    assert review_record(LEVELS, 50, neighbours=neighbours).findings == []


@pytest.mark.parametrize("seconds", [3600, -1800, 36_000, 86_400])
def test_a_clock_error_is_found_with_its_size(seconds):
    finding = only_finding(moved(LEVELS, seconds * DURING))
    assert (finding.kind, finding.size, finding.confident) == ("clock", seconds, True)
    assert abs(finding.since - START).total_seconds() <= abs(seconds) + 3600


@pytest.mark.parametrize(("zone", "latitude", "winter_h"), [("Europe/London", 50, 0), ("Australia/Sydney", -34, 10)])
def test_summer_time_is_corrected_to_the_winters_time(zone, latitude, winter_h):
    offsets_s = (TIMES.tz_convert(zone).tz_localize(None) - TIMES.tz_localize(None)).total_seconds() - 3600 * winter_h
    recorded = moved(LEVELS, offsets_s)
    review = review_record(recorded, latitude)
    assert all("summer time" in finding.evidence for finding in review.findings)
    corrected = apply_corrections(recorded.to_frame(), review.corrections())["level"]
    assert np.isclose(corrected, LEVELS.reindex(corrected.index)).mean() > 0.999


@pytest.mark.parametrize("neighbours", [{}, NEIGHBOURS], ids=["alone", "with neighbours"])
def test_a_sudden_datum_shift_is_found_to_the_sample(neighbours):
    finding = only_finding(LEVELS - 0.2 * AFTER, neighbours=neighbours)
    assert (finding.kind, finding.since, finding.size) == ("datum", START, pytest.approx(-0.2, abs=0.02))


def test_neighbours_show_a_datum_shift_that_happened_in_a_gap():
    gap = (START - pd.Timedelta("2D") < TIMES) & ~AFTER
    finding = only_finding((LEVELS + 0.15 * AFTER)[~gap], neighbours=NEIGHBOURS)
    assert (finding.kind, finding.size) == ("datum", pytest.approx(0.15, abs=0.03))
    assert abs(finding.since - START) < pd.Timedelta("4D")


def test_a_jump_shows_a_shift_that_is_too_small_for_the_daily_means_alone():
    finding = only_finding(CALM + 0.08 * AFTER)
    assert (finding.kind, finding.since, finding.size) == ("datum", START, pytest.approx(0.08, abs=0.02))


def test_an_outage_dates_a_shift_at_a_station_with_no_neighbours():
    gap = (START - pd.Timedelta("2D") < TIMES) & ~AFTER
    finding = only_finding((CALM + 0.15 * AFTER)[~gap])
    assert (finding.kind, finding.since, finding.confident) == ("datum", START, False)


def test_a_shift_that_is_put_right_again_is_one_finding():
    finding = only_finding(LEVELS + 0.3 * DURING, neighbours=NEIGHBOURS)
    assert (finding.since, finding.until, finding.ongoing) == (START, END, False)


def test_a_neighbours_shift_is_not_blamed_on_the_station():
    finding = only_finding(LEVELS, neighbours=NEIGHBOURS | {"North": NEIGHBOURS["North"] + 0.4 * AFTER})
    assert (finding.kind, finding.corrections()) == ("reference", [])
    assert "North" in finding.evidence


def test_a_second_sensor_shows_a_drift_of_a_few_centimetres():
    drift = 0.04 * np.clip((TIMES - START) / pd.Timedelta("200D"), 0, 1).to_numpy()
    second = LEVELS + 2 + np.random.default_rng(5).normal(0, 0.005, len(TIMES))
    finding = only_finding(LEVELS + drift, second_sensor=second)
    assert (finding.kind, finding.size) == ("drift", pytest.approx(0.04, abs=0.005))


WEEK = (TIMES >= START) & (START + pd.Timedelta("7D") > TIMES)
FAULTS = {
    "stuck": (0.5, "stuck", True),
    "damped": (LEVELS / 2, "of the tide's range", False),
    "noisy": (LEVELS + np.random.default_rng(6).normal(0, 0.5, len(TIMES)), "typical hour", False),
}


@pytest.mark.parametrize(("wrong", "words", "confident"), FAULTS.values(), ids=FAULTS)
def test_a_long_fault_is_found_with_its_period(wrong, words, confident):
    finding = only_finding(LEVELS.mask(WEEK, wrong))
    assert (finding.kind, words in finding.evidence, finding.confident) == ("fault", True, confident)
    assert abs(finding.since - START) + abs(finding.until - TIMES[WEEK][-1]) < pd.Timedelta("12h")


def test_a_lake_is_not_at_fault_for_having_no_tide():
    assert review_record(pd.Series(red_noise(3, 0.1), TIMES)[:3000], 50).findings == []


def test_a_neighbour_with_other_weather_is_left_out():
    far = station(2) - red_noise(0, 0.12) + red_noise(9, 0.12)
    assert "Left out Far" in review_record(LEVELS, 50, neighbours={"Far": far}).notes[0]


@pytest.mark.parametrize(
    ("levels", "latitude", "cause"),
    [
        (LEVELS[:100], 50, "too few"),
        (LEVELS[:0], 50, "too few"),
        (LEVELS[::24], 50, "apart"),
        (LEVELS, None, "latitude"),
    ],
    ids=["short", "empty", "daily", "no latitude"],
)
def test_a_record_that_cannot_be_reviewed_is_refused(levels, latitude, cause):
    with pytest.raises(InputError, match=cause):
        review_record(levels, latitude)


def marigraph(line):
    return CliRunner().invoke(Commands("marigraph.cli", "", ""), line.split(), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    """A folder in which the command has reviewed a record with two faults."""
    folder = tmp_path_factory.mktemp("review")
    spoilt = moved(LEVELS + 0.25 * (TIMES.year == 2022), 3600 * DURING).round(4).to_frame()
    write(spoilt.assign(station="<b>Quay"), folder / "in.csv")
    write(NEIGHBOURS["North"], folder / "north.csv")
    options = f"--neighbour {folder}/north.csv -o {folder}/list.csv --report {folder}/review.html --json"
    (folder / "out.json").write_text(marigraph(f"review {folder}/in.csv --latitude 50 {options}"))
    return folder


def test_the_command_prints_its_findings_as_json(reviewed):
    findings = json.loads((reviewed / "out.json").read_text())["findings"]
    assert [(each["kind"], each["since"][:10], round(each["size"], 1)) for each in findings] == [
        ("clock", "2021-09-10", 3600),
        ("datum", "2022-01-01", pytest.approx(0.25, abs=0.06)),
    ]


def test_its_list_puts_the_record_right(reviewed):
    marigraph(f"convert {reviewed}/in.csv --corrections {reviewed}/list.csv -o {reviewed}/corrected.nc")
    assert (read(reviewed / "corrected.nc")["level"] - LEVELS).abs().max() < 0.02


def test_its_report_has_a_figure_for_each_finding(reviewed):
    page = (reviewed / "review.html").read_text()
    assert (page.count("<img"), "Review of &lt;b&gt;Quay" in page) == (3, True)


def test_it_does_not_write_over_a_list(reviewed):
    with pytest.raises(InputError, match="may have been edited"):
        marigraph(f"review {reviewed}/in.csv --latitude 50 -o {reviewed}/list.csv")


def test_five_real_years_at_dover_have_no_clock_or_datum_finding(data):
    dover, whitby = (read((data / "bodc" / name).glob("200[0-4]*.txt")) for name in ("dover", "whitby"))
    assert not [each for each in review_record(dover, neighbours=[whitby]).findings if each.confident]
