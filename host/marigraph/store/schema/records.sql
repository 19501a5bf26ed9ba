-- The stations, their records, and what is worked out from those.
-- Times are Unix seconds. Measurements are scaled integers, which columns.py lists.
-- The views `levels`, `level_means` and `level_hours` give them in metres, °C, hPa and m/s.

CREATE TABLE stations (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    latitude REAL,
    longitude REAL,
    datum TEXT,                          -- of imported history
    heard REAL,                          -- when the gauge last spoke, by the host's clock
    ahead REAL,                          -- the gauge's clock minus the host's; far from 0 in a simulation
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
    step NUMERIC NOT NULL,               -- the sampling interval, in seconds
    first INTEGER, last INTEGER,         -- the seq numbers known to exist
    earliest NUMERIC, latest NUMERIC,    -- bounds on its records' times
    clock REAL,                          -- a record's monotonic time is time - clock - skew / 1000
    constants TEXT,                      -- JSON: the columns that hold one value throughout an import, and that value
    simulated INTEGER,                   -- the gauge read a simulator
    UNIQUE (station, run)
);
CREATE INDEX runs_by_key ON runs (run);

CREATE TABLE records (
    station INTEGER, time NUMERIC, run INTEGER, seq INTEGER, {record_columns},
    PRIMARY KEY (station, time, run, seq)
) WITHOUT ROWID;

-- Imports that are still loading, were cut short, or are being removed. Readers see only `visible_records`.
CREATE TABLE staged_runs (run INTEGER PRIMARY KEY, was_visible INTEGER NOT NULL);
CREATE VIEW visible_records AS SELECT * FROM records WHERE run NOT IN (SELECT run FROM staged_runs);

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
    kind TEXT NOT NULL,                  -- reject, restore, shift, drift, time, or a compensation: stock, housing, fixed
    since NUMERIC NOT NULL, until NUMERIC NOT NULL,  -- in the times as they were recorded
    value REAL,                          -- the metres or seconds to add, or the fixed temperature
    datum TEXT,                          -- the name of the datum after a shift
    note TEXT,
    made REAL NOT NULL,
    undone REAL,
    from_list INTEGER                    -- it came from a list of corrections
);
CREATE INDEX corrections_of_station ON corrections (station);

-- Of corrected levels, over the `step` seconds from `time`. The minutes are most of the rows, and they come last
-- because SQLite adds to the end of a table almost twice as fast as to its middle.
CREATE TABLE means (
    station INTEGER, step INTEGER, time INTEGER, {mean_columns},
    PRIMARY KEY (station, step DESC, time)
) WITHOUT ROWID;

-- Centred on `time`, under the usual rules for gaps. `level_at_hour` keeps the tide's full height.
CREATE TABLE hours (station INTEGER, time INTEGER, {hour_columns}, PRIMARY KEY (station, time)) WITHOUT ROWID;

-- Ranges of a run's seq numbers: those that are stored, and those that the gauge could not supply.
CREATE TABLE received (owner INTEGER, first, last, PRIMARY KEY (owner, first)) WITHOUT ROWID;
CREATE TABLE unavailable (owner INTEGER, first, last, PRIMARY KEY (owner, first)) WITHOUT ROWID;

-- Ranges of a station's time whose means are out of date.
CREATE TABLE stale (owner INTEGER, first, last, PRIMARY KEY (owner, first)) WITHOUT ROWID;

CREATE TABLE photos (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    station INTEGER NOT NULL,
    event TEXT NOT NULL,
    number INTEGER NOT NULL,
    time REAL NOT NULL,
    simulated INTEGER NOT NULL,
    image BLOB NOT NULL,
    UNIQUE (station, event, number)
);

-- Single values for the whole host.
CREATE TABLE state (name TEXT PRIMARY KEY, value) WITHOUT ROWID;

CREATE VIEW levels AS
SELECT stations.name AS station, time, runs.run, nullif(seq, -1) AS seq, {record_values}
FROM visible_records
JOIN stations ON stations.id = visible_records.station
JOIN runs ON runs.id = visible_records.run;

CREATE VIEW level_means AS
SELECT stations.name AS station, step, time, {mean_values}
FROM means JOIN stations ON stations.id = means.station;

CREATE VIEW level_hours AS
SELECT stations.name AS station, time, {hour_values}
FROM hours JOIN stations ON stations.id = hours.station;
