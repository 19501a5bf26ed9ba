import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from marigraph_core.commands import INPUT_FILE, OUTPUT_FILE
from marigraph_core.errors import InputError
from marigraph_core.files import whole_file
from marigraph_gauge.setup import SERVICE_USER
from marigraph_gauge.setup.template import REQUIRED, Value, render

INSTALLED = Path("/etc/marigraph")
CONSOLE = Path("/dev/marigraph-weather")  # named by the installer's udev rule
PASSWORD_FILE = "gauge.password"
KEYS = {
    "broker": "mqtt.url",
    "username": "mqtt.username",
    "sonar_port": "sonar.port",
    "compensation": "sonar.compensation",
    "weather_port": "weather.port",
}
QUESTIONS: dict[str, tuple[str, type]] = {
    "station": ("Station name", str),
    "latitude": ("Latitude, degrees north", float),
    "longitude": ("Longitude, degrees east", float),
    "sensor_height": ("Height of the sonar above the datum, in metres (roughly; calibrate refines it)", float),
    "mqtt.url": ("Broker, as mqtts://host:8883 or mqtt://host:1883", str),
}
# These let the rest be validated while a required value is still to be filled in.
STAND_INS: dict[str, Value] = dict(zip(REQUIRED, ("station", 0, 0, 0, "mqtt://localhost"), strict=True))


@click.command(epilog="Example: marigraph-gauge init --idsl config.txt --broker mqtts://broker.example.org")
@click.option("-o", "--output", type=OUTPUT_FILE, help="[default: gauge.toml, in /etc/marigraph if that exists]")
@click.option("--idsl", type=INPUT_FILE, help="An IDSL's config.txt to convert.")
@click.option("--station", help="Its name in MQTT topics and on the host.")
@click.option("--latitude", type=float, help="Degrees north.")
@click.option("--longitude", type=float, help="Degrees east.")
@click.option("--sensor-height", type=float, help="Metres above the datum.")
@click.option("--broker", metavar="URL", help="mqtts://host:8883, or mqtt://host:1883 without TLS.")
@click.option("--username", help=f"For the broker. The password goes in {PASSWORD_FILE}, beside the configuration.")
@click.option("--sonar-port", metavar="PATH", help="[default: /dev/serial0]")
@click.option("--compensation", type=click.Choice(["stock", "housing"]), help="housing needs a DS18B20 on the sonar.")
@click.option("--weather-port", metavar="PATH", help="Of a Vantage Pro2.  [default: none]")
@click.option("--force", is_flag=True, help="Replace a file that is there.")
def command(output: Path | None, idsl: Path | None, force: bool, **options: Any) -> None:
    """Write a commented configuration, or convert an IDSL's. On a terminal, ask for what is missing."""
    output = output or (INSTALLED if INSTALLED.is_dir() else Path()) / "gauge.toml"
    if output.is_file() and not force:
        raise InputError(f"{output} is already there: edit it, or add --force to replace it.")
    if INSTALLED in output.parents and not os.access(INSTALLED, os.W_OK):
        raise InputError(f"Cannot write {output}: use sudo, or give -o.")
    values: dict[str, Value] = {}
    notes: list[str] = []
    if idsl:
        from marigraph_gauge.setup.idsl import convert

        values, notes = convert(idsl, options["station"])
    values |= {KEYS.get(name, name): value for name, value in options.items() if value is not None}
    _validate(values)
    password = _interview(values) if sys.stdin.isatty() else None

    if "mqtt.username" in values:
        values["mqtt.password_file"] = PASSWORD_FILE
        if password is not None:
            _keep_secret(output.with_name(PASSWORD_FILE), password)
        elif not output.with_name(PASSWORD_FILE).exists():
            _keep_secret(output.with_name(PASSWORD_FILE), "")
            notes.append(f"Put the broker's password in {output.with_name(PASSWORD_FILE)}.")
    with whole_file(output) as scratch:
        scratch.write_text(render(_completed(values)), "utf-8")
    for note in notes:
        click.echo(note, err=True)
    missing = ", ".join(key for key in REQUIRED if key not in values)
    step = f"Fill in {missing}, then run" if missing else "Next, run"
    click.echo(f"Wrote {output}. {step}: marigraph-gauge check -c {output}", err=True)


def _interview(values: dict[str, Value]) -> str | None:
    """Add the answers to `values`, and return the broker's password."""
    for key, (question, kind) in QUESTIONS.items():
        while key not in values:
            answer: dict[str, Value] = {key: click.prompt(question, type=kind, err=True)}
            try:
                _validate(values | answer)
                values |= answer
            except InputError as error:
                click.echo(error, err=True)
            if key == "mqtt.url" and key in values and "mqtt.username" not in values:
                _ask(values, "mqtt.username", "User name at the broker, usually the station's (Enter for none)")
    if "weather.port" not in values and CONSOLE.exists():
        _ask(values, "weather.port", "Port of the Vantage Pro2", str(CONSOLE))
    if "sonar.compensation" not in values and click.confirm("Is a DS18B20 fixed to the sonar's housing?", err=True):
        values["sonar.compensation"] = "housing"
    if "mqtt.username" not in values:
        return None
    return str(click.prompt("Password at the broker", hide_input=True, err=True))


def _ask(values: dict[str, Value], key: str, question: str, default: str = "") -> None:
    if answer := click.prompt(question, default=default, show_default=bool(default), err=True):
        values[key] = answer


def _completed(values: dict[str, Value]) -> dict[str, Value]:
    implied: dict[str, Value] = {"weather.source": "vantage"} if "weather.port" in values else {}
    if "tad.url" in values and "station" in values:
        implied["tad.device"] = values["station"]
    return implied | values


def _validate(values: dict[str, Value]) -> None:
    import tempfile

    from marigraph_gauge.config import load_config

    with tempfile.NamedTemporaryFile("w", encoding="utf-8", errors="replace") as draft:
        draft.write(render(_completed(STAND_INS | values)))
        draft.flush()
        try:
            load_config(Path(draft.name))
        except InputError as error:
            raise InputError(str(error).removeprefix(f"{draft.name}: ")) from None


def _keep_secret(path: Path, password: str) -> None:
    with whole_file(path) as scratch:
        scratch.chmod(0o600)
        with suppress(LookupError, PermissionError):
            shutil.chown(scratch, group=SERVICE_USER)
            scratch.chmod(0o640)
        scratch.write_text(password, "utf-8")
