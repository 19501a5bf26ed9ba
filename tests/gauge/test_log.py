import math
import random
import shutil
import sqlite3
import tempfile
import tracemalloc
from contextlib import closing, contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from marigraph_core.errors import MarigraphError
from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import Record, Span
from marigraph_gauge.log.log import Log
from marigraph_gauge.log.storage import Storage
from marigraph_gauge.log.tables import Tables
from quay import Quay, tide


def keys(entries):
    return [(entry.run, entry.seq) for entry in entries if isinstance(entry, Record)]


def fill(log, count, at_a_time=500):
    for _ in range(count // at_a_time):
        for _ in range(at_a_time):
            log.append(Record, flag=1, level=0.1234, range_mm=4876.6)
        log.commit()
        log.maintain()


@settings(max_examples=20)
@given(st.lists(st.tuples(st.sampled_from(["crash", "reboot", "stop", "link"]), st.integers(0, 12)), max_size=8))
def test_a_new_host_can_recover_every_record_once(steps):
    with tempfile.TemporaryDirectory() as folder:
        quay = Quay(Path(folder)).start()
        for step, intervals in steps:
            quay.run(5 * intervals)
            if step == "link":
                quay.link.connected ^= True
                continue
            if step == "stop":
                quay.gauge.close()
            quay.crash(reboot=step == "reboot")
        quay.link.connected = True
        found = quay.everything()
        assert [entry.seq for entry in found] == list(range(1, quay.log.last + 1))
        by_key = {(entry.run, entry.seq): entry.model_dump() for entry in found}
        for live in quay.levels:
            assert live.model_dump(exclude={"v", "station", "datum"}) == by_key[live.run, live.seq]
        times = [entry.time for entry in found if isinstance(entry, Record)]
        assert times == sorted(set(times))


def test_a_restored_card_cannot_pass_new_records_off_as_old(tmp_path):
    quay = Quay(tmp_path).start().run(100)
    shutil.copytree(tmp_path / "data", tmp_path / "copy")
    lost = quay.run(100).log.span
    quay.log.close()
    shutil.rmtree(tmp_path / "data")
    (tmp_path / "copy").rename(tmp_path / "data")
    quay.start().run(100)
    assert len(set(keys(quay.levels))) == len(quay.levels) > len({record.seq for record in quay.levels})
    answer = quay.ask(lost)
    assert answer.gone == [Span(run=lost.run, first=answer.entries[-1].seq + 1, last=lost.last)]


def test_a_long_outage_needs_only_bounded_memory(tmp_path):
    quay = Quay(tmp_path).start()
    quay.link.connected = False
    fill(quay.log, 65_000)
    tracemalloc.start()
    fill(quay.log, 5_000)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    quay.link.connected = True
    assert held < 1e6
    assert len(quay.ask(quay.log.span).entries) == 200
    assert len(set(keys(quay.everything()))) == 70_000


def test_entries_past_retention_are_reported_as_gone(tmp_path):
    quay = Quay(tmp_path, top="retention_days = 1").start()
    fill(quay.log, 20_000)
    assert 17_280 <= len(quay.everything()) <= 17_280 + 720
    assert quay.ask(quay.log.span).gone == [Span(run=quay.log.run, first=1, last=quay.log.oldest_seq - 1)]


def test_a_full_disk_costs_only_the_oldest_records(tmp_path, mocker):
    quay = Quay(tmp_path).start()
    fill(quay.log, 5000)
    quay.run(30)
    # SQLite's own limit raises the error that a full disk does.
    quay.log.storage.tables.pragma("max_page_count = 1")
    free = mocker.patch.object(Storage, "free_bytes", return_value=0)
    quay.run(3600)
    assert "disk is full" in quay.status.health.faults["disk"]
    free.return_value = 10**9
    assert "disk" not in quay.run(120).status.health.faults
    kept = keys(quay.crash().everything())
    assert kept[0][1] > 700 and len(kept) > 3000
    assert set(keys(quay.levels)) <= set(kept)


@contextmanager
def unmounted(folder):
    """The log is out of reach, and no other can be made."""
    (folder / "data").rename(folder / "card")
    yield
    (folder / "card").rename(folder / "data")


def test_what_cannot_be_written_is_written_later(tmp_path):
    quay = Quay(tmp_path).start().run(120)
    with unmounted(tmp_path):
        quay.log.storage.tables.db.execute("PRAGMA query_only = ON")
        assert "cannot be" in quay.run(120).status.health.faults["disk"]
        newest = quay.levels[-1].seq
        assert keys(quay.ask(Span(run=quay.log.run, first=newest - 9, last=newest)).entries) == keys(quay.levels[-10:])
        assert quay.ask(quay.log.span) is None
    assert "disk" not in quay.run(120).status.health.faults
    assert keys(quay.crash().everything()) == keys(quay.levels)


@pytest.mark.parametrize("restart", [False, True])
def test_a_log_that_cannot_be_opened_at_first_gets_all_that_was_measured_meanwhile(tmp_path, restart):
    quay = Quay(tmp_path).start().run(300)
    earlier = quay.log.span
    for _ in range(2):
        quay.log.close()
        quay.synchronised = False
        with unmounted(tmp_path):
            assert "kept in memory" in quay.crash(reboot=True).run(120).status.health.faults["disk"]
            assert (quay.ask(earlier), quay.status.oldest_seq) == (None, 0)
        assert "disk" not in quay.run(180).status.health.faults
        if restart:
            quay.crash()
        quay.synchronised = True
        quay.run(60)
        assert sorted(keys(quay.everything())) == sorted(keys(quay.levels))
    with closing(Tables.read_only(tmp_path / "data")) as tables:
        records = tables.dated_records(0, 10_000)
    assert keys(records) == keys(quay.levels)
    assert [record.time for record in records] == sorted({record.time for record in records})


@pytest.mark.parametrize("card", ["late", "read-only"])
def test_a_card_that_fails_at_a_start_does_not_call_off_an_alert(tmp_path, mocker, card):
    quay = Quay(tmp_path).start().run(2400)
    start = quay.time
    quay.sea = lambda time: tide(time) + 0.8 * math.sin((time - start) / 150)
    event = quay.run(200).alerts[-1].event
    quay.log.close()
    quay.link.sent.clear()
    if card == "late":
        with unmounted(tmp_path):
            quay.crash(60, reboot=True).run(30)
    else:
        failure = mocker.patch.object(Tables, "writable", side_effect=only_in_memory(Tables.writable))
        assert quay.crash(60, reboot=True).run(30).alerts
        mocker.stop(failure)
    assert {(alert.raised, alert.event) for alert in quay.run(180).alerts} == {(True, event)}
    assert set(keys(quay.levels)) <= set(keys(quay.crash().everything()))


def only_in_memory(create):
    """SQLite cannot open a directory either."""
    return lambda path: create(path if path == ":memory:" else path.parent)


def test_a_long_wait_for_the_card_keeps_the_newest_records(tmp_path, mocker):
    mocker.patch("marigraph_gauge.log.log.MAX_BUFFERED_RECORDS", 4000)
    quay = Quay(tmp_path)
    with unmounted(tmp_path):
        fill(quay.start().log, 6000)
    found = quay.run(90).crash().everything()
    assert 4000 <= len(keys(found)) <= 4020 and [entry.kind for entry in found[:3]] == ["start", "clock", "settings"]


@pytest.fixture(scope="module")
def three_runs(tmp_path_factory):
    """A closed log, and its records."""
    with patch("secrets.randbits", random.Random(1).getrandbits):  # a run's number sets the size of its rows
        quay = Quay(tmp_path_factory.mktemp("log")).start()
        for _ in range(3):
            fill(quay.crash().run(30).log, 1500)
    held = set(keys(quay.everything()))
    quay.log.close()
    return (quay.config.data_dir / "log.sqlite").read_bytes(), held


def later_with(folder, log):
    quay = Quay(folder)
    quay.time += 600
    (folder / "data/log.sqlite").write_bytes(log)
    return quay


def test_a_log_without_its_header_is_kept_unchanged(tmp_path, three_runs):
    damaged = bytes(100) + three_runs[0][100:]
    quay = later_with(tmp_path, damaged).start().run(60)
    assert keys(quay.everything()) == keys(quay.levels) != []
    assert [path.read_bytes() for path in tmp_path.glob("data/corrupt-*.sqlite")] == [damaged]


# The events, the runs, the saved state, records in the middle, and the newest records.
@pytest.mark.parametrize("page", [2, 3, 4, -10, -1])
def test_a_damaged_page_costs_only_the_records_on_it(tmp_path, three_runs, page):
    log, held = bytearray(three_runs[0]), three_runs[1]
    memoryview(log)[page * 4096 :][:4096] = b"\xa5" * 4096
    quay = later_with(tmp_path, log)
    quay.start().run(20).everything()  # a host comes upon the damage
    assert "corrupt" in quay.run(20).status.health.faults["disk"]
    found = set(keys(quay.crash().run(20).everything()))
    assert set(keys(quay.levels)) <= found
    assert len(held - found) <= (100 if page < 0 else 0)


def test_a_damaged_key_on_the_last_page_does_not_swallow_new_records(tmp_path, three_runs):
    log = bytearray(three_runs[0])
    page = memoryview(log)[-4096:]
    newest = int.from_bytes(page[5:7])  # its length, and then its key
    page[newest + 1] = 0x81
    quay = later_with(tmp_path, log).start().run(60)
    found = set(keys(quay.everything()))
    assert set(keys(quay.levels)) <= found and len(three_runs[1] - found) == 1


@pytest.fixture
def recovering(tmp_path, three_runs):
    """A gauge that has begun to copy from a log whose table of runs is destroyed."""
    log = bytearray(three_runs[0])
    log[3 * 4096 : 4 * 4096] = bytes(4096)
    return later_with(tmp_path, log).start()


def test_what_is_still_to_be_copied_is_not_called_gone(recovering, three_runs):
    run, seq = min(three_runs[1], key=lambda key: key[1])
    assert recovering.ask(Span(run=run, first=seq, last=seq)) is None
    assert recovering.status.oldest_seq == 0


def test_a_restart_goes_on_with_the_copying(recovering, three_runs):
    quay = recovering
    assert three_runs[1] <= set(keys(quay.crash().run(20).everything()))


@pytest.mark.parametrize(
    ("damage", "lost"),
    [
        ("UPDATE measurements SET reason = CAST(x'ff' AS TEXT) WHERE seq = 99", 1),
        ("UPDATE measurements SET time = 1e300 WHERE seq = 4000", 1),
        ("UPDATE events SET json = '{' WHERE kind = 'start'", 0),
        ("UPDATE state SET packed_json = x'00'", 0),
    ],
)
def test_a_damaged_row_costs_only_itself(tmp_path, three_runs, damage, lost):
    quay = later_with(tmp_path, three_runs[0])
    with closing(sqlite3.connect(tmp_path / "data/log.sqlite")) as db:
        db.executescript(damage)
    assert len(three_runs[1] - set(keys(quay.start().run(20).everything()))) == lost
    assert "damaged" in quay.run(20).status.health.faults["disk"]
    assert not list(tmp_path.glob("data/corrupt-*"))


def test_a_damaged_time_in_the_newest_row_does_not_stall_the_next_run(tmp_path):
    quay = Quay(tmp_path).start().run(60)
    with quay.log.storage.tables.db as db:
        db.execute("UPDATE measurements SET monotonic = 1e9 WHERE seq = ?", (quay.log.last,))
    assert quay.crash().run(60).levels[-1].run == quay.log.run


def test_a_log_from_a_later_version_is_left_alone(tmp_path):
    sqlite3.connect(tmp_path / "log.sqlite").execute("PRAGMA user_version = 99")
    with pytest.raises(MarigraphError, match="later Marigraph"):
        Log(tmp_path, "quay", 400)


@pytest.mark.parametrize(
    "payload", [b"", b"{}", b'{"station":"quay","host":"a/#","span":{"run":1,"first":1,"last":2}}']
)
def test_a_malformed_request_gets_no_answer(tmp_path, payload):
    quay = Quay(tmp_path).start()
    quay.link.sent.clear()
    quay.gauge.receive(topics.topic("quay", topics.REQUEST), payload)
    assert quay.link.sent == []


@pytest.mark.parametrize(
    "damage",
    [
        "DROP TABLE events",
        "ALTER TABLE measurements DROP COLUMN simulated",
        "PRAGMA user_version = 0",
        "PRAGMA user_version = 16777217",
        "PRAGMA writable_schema = ON; UPDATE sqlite_schema SET name = CAST(x'ff' AS TEXT) WHERE name = 'events'",
        "UPDATE runs SET shift = 'x'",
    ],
)
def test_damage_that_sqlite_does_not_call_corruption_is_set_aside_too(tmp_path, damage):
    Quay(tmp_path).start().run(60).log.close()
    with closing(sqlite3.connect(tmp_path / "data/log.sqlite")) as db:
        db.executescript(damage)
    quay = Quay(tmp_path).start().run(120)
    assert "corrupt" in quay.status.health.faults["disk"]
    assert set(keys(quay.crash().everything())) >= set(keys(quay.levels)) != set()


def test_logs_that_were_set_aside_do_not_pile_up(tmp_path):
    for size in (9000, 100, 200, 300, 400):
        (tmp_path / "log.sqlite").write_bytes(b"\xa5" * size)
        Log(tmp_path, "quay", 400).close()
    assert sorted(path.stat().st_size for path in tmp_path.glob("corrupt-*.sqlite")) == [300, 400, 9000]


def test_logs_that_were_set_aside_go_first_when_the_disk_fills(tmp_path):
    (tmp_path / "log.sqlite").write_bytes(b"\xa5" * 9000)
    log = Log(tmp_path, "quay", 400)
    fill(log, 2000)
    log.storage.tables.pragma("max_page_count = 1")
    fill(log, 500)
    assert (list(tmp_path.glob("corrupt-*")), log.oldest_seq, len(log.entries(log.span, 9999)[1])) == ([], 1, 2500)


@pytest.fixture
def moved(tmp_path):
    """A gauge that ran in one harbour, and then with the same card under another name."""
    quay = Quay(tmp_path).start().run(120)
    quay.old_span = quay.log.span
    quay.path.write_text(quay.path.read_text().replace('"quay"', '"pier"'))
    quay.link.sent.clear()
    return quay.crash(86400, reboot=True).run(60)


def test_a_renamed_gauge_offers_none_of_the_old_stations_records(moved):
    assert keys(moved.everything()) == keys(moved.levels)
    assert moved.ask(moved.old_span).entries == []


def test_a_renamed_gauge_keeps_the_old_stations_log(moved):
    [path] = moved.config.data_dir.glob("station-quay-*.sqlite")
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT max(seq) FROM records").fetchone() == (moved.old_span.last,)


@pytest.fixture
def format_1(tmp_path):
    """The data folder of a gauge of release 0.1.0, and the rows of its records."""
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/0.1.0.zip", tmp_path)
    folder = tmp_path / "gauge/data"
    with closing(sqlite3.connect(folder / "log.sqlite")) as db:
        return folder, db.execute("SELECT * FROM records").fetchall()


def test_a_log_of_format_1_can_be_read_before_it_is_migrated(format_1):
    folder, rows = format_1
    with closing(Tables.read_only(folder)) as tables:
        assert [record.level for record in tables.records(0, 10**6)] == [row[5] for row in rows]


def test_a_migrated_log_takes_the_statements_of_format_1_after_a_rollback(format_1):
    folder, rows = format_1
    Log(folder, "quay", 400).close()
    added = (10_000, 10_000, *rows[-1][2:])
    with closing(sqlite3.connect(folder / "log.sqlite")) as db:
        db.execute(f"INSERT OR IGNORE INTO records VALUES ({','.join('?' * len(added))})", added)
        db.execute("DELETE FROM records WHERE place < ?", (rows[5][0],))
        assert db.execute("SELECT * FROM records").fetchall() == [*rows[5:], added]
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
