-- What waits to be sent elsewhere. Each range is of a station's time, in Unix seconds, with both ends included.

CREATE TABLE influx_writes_pending (owner INTEGER, first, last, PRIMARY KEY (owner, first)) WITHOUT ROWID;
CREATE TABLE influx_writes_in_flight (owner INTEGER, first, last, PRIMARY KEY (owner, first)) WITHOUT ROWID;
CREATE TABLE influx_deletions_pending (owner INTEGER, first, last, PRIMARY KEY (owner, first)) WITHOUT ROWID;
CREATE TABLE influx_deletions_in_flight (owner INTEGER, first, last, PRIMARY KEY (owner, first)) WITHOUT ROWID;
CREATE TABLE influx_refused (owner INTEGER, first, last, PRIMARY KEY (owner, first)) WITHOUT ROWID;

-- Times whose record has been moved or removed. An InfluxDB that cannot delete is told that they are missing.
CREATE TABLE vacated (station INTEGER, time NUMERIC, PRIMARY KEY (station, time)) WITHOUT ROWID;

CREATE TABLE miniseed_pending (owner INTEGER, first, last, PRIMARY KEY (owner, first)) WITHOUT ROWID;
CREATE TABLE miniseed_in_flight (owner INTEGER, first, last, PRIMARY KEY (owner, first)) WITHOUT ROWID;

CREATE TABLE bufr_pending (owner INTEGER, first, last, PRIMARY KEY (owner, first)) WITHOUT ROWID;
CREATE TABLE bufr_in_flight (owner INTEGER, first, last, PRIMARY KEY (owner, first)) WITHOUT ROWID;
