"""Writing a new gauge.toml, and the files that go beside it."""

import shutil
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from marigraph_core.config import validate
from marigraph_core.errors import InputError
from marigraph_core.files import whole_file
from marigraph_core.protocol.tls import client_context
from marigraph_gauge.config import GaugeConfig
from marigraph_gauge.control.authentication import read_station_key
from marigraph_gauge.setup import SERVICE_USER
from marigraph_gauge.setup.template import Value, render

PASSWORD_FILE = "gauge.password"
CA_FILE = "ca.pem"
KEY_FILE = "gauge.key"
# These let the other settings be validated while a required one is still to be filled in.
PLACEHOLDERS: dict[str, Value] = {
    "station": "station",
    "latitude": 0,
    "longitude": 0,
    "sensor_height": 4999,
    "mqtt.url": "mqtts://localhost",
}
STOCK_NOTE = (
    "With no thermometer on the sonar's housing, levels are suspect by day, unless the weather station measures"
    ' solar radiation. The standard build has a DS18B20 there, and compensation = "housing".'
)
NO_WEATHER_NOTE = "The housing's thermometer corrects nothing without a weather station: fill in [weather]."


def validate_values(values: Mapping[str, Value]) -> None:
    """Check settings by their dotted keys, allowing for required ones that are missing.

    Raises:
        InputError: One of them is wrong.
    """
    try:
        tables = tomllib.loads(render(_with_implied(PLACEHOLDERS | dict(values))).encode().decode())
    except (tomllib.TOMLDecodeError, UnicodeError):
        raise InputError("A value has a character that a configuration cannot hold: type it again.") from None
    validate(tables, GaugeConfig, "The configuration")


def write_config(
    path: Path, values: Mapping[str, Value], password: str | None, ca_file: Path | None, key_file: Path | None
) -> list[str]:
    """Write the configuration. The files that it names are copied beside it, where the service can read them.

    Args:
        path: The configuration to write.
        values: Its settings, by dotted key.
        password: For the broker, if it is known.
        ca_file: The certificate of the broker's authority.
        key_file: The station's key for remote commands.

    Returns:
        Sentences on what is left to do.

    Raises:
        InputError: A setting or a file is wrong. Nothing has then been written.
    """
    values = dict(values)
    if ca_file:
        client_context(ca_file)
        values["mqtt.ca_file"] = CA_FILE
    key = read_station_key(key_file) if key_file else None
    if key:
        values["remote.key_file"] = KEY_FILE
    if "mqtt.username" in values:
        values["mqtt.password_file"] = PASSWORD_FILE
    validate_values(values)

    notes = []
    password_path = path.with_name(PASSWORD_FILE)
    if "mqtt.username" in values and (password is not None or not password_path.exists()):
        _write_secret(password_path, password or "")
        if password is None:
            notes.append(f"Put the broker's password in {password_path}.")
    if key:
        _write_secret(path.with_name(KEY_FILE), key)
    if ca_file:
        with whole_file(path.with_name(CA_FILE)) as scratch:
            shutil.copyfile(ca_file, scratch)
    with whole_file(path) as scratch:
        scratch.write_text(render(_with_implied(values)), "utf-8")

    if values.get("sonar.compensation") != "housing":
        notes.append(STOCK_NOTE)
    elif "weather.port" not in values:
        notes.append(NO_WEATHER_NOTE)
    missing = ", ".join(key for key in PLACEHOLDERS if key not in values)
    next_step = f"Fill in {missing}, then run" if missing else "Next, run"
    return [*notes, f"Wrote {path}. {next_step}: marigraph-gauge check -c {path}"]


def _with_implied(values: Mapping[str, Value]) -> dict[str, Value]:
    implied: dict[str, Value] = {}
    if "weather.port" in values:
        implied["weather.source"] = "vantage"
    if "tad.url" in values and "station" in values:
        implied["tad.device"] = values["station"]
    return implied | dict(values)


def _write_secret(path: Path, secret: str) -> None:
    """Only the owner may read it, and the service's group where that exists."""
    with whole_file(path) as scratch:
        scratch.chmod(0o600)
        with suppress(LookupError, PermissionError):
            shutil.chown(scratch, group=SERVICE_USER)
            scratch.chmod(0o640)
        scratch.write_text(secret, "utf-8")
