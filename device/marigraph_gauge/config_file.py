"""Changing gauge.toml while keeping its comments, and noticing when it has changed."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from marigraph_core.config import validate
from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.files import whole_file
from marigraph_core.protocol.commands import SettingValue
from marigraph_gauge.config import GaugeConfig, load_config

# A running gauge takes these up at once. The rest take effect at its next start.
LIVE_SETTINGS = frozenset({"sensor_height", "bed_level", "datum", "bench_mark"})


@contextmanager
def editing_config(path: Path, values: Mapping[str, SettingValue]) -> Iterator[dict[str, SettingValue]]:
    """Check new values, and write them if the block succeeds.

    Args:
        path: The configuration.
        values: By dotted key, such as "mqtt.metered". None removes a setting, and then its table if that is empty.

    Yields:
        The values that they replace, with None for those that were not set.

    Raises:
        MarigraphError: The result would not be a valid configuration, or the file cannot be written.
    """
    import tomlkit  # It is imported here, so that the daemon does not carry it in memory.

    load_config(path)
    if not os.access(path.resolve().parent, os.W_OK):
        raise MarigraphError(f"This user may not change {path}: use sudo, or run the installer again.")
    document = tomlkit.parse(path.read_bytes().decode("utf-8-sig"))
    replaced = {key: _replace(document, key.split("."), value) for key, value in values.items()}
    validate(document.unwrap(), GaugeConfig, str(path), path.absolute().parent)
    with whole_file(path) as scratch:
        scratch.write_bytes(document.as_string().encode())
        yield replaced


class ConfigWatcher:
    """Loads the configuration again after it has changed.

    Attributes:
        fault: Why the file, as it stands, could not be loaded.
    """

    def __init__(self, path: Path) -> None:
        self.fault: str | None = None
        self._path = path
        self._version = self._file_version()

    def poll(self) -> GaugeConfig | None:
        """Return the configuration if it has changed since the last call, and is valid."""
        version = self._file_version()
        if version == self._version:
            return None
        self._version = version
        try:
            config = load_config(self._path)
        except (MarigraphError, OSError) as error:
            self.fault = f"The gauge would not start again: {error}"
            return None
        self.fault = None
        return config

    def _file_version(self) -> tuple[int, int] | None:
        with suppress(OSError):
            status = self._path.stat()
            return status.st_ino, status.st_mtime_ns
        return None


def _replace(table: Any, names: list[str], value: SettingValue) -> SettingValue:
    """Set or remove the value at a path of names within a TOML table, and return the value that was there."""
    name, *inner_names = names
    old = table.unwrap().get(name)
    if inner_names:
        if old is None:
            table[name] = {}
        elif not isinstance(old, dict):
            raise InputError(f"{name} is a setting, and not a table: leave out what follows it.")
        replaced = _replace(table[name], inner_names, value)
        if value is None and not table[name] and name not in ("sonar", "mqtt"):
            del table[name]
        return replaced
    if isinstance(old, dict):
        raise InputError(f"{name} is a table: name a setting in it, such as {name}.{next(iter(old), 'url')}.")
    if value is None:
        table.pop(name, None)
    else:
        table[name] = value
    setting: SettingValue = old
    return setting
