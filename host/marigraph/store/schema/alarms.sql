-- Every alarm, open or closed. `Alarm` in store/alarms.py explains the columns. Station 0 is the host itself.
CREATE TABLE alarms (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    station_id INTEGER NOT NULL,
    kind TEXT NOT NULL,
    key TEXT NOT NULL DEFAULT '',
    state TEXT NOT NULL,
    severity TEXT NOT NULL,
    title TEXT NOT NULL,
    text TEXT NOT NULL,
    onset REAL NOT NULL,
    last_seen REAL NOT NULL,
    cleared REAL,
    "end" REAL,
    raised_at REAL NOT NULL,
    changed_at REAL NOT NULL,
    changed_by TEXT NOT NULL DEFAULT 'host',
    reason TEXT,
    acknowledged INTEGER NOT NULL DEFAULT FALSE,
    revision INTEGER NOT NULL DEFAULT 1,
    tier INTEGER NOT NULL DEFAULT 1,
    waiting_since REAL NOT NULL,
    exercise INTEGER NOT NULL DEFAULT FALSE,
    drill INTEGER,
    out_of_contact INTEGER NOT NULL DEFAULT FALSE,
    ends_at_once INTEGER NOT NULL DEFAULT FALSE,
    event INTEGER,
    level INTEGER NOT NULL DEFAULT 0,
    reference_level INTEGER NOT NULL DEFAULT 0,
    peak REAL,
    at_least INTEGER NOT NULL DEFAULT FALSE,
    "trigger" TEXT,
    smallest_wave REAL,
    maintenance INTEGER NOT NULL DEFAULT FALSE,
    agreeing INTEGER NOT NULL DEFAULT 0,
    agreement TEXT,
    confirmed INTEGER NOT NULL DEFAULT FALSE
);
CREATE INDEX alarms_of_station ON alarms (station_id, kind);
CREATE INDEX alarms_of_event ON alarms (event) WHERE event IS NOT NULL;
CREATE INDEX recent_waves ON alarms (last_seen) WHERE kind = 'wave';
CREATE INDEX standing_alarms ON alarms (kind) WHERE "end" IS NULL OR NOT acknowledged;

-- Who changed each alarm, and when. Notifications and CAP messages are made by following this table.
CREATE TABLE alarm_changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    alarm INTEGER NOT NULL,
    time REAL NOT NULL,
    action TEXT NOT NULL,
    "by" TEXT NOT NULL,
    note TEXT
);
CREATE INDEX changes_of_alarm ON alarm_changes (alarm);

-- The wave alarms that one wave could explain share an event.
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    merged_into INTEGER,
    earthquake TEXT,                          -- JSON
    has_news INTEGER NOT NULL DEFAULT FALSE   -- some channel has yet to hear of a change
);

CREATE TABLE drills (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    started REAL NOT NULL,
    height REAL NOT NULL,
    period_s REAL NOT NULL,
    duration_s REAL NOT NULL,
    delays_s TEXT NOT NULL,                   -- JSON, by station name
    "by" TEXT NOT NULL,
    stopped REAL
);

CREATE TABLE notifications (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL,
    station INTEGER NOT NULL,
    kind TEXT NOT NULL,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    priority INTEGER NOT NULL,                -- the lowest is sent first
    event INTEGER,
    last_change INTEGER,                      -- the newest change of an alarm that it reports
    level INTEGER,                            -- the event's highest alert level that was still open
    grade INTEGER                             -- 0 unusual wave, 1 tsunami alert, 2 confirmed
);
CREATE INDEX notifications_of_station ON notifications (station);
CREATE INDEX notifications_of_event ON notifications (event) WHERE event IS NOT NULL;

-- `channel` is a hash of the URL, or '' for the host's own log.
CREATE TABLE deliveries (
    notification INTEGER,
    channel TEXT,
    label TEXT NOT NULL,
    state TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    time REAL,                                -- of the last attempt
    PRIMARY KEY (notification, channel)
) WITHOUT ROWID;
CREATE INDEX pending_deliveries ON deliveries (channel) WHERE state = 'pending';

CREATE TABLE cap_messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    identifier TEXT NOT NULL,
    sent REAL NOT NULL,
    alarm INTEGER NOT NULL,
    headline TEXT NOT NULL,
    xml TEXT NOT NULL,
    sender TEXT NOT NULL
);
CREATE INDEX cap_messages_of_alarm ON cap_messages (alarm);

-- Each day's lowest voltage. `day` counts from 1970.
CREATE TABLE batteries (
    station INTEGER, day INTEGER, lowest REAL, PRIMARY KEY (station, day)
) WITHOUT ROWID;
