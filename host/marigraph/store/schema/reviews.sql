-- The daily review of each station. `edition` tells whether its levels have changed since.
CREATE TABLE reviews (station INTEGER PRIMARY KEY, edition INTEGER NOT NULL);

-- What the last review found that needs a technician. `key` stays the same from one review to the next.
CREATE TABLE findings (
    station INTEGER, key TEXT, kind TEXT NOT NULL, since REAL NOT NULL, until REAL NOT NULL, text TEXT NOT NULL,
    PRIMARY KEY (station, key)
) WITHOUT ROWID;
