import shutil
import sqlite3
import tempfile
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from marigraph_core import topics
from marigraph_core.entries import Record, Span
from marigraph_core.errors import MarigraphError
from marigraph_gauge.log.keeper import Log
from quay import Quay


def keys(entries):
    return [(entry.run, entry.seq) for entry in entries if isinstance(entry, Record)]


def fill(log, count, at_a_time=500):
    for _ in range(count // at_a_time):
        log.commit([Record(**log.next_key(), flag=1, level=0.1234, range_mm=4876.6) for _ in range(at_a_time)], {})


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
            assert live.model_dump(exclude={"v", "station"}) == by_key[live.run, live.seq]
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


def test_a_long_outage_costs_no_memory_and_comes_back_in_bounded_batches(tmp_path):
    quay = Quay(tmp_path).start()
    quay.link.connected = False
    fill(quay.log, 65_000)
    tracemalloc.start()
    fill(quay.log, 5_000)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    quay.link.connected = True
    assert held < 1e6
    assert len(quay.ask(quay.log.span).entries) == 500
    assert len(set(keys(quay.everything()))) == 70_000


def test_old_entries_are_dropped_and_named_as_gone(tmp_path):
    quay = Quay(tmp_path, top="retention_days = 1").start()
    fill(quay.log, 20_000)
    assert 17_280 <= len(quay.everything()) <= 17_280 + 720
    assert quay.ask(quay.log.span).gone == [Span(run=quay.log.run, first=1, last=quay.log.oldest - 1)]


def test_a_full_disk_costs_the_oldest_records_and_never_the_newest(tmp_path, mocker):
    quay = Quay(tmp_path).start()
    fill(quay.log, 5000)
    quay.run(30)
    # SQLite's own limit raises the error that a full disk does.
    quay.log._tables.pragma("max_page_count = 1")
    free = mocker.patch.object(Log, "free_bytes", return_value=0)
    quay.run(3600)
    assert "disk is full" in quay.status.health.faults["disk"]
    free.return_value = 10**9
    assert "disk" not in quay.run(120).status.health.faults
    kept = keys(quay.crash().everything())
    assert kept[0][1] > 700 and len(kept) > 3000
    assert set(keys(quay.levels)) <= set(kept)


def test_what_cannot_be_written_is_published_and_written_later(tmp_path):
    quay = Quay(tmp_path).start().run(60)
    quay.log._tables.db.execute("PRAGMA query_only = ON")
    assert "cannot be written" in quay.run(120).status.health.faults["disk"]
    assert keys(quay.everything()) == keys(quay.levels)
    quay.log._tables.db.execute("PRAGMA query_only = OFF")
    assert keys(quay.run(5).crash().everything()) == keys(quay.levels)


@pytest.mark.parametrize("start", [0, 4096, 8192, 12288])
def test_a_corrupt_log_is_set_aside_and_measuring_goes_on(tmp_path, start):
    quay = Quay(tmp_path).start().run(600)
    quay.log.close()
    with (tmp_path / "data/log.sqlite").open("r+b") as file:
        file.seek(start)
        file.write(b"\xa5" * 4096)
    quay.link.sent.clear()
    quay.start().run(120)
    assert "corrupt" in quay.status.health.faults["disk"]
    assert list(tmp_path.glob("data/corrupt-*.sqlite"))
    assert keys(quay.everything()) == keys(quay.levels) != []


def test_a_log_that_cannot_be_opened_does_not_stop_the_levels(tmp_path):
    quay = Quay(tmp_path)
    (tmp_path / "data/log.sqlite").mkdir()
    assert len(quay.start().run(60).levels) >= 8
    assert "kept in memory" in quay.status.health.faults["disk"]


def test_a_log_from_a_later_version_is_left_alone(tmp_path):
    sqlite3.connect(tmp_path / "log.sqlite").execute("PRAGMA user_version = 99")
    with pytest.raises(MarigraphError, match="later Marigraph"):
        Log(tmp_path, 400)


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
        "ALTER TABLE records DROP COLUMN sensed",
        "PRAGMA user_version = 0",
        "PRAGMA user_version = 16777217",
        "PRAGMA writable_schema = ON; UPDATE sqlite_schema SET name = CAST(x'ff' AS TEXT) WHERE name = 'events'",
        "UPDATE records SET reason = CAST(x'ff' AS TEXT)",
    ],
)
def test_damage_that_sqlite_does_not_call_corruption_is_set_aside_too(tmp_path, damage):
    Quay(tmp_path).start().run(60).log.close()
    with closing(sqlite3.connect(tmp_path / "data/log.sqlite")) as db:
        db.executescript(damage)
    quay = Quay(tmp_path).start().run(120)
    assert "corrupt" in quay.status.health.faults["disk"]
    assert keys(quay.crash().everything()) == keys(quay.levels) != []


def test_logs_that_were_set_aside_do_not_pile_up_and_go_first_when_the_disk_fills(tmp_path):
    for size in (9000, 100, 200, 300, 400):
        (tmp_path / "log.sqlite").write_bytes(b"\xa5" * size)
        Log(tmp_path, 400).close()
    assert sorted(path.stat().st_size for path in tmp_path.glob("corrupt-*")) == [300, 400, 9000]
    log = Log(tmp_path, 400)
    fill(log, 2000)
    log._tables.pragma("max_page_count = 1")
    fill(log, 500)
    assert (list(tmp_path.glob("corrupt-*")), log.oldest, len(log.entries(log.span))) == ([], 1, 2500)
