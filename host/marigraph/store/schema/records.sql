-- Times are Unix seconds. Measurements are whole numbers, which SQLite keeps in a byte or two;
-- the views `levels`, `level_means` and `level_hours` give them in metres, °C, hPa and m/s.

CREATE TABLE stations (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    latitude REAL,
    longitude REAL,
    datum TEXT,                          -- of imported history
    heard REAL,                          -- when the gauge last spoke, by the host's clock
    ahead REAL,                          -- the gauge's clock less the host's; far from 0 in a simulation
    latest NUMERIC,                      -- the newest record that has reached the means
    rewritten INTEGER,                   -- an import or a correction is still on its way into the means
    revision INTEGER NOT NULL DEFAULT 0  -- counts the hours written, so that a forecast can tell when history changes
);

-- The last message on each of a station's topics.
CREATE TABLE messages (
    station INTEGER, topic TEXT, json TEXT NOT NULL, PRIMARY KEY (station, topic)
);

-- A start of a gauge, or (with no `run`) an import.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    station INTEGER NOT NULL,
    run INTEGER,
    step NUMERIC NOT NULL,
    first INTEGER, last INTEGER,         -- the seq numbers known to exist
    earliest NUMERIC, latest NUMERIC,    -- bounds on its records' times
    clock REAL,                          -- a record's monotonic time is time - clock - skew / 1000
    UNIQUE (station, run)
);

CREATE TABLE records (
    station INTEGER, time NUMERIC, run INTEGER, seq INTEGER, {record_columns},
    PRIMARY KEY (station, time, run, seq)
) WITHOUT ROWID;

-- Imports that are still loading, were cut short, or have been removed. Readers see only what is `shown`.
CREATE TABLE hidden (run INTEGER PRIMARY KEY, was_shown INTEGER NOT NULL);
CREATE VIEW shown AS SELECT * FROM records WHERE run NOT IN (SELECT run FROM hidden);

-- The log's other entries, and records that are still undated.
CREATE TABLE entries (
    run INTEGER, kind TEXT, seq INTEGER, time NUMERIC, json TEXT NOT NULL, PRIMARY KEY (run, kind, seq)
) WITHOUT ROWID;

-- Entry `seq` dates the records `first` to `last` of `run` at their monotonic time plus `offset`.
CREATE TABLE clocks (run INTEGER, first INTEGER, last INTEGER, seq INTEGER, offset REAL);
CREATE INDEX clocks_of_run ON clocks (run, seq);

CREATE TABLE corrections (
    id INTEGER PRIMARY KEY,
    station INTEGER NOT NULL,
    kind TEXT NOT NULL,                  -- reject, restore, shift, or a compensation: stock, housing, fixed
    since NUMERIC NOT NULL, until NUMERIC NOT NULL,
    value REAL,                          -- a shift's metres, or the fixed temperature
    datum TEXT,                          -- the name of the datum after a shift
    note TEXT,
    made REAL NOT NULL,
    undone REAL
);
CREATE INDEX corrections_of_station ON corrections (station);

-- Of corrected levels, over the `step` seconds from `time`.
CREATE TABLE means (
    station INTEGER, step INTEGER, time INTEGER, {mean_columns},
    PRIMARY KEY (station, step, time)
) WITHOUT ROWID;
CREATE INDEX raised_minutes ON means (station, time) WHERE step = 60 AND alert > 2;

-- Centred on `time`, under the usual rules for gaps. `level_at_hour` keeps the tide's full height.
CREATE TABLE hours (station INTEGER, time INTEGER, {hour_columns}, PRIMARY KEY (station, time)) WITHOUT ROWID;

-- Ranges of a run's seq numbers: stored, and not to be had.
CREATE TABLE held (owner INTEGER, first, last, PRIMARY KEY (owner, first)) WITHOUT ROWID;
CREATE TABLE gone (owner INTEGER, first, last, PRIMARY KEY (owner, first)) WITHOUT ROWID;
-- Ranges of a station's time: not yet in the means, not yet in InfluxDB, on their way there, and refused by it.
CREATE TABLE stale (owner INTEGER, first, last, PRIMARY KEY (owner, first)) WITHOUT ROWID;
CREATE TABLE unsent (owner INTEGER, first, last, PRIMARY KEY (owner, first)) WITHOUT ROWID;
CREATE TABLE sending (owner INTEGER, first, last, PRIMARY KEY (owner, first)) WITHOUT ROWID;
CREATE TABLE refused (owner INTEGER, first, last, PRIMARY KEY (owner, first)) WITHOUT ROWID;
-- Times whose record has moved or gone. InfluxDB is told that they are missing.
CREATE TABLE vacated (station INTEGER, time NUMERIC, PRIMARY KEY (station, time)) WITHOUT ROWID;

CREATE TABLE state (name TEXT PRIMARY KEY, value) WITHOUT ROWID;

CREATE VIEW levels AS
SELECT stations.name AS station, time, runs.run, nullif(seq, -1) AS seq, {record_values}
FROM shown JOIN stations ON stations.id = shown.station JOIN runs ON runs.id = shown.run;

CREATE VIEW level_means AS
SELECT stations.name AS station, step, time, {mean_values}
FROM means JOIN stations ON stations.id = means.station;

CREATE VIEW level_hours AS
SELECT stations.name AS station, time, {hour_values}
FROM hours JOIN stations ON stations.id = hours.station;
