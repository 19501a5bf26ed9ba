CREATE TABLE alerts (
    station INTEGER, event TEXT, onset NUMERIC, ended NUMERIC, alert INTEGER, peak REAL, direction TEXT,
    PRIMARY KEY (station, event)
);

CREATE TABLE batteries (
    station INTEGER, day INTEGER, lowest REAL, PRIMARY KEY (station, day)
) WITHOUT ROWID;

-- What is wrong now. Station 0 is the host itself.
CREATE TABLE troubles (
    station INTEGER, kind TEXT, since REAL NOT NULL, text TEXT NOT NULL, PRIMARY KEY (station, kind)
) WITHOUT ROWID;

-- What people have been told. `key` makes each happen once.
CREATE TABLE notices (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    station INTEGER NOT NULL, kind TEXT NOT NULL, key TEXT, time REAL NOT NULL, title TEXT NOT NULL, body TEXT NOT NULL,
    UNIQUE (station, kind, key)
);
CREATE TABLE outbox (notice INTEGER, target TEXT, PRIMARY KEY (target, notice)) WITHOUT ROWID;
