import random
import re
import socket
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from marigraph_core.protocol.messages import Status
from marigraph_core.protocol.mqtt import Broker, Connection
from support import run, wait_for
from whole_station import Station


def test_a_real_tsunami_comes_through_whole_in_alert(tmp_path, broker, data):
    arrival = pd.Timestamp("2011-03-11T13:30Z")
    options = "--fast --hold --waves 0.1 --false-echoes 0.02 --start 2011-03-11T07:30Z --duration 12h".split()
    truth = tmp_path / "truth.csv"
    with Station(tmp_path, broker, *options, "--sea", data / "records/kahului_2011.csv", "--truth", truth) as station:
        station.wait_until_logged(12 * 720 - 5)
        station.wait_until_stored()
        records = station.export().merge(pd.read_csv(truth, parse_dates=["time"]), on="time", suffixes=("", "_true"))

    assert len(records) >= 12 * 720 - 5
    assert np.sqrt(np.mean((records.level - records.level_true) ** 2)) < 0.010
    assert records.level[records.time >= arrival].notna().all()
    onset = records.time[records.alert > 2].min()
    assert pd.Timedelta("-5min") < onset - arrival < pd.Timedelta("10min")
    assert (records.alert[records.time >= onset] > 2).all()


def test_each_record_is_stored_once_whichever_part_is_killed(tmp_path, broker):
    chance = random.Random(0)
    with Station(tmp_path, broker, "--fast", "--hold", "--start", "2026-01-01T00:00Z", "--duration", "10h") as station:
        committed, count = set(), 0
        for victim in [station.gauge, station.host, broker, station.gauge, broker, station.host, station.gauge]:
            station.wait_until_logged(count := count + chance.randint(300, 900))
            victim.kill()
            committed |= set(station.logged())
            victim.start()
        station.wait_until_logged(10 * 720 - 200)
        wait_for(lambda: station.logged("SELECT max(time) FROM records")[0][0] >= 1767225600 + 36000 - 25)

        def equal():  # the gauge's last record may come at any moment
            station.wait_until_stored()
            records, logged = station.export(), station.logged()
            return sorted(zip(records.run, records.seq, strict=True)) == sorted(logged) and (records, logged)

        records, logged = wait_for(equal)

    assert committed <= set(logged)
    assert records.time.is_unique and records.time.is_monotonic_increasing
    assert records.alert.max() == 0


def test_a_station_in_real_time_stores_corrected_levels(tmp_path):
    options = ["--still", "--air-temperature", "-10", "--assumed-temperature", "20"]
    with Station(tmp_path, None, *options) as station:
        # On a busy machine the first records may lack the weather, and any may lack its echoes.
        wait_for(lambda: station.logged("SELECT 1 FROM records WHERE flag = 1 AND air_temperature NOT NULL"), 120)
        station.wait_until_stored()
        last = station.export().query("flag == 1").iloc[-1]
    assert (last.level, last.air_temperature) == (pytest.approx(0, abs=0.003), pytest.approx(-10, abs=0.1))
    assert last.range_mm > 5250


@pytest.fixture
def online(tmp_path, broker, monkeypatch):
    """A running gauge, with the statuses that the broker has passed on, and the socket that stands for systemd."""
    heard = []
    listener = Connection(
        Broker(url=broker.url),
        subscriptions=["marigraph/+/status"],
        on_message=lambda topic, payload, retained: heard.append(Status.decode(payload)),
    )
    station = Station(tmp_path, broker, "--fast", "--hold", "--duration", "5m")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, listener, station.simulator:
        systemd.bind(f"\0marigraph-gauge-test-{broker.port}")
        systemd.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@marigraph-gauge-test-{broker.port}")
        wait_for(lambda: station.gauge_toml.exists() and listener.connected)
        with station.gauge:
            wait_for(lambda: heard and heard[-1].online)
            yield SimpleNamespace(gauge=station.gauge, config=station.gauge_toml, heard=heard, systemd=systemd)


def test_the_daemon_feeds_systemds_watchdog_once_it_is_ready(online):
    assert online.systemd.recv(999) == b"READY=1"
    assert b"WATCHDOG=1" in online.systemd.recv(999).splitlines()


def test_a_second_daemon_is_refused(online):
    second = run("marigraph-gauge", "run", "-c", online.config)
    assert (second.returncode, "Another gauge" in second.stderr) == (1, True)


def test_the_broker_tells_of_the_daemons_death(online):
    online.gauge.kill()
    assert wait_for(lambda: not online.heard[-1].online and online.heard[-1]).run == online.heard[0].run


def test_a_daemon_that_is_stopped_says_where_its_log_ends(online):
    assert online.gauge.stop() == 0
    assert wait_for(lambda: not online.heard[-1].online and online.heard[-1]).log


def test_a_mistyped_height_is_corrected_on_the_host(tmp_path, broker):
    with Station(tmp_path, broker, "--history", "30m", "--still") as station:
        station.wait_until_logged(350)
        when = pd.Timestamp.now("UTC") - pd.Timedelta("10min")
        command = "marigraph-gauge", "calibrate", "-c", station.gauge_toml, "--staff", f"0,42@{when:%Y-%m-%dT%H:%MZ}"
        refused = run(*command, "--mistyped-since", "2020-01-01", input="")
        assert refused.returncode == 1 and "--yes" in refused.stderr
        told = run(*command, "--mistyped-since", "2020-01-01", "--yes").stdout
        assert float(re.search(r"headroom +([\d.]+)", told)[1]) == pytest.approx(4.5, abs=0.01)
        assert run("marigraph-gauge", "maintenance", "-c", station.gauge_toml).returncode == 0
        wait_for(lambda: station.logged("SELECT 1 FROM records WHERE reason = 'maintenance'"))
        station.wait_until_stored()
        records = station.export()
    assert records.level.dropna().to_numpy() == pytest.approx(0.42, abs=0.01)
    assert records.alert.max() == 0 and records.time.diff().max() == pd.Timedelta("5s")
