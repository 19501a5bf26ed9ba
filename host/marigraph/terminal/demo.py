"""A whole station on this machine: the simulator, the real daemon and the real host, each as its own process."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import click

from marigraph.terminal.commentary import Commentary
from marigraph.terminal.screen import follow
from marigraph_core.errors import MarigraphError
from marigraph_core.protocol import topics
from marigraph_core.protocol.mqtt import Broker

HISTORY = 3 * 3600  # played through the daemon in fast time, so that the alert is armed
BIRD, TSUNAMI = 25, 75  # seconds after the start
PATIENCE = 600.0
# The sonar assumes air warmer than the simulated air gets, so that there is a correction to see at any hour.
SIMULATION = (
    f"--station demo --history {HISTORY}s --assumed-temperature 30 --waves 0.15 --false-echoes 0.03 "
    f"--obstruction {HISTORY + BIRD}s,15s --tsunami {HISTORY + TSUNAMI}s --tsunami-height 1.2 --tsunami-period 10m"
).split()
# The four things to see, each with the words by which its line is known.
SHOWN = {
    "Compensation": "range corrected",
    "False echo": "obstructed",
    "Alert": "TSUNAMI ALERT",
    "Forecast": "72-hour",
}
HOST_TOML = """data_dir = "host"
[broker]
port = {broker}
[web]
port = {web}
[stations.demo]
latitude = 44.15
[stations.demo.thresholds.flood]
above = 1.2
"""
Children = list[tuple[subprocess.Popen[bytes], Path]]


def run_demo(stay: bool) -> None:
    """With `stay`, run until Ctrl-C; otherwise until there is nothing more to show."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    broker_port, web_port = _free_ports()
    broker, page = Broker(url=f"mqtt://127.0.0.1:{broker_port}"), f"http://127.0.0.1:{web_port}/#/stations/demo"
    watch_with = f"mosquitto_sub -h 127.0.0.1 -p {broker_port} -v -t 'marigraph/+/level' -t 'marigraph/+/alert'"
    click.echo(
        "A simulated sea and sensors; the real daemon, broker and host. Times are UTC.\n"
        f"A bird lands under the sonar after {BIRD} s, and a tsunami comes after {TSUNAMI} s.\n"
        f"Dashboard: {page}\nWatch it with: {watch_with}\n"
    )
    commentary, seen, started = Commentary(), dict[str, str](), time.monotonic()
    try:
        with tempfile.TemporaryDirectory(prefix="marigraph-demo-") as name, ExitStack() as stack:
            children = _start_station(Path(name), stack, broker, web_port)
            if stay and (sys.platform == "darwin" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ):
                webbrowser.open(page)  # with no display it would start a text browser over our screen
            caption = f"{watch_with}\n{page}   Ctrl-C ends the demo"
            for lines in stack.enter_context(closing(follow(broker, commentary, "demo", caption, PATIENCE))):
                _check(children)
                seen |= {title: line.text for line in lines for title, words in SHOWN.items() if words in line.text}
                if not stay and len(seen) == len(SHOWN):
                    break
                if not stay and time.monotonic() - started > PATIENCE:
                    raise MarigraphError("The demo did not show a level, a rejection, an alert and a forecast in time.")
    except KeyboardInterrupt:
        pass
    click.echo(f"\nIn {time.monotonic() - started:.0f} s, {commentary.counts[topics.LEVEL]:,} records were published.")
    for title in SHOWN:
        click.echo(f"{title + ':':14}{seen.get(title, 'not yet seen')}")


def _start_station(folder: Path, stack: ExitStack, broker: Broker, web_port: int) -> Children:
    children: Children = []
    gauge_toml, host_toml, past = folder / "sim/gauge.toml", folder / "host.toml", folder / "past.csv"
    host_toml.write_text(HOST_TOML.format(broker=broker.address[1], web=web_port))

    def start(package: str, *arguments: str | Path) -> subprocess.Popen[bytes]:
        log = folder / f"{arguments[0]}.log"
        children.append((stack.enter_context(_process([sys.executable, "-m", package, *arguments], log)), log))
        return children[-1][0]

    start("marigraph", "serve", "-c", host_toml)
    start("marigraph_gauge", "simulate", folder / "sim", "--broker", broker.url, "--past", "30d", past, *SIMULATION)
    while not (gauge_toml.exists() and _listens(broker.address[1]) and _listens(web_port)):
        _check(children)
        time.sleep(0.1)
    importing = start("marigraph", "import", "demo", past, "-c", host_toml)
    start("marigraph_gauge", "run", "-c", gauge_toml)
    importing.wait()
    return children


@contextmanager
def _process(command: list[str | Path], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as output:
        # In a session of its own, so that Ctrl-C reaches only the demo, which ends each in turn.
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True, preexec_fn=_tie
        )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(10)
        finally:
            process.kill()


def _tie() -> None:
    """Have Linux end the child even if the demo is killed outright."""
    if sys.platform == "linux":
        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGTERM)


def _check(children: Children) -> None:
    for process, log in children:
        if process.poll():
            last_words = (log.read_text().strip().splitlines() or ["it gave no reason."])[-1]
            raise MarigraphError(f"The demo's {log.stem} command stopped: {last_words}")


def _free_ports() -> tuple[int, int]:
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
