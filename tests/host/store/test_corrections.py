"""Corrections, one at a time and from a list."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray

import marigraph as library
from marigraph.store import corrections, means, records
from marigraph.store.correcting import CorrectionRequest
from marigraph.store.database import FOREVER
from marigraph_core.acoustics import Air, sound_speed
from marigraph_core.errors import InputError
from marigraph_core.protocol.entries import CorrectionEntry, SettingsEntry, Setup
from service_support import EPOCH, at, record, tide
from store_support import exported, levels_at, seconds

HEADER = "action,since,until,add,note\n"
LINES = {
    "time": "time,2026-02-28T06:00Z,2026-02-28T09:00Z,-3600,Summer time\n",
    "shift": "shift,2026-02-28T08:00Z,2026-02-28T12:00Z,-0.15,The sensor slipped\n",
    "drift": "drift,2026-02-28T10:00Z,2026-02-28T20:00Z,0.05,\n",
    "reject": "reject,2026-02-28T08:30Z,2026-02-28T09:30Z,,A boat\n",
}


def write_list(text):
    Path("list.csv").write_text(HEADER + text)


@pytest.fixture
def corrected(host):
    """Four minutes with one spike, and a correction of each kind. Returns the exports from before."""
    spike = {"level": None, "level_raw": 2.0, "flag": 4, "reason": "spike"}
    host.batch(record(seq, **(spike if seq == 30 else {"level": 1.0, "level_raw": 1.0})) for seq in range(48))
    before = {"stored": host.sql("SELECT * FROM records")} | {
        each: exported(host, each) for each in ("record", "minute")
    }
    corrections.add(host.db, 1, "reject", EPOCH, EPOCH + 120)
    corrections.add(host.db, 1, "restore", EPOCH + 60, EPOCH + 180)
    corrections.add(host.db, 1, "shift", EPOCH + 120, FOREVER, 0.25)
    host.batch([CorrectionEntry(run=7, seq=48, since=at(EPOCH + 180), until=at(EPOCH + 240), offset=-1)] * 2)
    return before


def test_corrections_reach_the_means(host, corrected):
    np.testing.assert_allclose(exported(host, "minute")["level"], [np.nan, 1, 1.3333, 0.25])


def test_corrections_reach_the_latest_level(host, corrected):
    assert host.store.station("quay").latest["level"] == 0.25


def test_a_rejected_record_names_the_operator(host, corrected):
    assert exported(host).iloc[0][["flag", "reason"]].tolist() == [4, "operator"]


def test_corrections_leave_the_stored_records_alone(host, corrected):
    assert host.sql("SELECT * FROM records") == corrected["stored"]


def test_corrections_leave_the_exported_raw_levels_alone(host, corrected):
    assert exported(host)["level_raw"].tolist() == corrected["record"]["level_raw"].tolist()


@pytest.mark.parametrize("every", ["record", "minute"])
def test_undone_corrections_leave_no_trace_in_the_levels(host, corrected, every):
    corrections.add(host.db, 1, "time", EPOCH + 60, EPOCH + 180, 7200)
    host.work()
    for correction_id in range(1, 6):
        corrections.undo(host.db, 1, correction_id)
    pd.testing.assert_frame_equal(exported(host, every), corrected[every])


def test_levels_from_a_fixed_sensor_with_no_air_temperature_become_suspect(host):
    host.batch(record(seq, range_mm=5000, air_temperature=0 if seq < 12 else None) for seq in range(24))
    corrections.add(host.db, 1, "fixed", -FOREVER, FOREVER, 20)
    assert exported(host, "minute")["flag"].tolist() == [1, 3]


@pytest.mark.parametrize("since", [EPOCH, EPOCH + 50])
def test_a_new_compensation_is_worked_out_from_the_range_even_with_stale_weather(host, since):
    # The water is 5 m below a sensor that is fixed at 20 °C.
    reported = round(5000 * sound_speed(Air(20.0)) / sound_speed(Air(0.0, 80.0, 1010.0)), 1)
    usual = {"range_mm": reported, "level": round(6 - reported / 1000, 4)}
    weather = {"air_temperature": 0, "humidity": 80, "pressure": 1010}
    host.batch(record(seq, **usual, **(weather if seq < 5 else {"weather_stale": True})) for seq in range(20))
    corrections.add(host.db, 1, "fixed", -FOREVER, FOREVER, 20)
    np.testing.assert_allclose(host.store.series("quay", since, EPOCH + 99).columns["level"], 1, atol=2e-4)


@pytest.fixture
def faulty_day(marigraph):
    """The station "pier" has a day of levels with an hour's gap, as a clock that jumps forward leaves."""
    start = int(EPOCH) - 86400
    times = [time for time in range(start, start + 80_000, 600) if not start + 5 * 3600 <= time < start + 6 * 3600]
    library.write(levels_at(times), "day.csv")
    marigraph("import pier day.csv")


@pytest.mark.parametrize("actions", [["time"], ["shift"], ["drift"], ["reject"], list(LINES)])
def test_a_list_does_to_the_store_what_it_does_to_the_file(marigraph, faulty_day, actions):
    write_list("".join(LINES[action] for action in actions))
    marigraph("correct pier --corrections list.csv")
    marigraph("export pier -o out.csv")
    expected = library.read("day.csv", corrections="list.csv")
    found = pd.read_csv("out.csv", index_col="time", parse_dates=["time"])
    assert seconds(found.index) == seconds(expected.index)
    for name in {"level", "level_correction", "time_correction"} & set(expected.columns):
        np.testing.assert_allclose(found[name], expected[name], atol=1e-4)


def test_a_time_shift_reaches_the_hourly_means(host, marigraph, faulty_day):
    write_list(LINES["time"])
    marigraph("correct pier --corrections list.csv")
    assert host.store.hourly("pier")["level"][at(EPOCH - 17 * 3600)] == pytest.approx(tide(EPOCH - 16 * 3600), abs=1e-3)


def test_a_netcdf_export_lists_its_corrections(marigraph, faulty_day):
    write_list(LINES["time"])
    marigraph("correct pier --corrections list.csv")
    marigraph("export pier -o out.nc")
    assert xarray.load_dataset("out.nc").attrs["corrections"] == (
        "1: -3600 s is added to the times from 2026-02-28T06:00:00Z until 2026-02-28T09:00:00Z. Summer time"
    )


def test_a_list_that_has_grown_adds_only_its_new_lines(host, marigraph, faulty_day):
    for text in (LINES["shift"], LINES["shift"] + LINES["time"]):
        write_list(text)
        marigraph("correct pier --corrections list.csv")
    assert [each.kind for each in host.store.corrections("pier")] == ["shift", "time"]


def test_an_edited_line_is_refused_rather_than_counted_twice(host, marigraph, faulty_day):
    write_list(LINES["shift"])
    marigraph("correct pier --corrections list.csv")
    write_list(LINES["time"] + LINES["shift"].replace("-0.15", "-0.14"))
    with pytest.raises(InputError, match=r"overlaps correction 1.*--undo 1"):
        marigraph("correct pier --corrections list.csv")
    assert len(host.store.corrections("pier")) == 1


def test_a_rejection_with_no_end_does_not_hide_later_levels(host, marigraph):
    write_list("reject,2026-03-01T00:05Z,,,\n")
    marigraph("correct quay --corrections list.csv")
    host.level(record(101))
    assert exported(host)["flag"].tolist()[-2:] == [4, 1]


def test_a_line_with_no_end_reaches_newer_levels_when_it_is_applied_again(host, marigraph):
    write_list("shift,2026-03-01T00:05Z,,0.5,\n")
    marigraph("correct quay --corrections list.csv")
    host.level(record(101))
    marigraph("correct quay --corrections list.csv")
    assert exported(host)["level_correction"].tolist()[-2:] == [0.5, 0.5]


def test_a_period_on_the_command_line_is_in_the_times_that_exports_show(host, marigraph):
    marigraph("correct quay --time-shift 3600 --since 2026-03-01 --until 2026-03-02")
    marigraph("correct quay --reject --since 2026-03-01T01:01 --until 2026-03-01T01:02")
    table = exported(host)
    assert seconds(table.index[table["flag"] == 4]) == [EPOCH + offset for offset in range(3660, 3720, 5)]


def test_late_records_in_a_shifted_period_reach_the_means_at_their_corrected_time(host, marigraph):
    marigraph("correct quay --time-shift -86400 --since 2026-03-01 --until 2026-03-02")
    host.batch(map(record, range(120, 132)))
    assert exported(host, "minute").index[-1] == at(EPOCH - 86400 + 600)


def test_records_that_are_shifted_by_years_are_still_read_in_pieces(host, marigraph, mocker):
    mocker.patch.object(records, "RECORDS_PER_PIECE", 10)
    mocker.patch.object(means, "RECORDS_PER_COMMAND_REFRESH", 10)
    marigraph("correct quay --time-shift -619315200 --since 2026-03-01 --until 2026-03-02")
    sizes = [len(piece) for piece in host.store.export("quay")]
    assert (sum(sizes), max(sizes)) == (100, 11)
    assert host.sql("SELECT sum(seconds), max(time) < ? FROM means WHERE step = 60", EPOCH) == [(500, True)]


def test_a_change_of_datum_is_listed_with_no_end(marigraph):
    [listed] = json.loads(marigraph("correct quay --shift 0.3 --datum LAT --note Resurveyed --json").stdout)
    assert (listed["kind"], listed["value"], listed["until"], listed["note"]) == ("shift", 0.3, None, "Resurveyed")


def datum_and_shifts(marigraph, period=""):
    marigraph(f"export quay -o out.csv {period}")
    table = pd.read_csv("out.csv")
    return table["datum"][0], set((table["level"] - [tide(EPOCH + 5 * seq) for seq in table["seq"]]).round(3))


def survey(host, seq, datum):
    host.batch([SettingsEntry(run=7, seq=seq, time=at(EPOCH + 5 * seq), setup=Setup(sensor_height=5, datum=datum))])


def test_a_change_of_datum_is_named_in_exports(marigraph):
    marigraph("correct quay --shift 0.3 --datum LAT")
    assert datum_and_shifts(marigraph) == ("LAT", {0.3})


def test_an_undone_change_of_datum_gives_the_old_name_back(marigraph):
    marigraph("correct quay --shift 0.3 --datum LAT")
    marigraph("correct quay --undo 1")
    assert datum_and_shifts(marigraph) == ("Chart datum", {0})


@pytest.mark.parametrize(
    ("period", "expected"), [("", "CD until 2026-03-01T00:10Z, then MSL"), ("--since 2026-03-01T00:10", "MSL")]
)
def test_a_change_of_datum_on_the_gauge_is_named_in_exports(host, marigraph, period, expected):
    survey(host, 0, "CD")
    survey(host, 120, "MSL")
    host.level(record(121))
    assert datum_and_shifts(marigraph, period) == (expected, {0})


def test_a_survey_of_the_gauge_takes_over_from_the_hosts_shift_to_that_datum(host, marigraph):
    survey(host, 0, "CD")
    marigraph("correct quay --shift 0.3 --datum LAT")
    survey(host, 130, "LAT")
    host.level(record(131, level=tide(EPOCH + 655) + 0.3))
    assert datum_and_shifts(marigraph) == ("LAT", {0.3})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "reject", "since": 0}, "Give `until`"),
        ({"kind": "time", "until": 9, "value": 1}, "Give `since`"),
        ({"kind": "shift", "until": 9}, "must have one"),
        ({"kind": "shift", "since": 0, "value": 1, "datum": "LAT"}, "no period"),
        ({"kind": "shift", "until": 9, "value": float("nan")}, "cannot add nan"),
        ({"kind": "time", "since": 0, "until": 9, "value": 1e10}, "cannot add"),
        ({"kind": "stock", "until": 9, "value": 20}, "go together"),
    ],
)
def test_python_is_held_to_the_rules_of_the_command(arguments, message):
    with pytest.raises(InputError, match=message):
        CorrectionRequest(**arguments)
