import pandas as pd
import pytest

from marigraph.store import corrections, history
from marigraph_core.protocol.entries import Clock, Span
from service_support import EPOCH, INFLUXD, Host, InfluxDB, Server, at, forwarded, record, stored


@pytest.fixture
def influx(tmp_path):
    if not INFLUXD:
        pytest.skip("InfluxDB is not installed")
    with InfluxDB(tmp_path) as running:
        yield running


def caught_up(host):
    return host.until(lambda: not host.sql("SELECT 1 FROM unsent UNION SELECT 1 FROM sending"))


def test_influxdb_gets_earlier_records_those_of_an_outage_and_corrections(tmp_path, influx):
    with Host(tmp_path) as host:
        host.batch(record(seq, level=2) for seq in range(100))  # a whole number must still be a float field
    with Host(tmp_path, influx.settings) as host:
        caught_up(host)
        influx.kill()
        host.batch(map(record, range(100, 200))).level(record(200, level=None, flag=9)).level(record(201, time=None))
        host.until(lambda: host.counts["influx_failures"])
        influx.start().ready()
        caught_up(host.restart())
        assert forwarded(influx) == stored(host.config)
        assert len(stored(host.config)) == 201

        corrections.add(host.db, 1, "shift", EPOCH, EPOCH + 50, 0.5)
        corrections.add(host.db, 1, "reject", EPOCH + 50, EPOCH + 1e6)
        host.batch([Clock(run=7, seq=202, source="host", offset=EPOCH - 200, spans=[Span(run=7, first=0, last=1)])])
        caught_up(host)
    usable = influx.query("SELECT level, flag FROM sea_level WHERE flag < 4")
    assert [(each["time"] / 1000 - EPOCH, each["level"]) for each in usable] == [(-100, 2), (-95, 2)] + [
        (t, 2.5) for t in range(10, 50, 5)
    ]


def test_influxdb_gets_nothing_of_a_failed_import_and_hears_of_a_removed_one(tmp_path, influx):
    def fail(rows):
        caught_up(host)
        raise KeyboardInterrupt

    table = pd.DataFrame({"level": [1.0, 2.0]}, [at(EPOCH - 120), at(EPOCH - 60)])
    with Host(tmp_path, influx.settings) as host:
        with pytest.raises(KeyboardInterrupt):
            history.load(host.batch([record(1)]).db, "quay", table, advance=fail)
        caught_up(host)
        assert forwarded(influx) == stored(host.config)
        history.load(host.db, "quay", table)
        caught_up(host)
        history.remove(host.db, "quay")
        caught_up(host)
    assert [flag for *_, flag in forwarded(influx)] == [9, 9, 1]


def test_a_period_deleted_in_influxdb_and_then_rejected_comes_back_without_its_levels(tmp_path, influx):
    with Host(tmp_path, influx.settings) as host:
        caught_up(host.batch(record(seq, level=9 if seq < 12 else 1, pressure=1000) for seq in range(24)))
        period = "time >= '2026-03-01T00:00:00Z' AND time < '2026-03-01T00:01:00Z'"
        influx.query(f"DELETE FROM sea_level WHERE station = 'quay' AND {period}")
        corrections.add(host.db, 1, "reject", EPOCH, EPOCH + 60)
        caught_up(host)
    assert influx.query("SELECT mean(level), count(pressure) FROM sea_level") == [{"time": 0, "mean": 1, "count": 24}]


def test_points_that_influxdb_refuses_block_no_others_and_are_sent_once_it_will_have_them(tmp_path, influx):
    influx.post("/write?db=tide&precision=s", f'sea_level,station=other humidity="damp" {EPOCH + 1:.0f}'.encode())
    with Host(tmp_path, influx.settings) as host:
        caught_up(host.batch(record(seq, humidity=80 if seq == 5 else None) for seq in range(10)))
        assert len(forwarded(influx)) == 9
        assert "field type conflict" in host.work(3).store.host_troubles()[0].text
        influx.query("DROP MEASUREMENT sea_level")
        caught_up(host.restart().work())
        assert forwarded(influx) == stored(host.config)


def test_a_server_that_refuses_a_whole_batch_for_one_point_still_gets_the_rest(tmp_path):
    taken, tokens = set(), set()

    def write(_, headers, body):
        tokens.add(headers["Authorization"])
        if b"seq=137i" in body:
            return 422, b'{"message": "no"}'
        taken.update(body.splitlines())
        return 204, b""

    (tmp_path / "token").write_text("secret\n")
    with Server(write) as server:
        text = f'[influx]\nurl = "http://{server.address}"\nbucket = "tide"\ntoken_file = "token"'
        with Host(tmp_path, text) as host:
            caught_up(host.batch(map(record, range(500))))
    assert (len(taken), tokens) == (499, {"Token secret"})
