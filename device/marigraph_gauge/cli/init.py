"""marigraph-gauge init"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from marigraph_core.commands import INPUT_FILE, OUTPUT_FILE
from marigraph_core.errors import InputError
from marigraph_gauge.setup import INSTALLED_CONFIG_DIR
from marigraph_gauge.setup.template import Value

WEATHER_PORT = Path("/dev/marigraph-weather")  # The installer's udev rule makes this name.
SETTING_OF_OPTION = {
    "broker": "mqtt.url",
    "username": "mqtt.username",
    "metered": "mqtt.metered",
    "sonar_port": "sonar.port",
    "compensation": "sonar.compensation",
    "weather_port": "weather.port",
    "camera": "camera.url",
}
REQUIRED_QUESTIONS: dict[str, tuple[str, type]] = {
    "station": ("Station name", str),
    "latitude": ("Latitude, degrees north", float),
    "longitude": ("Longitude, degrees east", float),
    "sensor_height": ("Height of the sonar above the datum, in metres (roughly; calibrate refines it)", float),
    "mqtt.url": ("Broker, as mqtts://host:8883 or mqtt://host:1883", str),
}
CA_QUESTION = "File with the broker's certificate, such as broker.crt (Enter if a public authority signed it)"
KEY_QUESTION = "File with the key for commands from afar, such as gauge.key (Enter for none)"
THERMOMETER_QUESTION = "Is a DS18B20 thermometer fixed to the sonar's housing, as in the standard build?"


@click.command(epilog="Example: marigraph-gauge init --idsl config.txt --broker mqtts://broker.example.org")
@click.option("-o", "--output", type=OUTPUT_FILE, help="[default: gauge.toml, in /etc/marigraph if that exists]")
@click.option("--idsl", type=INPUT_FILE, help="An IDSL's config.txt to convert.")
@click.option("--station", help="Its name in MQTT topics and on the host.")
@click.option("--latitude", type=float, help="Degrees north.")
@click.option("--longitude", type=float, help="Degrees east.")
@click.option("--sensor-height", type=float, help="Metres above the datum.")
@click.option("--datum", metavar="NAME", help='The datum\'s name, such as "Chart datum".')
@click.option("--bench-mark", metavar="TEXT", help="The primary bench mark, and its height.")
@click.option("--data-dir", metavar="FOLDER", help="For the log.  [default: /var/lib/marigraph-gauge]")
@click.option("--broker", metavar="URL", help="mqtts://host:8883, or mqtt://host:1883 without TLS.")
@click.option("--username", help="For the broker. The password goes in gauge.password, beside the configuration.")
@click.option("--ca-file", type=INPUT_FILE, help="The certificate of the broker's private authority. It is copied.")
@click.option("--metered", is_flag=True, default=None, help="Send once a minute, to save cellular data.")
@click.option("--key-file", type=INPUT_FILE, help="The station's key, which turns remote commands on. It is copied.")
@click.option("--sonar-port", metavar="PATH", help="[default: /dev/serial0]")
@click.option("--compensation", type=click.Choice(["stock", "housing"]), help="housing needs a DS18B20 on the sonar.")
@click.option("--weather-port", metavar="PATH", help="Of a Vantage Pro2.  [default: none]")
@click.option("--camera", metavar="URL", help="A camera's snapshot address, for photographs during an alert.")
@click.option("--force", is_flag=True, help="Replace a file that is there.")
def command(
    output: Path | None, idsl: Path | None, ca_file: Path | None, key_file: Path | None, force: bool, **options: Any
) -> None:
    """Write a commented configuration, or convert an IDSL's. On a terminal, ask for what is missing."""
    from marigraph_gauge.setup.idsl import convert
    from marigraph_gauge.setup.new_config import validate_values, write_config

    if output is None:
        folder = INSTALLED_CONFIG_DIR if INSTALLED_CONFIG_DIR.is_dir() else Path()
        output = folder / "gauge.toml"
    if output.is_file() and not force:
        raise InputError(f"{output} is already there: edit it, or add --force to replace it.")
    if INSTALLED_CONFIG_DIR in output.parents and not os.access(INSTALLED_CONFIG_DIR, os.W_OK):
        raise InputError(f"Cannot write {output}: use sudo, or give -o.")

    if options["data_dir"]:  # In the file, a relative path would start from the file's own folder.
        options["data_dir"] = str(Path(options["data_dir"]).expanduser().absolute())

    values: dict[str, Value] = {}
    notes: list[str] = []
    if idsl:
        values, notes = convert(idsl, options["station"])
    values |= {SETTING_OF_OPTION.get(name, name): value for name, value in options.items() if value is not None}
    validate_values(values)
    password = None
    if sys.stdin.isatty():
        _interview(values)
        if not options["broker"]:  # Whoever gives the broker as an option gives its files in the same way.
            ca_file, key_file = _ask_for_files(str(values["mqtt.url"]), ca_file, key_file)
        if "mqtt.username" in values:
            password = click.prompt("Password at the broker", hide_input=True, err=True)
    notes += write_config(output, values, password, ca_file, key_file)
    for note in notes:
        click.echo(note, err=True)


def _interview(values: dict[str, Value]) -> None:
    """Ask for what is missing, and add the answers to `values`."""
    broker_was_given = "mqtt.url" in values
    for key, (question, answer_type) in REQUIRED_QUESTIONS.items():
        _ask_until_valid(values, key, question, answer_type)
    if not broker_was_given:
        _ask_optional(values, "mqtt.username", "User name at the broker, usually the station's (Enter for none)")
    if WEATHER_PORT.exists():
        _ask_optional(values, "weather.port", "Port of the Vantage Pro2", str(WEATHER_PORT))
    if "sonar.compensation" not in values and click.confirm(THERMOMETER_QUESTION, default=True, err=True):
        values["sonar.compensation"] = "housing"


def _ask_until_valid(values: dict[str, Value], key: str, question: str, answer_type: type) -> None:
    from marigraph_gauge.setup.new_config import validate_values

    while key not in values:
        answer: Value = click.prompt(question, type=answer_type, err=True)
        try:
            validate_values(values | {key: answer})
        except InputError as error:
            click.echo(error, err=True)
        else:
            values[key] = answer


def _ask_optional(values: dict[str, Value], key: str, question: str, default: str = "") -> None:
    if key in values:
        return
    answer = click.prompt(question, default=default, show_default=bool(default), err=True)
    if answer:
        values[key] = answer


def _ask_for_files(broker_url: str, ca_file: Path | None, key_file: Path | None) -> tuple[Path | None, Path | None]:
    """Return the broker's certificate and the station's key, asking for those that were not given."""
    from marigraph_core.protocol.tls import client_context
    from marigraph_gauge.control.authentication import read_station_key

    if broker_url.startswith("mqtts://"):
        ca_file = ca_file or _ask_for_file(CA_QUESTION, client_context)
    return ca_file, key_file or _ask_for_file(KEY_QUESTION, read_station_key)


def _ask_for_file(question: str, read: Callable[[Path], object]) -> Path | None:
    """Ask until the answer is empty, or names a file that `read` accepts."""
    while answer := click.prompt(question, default="", show_default=False, err=True):
        path = Path(answer).expanduser()
        try:
            read(path)
        except InputError as error:
            click.echo(error, err=True)
        else:
            return path
    return None
