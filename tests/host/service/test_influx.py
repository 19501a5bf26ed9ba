"""Forwarding to a real InfluxDB 1, and to stand-ins for the versions that cannot be installed here."""

import json
import re
import time

import pytest

from marigraph.store import corrections, history
from marigraph_core.protocol.entries import ClockEntry, Span
from service_support import EPOCH, INFLUXD, Host, InfluxDB, Server, forwarded, record, stored
from store_support import NO_FORECASTS, levels_at

QUEUES = ("writes_pending", "writes_in_flight", "deletions_pending", "deletions_in_flight")


class RelayedInfluxDB(InfluxDB):
    """Its relay can also delete, in the way of the version that a test chooses."""

    version = 1

    def _forward(self, path, headers, body):
        if path.startswith("/query") and self.version == 1:
            return self.post(path, b"")
        if path.startswith("/query") and self.version == 3:
            return 200, b'{"results": [{"statement_id": 0, "error": "This feature is not implemented"}]}'
        if path.startswith("/api/v2/delete") and self.version == 2:
            request = json.loads(body)
            [station] = re.fullmatch(r'_measurement="sea_level" AND station="(.*)"', request["predicate"]).groups()
            period = f"time >= '{request['start']}' AND time <= '{request['stop']}'"
            self.query(f"DELETE FROM sea_level WHERE station = '{station}' AND {period}")
            return 204, b""
        return super()._forward(path, headers, body)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not INFLUXD:
        pytest.skip("InfluxDB is not installed")
    with RelayedInfluxDB(tmp_path_factory.mktemp("influx")) as running:
        yield running


@pytest.fixture
def influx(server):
    server.version = 1
    server.query("DROP DATABASE tide")
    server.query("CREATE DATABASE tide")
    return server


@pytest.fixture
def host(tmp_path, influx):
    with Host(tmp_path, NO_FORECASTS + influx.settings) as running:
        yield running


def caught_up(host):
    return host.until(lambda: not any(host.sql(f"SELECT 1 FROM influx_{queue}") for queue in QUEUES))


def levels(influx, condition=""):
    """Each level by its seconds after the epoch."""
    points = influx.query(f"SELECT level, flag FROM sea_level {condition}")
    return {each["time"] / 1000 - EPOCH: each["level"] for each in points if each["level"] is not None}


def test_a_new_bucket_gets_the_earlier_records(tmp_path, influx):
    with Host(tmp_path, NO_FORECASTS) as host:
        host.batch(record(seq, level=2) for seq in range(100))  # A whole number must still be a float field.
    with Host(tmp_path, NO_FORECASTS + influx.settings) as host:
        caught_up(host.level(record(100, level=2.5)).level(record(101, level=None, flag=9)))
    assert forwarded(influx) == stored(host.config)


def test_an_outage_of_influxdb_across_a_restart_of_the_host_loses_nothing(host, influx):
    influx.kill()
    host.batch(map(record, range(100))).until(lambda: host.counts["influx_failures"])
    influx.start().ready()
    caught_up(host.restart())
    assert forwarded(influx) == stored(host.config) != []


def test_a_point_has_the_uncertainty_of_its_level(host, influx):
    caught_up(host.level(record(1, uncertainty=0.004, solar_radiation=800)))
    [point] = influx.query("SELECT * FROM sea_level")
    assert (point["uncertainty"], point["solar_radiation"]) == (0.004, 800)


def shift(host):
    corrections.add(host.db, 1, "shift", EPOCH, EPOCH + 5, 0.5)


def reject(host):
    corrections.add(host.db, 1, "reject", EPOCH + 5, EPOCH + 10)


def shift_time(host):
    corrections.add(host.db, 1, "time", EPOCH, EPOCH + 5, -3600)


def undo_time_shift(host):
    shift_time(host)
    caught_up(host)
    corrections.undo(host.db, 1, 1)


def redate(host):
    host.batch([ClockEntry(run=7, seq=3, source="host", offset=EPOCH - 200, spans=[Span(run=7, first=0, last=0)])])


def remove_import(host):
    history.load(host.db, "quay", levels_at([EPOCH - 120, EPOCH + 120]))
    caught_up(host)
    history.remove(host.db, "quay")


@pytest.mark.parametrize(("version", "condition"), [(1, ""), (2, ""), (3, "WHERE flag < 4")])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (shift, {0: 0.5, 5: 1, 10: 2}),
        (reject, {0: 0, 10: 2}),
        (shift_time, {-3600: 0, 5: 1, 10: 2}),
        (undo_time_shift, {0: 0, 5: 1, 10: 2}),
        (redate, {-100: 0, 5: 1, 10: 2}),
        (remove_import, {0: 0, 5: 1, 10: 2}),
    ],
)
def test_a_change_in_the_store_reaches_queries(host, influx, version, condition, change, expected):
    influx.version = version
    caught_up(host.batch(record(seq, level=seq) for seq in range(3)))
    change(host)
    caught_up(host)
    assert levels(influx, condition) == expected


def test_a_rejection_takes_nothing_else_out_of_influxdb(host, influx):
    influx.post("/write?db=tide&precision=s", f"sea_level,station=quay level=7 {EPOCH - 60:.0f}".encode())
    host.batch(record(seq, pressure=1000) for seq in range(3))
    caught_up(host.level(record(1, level=5), station="pier"))
    corrections.add(host.db, 1, "reject", EPOCH - 3600, EPOCH + 3600)
    caught_up(host)
    assert levels(influx) == {-60: 7, 5: 5}
    assert influx.query("SELECT count(pressure) FROM sea_level")[0]["count"] == 3


def test_influxdb_gets_nothing_of_a_failed_import(host, influx):
    def fail(rows):
        caught_up(host)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        history.load(host.batch([record(1)]).db, "quay", levels_at([EPOCH - 120, EPOCH - 60]), advance=fail)
    caught_up(host)
    assert forwarded(influx) == stored(host.config)


def test_history_older_than_the_buckets_retention_is_no_fault(host, influx):
    influx.query('ALTER RETENTION POLICY "autogen" ON tide DURATION 30d')
    now = int(time.time())
    history.load(host.db, "quay", levels_at([now - 400 * 86400, now - 60]))
    caught_up(host)
    assert len(levels(influx)) == 1
    assert (host.counts["influx_refusals"], host.sql("SELECT * FROM influx_refused")) == (0, [])


@pytest.fixture
def conflict(host, influx):
    """InfluxDB refuses one of ten points, because it has `humidity` as text."""
    influx.post("/write?db=tide&precision=s", f'sea_level,station=other humidity="damp" {EPOCH + 1:.0f}'.encode())
    caught_up(host.batch(record(seq, humidity=80 if seq == 5 else None) for seq in range(10)))


def test_a_refused_point_blocks_no_others(influx, conflict):
    assert len(forwarded(influx)) == 9


def test_a_refused_point_is_reported_once_although_it_is_tried_daily(host, conflict):
    caught_up(host.work(3).work(86_400).work(3))
    host.work(3)
    assert host.counts["influx_refusals"] == 2
    assert len([title for title in host.told() if title.endswith("cannot write to InfluxDB")]) == 1


def test_a_refused_point_is_sent_once_influxdb_will_have_it(host, influx, conflict):
    influx.query("DROP MEASUREMENT sea_level")
    caught_up(host.work(86_400))
    assert forwarded(influx) == stored(host.config)


def test_a_server_that_refuses_a_whole_batch_for_one_point_still_gets_the_rest(tmp_path):
    taken = set()

    def write(_, headers, body):
        if headers["Authorization"] != "Token secret":
            return 401, b""
        if b"seq=137i" in body:
            return 422, b'{"message": "no"}'
        taken.update(body.splitlines())
        return 204, b""

    (tmp_path / "token").write_text("secret\n")
    with Server(write) as server:
        text = f'[influx]\nurl = "http://{server.address}"\nbucket = "tide"\ntoken_file = "token"'
        with Host(tmp_path, NO_FORECASTS + text) as host:
            caught_up(host.batch(map(record, range(500))))
    assert len(taken) == 499
