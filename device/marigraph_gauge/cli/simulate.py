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

if TYPE_CHECKING:
    from marigraph_gauge.simulator.scenario import Scenario

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
LONGEST = 100 * 365 * UNITS["d"]
Number = click.FloatRange


class Length(click.ParamType[float]):
    name = "length"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        if (seconds := _length(value)) is None:
            self.fail(f"{value} is not a length of time; write it like 90s, 15m, 3h30m or 2d.")
        return seconds


@click.command(epilog="Example: marigraph-gauge simulate sim --history 3h --tsunami 3h2m")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--fast", is_flag=True, help="Run as fast as the gauge can read, and supply its clock.")
@click.option("--history", type=Length(), help="Begin this long ago, run fast until now, then go on in real time.")
@click.option("--start", type=MOMENT, help="With --fast, when to begin.  [default: now, or the start of --sea]")
@click.option("--duration", type=Length(), help="When to end.  [default: never, or the end of --sea]")
@click.option("--hold", is_flag=True, help="With --fast or --history, stay after the end with time standing still.")
@click.option("--sea", type=INPUT_FILE, help="A CSV of time and level, in place of the made-up tide.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="For dates like 01/02/2026 in --sea.")
@click.option("--still", is_flag=True, help="No tide or surge: the water stays at the datum.")
@click.option("--waves", type=Number(0, 5), default=0, help="Significant height of wind waves, in metres.")
@click.option("--tsunami", metavar="WHEN", help="Its arrival: a time, or a length after the start.")
@click.option("--tsunami-height", type=Number(0.01, 20), default=0.5, show_default=True, help="Above the tide, in m.")
@click.option("--tsunami-period", type=Length(), default="15m", show_default=True, help="From crest to crest.")
@click.option("--air-temperature", type=Number(-40, 60), help="Hold the air at this, in °C.")
@click.option("--compensation", type=click.Choice(["stock", "housing", "fixed"]), help="How the sonar is wired.")
@click.option("--assumed-temperature", type=Number(-40, 65), help="What a fixed sonar assumes.  [default: 20]")
@click.option("--sun", type=Number(0, 20), default=0, help="°C that the housing gains over the air at noon.")
@click.option("--false-echoes", type=Number(0, 1), default=0, help="Share of readings that are lost or early.")
@click.option("--obstruction", metavar="WHEN,LENGTH", multiple=True, help="Something lies under the sonar.")
@click.option("--outage", metavar="PART,WHEN,LENGTH", multiple=True, help="sonar, weather or housing falls silent.")
@click.option("--sensor-height", type=Number(-1000, 5000), help="In metres.  [default: 5 above the sea's middle]")
@click.option("--seed", type=click.IntRange(0), default=0, help="Another gives another tide, weather and noise.")
@click.option("--station", default="simulated", show_default=True, help="The name in gauge.toml.")
@click.option("--broker", metavar="URL", default="mqtt://localhost:1883", show_default=True, help="For gauge.toml.")
@click.option("--truth", type=OUTPUT_FILE, help="Write the true mean level of each 5 s as CSV.")
@click.option("--past", type=(Length(), OUTPUT_FILE), help="Write hourly level and weather before the start.")
def command(folder: Path, **options: Any) -> None:
    """Play a sonar and a weather station on ptys, for a gauge to read.

    FOLDER gets the ports and a gauge.toml for them. Lengths of time are written like 90s, 15m, 3h30m or 2d.
    """
    from marigraph_gauge.simulator import player, truth
    from marigraph_gauge.simulator.devices import Devices

    _refuse_contradictions(options)
    scenario, start, end = _scenario(options)
    devices = Devices(scenario)
    if options["truth"]:
        if end == math.inf:
            raise InputError("--truth needs an end: add --duration.")
        truth.write_intervals(devices.world, start, end, options["truth"])
    if options["past"]:
        truth.write_hours(devices.world, start - options["past"][0], start, options["past"][1])

    timed = options["fast"] or options["history"] is not None
    configuration = player.gauge_toml(scenario, options["station"], options["broker"], simulated_time=timed)
    for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(stop, lambda *_: sys.exit(0))
    with player.wired(folder, configuration) as wiring:
        click.echo(f"Simulating. In another terminal: marigraph-gauge run -c {folder / 'gauge.toml'}", err=True)
        if timed:
            limit = (lambda: math.inf) if options["fast"] else time.time
            player.play_with_time(devices, wiring.sonar, start, end, limit=limit, hold=options["hold"])
        else:
            player.play_in_real_time(devices, wiring, start, end)
    click.echo("The simulation has ended.", err=True)


def _refuse_contradictions(options: dict[str, Any]) -> None:
    if options["fast"] and options["history"] is not None:
        raise InputError("--history ends in real time, so leave out --fast.")
    if options["start"] and not options["fast"]:
        raise InputError("--start needs --fast; to begin in the past and catch up, use --history.")
    if options["sea"] and options["still"]:
        raise InputError("--sea and --still are two seas: choose one.")
    if options["assumed_temperature"] is not None and options["compensation"] not in (None, "fixed"):
        raise InputError("--assumed-temperature is only for --compensation fixed.")
    if options["tsunami_period"] < 10:
        raise InputError("--tsunami-period must be 10s or more.")
    if not re.fullmatch(NAME_PATTERN, options["station"]):
        raise InputError("--station may hold only letters, digits, dots, dashes and underscores.")
    if not re.fullmatch(r"mqtts?://[\w.:\[\]-]+", options["broker"]):
        raise InputError("Write --broker as mqtt://host:1883.")


def _scenario(options: dict[str, Any]) -> tuple["Scenario", int, float]:
    from marigraph_gauge.simulator.recorded import read_sea
    from marigraph_gauge.simulator.scenario import Outage, Part, Period, Scenario, Tsunami

    sea = read_sea(options["sea"], options["date_order"]) if options["sea"] else None
    start, end, middle = int(time.time() - (options["history"] or 0)), math.inf, 0.0
    if options["start"]:
        start = int(options["start"].start().timestamp())
    elif sea and options["fast"]:
        start = int(sea.times[0])
    if sea:
        sea = sea if options["fast"] else sea.beginning_at(start)
        end, middle = sea.times[-1], round(float(sea.levels.min() + sea.levels.max()) / 2)
        if not sea.times[0] - 1 < start < end:
            raise InputError(f"--start is outside the times of {options['sea']}.")
    if options["duration"] is not None:
        end = start + options["duration"]

    def period(option: str, text: str) -> Period:
        when, _, length = text.partition(",")
        if (seconds := _length(length)) is None:
            raise InputError(f"{option} needs a start and a length, such as 10m,30s.")
        return Period(_when(option, when, start), seconds)

    def outage(text: str) -> Outage:
        part, _, rest = text.partition(",")
        if part not in get_args(Part):
            raise InputError("--outage begins with sonar, weather or housing, such as sonar,10m,30s.")
        return Outage(cast(Part, part), *period("--outage", rest))

    assumed, tsunami = options["assumed_temperature"], None
    compensation: Any = options["compensation"] or ("stock" if assumed is None else "fixed")
    if options["tsunami"]:
        arrival = _when("--tsunami", options["tsunami"], start)
        tsunami = Tsunami(arrival, options["tsunami_height"], options["tsunami_period"])
    scenario = Scenario(
        **{name: options[name] for name in ("seed", "still", "waves", "air_temperature", "sun", "false_echoes")},
        sea=sea,
        tsunami=tsunami,
        sensor_height=middle + 5.0 if options["sensor_height"] is None else options["sensor_height"],
        compensation=compensation,
        assumed_temperature=20.0 if assumed is None and compensation == "fixed" else assumed,
        obstructions=tuple(period("--obstruction", text) for text in options["obstruction"]),
        outages=tuple(map(outage, options["outage"])),
    )
    return scenario, start, end


def _length(text: str) -> float | None:
    part = r"(\d+(?:\.\d+)?)([smhd])"
    seconds = sum(float(count) * UNITS[unit] for count, unit in re.findall(part, text))
    return seconds if re.fullmatch(f"(?:{part})+", text) and seconds <= LONGEST else None


def _when(option: str, text: str, start: float) -> float:
    if (seconds := _length(text)) is not None:
        return start + seconds
    if not re.match(r"\d{4}[-/]|\d{8}", text):
        raise InputError(f"{option} needs a length after the start such as 10m, or a time such as 2027-06-01T12:00Z.")
    return MOMENT.read(option, text).start().timestamp()
