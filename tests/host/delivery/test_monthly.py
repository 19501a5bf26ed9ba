"""`marigraph monthly`. Its files are read back by the readers that were written for the centres' own files."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray

import marigraph
from marigraph.delivery.monthly.month import Month
from marigraph.store import corrections, history
from marigraph_core.errors import InputError
from marigraph_core.protocol.entries import HistoryEntry, SettingsEntry, Setup
from service_support import EPOCH, Host, at, record
from store_support import NO_FORECASTS, run_command, seconds, stormy_levels

DAY = 86_400
FEBRUARY = Month(2026, 2).since
SETTINGS = NO_FORECASTS + "[stations.quay]\nuhslc_number = 105\n"
PLACE = {"latitude": -19.68, "longitude": 63.4217, "datum": "Chart datum"}
# The days of February with no levels. The daily filter needs the hours around a day, but can do with the day's own.
MISSING_DAYS = {"seven": 7, "eight": 8, "fifteen": 15, "sixteen": 16}


def load(host, name, table, **attrs):
    table.attrs = PLACE | attrs
    history.load(host.db, name, table)


@pytest.fixture(scope="module")
def delivered(tmp_path_factory):
    """February's delivery from a host with a station of each kind."""
    folder = tmp_path_factory.mktemp("monthly")
    with Host(folder, SETTINGS) as host:
        load(host, "quay", stormy_levels(Month(2025, 1).since, EPOCH + 2 * DAY, 900))
        summary = "Levelled <BM 12>."
        levelling = {"time": at(FEBRUARY + DAY), "category": "levelling", "bench_marks": {"BM 12": 3.215}}
        host.batch([HistoryEntry(run=7, seq=1, summary=summary, **levelling)])
        corrections.add(host.db, 1, "reject", FEBRUARY + 9 * DAY, FEBRUARY + 9 * DAY + 7 * 3600, note="A boat")
        for name, days in MISSING_DAYS.items():
            table = stormy_levels(FEBRUARY - DAY, EPOCH + DAY, 3600)
            load(host, name, table.drop(table.index[24 * 5 : 24 * (5 + days)]), latitude=50)
        slipped = stormy_levels(FEBRUARY - 120 * DAY, EPOCH, 3600, seed=5)
        slipped.loc[at(FEBRUARY + 10 * DAY) :, "level"] += 0.5
        load(host, "slipped", slipped, latitude=10)
        load(host, "nowhere", stormy_levels(FEBRUARY, FEBRUARY + DAY, 3600), longitude=None)
        load(host, "archive", stormy_levels(FEBRUARY - 50 * DAY, FEBRUARY - 49 * DAY, 3600))
        result = run_command(host, f"monthly --month 2026-02 -o {folder}/out")
        yield host, folder / "out", result


def summary_row(result, name):
    return next(line.split() for line in result.stdout.splitlines() if line.startswith(name))


def test_the_uhslc_file_gives_back_the_stored_hours(delivered):
    host, folder, _ = delivered
    found = marigraph.read(folder / "uhslc/quay/th1052602.dat")["level"]
    expected = host.store.hourly("quay", FEBRUARY, EPOCH)["level"]
    assert (seconds(found.index), found.isna().sum()) == (seconds(expected.index), 7)
    np.testing.assert_allclose(found, expected, atol=0.000501)


def test_the_uhslc_file_has_that_centres_header(delivered):
    lines = (delivered[1] / "uhslc/quay/th1052602.dat").read_text().splitlines()
    assert lines[0] == "105QuaFSLACU  LAT=19 40.8S LONG=063 25.3E TMZONE=GMT    REF=00000 60 FEB 26 M 28"


def test_every_line_of_the_uhslc_file_has_80_columns(delivered):
    lines = (delivered[1] / "uhslc/quay/th1052602.dat").read_text().splitlines()
    assert {len(line) for line in lines} == {80}


def test_the_copernicus_file_gives_back_the_stored_levels(delivered):
    host, folder, _ = delivered
    found = marigraph.read(folder / "copernicus/GL_TS_TG_quay_202602.nc")
    expected = pd.concat(host.store.export("quay", FEBRUARY, EPOCH))
    assert seconds(found.index) == seconds(expected.index)
    assert (found.attrs["datum"], found.attrs["latitude"]) == ("Chart datum", pytest.approx(-19.68))
    np.testing.assert_allclose(found["level"], expected["level"], atol=1e-4)


def test_the_psmsl_file_gives_back_the_monthly_means(delivered):
    host, folder, _ = delivered
    found = marigraph.read(folder / "psmsl/quay_monthly.txt")
    expected = marigraph.monthly_means(pd.concat(host.store.export("quay"))).iloc[:14]
    assert found["missing_days"].tolist() == expected["missing_days"].tolist()
    np.testing.assert_allclose(found["level"], expected["level"], atol=0.001)


def test_the_psmsl_gets_the_mean_of_each_year_that_has_ended(delivered):
    host, folder, _ = delivered
    expected = host.store.hourly("quay", until=Month(2026, 1).since)["level"].mean()
    year, millimetres, incomplete, _ = (folder / "psmsl/quay_annual.txt").read_text().split(";")
    assert (int(year), incomplete) == (2025, "N")
    assert int(millimetres) == pytest.approx(1000 * expected, abs=1.5)


def test_the_psmsl_is_told_the_depth_of_the_datum_below_the_bench_mark(delivered):
    assert "The datum is 3.2150 m below BM 12" in (delivered[1] / "psmsl/quay_notes.txt").read_text()


@pytest.mark.parametrize(("name", "has_mean"), [("fifteen", True), ("sixteen", False)])
def test_the_psmsl_gets_a_mean_with_at_most_15_missing_days(delivered, name, has_mean):
    _, millimetres, days, _ = (delivered[1] / f"psmsl/{name}_monthly.txt").read_text().splitlines()[-1].split(";")
    assert (int(millimetres) != -99999, int(days)) == (has_mean, MISSING_DAYS[name])


@pytest.mark.parametrize(("name", "is_warned"), [("seven", False), ("eight", True)])
def test_a_month_with_more_than_7_missing_days_has_a_warning_for_the_uhslc(delivered, name, is_warned):
    assert (f"{name}: {MISSING_DAYS[name]} days are missing, so the UHSLC will" in delivered[2].stderr) == is_warned


def test_the_summary_gives_the_share_of_the_month_that_has_levels(delivered):
    assert float(summary_row(delivered[2], "seven")[1]) == 75


@pytest.mark.parametrize(
    "text",
    [
        r"2026-02-10T00:00:00Z</td><td>7 h</td><td>rejected \(operator\)",
        "1: the levels are rejected from 2026-02-10T00:00:00Z until 2026-02-10T07:00:00Z. A boat",
        "Levelled &lt;BM 12&gt;",
        r"Levels are 0\.[45]\d\d m too high, from 2026-02-1[01]",
        "The position of nowhere is not known",
    ],
)
def test_the_report_tells_what_happened(delivered, text):
    assert re.search(text, (delivered[1] / "report.html").read_text())


def test_a_station_that_has_only_earlier_history_is_left_out(delivered):
    assert "archive" not in delivered[2].stdout


@pytest.fixture
def host(tmp_path):
    with Host(tmp_path, SETTINGS) as running:
        yield running.status(latitude=44, longitude=28)


def deliver_march(host):
    return run_command(host, f"monthly --month 2026-03 -o {host.config.parent}/out")


def test_flags_become_those_of_copernicus(host, tmp_path):
    minutes = [
        {},
        {"flag": 2},
        {"flag": 3, "reason": "flat"},
        {"flag": 3, "reason": "step"},
        {"flag": 4, "level": None},
        {"flag": 9, "level": None},
    ]
    deliver_march(host.batch(record(seq, **minutes[seq // 12]) for seq in range(72)))
    flags = xarray.load_dataset(tmp_path / "out/copernicus/GL_TS_TG_quay_202603.nc")["SLEV_QC"]
    assert flags.to_numpy().ravel().tolist() == [1, 0, 2, 3, 4, 9]


@pytest.mark.parametrize("second_hour", [{"flag": 3, "reason": "maintenance"}, {"run": 8}])
def test_an_hour_of_maintenance_or_simulation_does_not_reach_the_uhslc(host, tmp_path, second_hour):
    host.status(run=8, simulated=True).batch(map(record, range(360, 1080)))
    host.batch(record(seq, **second_hour) for seq in range(1080, 1800)).batch(map(record, range(1800, 2600)))
    deliver_march(host)
    levels = marigraph.read(tmp_path / "out/uhslc/quay/th1052603.dat")["level"].dropna()
    assert seconds(levels.index) == [EPOCH + 3600, EPOCH + 3 * 3600]


@pytest.mark.parametrize("level", [9.999, 176.543, -12.345])
def test_a_level_that_does_not_fit_the_uhslcs_columns_still_comes_back(host, tmp_path, level):
    history.load(host.db, "quay", stormy_levels(EPOCH, EPOCH + DAY, 3600).assign(level=level))
    deliver_march(host)
    found = marigraph.read(tmp_path / "out/uhslc/quay/th1052603.dat")["level"]
    assert found.iloc[0] == pytest.approx(level, abs=0.00101)


def test_a_month_on_two_datums_gets_no_files(host, tmp_path):
    for seq, datum in ((0, "CD"), (100, "MSL")):
        host.batch([SettingsEntry(run=7, seq=seq, time=at(EPOCH + 5 * seq), setup=Setup(sensor_height=5, datum=datum))])
        host.batch(map(record, range(seq + 1, seq + 100)))
    assert "The datum changes within the month" in deliver_march(host).stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["report.html"]


def test_a_gauge_that_was_silent_all_month_is_in_the_report(host):
    result = deliver_march(host.level(record(1, start=EPOCH - DAY)))
    assert float(summary_row(result, "quay")[1]) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--month March", "write --month like 2026-03"),
        ("--month 2999-01", "has not ended yet"),
        ("--month 2020-01", "No station has records"),
        ("pier --month 2026-03", "no station 'pier'"),
    ],
)
def test_a_mistake_is_refused_with_nothing_written(host, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        run_command(host.level(record(1)), f"monthly {options} -o {tmp_path}/out")
    assert not (tmp_path / "out").exists()
