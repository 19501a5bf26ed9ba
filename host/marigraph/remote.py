"""Sending signed commands to a gauge over its own MQTT link."""

import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

from marigraph_core.config import read_secret
from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.files import whole_file
from marigraph_core.protocol import topics
from marigraph_core.protocol.commands import (
    COMMAND_LIFETIME_S,
    MIN_KEY_LENGTH,
    Action,
    Attribution,
    Command,
    CommandResult,
    SignedCommand,
    derive_station_key,
)
from marigraph_core.protocol.messages import Level, Status
from marigraph_core.protocol.mqtt import Broker, Connection

T = TypeVar("T")

BROKER_TIMEOUT_S = 20.0
RETAINED_TIMEOUT_S = 5.0
RECORD_TIMEOUT_S = 100.0  # After a start, a metered gauge's first record can take 80 s.
RESULT_TIMEOUT_S = COMMAND_LIFETIME_S  # When this has passed, the command can no longer be carried out.
RESTART_TIMEOUT_S = 240.0


def create_master_key(path: Path) -> None:
    """Write a new master key. Every station's key is derived from it."""
    write_key(path, secrets.token_hex(MIN_KEY_LENGTH))


def write_key(path: Path, key: str) -> None:
    """Write a key to a file that only its owner can read."""
    with whole_file(path) as scratch:
        if scratch.is_file():  # It may be a device, such as /dev/stdout.
            scratch.chmod(0o600)
        scratch.write_text(key + "\n")


def station_key(master_key_file: Path, station: str) -> str:
    """Return the key that a station's gauge must hold.

    Raises:
        InputError: The file holds no master key.
    """
    if not master_key_file.exists():
        raise InputError(f"There is no master key in {master_key_file}: make one with marigraph remote {station} key.")
    master_key = (read_secret(master_key_file, "The master key") or "").strip()
    if len(master_key) < MIN_KEY_LENGTH:
        raise InputError(f"{master_key_file} is too short to be a master key: name the right file with `key_file`.")
    return derive_station_key(master_key, station)


class RemoteGauge:
    """A context manager that holds a connection for commands to one gauge.

    Args:
        broker: The broker, with a login that may publish commands.
        station: The station's name.
        key: The station's key, from `station_key`.

    Raises:
        MarigraphError: From any method, if the broker or the gauge does not answer.
    """

    def __init__(self, broker: Broker, station: str, key: str) -> None:
        self._station = station
        self._key = key
        self._status: Status | None = None
        self._level: Level | None = None
        self._results: dict[str, CommandResult] = {}
        self._last_run: int | None = None
        self._changed = threading.Condition()
        names = (topics.COMMAND_RESULT, topics.STATUS, topics.LEVEL)
        subscriptions = [topics.topic(station, name) for name in names]
        self._link = Connection(broker, subscriptions=subscriptions, on_message=self._on_message)

    def __enter__(self) -> Self:
        self._link.__enter__()
        if not self._link.wait_for_attempt(BROKER_TIMEOUT_S):
            self._link.__exit__()
            raise MarigraphError(self._link.fault)
        return self

    def __exit__(self, *_: object) -> None:
        self._link.__exit__()

    def send(self, action: Action, attribution: Attribution) -> CommandResult:
        """Sign and send a command, and return the gauge's answer, which may be a refusal."""
        self._require_listening()
        level = self._wait(self._current_level, RECORD_TIMEOUT_S)
        if level is None or level.monotonic is None:
            raise MarigraphError(f"{self._station} is online but sends no records, so it cannot take a command.")
        command = Command(
            id=secrets.token_hex(8),
            station=self._station,
            run=level.run,
            expires=level.monotonic + COMMAND_LIFETIME_S,
            action=action,
            attribution=attribution,
        )
        self._last_run = level.run
        payload = SignedCommand.sign(command, self._key).encode()
        self._link.publish(topics.topic(self._station, topics.COMMAND), payload, qos=1)
        result = self._wait(lambda: self._results.get(command.id), RESULT_TIMEOUT_S)
        if result is None:
            raise MarigraphError(
                f"{self._station} did not answer, and the command has now expired. Its history shows whether it was"
                " done; check the gauge's key file, and that the broker's ACL has the command topics."
            )
        return result

    def wait_for_restart(self) -> bool:
        """Return whether the gauge comes online in a later run than the one that took the last command."""

        def has_restarted() -> bool:
            return self._status is not None and self._status.online and self._status.run != self._last_run

        return self._wait(has_restarted, RESTART_TIMEOUT_S)

    def _require_listening(self) -> None:
        status = self._wait(lambda: self._status, RETAINED_TIMEOUT_S)
        if status is None:
            raise MarigraphError(f"The broker knows no station called {self._station}: check the name.")
        if not status.online:
            raise MarigraphError(f"{self._station} is offline: try again when it is back.")
        if not status.takes_commands:
            raise MarigraphError(f"{self._station} takes no commands: set remote.key_file in its gauge.toml.")
        if status.health and "remote" in status.health.faults:
            raise MarigraphError(f"{self._station} takes no commands. {status.health.faults['remote']}")

    def _current_level(self) -> Level | None:
        """The retained record may be from the run before."""
        if self._level and self._status and self._level.run == self._status.run:
            return self._level
        return None

    def _wait(self, condition: Callable[[], T], timeout_s: float) -> T:
        with self._changed:
            return self._changed.wait_for(condition, timeout_s)

    def _on_message(self, topic: str, payload: bytes, _retained: bool) -> None:
        _, name = topics.split(topic)
        with self._changed, suppress(ValueError):
            if name == topics.STATUS:
                self._status = Status.decode(payload)
            elif name == topics.LEVEL:
                self._level = Level.decode(payload)
            else:
                result = CommandResult.decode(payload)
                self._results.setdefault(result.id, result)
            self._changed.notify_all()
