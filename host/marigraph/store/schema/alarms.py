"""Migration of release 0.1.0's alerts, troubles, thresholds and notices into alarms and notifications."""

import time
from sqlite3 import Connection

# For each kind of trouble: the kind of alarm that it is now, and the end of its title.
_TROUBLES = {
    "silent": ("silent", "is silent"),
    "blind": ("blind", "reports no level"),
    "twin": ("twin", "is the name of two gauges"),
    "runaway": ("runaway", "is sending too much"),
    "battery": ("battery", "has a falling battery"),
    "fault": ("fault", "has a fault"),
    "forecast": ("no_forecast", "cannot be forecast"),
    "broker": ("broker", "has lost the broker"),
    "disk": ("disk", "is short of disk space"),
    "influx": ("influx", "cannot write to InfluxDB"),
    "duty": ("failover", "has taken over"),
}

# An alert that was known only from a backlog had no row: it was a run of minute means with the alert raised.
_ALERTS_FROM_MEANS = """
    INSERT INTO alerts
    WITH minutes AS (
        SELECT station, time, alert,
            coalesce(time - lag(time) OVER (PARTITION BY station ORDER BY time) > 600, TRUE) AS is_first
        FROM means INDEXED BY raised_minutes WHERE step = 60 AND alert > 2
    ), numbered AS (
        SELECT *, sum(is_first) OVER (PARTITION BY station ORDER BY time) AS number FROM minutes
    ), spans AS (
        SELECT station, min(time) AS first, max(time) + 60 AS last, max(alert) AS alert
        FROM numbered GROUP BY station, number
    )
    SELECT station, 'records-' || first, first, last, alert, NULL, NULL FROM spans WHERE NOT EXISTS (
        SELECT 1 FROM alerts WHERE station = spans.station AND onset < last AND (ended IS NULL OR first <= ended)
    )
"""
# That release called every alert a tsunami alert, and people have been told so.
_ALERTS = """
    INSERT INTO alarms (
        station_id, kind, key, state, severity, title, text, onset, last_seen, cleared, "end",
        raised_at, changed_at, waiting_since, acknowledged, level, reference_level, peak
    )
    SELECT station, 'wave', event, iif(ended IS NULL, 'active', 'ended'), 'tsunami', 'TSUNAMI ALERT at ' || name,
        'The water has been moving unusually.', onset, coalesce(ended, max(onset, coalesce(latest, onset))),
        ended, ended, onset, coalesce(ended, onset), :now, ended IS NOT NULL, alert, alert, peak
    FROM alerts JOIN stations ON stations.id = station ORDER BY onset
"""
_THRESHOLDS = """
    INSERT INTO alarms (
        station_id, kind, key, state, severity, title, text, onset, last_seen, raised_at, changed_at, waiting_since
    )
    SELECT station, :kind, each.key, 'active', :severity,
        printf('The water at %s %s %s %s', name, :verb, json_extract(each.value, '$.side'), each.key),
        printf('The threshold is %.2f m.', json_extract(each.value, '$.level')),
        coalesce(strftime('%s', json_extract(each.value, :onset)), :now), :now, :now, :now, :now
    FROM messages JOIN stations ON stations.id = station, json_each(messages.json, '$.thresholds') AS each
    WHERE topic = 'threshold' AND json_extract(each.value, :state)
"""
_TROUBLE = """
    INSERT INTO alarms (
        station_id, kind, key, state, severity, title, text, onset, last_seen, raised_at, changed_at, waiting_since,
        ends_at_once
    ) VALUES (?1, ?2, ?3, 'active', 'notice', ?4, ?5, ?6, ?6, ?6, ?6, ?7, ?2 IN ('silent', 'broker', 'failover'))
"""
_NOTIFICATIONS = """
    INSERT INTO notifications (id, time, station, kind, title, body, priority)
    SELECT id, time, station, kind, title, body, iif(kind LIKE 'alert%', 0, 2) FROM notices
"""
_DELIVERIES = """
    INSERT INTO deliveries (notification, channel, label, state)
    SELECT notice, target, 'A URL from before the upgrade', 'pending' FROM outbox
"""


def migrate_from_1(db: Connection) -> None:
    """Fill the new tables, so that what was open stays open and nothing is notified twice."""
    now = time.time()
    db.execute(_ALERTS_FROM_MEANS)
    db.execute(_ALERTS, {"now": now})
    db.execute("UPDATE alarms SET event = id")
    db.execute("INSERT INTO events (id) SELECT id FROM alarms")
    crossed = {"kind": "threshold", "severity": "warning", "verb": "is", "state": "$.crossed", "onset": "$.since"}
    expected = {"kind": "forecast", "severity": "notice", "verb": "is forecast", "state": "$.expected"}
    db.execute(_THRESHOLDS, {**crossed, "now": now})
    db.execute(_THRESHOLDS, {**expected, "onset": "$.outlook.time", "now": now})
    _migrate_troubles(db, now)
    db.execute(_NOTIFICATIONS)
    db.execute(_DELIVERIES)


def _migrate_troubles(db: Connection, now: float) -> None:
    query = "SELECT station, name, kind, since, text FROM troubles LEFT JOIN stations ON id = station"
    for station, name, old_kind, since, text in db.execute(query).fetchall():
        family, _, part = old_kind.partition(":")
        kind, predicate = _TROUBLES[family]
        title = f"{name or 'The host'} {predicate}"
        if part:
            title += f" ({part})"
        db.execute(_TROUBLE, (station, kind, part, title, text, since, now))
