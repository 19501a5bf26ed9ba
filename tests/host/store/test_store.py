"""Records, means and corrections, against what pandas makes of the same levels."""

import random
import sqlite3

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from marigraph.means import hourly_means
from marigraph.store import corrections
from marigraph.store.database import FOREVER, opened
from marigraph.store.ranges import HELD, stretches
from marigraph_core.acoustics import Air, sound_speed
from marigraph_core.errors import MarigraphError
from marigraph_core.protocol.entries import Clock, Correction, Span
from service_support import EPOCH, Host, at, record, stored

WEATHER = {"air_temperature": -3.21, "humidity": 87.65, "pressure": 1023.45, "wind_speed": 7.89, "wind_gust": 12.34}
FULL = WEATHER | {"wind_direction": 359.99, "housing_temperature": 4.56, "sound_factor": 0.987654, "range_mm": 6543.2}
FULL |= {"level_raw": 3.4567, "level_filtered": -3.4321, "departure": -0.123, "echoes": 30, "spread": 0.0456}


@pytest.fixture
def host(tmp_path):
    with Host(tmp_path, "[forecast]\nenabled = false") as running:
        yield running


def export(host, every="record"):
    return pd.concat(host.work().store.export("quay", every=every))


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 40), st.integers(0, 8)), max_size=20))
def test_ranges_behave_as_a_set(changes):
    db, expected = sqlite3.connect(":memory:"), set()
    db.execute("CREATE TABLE held (owner, first, last, PRIMARY KEY (owner, first))")
    for adding, first, length in changes:
        (HELD.add if adding else HELD.remove)(db, 1, first, first + length)
        (expected.update if adding else expected.difference_update)(range(first, first + length + 1))
    assert HELD.within(db, 1, 0, 99) == list(stretches(sorted(expected)))


def test_every_field_comes_back_exactly_in_plain_sql_and_in_an_export(host):
    host.level(record(1, time=at(EPOCH + 0.25), flag=3, reason="flat", alert=2, weather_stale=True, **FULL))
    assert host.sql(f"SELECT {', '.join(FULL)} FROM levels") == [tuple(FULL.values())]
    [(time, row)] = export(host).iterrows()
    assert (time, row[list(FULL)].to_dict()) == (at(EPOCH + 0.25), FULL)
    assert row[["flag", "reason", "alert", "weather_stale", "run", "seq"]].tolist() == [3, "flat", 2, 1, 7, 1]


def test_a_full_record_takes_at_most_90_bytes(host):
    def size():
        return host.sql("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0][0]

    empty, seqs = size(), range(9_000_000, 9_012_000)
    host.batch(record(seq, start=EPOCH - 45e6, level=4.5678, **FULL) for seq in seqs)
    assert (size() - empty) / len(seqs) <= 90


def test_means_are_right_whatever_the_order_and_however_often_records_come(host):
    chance = random.Random(1)
    entries = [record(seq, pressure=1000 + seq % 7) for seq in range(4000) if not 1500 < seq < 2000]
    for entry in entries:
        entry.level = None if chance.random() < 0.05 else round(entry.level + chance.gauss(0, 0.01), 4)
    pieces = [entries[start : start + 97] for start in range(0, len(entries), 83)]
    for piece in chance.sample(pieces, len(pieces)):
        host.batch(piece)
    levels = pd.Series([each.level for each in entries], pd.DatetimeIndex([each.time for each in entries]), float)
    assert len(stored(host.config)) == len(entries)

    for step in (60, 600, 3600, 86400):
        expected = levels.groupby(levels.index.floor(f"{step}s")).agg(["mean", "min", "max"])
        found = host.sql("SELECT level, low, high FROM level_means WHERE step = ? ORDER BY time", step)
        np.testing.assert_allclose(np.array(found, float), expected, atol=2e-4)
    hours = export(host, "hour")
    expected = hourly_means(levels.shift(2500, freq="ms").to_frame("level"))["level"]
    assert list(hours["level"].isna()) == [True, False, True, False, False, False]  # the seventh is not yet complete
    np.testing.assert_allclose(hours["level"], expected[:6], atol=5e-4)
    assert hours["high"].iloc[1] == levels[at(EPOCH + 1800) : at(EPOCH + 5399)].max()


def test_an_hour_cut_short_by_an_outage_is_finished_when_the_gauge_returns(host):
    host.batch(map(record, range(360, 1000)))
    assert export(host, "hour").empty
    host.level(record(9000))
    assert export(host, "hour")["level"].notna().tolist() == [True]


@pytest.mark.parametrize(
    ("odd", "marks"),
    [
        ([{"flag": 2}], (2, None)),
        ([{"flag": 3, "reason": "uncorrected"}, {"flag": 3, "reason": "few_echoes"}], (3, "uncorrected")),
        ([{"flag": 3, "reason": "uncorrected"}, {"flag": 9, "reason": "dry", "level": None}], (3, "dry")),
        ([{"flag": 4, "reason": "spike", "level": None}], (1, None)),  # it is not in the mean
    ],
)
def test_a_mean_looks_no_better_than_the_levels_in_it(host, odd, marks):
    changes = dict(enumerate(odd, 720))
    host.batch(record(seq, **changes.get(seq, {})) for seq in range(360, 1900))
    for every in ("minute", "hour"):
        table = export(host, every).astype({"reason": object}).replace({np.nan: None})
        assert tuple(table.loc[at(EPOCH + 3600), ["flag", "reason"]]) == marks
        assert set(table["flag"].drop(at(EPOCH + 3600))) == {1}
    assert host.store.series("quay", EPOCH, EPOCH + 86400, 2).columns["flag"].max() == marks[0]


def test_levels_that_turn_out_to_be_from_a_fixed_sensor_with_no_air_temperature_are_suspect(host):
    host.batch(record(seq, range_mm=5000, air_temperature=0 if seq < 12 else None) for seq in range(24))
    corrections.add(host.db, 1, "fixed", -FOREVER, FOREVER, 20)
    assert export(host, "minute")["flag"].tolist() == [1, 3]


def test_mean_wind_is_taken_round_the_compass(host):
    host.batch(record(seq, wind_speed=5, wind_direction=[350, 20][seq % 2]) for seq in range(12))
    assert export(host, "minute")["wind_direction"].tolist() == [5]


def test_no_zoom_loses_a_peak_or_a_rejection(host):
    odd = {3001: {"level": 4.0}, 3002: {"level": -4.0}, 3003: {"level": None, "flag": 4}}
    host.batch(record(seq, **odd.get(seq, {})) for seq in range(6000))
    steps = set()
    for reach in np.geomspace(15, 2e8, 25):
        for points in (2, 30, 1000):
            step, columns = host.store.series("quay", EPOCH + 15_010 - reach, EPOCH + 15_010 + reach, points)
            assert (np.nanmax(columns["high"]), np.nanmin(columns["low"]), columns["rejected"].sum()) == (4, -4, 1)
            assert len(columns["time"]) <= points + 2
            steps.add(step)
    assert min(steps) == 0
    assert max(steps) > 3600


@pytest.mark.parametrize("order", ["rab", "rba", "arb", "abr", "bra", "bar"])
def test_clock_entries_date_and_redate_records_in_any_order_of_arrival(host, order):
    def clock(seq, offset, first, last):
        return [Clock(run=7, seq=seq, source="host", offset=offset, spans=[Span(run=7, first=first, last=last)])]

    parts = {
        "r": [record(1, time=None), record(2, time=None), record(3), record(4), record(5), record(6, time=None)],
        "a": clock(10, EPOCH + 9900, 1, 4),
        "b": clock(11, EPOCH + 19_900.5, 2, 3),
    }
    for name in order:
        host.batch(parts[name])
    assert [(time - EPOCH, seq) for time, _, seq, *_ in stored(host.config)] == [
        (25, 5),
        (10_005, 1),
        (10_020, 4),
        (20_010.5, 2),
        (20_015.5, 3),
    ]
    assert host.sql("SELECT time - ?, seconds FROM means WHERE step = 60", EPOCH) == [
        (0, 5),
        (9960, 5),
        (10_020, 5),
        (19_980, 10),
    ]


def test_corrections_reach_records_and_means_and_undoing_them_leaves_no_trace(host):
    spike = {"level": None, "level_raw": 2.0, "flag": 4, "reason": "spike"}
    host.batch(record(seq, **(spike if seq == 30 else {"level": 1.0, "level_raw": 1.0})) for seq in range(48))
    before = [export(host), export(host, "minute"), host.sql("SELECT * FROM records")]
    made = [
        corrections.add(host.db, 1, "reject", EPOCH, EPOCH + 120),
        corrections.add(host.db, 1, "restore", EPOCH + 60, EPOCH + 180),
        corrections.add(host.db, 1, "shift", EPOCH + 120, FOREVER, 0.25),
    ]
    host.batch([Correction(run=7, seq=48, since=at(EPOCH + 180), until=at(EPOCH + 240), offset=-1)] * 2)
    np.testing.assert_allclose(export(host, "minute")["level"], [np.nan, 1, 1.3333, 0.25])
    assert export(host).iloc[0][["flag", "reason", "level_raw"]].tolist() == [4, "operator", 1]
    assert host.store.station("quay").latest["level"] == 0.25
    assert host.sql("SELECT * FROM records") == before[2]

    for number in [*made, made[-1] + 1]:
        corrections.undo(host.db, 1, number)
    pd.testing.assert_frame_equal(export(host), before[0])
    pd.testing.assert_frame_equal(export(host, "minute"), before[1])


def test_a_changed_compensation_is_worked_out_from_the_range_even_where_the_weather_was_stale(host):
    air = Air(0.0, 80.0, 1010.0)
    reported = round(5000 * sound_speed(Air(20.0)) / sound_speed(air), 1)  # of water 5 m below a sensor fixed at 20 °C
    usual = {"range_mm": reported, "level": round(6 - reported / 1000, 4)}
    weather = {"air_temperature": 0, "humidity": 80, "pressure": 1010}
    host.batch(record(seq, **usual, **(weather if seq < 5 else {"weather_stale": True})) for seq in range(20))
    assert export(host)["level"].max() < 0.85
    corrections.add(host.db, 1, "fixed", -FOREVER, FOREVER, 20)
    np.testing.assert_allclose(export(host)["level"], 1, atol=2e-4)
    np.testing.assert_allclose(host.store.series("quay", EPOCH + 50, EPOCH + 99).columns["level"], 1, atol=2e-4)


def test_the_list_of_stations_has_the_trend_and_an_undated_level(host):
    host.batch(record(seq, level=seq / 3600) for seq in range(400))
    assert host.store.station("quay").trend == pytest.approx(0.2, abs=0.002)
    assert host.level(record(400, time=None, level=7)).store.stations()[0].latest["level"] == 7
    assert host.level(record(401, level=8)).store.stations()[0].latest["level"] == 8


def test_a_later_or_damaged_store_is_refused_and_left_alone(tmp_path):
    with opened(tmp_path, "rwc") as db:
        db.execute("PRAGMA user_version = 3")
    with pytest.raises(MarigraphError, match="later Marigraph"), opened(tmp_path, "rwc"):
        pass
    (tmp_path / "store.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(MarigraphError, match="restore a backup"), opened(tmp_path, "rwc"):
        pass
    assert (tmp_path / "store.sqlite").read_bytes() == b"not a database" * 100
