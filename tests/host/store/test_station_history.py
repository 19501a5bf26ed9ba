"""A station's history and its photographs."""

import pandas as pd
import pytest
import xarray

from marigraph.store import photos, station_history
from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import ClockEntry, HistoryEntry, SettingsEntry, Setup, Span
from marigraph_core.protocol.messages import Photo
from service_support import EPOCH, at

JPEG = b"\xff\xd8\xff\xe0" + bytes(range(256))


def visit(seq, **fields):
    usual = {"time": at(EPOCH + 5 * seq), "category": "visit", "summary": "Cleaned the cone."}
    return HistoryEntry(run=7, seq=seq, **usual | fields)


def settings(seq, height):
    return SettingsEntry(run=7, seq=seq, time=at(EPOCH + 5 * seq), setup=Setup(sensor_height=height))


def send_photo(host, number, station="quay"):
    photo = Photo(station=station, event="e1", number=number, time=at(EPOCH + 120 * number), image=JPEG)
    host.hear(topics.PHOTO, photo, station=station)


def test_the_history_is_in_the_order_in_which_things_happened(host):
    host.batch([visit(1, author="Ana", note="Spiders"), visit(2, summary="Installed.", happened=at(EPOCH - 86400))])
    assert host.store.history("quay") == [
        (EPOCH + 5, "visit", "Cleaned the cone.", "Ana", "Spiders"),
        (EPOCH - 86400, "visit", "Installed.", None, None),
    ]


def test_a_clock_entry_dates_an_undated_visit(host):
    clock = ClockEntry(run=7, seq=2, source="host", offset=EPOCH, spans=[Span(run=7, first=0, last=2)])
    host.batch([visit(1, time=None, monotonic=60), clock])
    assert host.store.history("quay")[0].time == EPOCH + 60


@pytest.mark.parametrize(
    ("explanation", "expected"),
    [
        ([], "The gauge's settings changed: sensor_height from 5.0 to 5.2."),
        ([visit(101, category="move", summary="Raised by 0.2 m.")], "Raised by 0.2 m."),
    ],
)
def test_a_move_is_in_the_history_once_whether_or_not_the_gauge_explains_it(host, explanation, expected):
    host.batch([settings(1, 5), settings(50, 5), settings(100, 5.2), *explanation])
    assert [event.summary for event in host.store.history("quay")] == [expected]


def test_the_hosts_corrections_are_in_the_history(host, marigraph):
    marigraph("correct quay --shift -0.012 --since 2026-01-10 --until 2026-02-01")
    marigraph("correct quay --undo 1")
    assert [event.summary for event in host.store.history("quay")] == [
        "Correction 1 was undone.",
        "Correction 1: -0.012 m is added to the levels from 2026-01-10T00:00:00Z until 2026-02-01T00:00:00Z.",
    ]


def test_bench_marks_follow_the_hosts_change_of_datum(host, marigraph):
    host.batch([visit(101, category="levelling", bench_marks={"BM 12": 3.2})])
    marigraph("correct quay --shift 0.3 --datum LAT")
    assert station_history.last_levelling(host.db, 1).heights == {"BM 12": 3.5}


def test_the_history_is_exported_as_text_that_a_spreadsheet_does_not_run(host, marigraph):
    host.batch([visit(101, note="=1+1"), visit(102, time=None)])
    marigraph("export quay -o history.csv --history")
    table = pd.read_csv("history.csv", keep_default_na=False)
    assert table[["time", "note"]].to_numpy().tolist() == [["2026-03-01T00:08:25Z", "'=1+1"], ["", ""]]


def test_a_netcdf_export_carries_the_history(host, marigraph):
    host.batch([visit(101, note="Two\nlines")])
    marigraph("export quay -o out.nc")
    with xarray.open_dataset("out.nc") as dataset:
        assert dataset.attrs["station_history"] == "2026-03-01T00:08:25Z Cleaned the cone. Two lines"


def test_a_photograph_that_comes_twice_is_stored_once(host):
    send_photo(host, 1)
    send_photo(host, 1)
    [photo] = host.store.photographs("quay")
    assert (photo.time, photo.event, host.store.photograph("quay", photo.id)) == (EPOCH + 120, "e1", JPEG)


def test_a_photograph_is_not_found_under_another_station(host):
    send_photo(host, 1)
    send_photo(host, 1, "pier")
    assert host.store.photograph("pier", host.store.photographs("quay")[0].id) is None


@pytest.mark.parametrize(("limit", "value"), [("MAX_PHOTOS_PER_STATION", 2), ("MAX_TOTAL_BYTES", 2.5 * len(JPEG))])
def test_the_oldest_photographs_go_when_a_limit_is_passed(host, mocker, limit, value):
    mocker.patch.object(photos, limit, value)
    for number in range(4):
        send_photo(host, number)
    assert [photo.time - EPOCH for photo in host.store.photographs("quay")] == [240, 360]
