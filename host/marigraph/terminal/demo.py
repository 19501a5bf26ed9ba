"""A small network on this machine: three simulators, three real daemons and the real host, each as its own process."""

import os
import signal
import socket
import sys
import tempfile
import time
import webbrowser
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

import click

from marigraph.terminal.commentary import Commentary
from marigraph.terminal.processes import ChildProcesses
from marigraph.terminal.screen import follow
from marigraph_core.errors import MarigraphError
from marigraph_core.protocol import topics
from marigraph_core.protocol.mqtt import Broker
from marigraph_core.units import SECONDS_PER_HOUR

LOOPBACK = "127.0.0.1"
HISTORY_S = SECONDS_PER_HOUR  # It is played through each daemon in fast time, so that the alert is armed.
BIRD_AFTER_S = 25
TIMEOUT_S = 600.0
POLL_PERIOD_S = 0.1


class DemoStation(NamedTuple):
    name: str
    latitude: float
    longitude: float
    travel_time_s: int  # From the first gauge. A real wave would take half an hour along this coast.
    tsunami_height: float


STATIONS = (
    DemoStation("constanta", 44.15, 28.67, 0, 1.4),
    DemoStation("mangalia", 43.80, 28.59, 5, 1.2),
    DemoStation("sulina", 45.15, 29.76, 10, 1.1),
)
MAIN_STATION = STATIONS[0].name  # Only this one has a bird, and a month of history for its forecast.

# Each thing to see, with the words by which its line is known.
SIGHTS = {
    "Compensation": "range corrected",
    "False echo": "obstructed",
    "Alert": "TSUNAMI ALERT at",
    "Forecast": "72-hour",
}
EVENT_SIGHT = "Event"


def run_demo(stay: bool, tsunami_after_s: int) -> None:
    """Run the demo.

    Args:
        stay: Run until Ctrl-C, and not only until there is nothing more to show.
        tsunami_after_s: When the wave reaches the first gauge.
    """
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    broker_port, web_port = _find_free_ports()
    broker = Broker(url=f"mqtt://{LOOPBACK}:{broker_port}")
    page = f"http://{LOOPBACK}:{web_port}/"
    watch_with = f"mosquitto_sub -h {LOOPBACK} -p {broker_port} -v -t 'marigraph/+/level' -t 'marigraph/+/alert'"
    arrival = f"reaches the first gauge after {tsunami_after_s} s" if tsunami_after_s > 0 else "is already arriving"
    click.echo(
        "Three gauges with a simulated sea and sensors; the real daemons, broker and host. Times are UTC.\n"
        f"A bird lands under one sonar after {BIRD_AFTER_S} s, and a tsunami {arrival}.\n"
        "The alert comes a minute or two after the wave, when the gauge has seen enough of it.\n"
        f"Dashboard: {page}\nWatch it with: {watch_with}\n"
    )
    commentary = Commentary()
    seen: dict[str, str] = {}
    started_at = time.monotonic()
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="marigraph-demo-") as name,
        ExitStack() as stack,
    ):
        children = ChildProcesses(stack, Path(name))
        _start_network(children, Path(name), broker, web_port, tsunami_after_s)
        if stay and _has_display():
            webbrowser.open(page)
        caption = f"{watch_with}\n{page}   Ctrl-C ends the demo"
        for lines in stack.enter_context(closing(follow(broker, commentary, caption, TIMEOUT_S))):
            children.check()
            seen |= {title: line.text for line in lines for title, words in SIGHTS.items() if words in line.text}
            seen |= _describe_event(commentary)
            if not stay and seen.keys() == {*SIGHTS, EVENT_SIGHT}:
                break
            if not stay and time.monotonic() - started_at > TIMEOUT_S:
                raise MarigraphError("The demo did not show a level, a rejection, an event and a forecast in time.")
    elapsed_s = time.monotonic() - started_at
    click.echo(f"\nIn {elapsed_s:.0f} s, {commentary.counts[topics.LEVEL]:,} records were published.")
    for title in (*SIGHTS, EVENT_SIGHT):
        click.echo(f"{title + ':':14}{seen.get(title, 'not yet seen')}")


def _describe_event(commentary: Commentary) -> dict[str, str]:
    """The summary's last line, once the host has one event at every station."""
    waves = [alarm for alarm in commentary.network.alarms() if alarm.kind == "wave"]
    if len({alarm.station for alarm in waves}) < len(STATIONS) or len({alarm.event for alarm in waves}) > 1:
        return {}
    return {EVENT_SIGHT: "one event at " + ", ".join(f"{alarm.station} ({alarm.agreement})" for alarm in waves)}


def _start_network(children: ChildProcesses, folder: Path, broker: Broker, web_port: int, tsunami_after_s: int) -> None:
    broker_port = broker.address[1]
    host_toml = folder / "host.toml"
    host_toml.write_text(_host_settings(broker_port, web_port))
    past = folder / "past.csv"
    children.start("host", "marigraph", "serve", "-c", host_toml)
    for station in STATIONS:
        options = _simulator_options(station, broker, past, tsunami_after_s)
        children.start(f"simulator of {station.name}", "marigraph_gauge", "simulate", folder / station.name, *options)
    gauge_tomls = {station.name: folder / station.name / "gauge.toml" for station in STATIONS}
    _wait_for(children, lambda: all(path.exists() for path in gauge_tomls.values()))
    _wait_for(children, lambda: _is_listening(broker_port) and _is_listening(web_port))
    importer = children.start("import", "marigraph", "import", MAIN_STATION, past, "-c", host_toml)
    for name, path in gauge_tomls.items():
        children.start(f"gauge of {name}", "marigraph_gauge", "run", "-c", path)
    importer.wait()


def _host_settings(broker_port: int, web_port: int) -> str:
    lines = [
        'data_dir = "host"',
        f"broker.port = {broker_port}",
        f"web.port = {web_port}",
        f"stations.{MAIN_STATION}.thresholds.flood.above = 1.2",
    ]
    return "\n".join(lines)


def _simulator_options(station: DemoStation, broker: Broker, past: Path, tsunami_after_s: int) -> list[str | Path]:
    options = {
        "--station": station.name,
        "--latitude": str(station.latitude),
        "--longitude": str(station.longitude),
        "--broker": broker.url,
        "--history": f"{HISTORY_S}s",
        # The sonar assumes warmer air than the simulated air gets, so that there is a correction to see at any hour.
        "--assumed-temperature": "30",
        "--waves": "0.15",
        "--false-echoes": "0.03",
        "--tsunami": f"{HISTORY_S + tsunami_after_s + station.travel_time_s}s",
        "--tsunami-height": str(station.tsunami_height),
        "--tsunami-period": "8m",
    }
    arguments: list[str | Path] = [word for option in options.items() for word in option]
    if station.name == MAIN_STATION:
        arguments += ["--obstruction", f"{HISTORY_S + BIRD_AFTER_S}s,15s", "--past", "30d", past]
    return arguments


def _wait_for(children: ChildProcesses, condition: Callable[[], bool]) -> None:
    while not condition():
        children.check()
        time.sleep(POLL_PERIOD_S)


def _has_display() -> bool:
    """With no display, opening the page would start a text browser on top of the demo's own screen."""
    return sys.platform == "darwin" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ


def _find_free_ports() -> tuple[int, int]:
    with socket.create_server((LOOPBACK, 0)) as first, socket.create_server((LOOPBACK, 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
