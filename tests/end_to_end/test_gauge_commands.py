"""A technician's and an operator's commands, against the daemon as a process and a real broker."""

import json
import re
import socket
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from marigraph_gauge.config import load_config
from support import BIN, MOSQUITTO, Mosquitto, Process, run, wait_for

pytestmark = [pytest.mark.skipif(not MOSQUITTO, reason="Mosquitto is not installed")]


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    folder = tmp_path_factory.mktemp("station")
    config = folder / "sim/gauge.toml"
    host_config = folder / "host.toml"
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(folder))
        host_config.write_text(f'data_dir = "host"\n[mqtt]\nurl = "{broker.url}"\n')
        options = "--still", "--history", "5m", "--broker", broker.url
        stack.enter_context(Process(folder / "sim.log", BIN / "marigraph-gauge", "simulate", config.parent, *options))
        remote = "remote", "-c", host_config, "simulated"
        wait_for(config.exists)
        run("marigraph", "remote", "simulated", "key", "-o", config.with_name("gauge.key"), "-c", host_config)
        config.write_text(config.read_text() + '\n[remote]\nkey_file = "gauge.key"\n')

        systemd = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        systemd.bind(str(folder / "notify"))
        systemd.settimeout(60)
        daemon = "env", f"NOTIFY_SOCKET={folder / 'notify'}", BIN / "marigraph-gauge", "run", "-c", config
        gauge = stack.enter_context(Process(folder / "gauge.log", *daemon))
        status = ""
        while not re.search(r"level -?0.*broker connected", status):
            status = systemd.recv(1000).decode()
        yield SimpleNamespace(config=config, remote=remote, gauge=gauge, status=status)


def on_gauge(station, name, *options):
    return run("marigraph-gauge", name, "-c", station.config, *options)


def from_afar(station, *arguments):
    return run("marigraph", *station.remote, *arguments)


def history(station):
    return json.loads(on_gauge(station, "history", "--json").stdout)["history"]


def test_systemd_is_told_that_records_flow(station):
    assert int(station.status.split("STATUS=Logged ")[1].split()[0]) > 0


def test_a_levelling_reaches_the_history(station):
    on_gauge(station, "note", "Annual levelling", "--bench-mark", "TGBM=2,315", "--at", "2026-05-04", "--by", "Ana")
    [entry] = [entry for entry in history(station) if entry["category"] == "levelling"]
    assert (entry["bench_marks"], entry["happened"]) == ({"TGBM": 2.315}, "2026-05-04T00:00:00Z")
    assert (entry["author"], entry["note"]) == ("Ana", "Annual levelling")


def test_a_refusal_by_the_daemon_is_one_sentence(station):
    done = on_gauge(station, "settle")
    assert (done.returncode, done.stderr) == (1, "There is no step to settle.\n")


def test_check_on_the_quay_asks_the_running_gauge(station):
    checks = json.loads(on_gauge(station, "check", "--json").stdout)["checks"]
    parts = [finding["part"] for finding in checks]
    assert {"sonar", "alert", "broker", "remote"} <= set(parts)
    assert len(parts) == len(set(parts))
    assert "fault" not in {finding["verdict"] for finding in checks if finding["part"] == "sonar"}


def test_check_from_afar_shows_the_running_sonar(station):
    assert "ok    sonar" in from_afar(station, "check").stdout


def test_only_its_owner_can_read_a_stations_key(station):
    assert station.config.with_name("gauge.key").stat().st_mode & 0o777 == 0o600


def test_another_master_key_is_refused(station, tmp_path):
    (tmp_path / "other.key").write_text("x" * 64)
    done = run("marigraph", "remote", "--key-file", tmp_path / "other.key", *station.remote[1:], "restart")
    assert (done.returncode, station.gauge.process.poll()) == (1, None)
    assert "signature is wrong" in done.stderr


def test_a_setting_from_afar_is_confirmed_after_the_restart(station):
    assert "The new settings are kept." in from_afar(station, "set", "retention_days=30").stdout
    assert load_config(station.config).retention_days == 30
