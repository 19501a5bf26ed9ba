"""A thread that feeds TAD from the log: the newest records first, then what an outage left behind."""

import sqlite3
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from http.client import HTTPException
from pathlib import Path
from typing import Self
from urllib.parse import urlencode
from urllib.request import urlopen

from marigraph_core.errors import MarigraphError
from marigraph_core.files import whole_file
from marigraph_core.protocol.entries import INTERVAL, Model, Record
from marigraph_core.quality import RAISED_ABOVE, Reason
from marigraph_gauge.config import TadSettings
from marigraph_gauge.log.tables import Tables
from marigraph_gauge.sensors.readings import Board
from marigraph_gauge.tad.record import tad_record

PER_REQUEST = 12  # keeps the URL under the 2,040 characters that the IDSL's own uploader allows
TIMEOUT = 30.0
ALERT_PERIOD = 300.0
FIRST_REACH = 86400 // INTERVAL  # entries; switching the upload on must not send a year over a cellular link
SAVE_PERIOD = 60.0  # after a crash, this much may be sent again


class Progress(Model):
    version: int = 1
    head: int  # the newest place in the log that has been sent, or put in the backlog
    backlog: list[tuple[int, int]]


class Upload:
    def __init__(self, settings: TadSettings, folder: Path, pause: float = INTERVAL) -> None:
        self.fault: str | None = None
        self.board = Board()
        self._settings, self._folder, self._pause = settings, folder, pause
        self._path = folder / "tad.json"
        self._alerted_at = self._saved_at = -float("inf")
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="tad", daemon=True)
        try:
            self._progress = Progress.model_validate_json(self._path.read_bytes())
        except (OSError, ValueError):
            self._progress = Progress(head=0, backlog=[])

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join(2)

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def _run(self) -> None:
        pause = 0.0
        while not self._stop.wait(pause):
            try:
                # Opened each time, because a corrupt log is replaced under us.
                with closing(Tables.read_only(self._folder)) as tables:
                    pause = 0 if self._step(tables) else self._pause
                self.fault = None
            except (OSError, HTTPException, sqlite3.Error, ValueError) as error:
                self.fault = f"The TAD upload fails ({error}): check tad.url and the network."
                pause = min(max(2 * pause, self._pause), 12 * self._pause)
            if time.monotonic() - self._saved_at > SAVE_PERIOD:
                self._save()
        self._save()

    def _step(self, tables: Tables) -> bool:
        """Return whether there is more to do at once."""
        progress = self._progress
        oldest, newest = tables.places() or (0, 0)
        if not newest:
            return False  # a corrupt log has yet to be copied into it
        if newest < progress.head:  # the log lost its end, or began again
            head = progress.head = max(0, newest - PER_REQUEST)
            progress.backlog = [(start, min(end, head)) for start, end in progress.backlog if start <= head]
        if not progress.head:
            progress.head = max(0, newest - FIRST_REACH)
        first = max(progress.head + 1, newest - PER_REQUEST + 1)
        live = tables.dated_records(first, newest)
        if live and live[-1].time is None:
            return False  # until the clock is set, and dates them
        self._send(live, self.board)
        if first > progress.head + 1:
            progress.backlog.append((progress.head + 1, first - 1))
        progress.head = newest
        self._alert(live)

        if progress.backlog:
            start, end = progress.backlog[-1]
            first = max(start, end - PER_REQUEST + 1)
            self._send(tables.dated_records(first, end), Board())  # today's volts do not belong on old records
            progress.backlog[-1:] = [(start, first - 1)] if first > max(start, oldest) else []
        return bool(progress.backlog)

    def _send(self, records: Sequence[Record], board: Board) -> None:
        device = self._settings.device
        # TAD has no flags, and would take a sensor in a technician's hands for a wave.
        records = [record for record in records if record.reason != Reason.MAINTENANCE.label]
        texts = [tad_record(device, record, board) for record in records if record.time and record.level is not None]
        if texts and b"OK" not in _get(self._settings.url, idDevice=device, log=",".join(texts)):
            raise ValueError("the server did not answer OK")

    def _alert(self, records: Sequence[Record]) -> None:
        raised = [record for record in records if record.alert > RAISED_ABOVE and record.time]
        if raised and self._settings.alert_url and time.monotonic() - self._alerted_at >= ALERT_PERIOD:
            record = raised[-1]
            _get(
                self._settings.alert_url,
                idDevice=self._settings.device,
                AlertLevel=str(record.alert),
                DateTime=f"{record.time:%d/%m/%Y %H:%M:%S}",
                SignalType="TAD",
                AlertType="AUTO",
                Lev="" if record.level is None else f"{record.level:.3f}",
            )
            self._alerted_at = time.monotonic()

    def _save(self) -> None:
        self._saved_at = time.monotonic()
        with suppress(MarigraphError, OSError), whole_file(self._path) as scratch:
            scratch.write_text(self._progress.model_dump_json())


def _get(url: str, **query: str) -> bytes:
    with urlopen(f"{url}?{urlencode(query, safe='$,/:')}", timeout=TIMEOUT) as reply:
        body: bytes = reply.read(100_000)
    return body
