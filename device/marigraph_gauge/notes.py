"""Notes that a technician's commands leave in the data folder. The daemon acts on each, then removes it."""

from contextlib import suppress
from pathlib import Path
from typing import ClassVar, Self

from marigraph_core.files import whole_file
from marigraph_core.protocol.entries import Model, Time


class Note(Model):
    name: ClassVar[str]

    def leave(self, folder: Path) -> None:
        with whole_file(folder / self.name) as path:
            path.write_text(self.model_dump_json())
            path.chmod(0o644)  # root may write it, and the daemon's user must read it

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        try:
            return cls.model_validate_json((folder / cls.name).read_bytes())
        except (OSError, ValueError):
            return None

    @classmethod
    def remove(cls, folder: Path) -> None:
        with suppress(OSError):
            (folder / cls.name).unlink()


class Calibration(Note):
    """Why `sensor_height` is about to change in gauge.toml."""

    name = "calibration.json"
    new_height: float
    wrong_since: Time | None = None  # None if the sensor moved

    @classmethod
    def explaining(cls, folder: Path, height: float) -> Self | None:
        note = cls.find(folder)
        return note if note and note.new_height == height else None


class Maintenance(Note):
    name = "maintenance.json"
    seconds: float  # 0 ends it
