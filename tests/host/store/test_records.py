"""Storing a gauge's records, dating them, and reading them back."""

import sqlite3

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from marigraph.store import corrections
from marigraph.store.columns import RECORDS
from marigraph.store.database import FOREVER
from marigraph.store.ranges import group_into_ranges
from marigraph.store.replica import RECEIVED
from marigraph_core.protocol.entries import ClockEntry, Setup, Span
from service_support import EPOCH, at, record, stored
from store_support import exported

EVERY_FIELD = {
    "level_raw": 3.4567,
    "level_filtered": -3.4321,
    "uncertainty": 0.0123,
    "departure": -0.123,
    "range_mm": 6543.2,
    "echoes": 30,
    "spread": 0.0456,
    "air_temperature": -3.21,
    "housing_temperature": 4.56,
    "humidity": 87.65,
    "pressure": 1023.45,
    "wind_speed": 7.89,
    "wind_gust": 12.34,
    "wind_direction": 359.99,
    "solar_radiation": 812.5,
    "sound_factor": 0.987654,
}


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 40), st.integers(0, 8)), max_size=20))
def test_ranges_behave_as_a_set(changes):
    db = sqlite3.connect(":memory:")
    db.execute("CREATE TABLE received (owner, first, last, PRIMARY KEY (owner, first))")
    expected = set()
    for adding, first, length in changes:
        numbers = set(range(first, first + length + 1))
        if adding:
            RECEIVED.add(db, 1, first, first + length)
            expected |= numbers
        else:
            removed = RECEIVED.remove(db, 1, first, first + length)
            assert sorted(removed) == list(group_into_ranges(sorted(expected & numbers)))
            expected -= numbers
    assert RECEIVED.overlapping(db, 1, 0, 99) == list(group_into_ranges(sorted(expected)))


@given(st.lists(st.sampled_from([np.nan, 0, -1.2345, 999_999]), min_size=1, max_size=3), st.sampled_from([1, 100, 250]))
def test_columns_come_back_as_they_were_inserted(pattern, count):
    db = sqlite3.connect(":memory:")
    db.execute(f"CREATE TABLE rows (time NUMERIC, {RECORDS.definitions})")
    columns = {"time": -5e9 + 0.001 * np.arange(count), "level": np.resize(np.array(pattern, float), count)}
    RECORDS.insert(db, "rows", columns)
    found = RECORDS.read(db, "FROM rows", ())
    np.testing.assert_allclose(found["time"], columns["time"], rtol=0, atol=1e-5)
    np.testing.assert_array_equal(found["level"], columns["level"])


def test_every_field_comes_back_exactly_in_plain_sql(host):
    host.level(record(1, **EVERY_FIELD))
    assert host.sql(f"SELECT {', '.join(EVERY_FIELD)} FROM levels") == [tuple(EVERY_FIELD.values())]


def test_every_field_comes_back_exactly_in_an_export(host):
    fields = EVERY_FIELD | {"flag": 3, "reason": "flat", "alert": 2, "weather_stale": True, "run": 7}
    host.level(record(1, time=at(EPOCH + 0.25), **fields))
    [(time, row)] = exported(host).iterrows()
    assert (time, row["seq"], row[list(fields)].to_dict()) == (at(EPOCH + 0.25), 1, fields)


def test_a_full_record_takes_at_most_95_bytes(host):
    def size():
        return host.sql("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0][0]

    empty = size()
    seqs = range(9_000_000, 9_012_000)
    host.batch(record(seq, start=EPOCH - 45e6, level=4.5678, **EVERY_FIELD) for seq in seqs)
    assert (size() - empty) / len(seqs) <= 95


@pytest.mark.parametrize("order", ["rab", "rba", "arb", "abr", "bra", "bar"])
def test_clock_entries_date_records_in_any_order_of_arrival(host, order):
    def clock(seq, offset, first, last):
        return [ClockEntry(run=7, seq=seq, source="host", offset=offset, spans=[Span(run=7, first=first, last=last)])]

    parts = {
        "r": [record(1, time=None), record(2, time=None), record(3), record(4), record(5), record(6, time=None)],
        "a": clock(10, EPOCH + 9900, 1, 4),
        "b": clock(11, EPOCH + 19_900.5, 2, 3),
    }
    for name in order:
        host.batch(parts[name])
    times = [(time - EPOCH, seq) for time, _, seq, *_ in stored(host.config)]
    assert times == [(25, 5), (10_005, 1), (10_020, 4), (20_010.5, 2), (20_015.5, 3)]
    minutes = host.sql("SELECT time - ?, seconds FROM means WHERE step = 60", EPOCH)
    assert minutes == [(0, 5), (9960, 5), (10_020, 5), (19_980, 10)]


def test_a_station_has_the_trend_of_its_last_minutes(host):
    host.batch(record(seq, level=seq / 3600) for seq in range(400))
    assert host.store.station("quay").trend == pytest.approx(0.2, abs=0.002)


@pytest.mark.parametrize("last_time", [None, at(EPOCH + 15)])
def test_the_latest_level_is_the_last_to_come_whether_dated_or_not(host, last_time):
    host.level(record(1, level=6)).level(record(2, time=None, level=7)).level(record(3, time=last_time, level=8))
    assert host.store.stations()[0].latest["level"] == 8


@pytest.mark.parametrize("time", [None, at(EPOCH + 5)])
def test_a_station_on_the_hosts_own_datum_names_it_with_the_shift_from_the_gauges(host, time):
    host.status(setup=Setup(sensor_height=5, datum="CD")).level(record(1, time=time, level=1))
    corrections.add(host.db, 1, "shift", -FOREVER, FOREVER, 0.31, "LAT")
    station = host.store.station("quay")
    assert (station.datum, station.datum_shift, station.latest["level"]) == ("LAT", 0.31, 1.31)


def test_a_station_with_no_change_of_datum_names_the_gauges(host):
    station = host.status(setup=Setup(sensor_height=5, datum="CD")).store.station("quay")
    assert (station.datum, station.datum_shift) == ("CD", 0)
