"""Carrying the settings of an IDSL's config.txt over to gauge.toml."""

import re
import socket
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from marigraph_core.errors import InputError
from marigraph_core.units import HOURS_PER_DAY
from marigraph_gauge.setup.template import Value

MAX_BYTES = 1_000_000
WATCHDOG_PIN = 9  # It idles low, and a high pulse feeds the watchdog board.
ROUTER_PIN = 7  # Low cuts the router's power, which the IDSL does each night.
SONAR_BAUD = 9600
NUMBER = r"[-+]?(?:\d{1,9}(?:[.,]\d*)?|[.,]\d+)"
DEFAULT_MULTIPLIERS = {"battery": 5.915, "panel": 5.814}  # what the C firmware takes for a multiplier of 0
NOT_CONVERTED = {
    "threshold": "The alert's settings are not carried over: this gauge learns its thresholds from the sea.",
    "emailto": "E-mail and SMS are not carried over: the host sends notifications.",
    "photocmd": "The webcam is not carried over: set camera.url to its snapshot address.",
}


class IdslConversion(NamedTuple):
    """The settings by dotted key, and sentences on what was not carried over or needs a look."""

    values: dict[str, Value]
    notes: list[str]


class _IdslConfig:
    """`key = value` lines. Keys are taken in any letter case, and the last of a name holds."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        self.path = path
        self._lines: dict[str, tuple[int, str]] = {}
        for number, line in enumerate(content.decode("utf-8-sig", "replace").splitlines(), 1):
            key, _, value = line.partition("=")
            self._lines[key.strip().lower()] = number, re.split(r"\s[#*]", value)[0].strip().strip("\"'")
        if len(content) > MAX_BYTES or not self.text("sensorAddFac"):
            raise InputError(f"{path} has no line sensorAddFac = ...: name an IDSL's config.txt, saved as UTF-8.")

    def text(self, key: str) -> str:
        """Return a setting's value, which is empty if it is missing."""
        return self._lines.get(key.lower(), (0, ""))[1].replace("−", "-")

    def number(self, key: str, default: float = 0) -> float:
        """Return a setting's value as a number, with either decimal mark."""
        text = self.text(key)
        if not text:
            return default
        if not re.fullmatch(NUMBER, text):
            raise self.error(key, "write it as a plain number")
        return float(text.replace(",", "."))

    def error(self, key: str, cure: str) -> InputError:
        """Return the error for a setting, with its line."""
        return InputError(f"{self.path}, line {self._lines[key.lower()][0]}: {key} is {self.text(key)[:40]}; {cure}.")


def convert(path: Path, station: str | None = None) -> IdslConversion:
    """Read an IDSL's config.txt.

    Args:
        path: The file.
        station: The name that stands in for $HOSTNAME in it.

    Raises:
        InputError: It is not such a file, or describes a gauge that cannot be converted.
    """
    config = _IdslConfig(path)
    if config.number("sensorMultFac", -1) != -1:
        raise config.error("sensorMultFac", "only a sonar that looks down and reads true (-1) can be converted")
    if config.number("BaudRate", SONAR_BAUD) != SONAR_BAUD:
        raise config.error("BaudRate", "only a MaxBotix sonar (9600) can be converted")

    values: dict[str, Value] = {"sensor_height": config.number("sensorAddFac")}
    notes = [note for key, note in NOT_CONVERTED.items() if config.text(key)]
    device = _device_name(config, station)
    if device:
        values["station"] = re.sub(r"[^\w.-]+", "-", device, flags=re.ASCII).strip("-")
    if config.text("position"):
        values["latitude"], values["longitude"] = _position(config)
    if config.text("Serial"):
        values["sonar.port"] = config.text("Serial")
    if not values["sensor_height"]:
        notes.append("sensorAddFac is 0, so levels are measured from the sonar: run marigraph-gauge calibrate.")

    values["pins.watchdog"] = WATCHDOG_PIN
    values["pins.router_power"] = ROUTER_PIN
    values["pins.router_restart_hours"] = HOURS_PER_DAY
    values["pins.inverted"] = ["router_power"]
    notes.append(
        f"The watchdog board is fed on GPIO {WATCHDOG_PIN}, and GPIO {ROUTER_PIN} restarts the router each day:"
        " check both against the wiring before you leave."
    )
    values |= _power(config)
    url = _page(config, "SaveURL") or _page(config, "SaveURL1")
    if url:
        values["tad.url"] = url
        if device:
            values["tad.device"] = values["station"]
        alert_url = _page(config, "AlertURL")
        if alert_url:
            values["tad.alert_url"] = alert_url
    return IdslConversion(values, notes)


def _device_name(config: _IdslConfig, station: str | None) -> str:
    device = config.text("IDdevice")
    if "$HOSTNAME" not in device:
        return device
    if station:
        return device.replace("$HOSTNAME", station)
    # On a laptop or a new card the host name is not the station's, and TAD would file the data under it.
    host_name = socket.gethostname()
    return device.replace("$HOSTNAME", host_name) if re.search("idsl|tad", host_name, re.IGNORECASE) else ""


def _position(config: _IdslConfig) -> tuple[float, float]:
    text = config.text("position")
    separator = r"\s*[/;]\s*|,?\s+"
    if "." in text:  # A comma cannot then be the decimal mark.
        separator += "|,"
    found = re.fullmatch(rf"({NUMBER})(?:{separator})({NUMBER})", text)
    if not found:
        raise config.error("position", "write it as latitude / longitude, in decimal degrees")
    return float(found[1].rstrip(",").replace(",", ".")), float(found[2].replace(",", "."))


def _power(config: _IdslConfig) -> dict[str, Value]:
    values: dict[str, Value] = {}
    for part, default in DEFAULT_MULTIPLIERS.items():
        channel = int(config.number(f"{part}Pin"))
        if channel > 0:
            values[f"power.{part}_channel"] = channel
            values[f"power.{part}_multiplier"] = config.number(f"{part}Multiplier") or default
    if config.text("ADC_1") and config.text("ADC_2"):
        try:
            values["power.addresses"] = [int(config.text(key), 0) for key in ("ADC_1", "ADC_2")]
        except ValueError:
            raise config.error("ADC_1", "write it and ADC_2 as I2C addresses, such as 0x6a") from None
    return values


def _page(config: _IdslConfig, key: str) -> str:
    """The address alone: the gauge writes the query itself."""
    try:
        parts = urlsplit(config.text(key))
    except ValueError:
        raise config.error(key, "write it as an http address") from None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}" if parts.netloc else ""
