"""Following a broker: a line for each change, and on a terminal the alarms and a table of stations beneath them."""

import queue
import time
from collections.abc import Generator, Iterator
from contextlib import suppress

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from marigraph.terminal.commentary import ALARM_LINE_KINDS, Commentary, Line, format_clock
from marigraph.terminal.network import NetworkView, Urgency
from marigraph.text import counted, printable
from marigraph_core.errors import MarigraphError
from marigraph_core.protocol.mqtt import Broker, Connection

LINE_STYLES = {
    "level": "",
    "rejected": "yellow",
    "news": "cyan",
    "fault": "bold yellow",
    "warning": "bold black on yellow",
    "tsunami": "bold white on red",
}
URGENCY_STYLES = {
    Urgency.CALM: "green",
    Urgency.NOTE: "yellow",
    Urgency.UNKNOWN: "bold yellow",
    Urgency.WARNING: LINE_STYLES["warning"],
    Urgency.TSUNAMI: LINE_STYLES["tsunami"],
}
REDRAW_PERIOD_S = 0.5
MOST_WAITING_MESSAGES = 100_000
MOST_ALARM_ROWS = 5
MOST_STATION_ROWS = 12
MOST_STATIONS_WITH_LEVELS = 3  # With more stations, their ordinary levels would drown every other line.
TABLE_WIDTH = 76


def follow(
    broker: Broker, commentary: Commentary, caption: str = "", connect_timeout_s: float = 10
) -> Generator[list[Line], None, None]:
    """Show the broker's messages for as long as the caller iterates.

    Yields:
        The lines that have been shown since the last time, at least twice a second.

    Raises:
        MarigraphError: The broker could not be reached at the start.
    """
    inbox: queue.Queue[tuple[str, bytes, bool]] = queue.Queue(MOST_WAITING_MESSAGES)

    def put(topic: str, payload: bytes, retained: bool) -> None:
        with suppress(queue.Full):
            inbox.put_nowait((topic, payload, retained))

    console = Console(highlight=False)
    link = Connection(broker, subscriptions=commentary.subscriptions, on_message=put)
    started_at = drawn_at = time.monotonic()
    has_connected = False
    with link, Live(console=console, auto_refresh=False, transient=True) as live:
        while True:
            lines = []
            with suppress(queue.Empty):
                lines = commentary.take(*inbox.get(timeout=REDRAW_PERIOD_S), time.monotonic())
            _print_lines(console, lines, len(commentary.network.stations))
            now = time.monotonic()
            has_connected = has_connected or link.connected
            if not has_connected and now - started_at > connect_timeout_s:
                raise MarigraphError(str(link.fault))
            if console.is_terminal and now - drawn_at >= REDRAW_PERIOD_S:
                drawn_at = now
                footer = map(_plain, [link.fault] if link.fault else caption.splitlines())
                network = commentary.network
                live.update(Group(*_alarm_rows(network), _station_table(network, now), *footer), refresh=True)
            yield lines


def _print_lines(console: Console, lines: list[Line], station_count: int) -> None:
    for line in lines:
        if line.kind != "level" or station_count <= MOST_STATIONS_WITH_LEVELS:
            console.print(_plain(line.text, LINE_STYLES[line.kind]), soft_wrap=True)
        if line.kind in ("warning", "tsunami"):
            console.bell()


def _alarm_rows(network: NetworkView) -> Iterator[Text]:
    alarms = network.alarms()
    for alarm in alarms[:MOST_ALARM_ROWS]:
        details = ", ".join(filter(None, [alarm.state, alarm.agreement]))
        style = LINE_STYLES[ALARM_LINE_KINDS.get(alarm.sound, "warning")]
        yield _plain(f"Alarm {alarm.id}: {alarm.title} ({details})", style)
    if len(alarms) > MOST_ALARM_ROWS:
        yield _plain(f"and {counted(len(alarms) - MOST_ALARM_ROWS, 'more alarm')}")


def _station_table(network: NetworkView, now: float) -> Table:
    table = Table("station", "state", "level", "at", "next high water", min_width=TABLE_WIDTH)
    states = network.states(now)
    worst_first = sorted(states, key=lambda name: (-states[name].urgency, name))
    for name in worst_first[:MOST_STATION_ROWS]:
        record = network.stations[name].level
        high = network.stations[name].next_high_water()
        table.add_row(
            _plain(name),
            _plain(states[name].words, URGENCY_STYLES[states[name].urgency]),
            f"{record.level:+.3f} m" if record and record.level is not None else "",
            format_clock(record.time) if record else "",
            f"{high.level:+.2f} m at {high.time:%H:%M}Z" if high else "",
        )
    if len(worst_first) > MOST_STATION_ROWS:
        table.add_row(f"and {len(worst_first) - MOST_STATION_ROWS} more")
    return table


def _plain(text: str, style: str = "") -> Text:
    """A gauge's words must not steer the terminal."""
    return Text(printable(text), style)
