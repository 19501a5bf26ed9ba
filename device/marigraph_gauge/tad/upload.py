"""A thread that feeds TAD from the log: the newest records first, and then the backlog of any outage."""

import math
import re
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
from marigraph_core.protocol.entries import INTERVAL_S, ProtocolModel
from marigraph_core.quality import RAISED_ABOVE, Reason
from marigraph_core.units import SECONDS_PER_DAY
from marigraph_gauge.config import TadSettings
from marigraph_gauge.log.tables import LoggedRecord, Tables
from marigraph_gauge.sensors.readings import Board
from marigraph_gauge.tad.record import tad_record

RECORDS_PER_REQUEST = 12  # This keeps the URL under the 2,040 characters that the IDSL's own uploader allows.
REQUEST_TIMEOUT_S = 30.0
MAX_REPLY_BYTES = 100_000
ALERT_PERIOD_S = 300.0
FIRST_UPLOAD_ROWS = SECONDS_PER_DAY // INTERVAL_S  # A new upload must not send a year over a cellular link.
SAVE_PERIOD_S = 60.0  # After a crash, this much may be sent again.
MAX_BACKOFF_FACTOR = 12
STOP_TIMEOUT_S = 2.0


class UploadProgress(ProtocolModel):
    """What has been sent, by row numbers of the log."""

    version: int = 1
    head: int  # the newest row that has been sent, or put in the backlog
    backlog: list[tuple[int, int]]  # ranges of rows, with both ends included


class Upload:
    """A context manager. It looks for new records in the log of `data_dir` every `period_s` seconds.

    Attributes:
        fault: Why the last attempt failed.
    """

    def __init__(self, settings: TadSettings, data_dir: Path, period_s: float = INTERVAL_S) -> None:
        self.fault: str | None = None
        self._settings = settings
        self._data_dir = data_dir
        self._period_s = period_s
        self._board = Board()
        self._progress_path = data_dir / "tad.json"
        self._alerted_at = -math.inf
        self._saved_at = -math.inf
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="tad", daemon=True)
        self._progress: UploadProgress | None = None  # It is read once the log is, because their disk may come late.

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join(STOP_TIMEOUT_S)

    @property
    def alive(self) -> bool:
        """Whether the thread is running."""
        return self._thread.is_alive()

    def note_board(self, board: Board) -> None:
        """Take the voltages and the CPU's temperature, which go out with the newest records."""
        self._board = board

    def _run(self) -> None:
        delay_s = 0.0
        while not self._stop.wait(delay_s):
            try:
                # The log is opened each time, because the gauge replaces a corrupt one with a new file.
                with closing(Tables.read_only(self._data_dir)) as tables:
                    delay_s = 0.0 if self._upload_some(tables) else self._period_s
                self.fault = None
            except (OSError, HTTPException, sqlite3.Error, ValueError) as error:
                self.fault = f"The TAD upload fails ({error}): check tad.url and the network."
                delay_s = min(max(2 * delay_s, self._period_s), MAX_BACKOFF_FACTOR * self._period_s)
            if time.monotonic() - self._saved_at > SAVE_PERIOD_S:
                self._save_progress()
        self._save_progress()

    def _upload_some(self, tables: Tables) -> bool:
        """Send the newest records and one part of the backlog. Return whether there is more to send at once."""
        self._progress = self._progress or self._load_progress()
        progress = self._progress
        oldest, newest = tables.row_range()
        if newest == 0:
            return False  # The log is new, and a corrupt one has yet to be copied into it.
        if newest < progress.head:  # The log has lost its end, or has begun again.
            progress.head = max(0, newest - RECORDS_PER_REQUEST)
            progress.backlog = [(first, min(last, progress.head)) for first, last in progress.backlog]
            progress.backlog = [(first, last) for first, last in progress.backlog if first <= last]
        if progress.head == 0:
            progress.head = max(0, newest - FIRST_UPLOAD_ROWS)

        first_live = max(progress.head + 1, newest - RECORDS_PER_REQUEST + 1)
        live = tables.dated_records(first_live, newest)
        if live and live[-1].time is None:
            return False  # They wait until the clock is set, and dates them.
        self._send_records(live, self._board)
        if first_live > progress.head + 1:
            progress.backlog.append((progress.head + 1, first_live - 1))
        progress.head = newest
        self._send_alert(live)

        if progress.backlog:
            first, last = progress.backlog[-1]
            first_sent = max(first, last - RECORDS_PER_REQUEST + 1)
            self._send_records(tables.dated_records(first_sent, last), Board())  # Today's voltages are not theirs.
            progress.backlog.pop()
            if first_sent > max(first, oldest):
                progress.backlog.append((first, first_sent - 1))
        return bool(progress.backlog)

    def _send_records(self, records: Sequence[LoggedRecord], board: Board) -> None:
        texts = [tad_record(self._settings.device, record, board) for record in records if _is_for_tad(record)]
        if texts:
            self._send_texts(texts)

    def _send_texts(self, texts: list[str]) -> None:
        reply = _get(self._settings.url, idDevice=self._settings.device, log=",".join(texts))
        if re.search(rb"duplicate", reply, re.IGNORECASE):
            # The server holds a record already, because its earlier reply was lost. It does not say which record, nor
            # whether it kept the others, so each is sent again by itself.
            if len(texts) > 1:
                for text in texts:
                    self._send_texts([text])
        elif not re.search(rb"\bOK\b", reply):
            raise ValueError("the server did not answer OK")

    def _send_alert(self, records: Sequence[LoggedRecord]) -> None:
        raised = [record for record in records if record.alert > RAISED_ABOVE and record.time and not record.simulated]
        if not raised or not self._settings.alert_url or time.monotonic() - self._alerted_at < ALERT_PERIOD_S:
            return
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

    def _load_progress(self) -> UploadProgress:
        try:
            return UploadProgress.model_validate_json(self._progress_path.read_bytes())
        except (OSError, ValueError):
            return UploadProgress(head=0, backlog=[])

    def _save_progress(self) -> None:
        if self._progress is None:
            return
        self._saved_at = time.monotonic()
        with suppress(MarigraphError, OSError), whole_file(self._progress_path) as scratch:
            scratch.write_text(self._progress.model_dump_json())


def _is_for_tad(record: LoggedRecord) -> bool:
    """TAD has no flags. It would take a simulator, or a sensor in a technician's hands, for the sea."""
    is_the_sea = not record.simulated and record.reason != Reason.MAINTENANCE.label
    return is_the_sea and record.time is not None and record.level is not None


def _get(url: str, **query: str) -> bytes:
    with urlopen(f"{url}?{urlencode(query, safe='$,/:')}", timeout=REQUEST_TIMEOUT_S) as reply:
        body: bytes = reply.read(MAX_REPLY_BYTES)
    return body
