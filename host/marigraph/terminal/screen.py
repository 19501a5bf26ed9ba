"""Following a broker: a line for each happening, and on a terminal a table of stations beneath them."""

import queue
import time
from collections.abc import Generator
from contextlib import suppress

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from marigraph.terminal.commentary import WATCHED, Commentary, Line, clock
from marigraph.text import printable
from marigraph_core.errors import MarigraphError
from marigraph_core.protocol import topics
from marigraph_core.protocol.mqtt import Broker, Connection

STYLES = {"rejected": "yellow", "fault": "bold yellow", "alert": "bold white on red", "news": "cyan"}
URGENCY = ("green", "yellow", "bold yellow", "bold white on red")
REDRAW = 0.5
TABLE_ROWS = 12
MOST_FOR_LEVELS = 3  # with more stations than this, their ordinary levels would drown the rest


def follow(
    broker: Broker, commentary: Commentary, station: str = topics.ANY, caption: str = "", patience: float = 10
) -> Generator[list[Line], None, None]:
    """Show messages for as long as the caller draws; it gets the lines shown, at least twice a second."""
    inbox: queue.Queue[tuple[str, bytes, bool]] = queue.Queue(100_000)

    def put(topic: str, payload: bytes, retained: bool) -> None:
        with suppress(queue.Full):
            inbox.put_nowait((topic, payload, retained))

    console = Console(highlight=False)
    link = Connection(broker, subscriptions=[topics.topic(station, kind) for kind in WATCHED], on_message=put)
    started = drawn = time.monotonic()
    ever_connected = False
    with link, Live(console=console, auto_refresh=False, transient=True) as live:
        while True:
            lines = []
            with suppress(queue.Empty):
                lines = commentary.take(*inbox.get(timeout=REDRAW), time.monotonic())
            for line in lines:
                if line.kind != "level" or len(commentary.stations) <= MOST_FOR_LEVELS:
                    console.print(_plain(f"{line.station} {line.text}", STYLES.get(line.kind, "")), soft_wrap=True)
                if line.kind == "alert":
                    console.bell()
            now = time.monotonic()
            ever_connected |= link.connected
            if not ever_connected and now - started > patience:
                raise MarigraphError(str(link.fault))
            if console.is_terminal and now - drawn >= REDRAW:
                drawn = now
                footer = map(_plain, [link.fault] if link.fault else caption.splitlines())
                live.update(Group(_table(commentary, now), *footer), refresh=True)
            yield lines


def _table(commentary: Commentary, now: float) -> Table:
    table = Table("station", "state", "level", "at", "next high water", min_width=76)
    worst_first = sorted(commentary.stations.items(), key=lambda item: (-item[1].state(now)[0], item[0]))
    for name, station in worst_first[:TABLE_ROWS]:
        (urgency, state), record = station.state(now), station.level
        waters = station.forecast.waters if station.forecast and record and record.time else []
        high = next((w for w in waters if w.kind == "high" and record and record.time and w.time > record.time), None)
        table.add_row(
            _plain(name),
            _plain(state, URGENCY[urgency]),
            f"{record.level:+.3f} m" if record and record.level is not None else "",
            clock(record.time) if record else "",
            f"{high.level:+.2f} m at {high.time:%H:%M}Z" if high else "",
        )
    if len(worst_first) > TABLE_ROWS:
        table.add_row(f"and {len(worst_first) - TABLE_ROWS} more")
    return table


def _plain(text: str, style: str = "") -> Text:
    """A gauge's words must not steer the terminal."""
    return Text(printable(text), style)
