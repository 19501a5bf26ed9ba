"""What is wrong with each gauge and with the host. People hear once when a trouble starts, and once when it ends."""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterator

from marigraph.service.context import Context, GaugeState
from marigraph.service.notices import HOST, Notices, stamp

TITLES = {
    "silent": "is silent",
    "blind": "reports no level",
    "twin": "is the name of two gauges",
    "runaway": "is sending too much",
    "battery": "has a falling battery",
    "fault": "has a fault",
    "forecast": "cannot be forecast",
    "broker": "has lost the broker",
    "disk": "is short of disk space",
    "influx": "cannot write to InfluxDB",
    "duty": "has taken over",
}
LOW_DISK_BYTES, BYTES_A_STATION = 500_000_000, 5_000_000  # at least three days' warning
FALLING_DAYS, FALLING_SHARE = 3, 0.025  # a lead battery loses this share of its voltage with a third of its charge
RECOVERED_VOLTS = 0.3
MOST_OPEN = 20  # troubles of one gauge, past which it is not heeded when it names yet another fault


class Troubles:
    def __init__(self, context: Context, notices: Notices) -> None:
        self._context, self._notices = context, notices
        self._patience = context.settings.notify.silent_after_minutes * 60
        self._link_changed, self._was_connected = context.clock(), False
        self._clock_offset = 0.0
        self._open: defaultdict[int, dict[str, float]] = defaultdict(dict)  # when each was last seen to hold
        unserved = [gauge.id for gauge in context.gauges.values() if not context.serves(gauge)]
        context.db.executemany("DELETE FROM troubles WHERE station = ?", [(station,) for station in unserved])
        context.db.execute("REPLACE INTO state VALUES ('unlisted', ?)", (json.dumps(unserved),))
        for station, kind in context.db.execute("SELECT station, kind FROM troubles"):
            self._open[station][kind] = context.clock()
        self._batteries: dict[GaugeState, tuple[object, str | None]] = {}

    def review(self, of_host: dict[str, str | None]) -> None:
        context, now = self._context, self._context.clock()
        # After the host's clock has been set, or it has slept, nobody's silence can be timed from before.
        stepped = abs(now - context.monotonic() - self._clock_offset) > 10
        if stepped or context.link.connected != self._was_connected:
            self._link_changed, self._was_connected = now, context.link.connected
            self._clock_offset = now - context.monotonic()
        found = {kind: text for kind, text in of_host.items() if text}
        if not context.link.connected and (now - self._link_changed > self._patience or "broker" in self._open[HOST]):
            found["broker"] = f"No gauge can be heard. {context.link.fault}"
        free = shutil.disk_usage(context.settings.data_dir).free
        if free < LOW_DISK_BYTES + BYTES_A_STATION * len(context.gauges):
            found["disk"] = f"{free // 10**6} MB are left for {context.settings.data_dir}: free some space."
        self._update(HOST, f"The host {context.settings.name or ''}".strip(), found, now, now)
        if context.link.connected:  # or else every gauge would seem silent
            for gauge in filter(context.serves, context.gauges.values()):
                self._update(gauge.id, gauge.name, dict(self._of_gauge(gauge, now)), now, gauge.heard or now)

    def _of_gauge(self, gauge: GaugeState, now: float) -> Iterator[tuple[str, str]]:
        known, heard = self._open[gauge.id], gauge.heard or 0
        patience = self._patience * (3 if gauge.metered else 1)
        # Time that the host was not listening is not held against a gauge, unless it was silent already.
        quiet_since = heard if "silent" in known else max(heard, self._link_changed)
        if (heard or gauge.status) and now - quiet_since > patience:
            last = f"Nothing has come since {stamp(heard)}" if heard else "Nothing has come from it"
            cure = "check its power and its link"
            if now - gauge.postdated < patience:
                last, cure = "Its messages are dated in the future and are dropped", "check its clock and the host's"
            yield "silent", f"{last}, so it cannot raise an alert: {cure}."
        if gauge.blind_since and (heard - gauge.blind_since > patience or "blind" in known):
            yield "blind", "Its records hold no level, so it cannot raise an alert: check the sonar."
        if gauge.has_twin(now):
            yield "twin", "Their levels are being mixed: give one of them another station name."
        if now - gauge.throttled < patience:
            yield "runaway", "Some of its messages are dropped, to be asked for later: see its journal, and restart it."
        if gauge.forecast_fault:
            yield "forecast", gauge.forecast_fault
        if gauge.status and (health := gauge.status.health):
            faults = ((f"fault:{part}", text) for part, text in health.faults.items())
            yield from (fault for fault in faults if fault[0] in known or len(known) < MOST_OPEN)
            if health.battery_volts is not None and (text := self._battery(gauge, health.battery_volts, now)):
                yield "battery", text

    def _battery(self, gauge: GaugeState, volts: float, now: float) -> str | None:
        """A solar battery rises and falls each day, so compare one night's lowest with the next's."""
        status, text = self._batteries.get(gauge, (None, None))
        if status is gauge.status:
            return text
        db, day = self._context.db, int((now + (gauge.ahead or 0)) // 86_400)
        keep = "INSERT INTO batteries VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET lowest = ?3 WHERE ?3 < lowest"
        db.execute(keep, (gauge.id, day, volts))
        query = "SELECT lowest FROM batteries WHERE station = ? AND day BETWEEN ? AND ? ORDER BY day"
        *lows, today = [low for (low,) in db.execute(query, (gauge.id, day - FALLING_DAYS - 1, day))]
        limit, text = self._context.settings.station(gauge.name).low_battery, None
        # It has recovered only when it has got through a night.
        if volts < limit or ("battery" in self._open[gauge.id] and min([today, *lows[-1:]]) < limit + RECOVERED_VOLTS):
            text = f"It has been down to {min([today, *lows[-1:]]):.1f} V: check the panel, or change the battery."
        elif (
            len(lows) > FALLING_DAYS and lows == sorted(lows, reverse=True) and lows[-1] < lows[0] * (1 - FALLING_SHARE)
        ):
            text = (
                f"Its lowest has gone from {lows[0]:.1f} to {lows[-1]:.1f} V in {FALLING_DAYS} days: check the panel."
            )
        self._batteries[gauge] = gauge.status, text
        return text

    def _update(self, station: int, subject: str, found: dict[str, str], now: float, heard: float) -> None:
        """`heard` is the last news of the subject: a gauge that has died has not recovered."""
        db, known = self._context.db, self._open[station]
        for kind, text in found.items():
            if kind not in known:
                db.execute("INSERT INTO troubles VALUES (?, ?, ?, ?)", (station, kind, now, text))
                self._notices.tell(station, kind, _title(subject, kind), text)
            known[kind] = now
        for kind in [kind for kind in reversed(known) if kind not in found]:
            # A trouble that comes and goes is one trouble, so most must stay away for a while.
            if kind in ("silent", "broker", "duty") or heard - known[kind] > 2 * self._patience:
                del known[kind]
                [(since,)] = db.execute(
                    "DELETE FROM troubles WHERE station = ? AND kind = ? RETURNING since", (station, kind)
                )
                self._notices.tell(
                    station, "recovered", f"Over: {_title(subject, kind)}", f"It began at {stamp(since)}."
                )


def _title(subject: str, kind: str) -> str:
    family, _, part = kind.partition(":")
    return f"{subject} {TITLES[family]}" + (f" ({part})" if part else "")
