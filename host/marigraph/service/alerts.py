"""Tsunami alerts: their history, and telling people of each one's start and end."""

from collections.abc import Callable

from marigraph.service.context import Context, GaugeState
from marigraph.service.notices import UNSEEN, URGENT, Notices, stamp
from marigraph.store.database import keep_message, value
from marigraph_core.protocol import topics
from marigraph_core.protocol.messages import Alert, Batch, Level

OLD_AFTER = 900  # seconds
WORTH_TELLING_FOR = 86_400  # of an alert that came and went unseen
MOST_AN_HOUR = 10  # notices of one kind, so that a faulty gauge cannot bury the others' alerts


class Alerts:
    def __init__(
        self, context: Context, notices: Notices, look_back: Callable[[GaugeState, float, float], None]
    ) -> None:
        self._context, self._notices, self._look_back = context, notices, look_back

    def on_level(self, gauge: GaugeState, level: Level) -> None:
        seeing = level.level is not None or level.reason in ("dry", "maintenance")
        gauge.blind_since = None if seeing else gauge.blind_since or gauge.heard
        if gauge.alert and gauge.alert.raised and level.alert > 2:
            self.on_alert(gauge, gauge.alert, True)

    def on_batch(self, gauge: GaugeState, batch: Batch) -> None:
        if times := [entry.time for entry in batch.entries if entry.time]:
            self._look_back(gauge, min(times).timestamp(), max(times).timestamp())

    def on_alert(self, gauge: GaugeState, alert: Alert, live: bool) -> None:
        """`live` is False for a retained message, which may be from a gauge that has long been dead."""
        db, known = self._context.db, gauge.alert
        now = self._context.clock() + (gauge.ahead or 0 if live else 0)
        if known and known.time and alert.time and alert.time < known.time and not live:
            return
        if alert is not known:
            gauge.alert = alert
            keep_message(db, gauge.id, topics.ALERT, alert.encode())
        time = alert.time.timestamp() if alert.time else now
        event = alert.event or (alert.onset and alert.onset.isoformat())
        query = "SELECT event FROM alerts WHERE station = ? AND ended IS NULL"
        open_events = [name for (name,) in db.execute(query, (gauge.id,))]
        if alert.raised and not event:
            event = open_events[0] if open_events else stamp(time)
        # A gauge that has lost its memory, or a twin that sees no wave, says nothing of an alert that is open.
        ending = set(open_events) if alert.raised or alert.armed or alert.held else set()
        if gauge.has_twin(self._context.clock()):
            ending &= {event}
        if event and (alert.raised or not self._has_ended(gauge, event)):
            self._record(gauge, event, alert, time)
            if event not in open_events:
                ending.add(event)
        for name in ending - ({event} if alert.raised else set()):
            self._end(gauge, name, alert, time, now)
        if not (event and alert.raised):
            return
        body = f"{_describe(alert)} Alert {alert.alert} of 10."
        # The same alert comes again when a live record shows that it is going on.
        if (alert is known and live) or (now - time < OLD_AFTER and (live or alert.time is not None)):
            self._tell(gauge, URGENT, f"TSUNAMI ALERT at {gauge.name}", body, event)
        elif now - time < WORTH_TELLING_FOR and not self._notices.was_told(gauge.id, URGENT, event):
            # A living gauge repeats its alert, so the wave may have taken this one.
            body += f" Nothing has come{f' since {stamp(time)}' if alert.time else ' since'}: do not assume calm."
            self._tell(gauge, UNSEEN, f"{gauge.name} had a TSUNAMI ALERT when it was last heard", body, event)

    def _tell(self, gauge: GaugeState, kind: str, title: str, body: str, event: str) -> None:
        query = "SELECT count(*) FROM notices WHERE station = ?1 AND kind = ?2 AND time > ?3 - 3600 AND time <= ?3"
        if value(self._context.db, query, gauge.id, kind, self._context.clock()) < MOST_AN_HOUR:
            self._notices.tell(gauge.id, kind, title, body, event)

    def _has_ended(self, gauge: GaugeState, event: str) -> bool:
        query = "SELECT ended IS NOT NULL FROM alerts WHERE station = ? AND event = ?"
        return bool(value(self._context.db, query, gauge.id, event))

    def _record(self, gauge: GaugeState, event: str, alert: Alert, time: float) -> None:
        onset = alert.onset and alert.onset.timestamp()
        self._context.db.execute(
            "INSERT INTO alerts VALUES (?1, ?2, coalesce(?3, ?4), NULL, ?5, ?6, ?7) ON CONFLICT DO UPDATE SET"
            " onset = coalesce(?3, onset), ended = NULL, alert = max(alert, ?5), peak = coalesce(?6, peak),"
            " direction = coalesce(?7, direction)",
            (gauge.id, event, onset, time, alert.alert, alert.peak, alert.direction),
        )

    def _end(self, gauge: GaugeState, event: str, alert: Alert, time: float, now: float) -> None:
        update = "UPDATE alerts SET ended = ? WHERE station = ? AND event = ? RETURNING onset, peak"
        [(onset, peak)] = self._context.db.execute(update, (time, gauge.id, event))
        if alert.raised:  # a new event has taken its place, so nothing is over
            return
        body = f"It began at {stamp(onset)}." + (f" The largest departure was {peak:+.2f} m." if peak else "")
        if any(self._notices.was_told(gauge.id, kind, event) for kind in (URGENT, UNSEEN)):
            title = f"The alert at {gauge.name} has {'been put on hold' if alert.held else 'ended'}"
            held = " A technician is at work: this does not mean that the water is calm." if alert.held else ""
            self._notices.tell(gauge.id, "alert_end", title, body + held, event)
        elif now - onset < WORTH_TELLING_FOR:
            self._tell(
                gauge, "alert_past", f"{gauge.name} had an alert while out of contact, which is over", body, event
            )


def _describe(alert: Alert) -> str:
    since = f" since {stamp(alert.onset.timestamp())}" if alert.onset else ""
    departure = alert.peak or alert.departure
    if departure is None:
        return f"The water has been moving unusually{since}."
    amount = f"{'at least ' if alert.bound else ''}{abs(departure):.2f} m"
    return f"The water has been {amount} {'above' if departure > 0 else 'below'} its expected level{since}."
