"""One word for each station. It is "calm" only while a gauge that could raise an alert is seeing the water."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from marigraph.store.reader import Station, Trouble
from marigraph_core.quality import RAISED_ABOVE

Condition = Literal["alert", "crossed", "unknown", "expected", "trouble", "calm", "archive"]
WORST_FIRST: tuple[Condition, ...] = get_args(Condition)

STALE_AFTER = 60  # seconds. A record is 20 s old when it is published, since its verdict waits for three more.
METERED_STALE_AFTER = 180
BLIND_AFTER = 60  # seconds with no level; less than that is a bird or a spike

TROUBLES = {
    "silent": "Silent",
    "blind": "Blind",
    "twin": "Two gauges have this name",
    "runaway": "Sending too much",
    "battery": "Falling battery",
    "forecast": "No forecast",
}
BLIND_BECAUSE = {
    "no_data": "the sonar is silent",
    "no_echo": "no echo comes from the water",
    "obstructed": "something is under the sonar",
    "dry": "the harbour has dried",
    "stuck": "the sonar repeats one value",
    "operator": "a correction rejects its levels",
}


@dataclass
class Judged:
    station: Station
    condition: Condition
    why: str
    record: dict[str, Any]  # the newest with a level, if that is recent; or else the newest
    age: float | None  # of the newest record, in seconds
    stale: bool
    alert: int | None

    @property
    def rank(self) -> tuple[int, int, int, str]:
        worst = WORST_FIRST.index(self.condition)
        return worst, -(self.alert or 0), -len(self.station.troubles), self.station.name.lower()


def judge(station: Station, last_level: dict[str, Any] | None, now: float, listening: bool) -> Judged:
    """`last_level` is a recent record with a level, for when the newest has none. `now` is by the host's clock."""
    latest, status = station.latest or {}, station.status
    record = last_level or latest
    silence = None if station.heard is None else now - station.heard
    age = station.now - latest["time"] if latest.get("time") is not None else silence if latest else None
    limit = METERED_STALE_AFTER if status and status.metered else STALE_AFTER
    stale = age is None or silence is None or max(age, abs(silence)) > limit
    alert, raised = _alert(station)
    doubt = _doubt(station, record, stale) if listening else "The host cannot hear any gauge."
    condition, why = _condition(station, raised, doubt)
    # An alert stays when its gauge falls silent, since the wave may have taken it. No alert from it means nothing.
    return Judged(station, condition, why, record, age and max(age, 0), stale, alert if raised or not doubt else None)


def in_full(trouble: Trouble) -> str:
    """A trouble's text was written to follow the title of a notification."""
    family, _, part = trouble.kind.partition(":")
    return f"Fault ({part}): {trouble.text}" if part else f"{TROUBLES.get(family, family)}. {trouble.text}"


def _alert(station: Station) -> tuple[int, bool]:
    """Records repeat the alert, so a lost message cannot hide it."""
    said, latest = station.alert, station.latest or {}
    recorded = latest.get("alert") or 0
    if said and (said.raised or said.held or not said.time or said.time.timestamp() >= (latest.get("time") or 0)):
        return said.alert, said.raised
    return recorded, recorded > RAISED_ABOVE and station.heard is not None


def _doubt(station: Station, record: dict[str, Any], stale: bool) -> str | None:
    """Why this gauge could miss a wave."""
    status, alert = station.status, station.alert
    if status and not status.online:
        return "The gauge is offline: check its power and its link."
    if stale:
        return "No new records are coming: check the gauge's power and its link."
    if (status and status.maintenance) or (alert and alert.held):
        return "A technician is at work, so the alert is on hold."
    if record.get("level") is None:
        return f"The gauge is blind: {BLIND_BECAUSE.get(record.get('reason') or '', 'its readings are rejected')}."
    if not (alert and alert.armed):
        return "The alert is not armed: the gauge cannot yet tell a wave from the tide."
    return None


def _condition(station: Station, raised: bool, doubt: str | None) -> tuple[Condition, str]:
    if raised:
        return "alert", _wave(station) + (f" {doubt}" if doubt and "not armed" not in doubt else "")
    if station.heard is None and station.status is None:
        return "archive", "Stored history only: no gauge has been heard."
    if crossed := _thresholds(station, "crossed"):
        return "crossed", f"The water {'was last' if doubt else 'is'} {crossed}." + (f" {doubt}" if doubt else "")
    if doubt:
        return "unknown", doubt
    if expected := _thresholds(station, "expected"):
        return "expected", f"The water is forecast {expected}."
    if station.troubles:
        return "trouble", in_full(station.troubles[0])
    return "calm", "The gauge sees the water, and its alert is armed."


def _wave(station: Station) -> str:
    alert = station.alert
    if not (alert and alert.raised and alert.peak):
        return "The water is moving unusually."
    amount = f"{'at least ' if alert.bound else ''}{abs(alert.peak):.2f} m"
    return f"The water has been {amount} {'above' if alert.peak > 0 else 'below'} its expected level."


def _thresholds(station: Station, state: str) -> str:
    found = ((name, each) for name, each in station.thresholds.items() if each.get(state))
    return " and ".join(f"{each['side']} {name} ({each['level']:.2f} m)" for name, each in found)
