import math
import re
import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, get_args

import click

from marigraph_core.commands import INPUT_FILE, MOMENT, OUTPUT_FILE
from marigraph_core.errors import InputError
from marigraph_core.protocol.topics import NAME_PATTERN
from marigraph_gauge.simulator.timeline import Timeline, parse_length, plan

if TYPE_CHECKING:
    from marigraph_gauge.simulator.recorded import RecordedSea
    from marigraph_gauge.simulator.scenario import Outage, Scenario

SHORTEST_TSUNAMI_PERIOD_S = 10
DEFAULT_CLEARANCE_M = 5.0  # from the middle of the sea to the sensor
DEFAULT_ASSUMED_TEMPERATURE_C = 20.0
# These options go into the Scenario as they are.
PLAIN_OPTIONS = "seed latitude longitude still waves air_temperature sun clouds solar_sensor false_echoes".split()

Number = click.FloatRange


class TimeLength(click.ParamType[float]):
    """Seconds, written like 90s or 3h30m."""

    name = "length"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        seconds = parse_length(value)
        if seconds is None:
            self.fail(f"{value} is not a length of time; write it like 90s, 15m, 3h30m or 2d.")
        return seconds


LENGTH = TimeLength()


@click.command(epilog="Example: marigraph-gauge simulate sim --history 3h --tsunami 3h2m")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--fast", is_flag=True, help="Run as fast as the gauge can read, and supply its clock.")
@click.option("--history", type=LENGTH, help="Begin this long ago, run fast until now, then go on in real time.")
@click.option("--start", type=MOMENT, help="With --fast, when to begin.  [default: now, or the start of --sea]")
@click.option("--duration", type=LENGTH, help="When to end.  [default: never, or the end of --sea]")
@click.option("--hold", is_flag=True, help="With --fast or --history, stay after the end with time standing still.")
@click.option("--sea", type=INPUT_FILE, help="A CSV of time and level, in place of the made-up tide.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="For dates like 01/02/2026 in --sea.")
@click.option("--still", is_flag=True, help="No tide or surge: the water stays at the datum.")
@click.option("--waves", type=Number(0, 5), default=0, help="Significant height of wind waves, in metres.")
@click.option("--tsunami", metavar="WHEN", help="Its arrival: a time, or a length after the start.")
@click.option("--tsunami-height", type=Number(0.01, 20), default=0.5, show_default=True, help="Above the tide, in m.")
@click.option("--tsunami-period", type=LENGTH, default="15m", show_default=True, help="From crest to crest.")
@click.option("--air-temperature", type=Number(-40, 60), help="Hold the air at this, in °C.")
@click.option("--compensation", type=click.Choice(["stock", "housing", "fixed"]), help="How the sonar is wired.")
@click.option("--assumed-temperature", type=Number(-40, 65), help="What a fixed sonar assumes.  [default: 20]")
@click.option("--sun", type=Number(0, 20), default=0, help="°C that the housing gains over the air at a clear noon.")
@click.option("--clouds", type=Number(0, 1), default=0, help="Share of the time for which clouds hide that sun.")
@click.option("--solar-sensor/--no-solar-sensor", default=True, help="Whether the weather station reports that sun.")
@click.option("--false-echoes", type=Number(0, 1), default=0, help="Share of readings that are lost or early.")
@click.option("--obstruction", metavar="WHEN,LENGTH", multiple=True, help="Something lies under the sonar.")
@click.option("--outage", metavar="PART,WHEN,LENGTH", multiple=True, help="sonar, weather or housing falls silent.")
@click.option("--sensor-height", type=Number(-1000, 5000), help="In metres.  [default: 5 above the sea's middle]")
@click.option("--seed", type=click.IntRange(0), default=0, help="Another gives another tide, weather and noise.")
@click.option("--station", default="simulated", show_default=True, help="The name in gauge.toml.")
@click.option("--latitude", type=Number(-90, 90), default=44.15, show_default=True, help="Degrees north.")
@click.option("--longitude", type=Number(-180, 360), default=28.67, show_default=True, help="Degrees east.")
@click.option("--broker", metavar="URL", default="mqtt://localhost:1883", show_default=True, help="For gauge.toml.")
@click.option("--truth", type=OUTPUT_FILE, help="Write the true mean level of each 5 s as CSV.")
@click.option("--past", type=(LENGTH, OUTPUT_FILE), help="Write hourly level and weather before the start.")
def command(folder: Path, **options: Any) -> None:
    """Play a sonar and a weather station on ptys, for a gauge to read.

    FOLDER gets the ports and a gauge.toml for them. Lengths of time are written like 90s, 15m, 3h30m or 2d.
    """
    from marigraph_gauge.simulator import truth
    from marigraph_gauge.simulator.devices import Devices
    from marigraph_gauge.simulator.player import play_in_real_time, play_with_simulated_time
    from marigraph_gauge.simulator.ports import gauge_toml, open_ports

    _check_options(options)
    sea, (start, end) = _sea_and_timeline(options)
    devices = Devices(_scenario(options, sea, start))
    if options["truth"]:
        if end == math.inf:
            raise InputError("--truth needs an end: add --duration.")
        truth.write_intervals(devices.world, start, end, options["truth"])
    if options["past"]:
        length_s, path = options["past"]
        truth.write_hours(devices.world, start - length_s, start, path)

    simulated_time = options["fast"] or options["history"] is not None
    config_text = gauge_toml(devices.scenario, options["station"], options["broker"], simulated_time=simulated_time)
    for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(stop, lambda *_: sys.exit(0))
    with open_ports(folder, config_text) as ports:
        click.echo(f"Simulating. In another terminal: marigraph-gauge run -c {folder / 'gauge.toml'}", err=True)
        if simulated_time:
            latest = (lambda: math.inf) if options["fast"] else time.time
            play_with_simulated_time(devices, ports.sonar, start, end, latest=latest, hold=options["hold"])
        else:
            play_in_real_time(devices, ports, start, end)
    click.echo("The simulation has ended.", err=True)


def _check_options(options: dict[str, Any]) -> None:
    if options["sea"] and options["still"]:
        raise InputError("--sea and --still are two seas: choose one.")
    if options["assumed_temperature"] is not None and options["compensation"] not in (None, "fixed"):
        raise InputError("--assumed-temperature is only for --compensation fixed.")
    if options["clouds"] and not options["sun"]:
        raise InputError("--clouds needs a sun to hide: add --sun, such as --sun 10.")
    if options["tsunami_period"] < SHORTEST_TSUNAMI_PERIOD_S:
        raise InputError(f"--tsunami-period must be {SHORTEST_TSUNAMI_PERIOD_S}s or more.")
    if not re.fullmatch(NAME_PATTERN, options["station"]):
        raise InputError("--station may hold only letters, digits, dots, dashes and underscores.")
    if not re.fullmatch(r"mqtts?://[\w.:\[\]-]+", options["broker"]):
        raise InputError("Write --broker as mqtt://host:1883.")


def _sea_and_timeline(options: dict[str, Any]) -> tuple["RecordedSea | None", Timeline]:
    from marigraph_gauge.simulator.recorded import read_sea

    sea = read_sea(options["sea"], options["date_order"]) if options["sea"] else None
    timeline = plan(
        fast=options["fast"],
        history=options["history"],
        start=options["start"].start().timestamp() if options["start"] else None,
        duration=options["duration"],
        sea_times=(sea.times[0], sea.times[-1]) if sea else None,
    )
    if sea and not options["fast"]:
        sea = sea.beginning_at(timeline.start)
    return sea, timeline


def _scenario(options: dict[str, Any], sea: "RecordedSea | None", start: int) -> "Scenario":
    from marigraph_gauge.simulator.scenario import Obstruction, Scenario, Tsunami

    sensor_height = options["sensor_height"]
    if sensor_height is None:
        middle = round(float(sea.levels.min() + sea.levels.max()) / 2) if sea else 0
        sensor_height = middle + DEFAULT_CLEARANCE_M
    assumed_temperature = options["assumed_temperature"]
    compensation: Any = options["compensation"] or ("stock" if assumed_temperature is None else "fixed")
    if compensation == "fixed" and assumed_temperature is None:
        assumed_temperature = DEFAULT_ASSUMED_TEMPERATURE_C
    tsunami = None
    if options["tsunami"]:
        arrival = _parse_when("--tsunami", options["tsunami"], start)
        tsunami = Tsunami(arrival, options["tsunami_height"], options["tsunami_period"])
    return Scenario(
        **{name: options[name] for name in PLAIN_OPTIONS},
        sea=sea,
        tsunami=tsunami,
        sensor_height=sensor_height,
        compensation=compensation,
        assumed_temperature=assumed_temperature,
        obstructions=tuple(Obstruction(*_parse_spell("--obstruction", text, start)) for text in options["obstruction"]),
        outages=tuple(_parse_outage(text, start) for text in options["outage"]),
    )


def _parse_outage(text: str, start: int) -> "Outage":
    from marigraph_gauge.simulator.scenario import Instrument, Outage

    instrument, _, spell = text.partition(",")
    if instrument not in get_args(Instrument):
        raise InputError("--outage begins with sonar, weather or housing, such as sonar,10m,30s.")
    return Outage(cast(Instrument, instrument), *_parse_spell("--outage", spell, start))


def _parse_spell(option: str, text: str, start: int) -> tuple[float, float]:
    """Read WHEN,LENGTH as a Unix time and seconds."""
    when, _, length = text.partition(",")
    seconds = parse_length(length)
    if seconds is None:
        raise InputError(f"{option} needs a start and a length, such as 10m,30s.")
    return _parse_when(option, when, start), seconds


def _parse_when(option: str, text: str, start: int) -> float:
    seconds = parse_length(text)
    if seconds is not None:
        return start + seconds
    if not re.match(r"\d{4}[-/]|\d{8}", text):
        raise InputError(f"{option} needs a length after the start such as 10m, or a time such as 2027-06-01T12:00Z.")
    return MOMENT.read(option, text).start().timestamp()
