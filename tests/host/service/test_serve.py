"""The service as a process, with real brokers."""

import importlib
import itertools
import json
import os
import resource
import signal
import socket
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from alarm_support import AlarmHost, Phone
from marigraph.service.background import Worker
from marigraph.service.host import serve
from marigraph.service.settings import Settings
from marigraph_core.errors import MarigraphError
from marigraph_core.protocol import topics
from marigraph_core.protocol.messages import Level, Status
from marigraph_core.protocol.mqtt import Broker, Connection
from service_support import EPOCH, Served, Server, at, query, record, tide, write_config
from support import run, wait_for


@contextmanager
def client(broker, *subscriptions):
    heard = []
    with Connection(broker, subscriptions=subscriptions, on_message=lambda *message: heard.append(message)) as link:
        wait_for(lambda: link.connected)
        yield link, heard


def send(link, entry, station="quay"):
    link.publish(topics.topic(station, topics.LEVEL), Level(station=station, **vars(entry)).encode(), retain=True)


def import_a_month(config, station="quay"):
    times = range(int(EPOCH) - 30 * 86400, int(EPOCH), 3600)
    path = config.with_name("month.csv")
    pd.DataFrame({"time": map(at, times), "level": map(tide, times)}).to_csv(path, index=False)
    command = importlib.import_module("marigraph.cli.import_").command
    assert CliRunner().invoke(command, [station, str(path), "-c", str(config), "--latitude", "44"]).exit_code == 0


def children(pid):
    return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_a_host_with_the_embedded_broker_works_from_its_start_to_a_clean_stop(tmp_path, monkeypatch):
    config = write_config(tmp_path)
    import_a_month(config)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0marigraph-test-{os.getpid()}")
        systemd.settimeout(120)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@marigraph-test-{os.getpid()}")
        with Served(config) as host:
            assert [systemd.recv(100), systemd.recv(100)] == [b"READY=1", b"WATCHDOG=1"]
            host.connected()
            with client(Settings.load(config).mqtt_or_embedded, "marigraph/quay/forecast") as (link, heard):

                def forecast_by_the_gauges_clock():
                    send(link, record(1))  # the first may come before the host has subscribed, and so as a retained one
                    return heard and json.loads(heard[-1][1])["issued"] == "2026-03-01T00:00:00Z"

                wait_for(forecast_by_the_gauges_clock, 120)
            second = run("marigraph", "serve", "-c", config)
            assert second.returncode == 1
            assert second.stderr.startswith("Another host is using")
            workers = children(host.process.pid)
            assert host.stop() == 0
    assert "Traceback" not in host.output()
    wait_for(lambda: not any(map(is_running, workers)))
    for hour in json.loads(heard[-1][1])["hours"]:
        assert hour["level"] == pytest.approx(tide(pd.Timestamp(hour["time"]).timestamp()), abs=0.01)
    assert run("marigraph", "export", "quay", "-c", config, "-o", tmp_path / "out.csv").returncode == 0
    assert pd.read_csv(tmp_path / "out.csv").iloc[-1][["time", "run", "seq"]].tolist() == ["2026-03-01T00:00:05Z", 7, 1]


def test_kill_9_leaves_nothing_that_blocks_a_restart(tmp_path, broker):
    config = write_config(tmp_path / "host", url=broker.url)
    import_a_month(config)
    with Served(config) as host:
        wait_for(lambda: query(config, "SELECT 1 FROM forecasts"))
        workers = children(host.process.pid)
        assert workers
        host.process.send_signal(signal.SIGKILL)
        wait_for(lambda: not any(map(is_running, workers)))
        host.start().connected()


def test_a_busy_port_is_told_with_its_cure(tmp_path, broker):
    config = tmp_path / "host.toml"
    config.write_text(f'data_dir = "store"\n[broker]\nport = {broker.port}\n')
    result = run("marigraph", "serve", "-c", config)
    assert result.returncode == 1
    assert f'add [mqtt] with url = "mqtt://localhost:{broker.port}"' in result.stderr


def test_two_hosts_each_hear_their_own_station_after_the_broker_restarts(tmp_path, broker):
    names = ("east", "west")
    configs = [write_config(tmp_path / name, f'only = ["{name}"]', broker.url) for name in names]
    with Served(configs[0]) as east, Served(configs[1]) as west:
        east.connected(), west.connected()
        broker.kill()
        broker.start()
        with client(Broker(url=broker.url)) as (link, _):
            for name in names:
                send(link, record(1), name)
                link.publish(topics.topic(name, topics.STATUS), Status(station=name, online=True).encode(), retain=True)
            wait_for(lambda: all(query(config, "SELECT 1 FROM levels") for config in configs))
    assert [query(config, "SELECT name FROM stations") for config in configs] == [[("east",)], [("west",)]]


def test_a_dead_thread_ends_the_service(tmp_path, broker, mocker):
    mocker.patch("signal.signal")
    mocker.patch.object(Connection, "alive", False)
    with pytest.raises(MarigraphError, match="The MQTT thread has died"):
        serve(write_config(tmp_path, url=broker.url), lambda *_: [])


def test_a_worker_that_was_killed_is_replaced():
    with closing(Worker("os")) as worker:
        assert isinstance(worker.call(os._exit, 1).exception(60), EOFError | OSError)
        assert worker.call(abs, -3).result(60) == 3


def test_a_host_that_cannot_write_its_store_tells_people_once_as_it_stops(tmp_path, broker):
    told = []
    numbers = itertools.count()
    with Server(lambda _, __, body: (told.append(json.loads(body)), (200, b""))[1]) as phone:
        (tmp_path / "urls").write_text(f"json://{phone.address}")
        config = write_config(tmp_path, 'forecast.enabled = false\nnotify.urls_file = "urls"', broker.url)
        for _ in range(2):  # as systemd would start it again
            with Served(config) as host, client(Broker(url=broker.url)) as (link, _):
                resource.prlimit(host.connected().process.pid, resource.RLIMIT_FSIZE, (4000, 4000))
                wait_for(lambda: send(link, record(next(numbers))) or host.process.poll() is not None)
                assert host.process.returncode == 1
    assert [notice["title"] for notice in told] == ["The host has stopped"]
    assert "check its folder's space" in told[0]["message"]


def test_a_store_that_is_read_only_at_the_start_is_notified_once(tmp_path, monkeypatch, mocker):
    """The tests may run as root, whom permissions do not stop, so SQLite itself is made to refuse."""
    mocker.patch("signal.signal")
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(tmp_path))
    with Phone() as phone:
        with AlarmHost(tmp_path, urls=[phone.url]) as earlier:
            pass
        connect = sqlite3.connect
        mocker.patch(
            "sqlite3.connect", lambda path, *rest, **named: connect(path.replace("=rwc", "=ro"), *rest, **named)
        )
        (tmp_path / "store" / "told-of-stop").symlink_to("missing/folder")
        for _ in range(2):
            with pytest.raises(MarigraphError, match="readonly database"):
                serve(earlier.config, lambda *_: [])
    assert phone.titles == ["The host has stopped"]


def test_sighup_reloads_the_settings_unless_they_are_wrong(tmp_path, broker):
    with Phone() as phone, client(Broker(url=broker.url), "marigraph-host/+/alarms") as (_, heard):
        config = write_config(tmp_path, "forecast.enabled = false", broker.url)
        (tmp_path / "urls").write_text(phone.url)
        with Served(config) as host:
            host.connected()
            config.write_text(f'notify.urls_file = "urls"\n{config.read_text()}')
            host.process.send_signal(signal.SIGHUP)
            wait_for(lambda: "Reloaded" in host.output())
            config.write_text(f"colour = 1\n{config.read_text()}")
            host.process.send_signal(signal.SIGHUP)
            wait_for(lambda: phone.messages)
            wait_for(lambda: heard and b"new settings" in heard[-1][1])
            assert host.stop() == 0
        wait_for(lambda: not json.loads(heard[-1][1])["online"])
    assert phone.titles == ["The host cannot use its new settings"]
    assert "colour is not a setting" in phone.messages[0]["message"]


def test_a_drill_from_the_command_line_reaches_a_phone(tmp_path, broker):
    with Phone() as phone:
        (tmp_path / "urls").write_text(phone.url)
        config = write_config(
            tmp_path, 'notify.urls_file = "urls"\nonly = ["quay"]\nforecast.enabled = false', broker.url
        )
        with Served(config) as host:
            host.connected()
            assert run("marigraph", "drill", "quay", "-c", config).stdout.startswith("EXERCISE: a wave of 1 m")
            wait_for(lambda: "EXERCISE: TSUNAMI ALERT at quay" in phone.titles)
