import json
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from marigraph_core.files import sole_use
from marigraph_core.protocol import topics
from marigraph_core.protocol.messages import TimeAnswer, TimeRequest
from marigraph_core.protocol.mqtt import Broker, Connection
from marigraph_gauge.config import GaugeConfig, load_config
from marigraph_gauge.control import findings, local
from marigraph_gauge.setup import checks, ports, sensor_checks
from marigraph_gauge.simulator.ports import Pty
from quay import write_config
from sensors_support import INVERTED, simulator
from support import BIN, MOSQUITTO, Mosquitto, Process, run, wait_for


def station(folder, **mqtt):
    site = {"station": "quay", "latitude": 0, "longitude": 0, "sensor_height": 5, "data_dir": folder / "data"}
    return GaugeConfig(**site, sonar={"port": folder / "sonar"}, mqtt={"url": "mqtt://127.0.0.1"} | mqtt)


def by_part(results):
    return {result.part: result for result in results}


def check(folder):
    result = run("marigraph-gauge", "check", "-c", folder / "gauge.toml", "--json")
    return result.returncode, by_part(checks.CheckResult(**found) for found in json.loads(result.stdout)["checks"])


def test_a_sound_station_passes(tmp_path, broker):
    options = "--fast", "--start", "2026-03-01", "--still", "--air-temperature", 0, "--broker", broker.url
    with simulator(tmp_path, *options):
        status, found = check(tmp_path)
        assert status == 0
        assert {found[part].verdict for part in ("sonar", "weather", "housing", "broker")} == {"ok"}
        assert "level 0.00 m" in found["sonar"].text


def test_a_running_gauge_that_does_not_answer_is_a_fault(tmp_path, mocker):
    mocker.patch.object(local, "REPLY_TIMEOUT_S", 0)
    config = station(tmp_path)
    with sole_use(config.data_dir, "gauge"):
        assert next(checks.check_station(config, checks.find_obstacles(config)))[:2] == ("gauge", "fault")


@pytest.mark.parametrize(
    ("sonar", "measures_sun", "is_noted"),
    [("", False, True), ("", True, False), ("shaded = true", False, False), ('compensation = "housing"', False, True)],
    ids=["bare", "solar sensor", "shaded", "thermometer without a weather station"],
)
def test_sun_that_nothing_corrects_is_noted(tmp_path, sonar, measures_sun, is_noted):
    config = load_config(write_config(tmp_path, sonar=sonar))
    assert bool(list(findings.judge_compensation(config, measures_sun))) == is_noted


def test_a_fixed_temperature_with_no_weather_station_is_noted(tmp_path):
    config = load_config(write_config(tmp_path, sonar='compensation = "fixed"\nassumed_temperature = 20'))
    assert [found.part for found in findings.judge_compensation(config, False)] == ["air"]


def test_aiming_shows_ranges_until_ctrl_c(tmp_path):
    command = BIN / "marigraph-gauge", "check", "--aim", "-c", tmp_path / "gauge.toml"
    with simulator(tmp_path, "--still"), Process(tmp_path / "aim.log", *command) as aim:
        wait_for(lambda: "100% good echoes" in aim.output())
        aim.process.send_signal(signal.SIGINT)
        assert aim.process.wait(60) == 0


def test_wrong_polarity_is_named(tmp_path):
    done = threading.Event()

    def chatter():
        while not done.wait(0.02):
            pty.write(INVERTED * 10)

    with Pty(tmp_path / "sonar") as pty:
        (thread := threading.Thread(target=chatter)).start()
        try:
            assert "inverter" in by_part(sensor_checks.check_sensors(station(tmp_path)))["sonar"].text
        finally:
            done.set()
            thread.join()


@pytest.mark.parametrize(
    ("ranges", "cure"), [([500] * 9, "cap"), ([9999] * 8 + [4000], "straight down"), ([4000, 4000, 1500] * 3, "ladder")]
)
def test_a_bad_mounting_is_named(ranges, cure):
    assert cure in sensor_checks.judge_ranges(ranges, 5).text


def test_a_login_console_is_found_on_the_kernels_command_line(tmp_path):
    (tmp_path / "serial0").symlink_to("ttyS0")
    (tmp_path / "cmdline").write_text("console=ttyS0,115200 console=tty1 rootwait\n")
    assert "raspi-config" in ports.find_conflict(tmp_path / "serial0", tmp_path)
    assert ports.find_conflict(tmp_path / "ttyUSB0", tmp_path) is None
    assert "Pi 5" in ports.find_conflict(tmp_path / "ttyAMA10", tmp_path)


@pytest.mark.parametrize(("program", "cure"), [("agetty", "raspi-config"), ("tad", "tad (process")])
def test_a_program_that_reads_the_port_without_locking_it_is_found(tmp_path, program, cure):
    (tmp_path / program).symlink_to(shutil.which("cat"))
    with Pty(tmp_path / "sonar"), (tmp_path / "sonar").open("rb", buffering=0) as port:
        assert ports.find_conflict(tmp_path / "sonar") is None
        reader = subprocess.Popen([tmp_path / program], stdin=port, stdout=subprocess.DEVNULL)
        try:
            wait_for(lambda: cure in (ports.find_conflict(tmp_path / "sonar") or ""))
        finally:
            reader.kill()
            reader.wait()


def test_a_data_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    assert "data_dir" in checks.check_disk(station(tmp_path / "file")).text


def test_a_full_disk_is_a_fault(tmp_path, mocker):
    mocker.patch("shutil.disk_usage").return_value.free = 20_000_000
    assert checks.check_disk(station(tmp_path))[1] == "fault"


@pytest.mark.skipif(not (MOSQUITTO and shutil.which("mosquitto_passwd")), reason="Mosquitto is not installed")
@pytest.mark.parametrize(("name", "cure"), [("password", "refused the login"), ("absent", "cannot read")])
def test_a_bad_password_is_named_without_showing_it(tmp_path, name, cure):
    subprocess.run(["mosquitto_passwd", "-c", "-b", tmp_path / "users", "quay", "right"], check=True)
    Path(tmp_path / "password").write_text("hunter2")
    with Mosquitto(tmp_path, f"password_file {tmp_path / 'users'}") as broker:
        config = station(tmp_path, url=broker.url, username="quay", password_file=tmp_path / name)
        found = by_part(checks.check_uplink(config))["broker"]
    assert (found.verdict, cure in found.text, "hunter2" in found.text) == ("fault", True, False)


def test_an_unset_clock_is_a_fault_unless_a_host_gives_the_time(tmp_path, broker, mocker):
    def answer(topic, payload, retained):
        reply = TimeAnswer(station="quay", token=TimeRequest.decode(payload).token, time="2027-01-01T00:00Z")
        host.publish(topics.topic("quay", topics.TIME_ANSWER), reply.encode())

    mocker.patch.object(checks, "clock_is_synchronised", return_value=False)
    config = station(tmp_path, url=broker.url)
    assert "timedatectl" in by_part(checks.check_uplink(config))["clock"].text
    host = Connection(
        Broker(url=broker.url), subscriptions=[topics.topic("quay", topics.TIME_REQUEST)], on_message=answer
    )
    with host:
        wait_for(lambda: by_part(checks.check_uplink(config))["clock"].verdict == "ok")


def test_silence_from_weewx_names_the_brokers_acl(tmp_path, broker, mocker):
    mocker.patch.object(sensor_checks, "MAX_LISTENING_S", 1.5)
    path = write_config(tmp_path, mqtt=f'url = "{broker.url}"', tables='[weather]\nsource = "weewx"')
    finding = by_part(sensor_checks.check_sensors(load_config(path)))["weather"]
    assert "ACL" in finding.text
