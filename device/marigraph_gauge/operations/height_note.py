"""The file by which `calibrate` tells the daemon why sensor_height has changed. It waits there if the daemon is off."""

from contextlib import suppress
from pathlib import Path
from typing import Self

from marigraph_core.files import whole_file
from marigraph_core.protocol.commands import Attribution
from marigraph_core.protocol.entries import ProtocolModel, Time

FILE_NAME = "calibration.json"


class HeightNote(ProtocolModel):
    """The reason for a new height, in metres."""

    new_height: float
    wrong_since: Time | None = None  # None if the sensor moved
    attribution: Attribution = Attribution()

    def save(self, data_dir: Path) -> None:
        """Leave the note for the daemon."""
        write_for_daemon(data_dir / FILE_NAME, self)

    @classmethod
    def find(cls, data_dir: Path, height: float) -> Self | None:
        """Return the waiting note, if it is about this height."""
        try:
            note = cls.model_validate_json((data_dir / FILE_NAME).read_bytes())
        except (OSError, ValueError):
            return None
        return note if note.new_height == height else None

    @staticmethod
    def remove(data_dir: Path) -> None:
        """Remove the note, once the log holds the change."""
        with suppress(OSError):
            (data_dir / FILE_NAME).unlink()


def write_for_daemon(path: Path, content: ProtocolModel) -> None:
    """Write a JSON file that the daemon's user can read, even if root writes it."""
    with whole_file(path) as scratch:
        scratch.write_text(content.model_dump_json(), "utf-8")
        scratch.chmod(0o644)
