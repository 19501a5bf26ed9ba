"""Telling people, through apprise. Each notice is stored first, so it goes once, and is retried until it has."""

import hashlib
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from marigraph.service.background import in_thread
from marigraph.service.context import Context
from marigraph_core.config import read_secret
from marigraph_core.errors import InputError

log = logging.getLogger(__name__)

HOST = 0  # in place of a station's number
LONGEST_WAIT, URGENT_WAIT = 60.0, 10.0  # seconds between tries
GIVE_UP_AFTER = 3 * 86_400
LATE_AFTER = 120  # from here on, a notice says when it was written
LONGEST_DIGEST = 30  # notices in one message
URGENT = "alert"  # kinds that start so go first, alone, and in their order
UNSEEN = "alert_unseen"  # one that was raised when its gauge was last heard


@dataclass
class Target:
    """One of apprise's URLs. Each has its own queue, so that one that fails holds up no other."""

    key: str
    label: str  # with no secret in it
    send: Callable[[str, str, bool], bool]  # title, body, urgent
    sending: tuple[Future[bool], list[int]] | None = None
    failures: int = 0
    due: float = 0.0


def read_targets(path: Path | None) -> list[Target]:
    """One URL to a line; lines that start with # are comments."""
    if not path:
        return []
    import apprise

    logging.getLogger("apprise").setLevel(logging.CRITICAL)  # its warnings can quote a URL, password and all

    def sender(service: Any) -> Callable[[str, str, bool], bool]:
        notifier = apprise.Apprise(service)
        return lambda title, body, urgent: bool(
            notifier.notify(
                body,
                title,
                apprise.NotifyType.FAILURE if urgent else apprise.NotifyType.WARNING,
                apprise.NotifyFormat.TEXT,
            )
        )

    targets = {}
    for number, line in enumerate(str(read_secret(path, "notify.urls_file")).splitlines(), 1):
        if (url := line.strip()) and not url.startswith("#"):
            if not (service := apprise.Apprise.instantiate(url)):
                raise InputError(f"{path}, line {number}: apprise does not know this URL; see its list of services.")
            key = hashlib.sha256(url.encode()).hexdigest()[:16]
            targets[key] = Target(key, f"{service.service_name} (line {number})", sender(service))
    if not targets:
        raise InputError(f"{path} holds no URL: add one to a line, or remove notify.urls_file.")
    return list(targets.values())


class Notices:
    def __init__(self, context: Context, targets: list[Target]) -> None:
        self._context, self._targets = context, targets
        keys = [target.key for target in targets]
        context.db.execute(f"DELETE FROM outbox WHERE target NOT IN ({', '.join('?' * len(keys))})", keys)

    def tell(self, station: int, kind: str, title: str, body: str, key: str | None = None) -> None:
        """A notice with a `key` is told once only."""
        db, row = self._context.db, (station, kind, key, self._context.clock(), title, body)
        for (number,) in db.execute(
            "INSERT OR IGNORE INTO notices VALUES (NULL,?,?,?,?,?,?) RETURNING id", row
        ).fetchall():
            log.warning("%s", " ".join(f"{title}. {body}".split()))
            for target in self._targets if kind == URGENT else ():
                target.due = 0
            db.executemany("INSERT INTO outbox VALUES (?, ?)", [(number, target.key) for target in self._targets])

    def was_told(self, station: int, kind: str, key: str) -> bool:
        query = "SELECT 1 FROM notices WHERE station = ? AND kind = ? AND key = ?"
        return bool(self._context.db.execute(query, (station, kind, key)).fetchone())

    def was_told_lately(self, station: int, kind: str, title: str) -> bool:
        """Within the hour, which is time enough for a backlog to come in."""
        query = "SELECT 1 FROM notices WHERE station = ? AND kind = ? AND title = ? AND time > ? - 3600"
        return bool(self._context.db.execute(query, (station, kind, title, self._context.clock())).fetchone())

    def leave_to_other_host(self, until: float) -> None:
        """The host on duty was alive at `until`, so it has told of what came before."""
        earlier = "SELECT id FROM notices WHERE id = notice AND time <= ? AND station != ?"
        self._context.db.execute(f"DELETE FROM outbox WHERE EXISTS ({earlier})", (until, HOST))

    def deliver(self) -> None:
        for target in self._targets:
            if target.sending and target.sending[0].done():
                self._finish(target, *target.sending)
            if not target.sending:
                self._start(target)

    def close(self) -> None:
        """Wait a little for what is on its way, so that it is not sent again after a restart."""
        deadline = time.monotonic() + 5
        for target in self._targets:
            while target.sending and time.monotonic() < deadline:
                if target.sending[0].done():
                    self._finish(target, *target.sending)
                time.sleep(0.02)

    def _start(self, target: Target) -> None:
        context = self._context
        query = (
            "SELECT id, kind, time, title, body FROM outbox JOIN notices ON id = notice"
            " WHERE target = ? AND (? OR station = ?) ORDER BY instr(kind, ?) != 1, id LIMIT ?"
        )
        if context.monotonic() < target.due:
            return
        rows = context.db.execute(query, (target.key, context.on_duty, HOST, URGENT, LONGEST_DIGEST)).fetchall()
        if not rows:
            return
        urgent = rows[0][1] in (URGENT, UNSEEN)
        # When a whole network falls silent, people get a list and not a message for each station.
        # A list may be too long for the service, so every fourth try is a single notice.
        rows = rows if len(rows) > 3 and not rows[0][1].startswith(URGENT) and target.failures % 4 != 3 else rows[:1]
        texts = [(title, body + _lateness(written, context.clock())) for _, _, written, title, body in rows]
        title, body = texts[0] if len(rows) == 1 else (f"{len(rows)} notices", "\n".join(map(". ".join, texts)))
        target.sending = in_thread(target.send, title, body, urgent), [row[0] for row in rows]

    def _finish(self, target: Target, outcome: Future[bool], numbers: list[int]) -> None:
        context, target.sending = self._context, None
        if not outcome.exception() and outcome.result():
            target.failures = 0
            context.counts["notifications_sent"] += 1
            context.db.executemany(
                "DELETE FROM outbox WHERE target = ? AND notice = ?", [(target.key, n) for n in numbers]
            )
            return
        if not target.failures:
            log.warning("A notification to %s failed, and will be tried again.", target.label)
        context.counts["notifications_failed"] += 1
        query = "SELECT 1 FROM outbox JOIN notices ON id = notice WHERE target = ? AND kind = ? AND time > ?"
        urgent = context.db.execute(query, (target.key, URGENT, context.clock() - 3600)).fetchone()
        target.due = context.monotonic() + min(2.0 ** min(target.failures, 10), URGENT_WAIT if urgent else LONGEST_WAIT)
        target.failures += 1
        old = "SELECT id FROM notices WHERE id = notice AND time < ?"
        context.db.execute(f"DELETE FROM outbox WHERE EXISTS ({old})", (context.clock() - GIVE_UP_AFTER,))


def tell_of_stop(targets: list[Target], folder: Path, subject: str, cause: str, was_running: bool) -> None:
    """Without the store, which may be what failed. systemd restarts the host again and again, so once an hour."""
    marker = folder / "told-of-stop"  # an empty file needs no room on a full disk
    try:
        if not targets or (marker.exists() and abs(time.time() - marker.stat().st_mtime) < 3600):
            return
        marker.touch()
    except OSError:
        if not was_running:
            return
    body = f"{cause} It passes on no alert until it runs again. This is repeated each hour while it keeps failing."
    sending = [in_thread(target.send, f"{subject} has stopped", body, True) for target in targets]
    if not any(not each.exception() and each.result() for each in wait(sending, 20).done):
        with suppress(OSError):
            marker.unlink()


def stamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))


def _lateness(written: float, now: float) -> str:
    return f" (Delayed: this was written at {stamp(written)}.)" if now - written > LATE_AFTER else ""
