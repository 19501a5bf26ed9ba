"""Trying each part of a station as the daemon would use it, and naming the cure for each fault."""

import os
import pwd
import secrets
import shutil
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from marigraph_core.errors import MarigraphError
from marigraph_core.files import unmounted_disk
from marigraph_core.protocol import topics
from marigraph_core.protocol.messages import TimeAnswer, TimeRequest
from marigraph_core.protocol.mqtt import Connection
from marigraph_core.system import clock_is_synchronised
from marigraph_gauge.camera import BYTES_PER_KB, take_snapshot
from marigraph_gauge.config import CameraSettings, GaugeConfig
from marigraph_gauge.control.authentication import read_station_key
from marigraph_gauge.control.findings import CheckResult
from marigraph_gauge.control.local import ask_for_findings, gauge_is_running
from marigraph_gauge.health import BYTES_PER_MB, MIN_FREE_DISK_MB
from marigraph_gauge.setup import INSTALLED_CONFIG_DIR, SERVICE_USER, ports
from marigraph_gauge.setup.sensor_checks import check_sensors

BROKER_TIMEOUT_S = 20.0
HOST_TIMEOUT_S = 3.0
USUAL_LOG_MB = 1000
MB_PER_GB = 1000
RUNNING = "The gauge is running, and holds the sonar: run sudo systemctl stop marigraph-gauge first."


def find_obstacles(config: GaugeConfig) -> dict[str, str]:
    """Return, by part, what keeps a sensor's port from being read, and the cure."""
    if gauge_is_running(config.data_dir):
        return {"sonar": RUNNING}
    serial_ports = {"sonar": config.sonar.port, "weather": config.weather.port if config.weather else None}
    conflicts = {part: ports.find_conflict(port) for part, port in serial_ports.items() if port}
    return {part: conflict for part, conflict in conflicts.items() if conflict}


def become_service_user(config_path: Path) -> None:
    """On an installed gauge, give up root. Root may open anything, so a missing permission would go unseen."""
    if INSTALLED_CONFIG_DIR not in config_path.resolve().parents:
        return
    with suppress(KeyError, PermissionError):
        user = pwd.getpwnam(SERVICE_USER)
        os.initgroups(user.pw_name, user.pw_gid)
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)
        os.chdir(tempfile.gettempdir())  # lgpio makes a pipe in the working directory.


def check_station(config: GaugeConfig, obstacles: Mapping[str, str]) -> Iterator[CheckResult]:
    """Check every part that is configured, once each. `obstacles` comes from `find_obstacles`."""
    checked = set()
    for finding in _all_findings(config, obstacles):
        if finding.part not in checked:
            checked.add(finding.part)
            yield finding


def _all_findings(config: GaugeConfig, obstacles: Mapping[str, str]) -> Iterator[CheckResult]:
    if RUNNING in obstacles.values():
        # The daemon holds the ports. Asking it leaves no gap in the records.
        try:
            yield from ask_for_findings(config.data_dir)
        except MarigraphError as error:
            yield CheckResult("gauge", "fault", str(error))
    else:
        yield from (CheckResult(part, "fault", obstacle) for part, obstacle in obstacles.items())
        yield from check_sensors(config)
    yield check_disk(config)
    yield from check_uplink(config)
    if config.camera:
        yield check_camera(config.camera)
    if config.remote:
        yield check_remote_key(config.remote.key_file)


def check_disk(config: GaugeConfig) -> CheckResult:
    """Check that the data folder can be written, and has room."""
    if disk := unmounted_disk(config.data_dir):
        return CheckResult(
            "disk", "fault", f"The disk for the log is not mounted: connect it, and run sudo mount {disk}."
        )
    try:
        folder = next(place for place in (config.data_dir, *config.data_dir.parents) if place.exists())
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"marigraph")
            os.fsync(file.fileno())
        free_mb = shutil.disk_usage(folder).free // BYTES_PER_MB
    except OSError as error:
        cure = "set data_dir to a folder that the gauge's user may write, on a disk with room"
        return CheckResult("disk", "fault", f"Cannot write in {config.data_dir} ({error.strerror}): {cure}.")
    if free_mb < USUAL_LOG_MB:
        text = f"Only {free_mb} MB is free, so old records will be dropped early: free some space."
        return CheckResult("disk", "fault" if free_mb < MIN_FREE_DISK_MB else "note", text)
    return CheckResult("disk", "ok", f"{free_mb / MB_PER_GB:.1f} GB free")


def check_uplink(config: GaugeConfig) -> Iterator[CheckResult]:
    """Check the broker, the host behind it, and the clock, which the host can set."""
    try:
        host_answers = _ask_host_for_time(config)
    except MarigraphError as error:
        host_answers = False
        yield CheckResult("broker", "fault", str(error))
    else:
        yield CheckResult("broker", "ok", f"connected to {config.mqtt.url}")
        if host_answers:
            yield CheckResult("host", "ok", "it answers")
        else:
            cure = "check that marigraph serve runs with a set clock, and that the broker's ACL has this station"
            yield CheckResult("host", "note", f"No host answers: {cure}.")
    yield _check_clock(config, host_answers)


def check_camera(settings: CameraSettings) -> CheckResult:
    """Check that the camera gives a picture that could be sent."""
    try:
        image = take_snapshot(settings)
    except MarigraphError as error:
        return CheckResult("camera", "fault", str(error))
    return CheckResult("camera", "ok", f"a picture of {len(image) / BYTES_PER_KB:.0f} kB")


def check_remote_key(path: Path) -> CheckResult:
    """Check that the key for remote commands can be read."""
    try:
        read_station_key(path)
    except MarigraphError as error:
        return CheckResult("remote", "fault", str(error))
    return CheckResult("remote", "ok", "signed commands are taken")


def _ask_host_for_time(config: GaugeConfig) -> bool:
    """Return whether a host answers. Raise MarigraphError if the broker cannot be used."""
    request = TimeRequest(station=config.station, token=secrets.token_hex(8))
    answered = threading.Event()

    def on_message(_topic: str, payload: bytes, _retained: bool) -> None:
        with suppress(ValueError):
            if TimeAnswer.decode(payload).token == request.token:
                answered.set()

    subscriptions = [topics.topic(config.station, topics.TIME_ANSWER)]
    with Connection(config.mqtt, subscriptions=subscriptions, on_message=on_message) as link:
        if not link.wait_for_attempt(BROKER_TIMEOUT_S):
            raise MarigraphError(link.fault)
        link.publish(topics.topic(config.station, topics.TIME_REQUEST), request.encode())
        return answered.wait(HOST_TIMEOUT_S)


def _check_clock(config: GaugeConfig, host_answers: bool) -> CheckResult:
    now = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC"
    if clock_is_synchronised():
        return CheckResult("clock", "ok", f"{now}, set by NTP")
    if config.trust_clock:
        return CheckResult("clock", "note", f"NTP has not set it, and trust_clock takes {now} as true.")
    if host_answers:
        return CheckResult("clock", "ok", "NTP has not set it, so the host's time is used")
    cure = "run sudo timedatectl set-ntp true and allow UDP port 123, or start a host"
    return CheckResult("clock", "fault", f"The clock is not set, so records would have no time: {cure}.")
