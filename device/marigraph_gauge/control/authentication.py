"""Deciding whether a command that came over MQTT is genuine, meant for this run, and new."""

from pathlib import Path

from marigraph_core.config import read_secret
from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.protocol.commands import COMMAND_LIFETIME_S, MIN_KEY_LENGTH, Command, SignedCommand

MAX_LIFETIME_S = 2 * COMMAND_LIFETIME_S  # This bounds how long an id must be remembered.


class CommandRefusedError(MarigraphError):
    """The command is not carried out. The text tells its sender why."""


def read_station_key(path: Path) -> str:
    """Read the key that signs this station's commands.

    Raises:
        InputError: The file cannot be read, or holds no key.
    """
    key = (read_secret(path, "remote.key_file") or "").strip()
    if len(key) < MIN_KEY_LENGTH:
        raise InputError(f"remote.key_file: {path} holds no key; put there what marigraph remote STATION key prints.")
    return key


class Authenticator:
    """Checks the commands for one run of one station."""

    def __init__(self, station: str, run: int, key: str) -> None:
        self._station = station
        self._run = run
        self._key = key
        self._expiry_by_id: dict[str, float] = {}

    def accept(self, signed: SignedCommand, now: float) -> Command | None:
        """Return the command, or None if it has been accepted before, as when a broker delivers it twice.

        Args:
            signed: The message.
            now: The gauge's monotonic time.

        Raises:
            CommandRefusedError: The command is forged, expired, unknown, or for another station or run.
        """
        if not signed.is_signed_with(self._key):
            raise CommandRefusedError("The signature is wrong: give the gauge the key that this master key makes.")
        try:
            command = Command.model_validate_json(signed.command)
        except ValueError:
            raise CommandRefusedError("This gauge does not know that command: upgrade it.") from None
        if command.station != self._station:
            raise CommandRefusedError("The command is for another station.")
        if command.run != self._run:
            raise CommandRefusedError("The gauge has restarted since the command was signed: send it again.")
        if not now <= command.expires <= now + MAX_LIFETIME_S:
            raise CommandRefusedError("The command has expired: send it again.")
        self._expiry_by_id = {known: expiry for known, expiry in self._expiry_by_id.items() if expiry >= now}
        if command.id in self._expiry_by_id:
            return None
        self._expiry_by_id[command.id] = command.expires
        return command
