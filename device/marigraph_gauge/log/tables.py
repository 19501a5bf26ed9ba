"""The queries on the log's tables. `schema` explains row numbers."""

import json
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from pydantic import Field, TypeAdapter
from pydantic_core import to_json

from marigraph_core.protocol.entries import MAX_SEQ, ClockEntry, Entry, HistoryEntry, Record, Span
from marigraph_gauge.log import schema
from marigraph_gauge.log.failures import PARSE_ERRORS

ENTRY_TABLES = tuple(schema.COLUMNS_BY_TABLE)
MAX_ROW = 2**40
ROWS_PER_COPY = 2000  # A Pi copies this many without delaying a record.
ROWS_ON_LAST_PAGE = 100  # This is more than one page holds.

T = TypeVar("T")
Row = tuple[Any, ...]

_ENTRY_PARSER: TypeAdapter[Entry] = TypeAdapter(Entry)


class LoggedRecord(Record):
    """A record with the fields that only the gauge needs. They are not published."""

    sensed: int = Field(default=0, exclude=True)  # the Reason that the cleaner was given with the sample
    sensor_error: float = Field(default=0.0, exclude=True)  # in metres, also as the cleaner was given it


class StoredRun(NamedTuple):
    """The entries `first` to `last` that the log holds of a run."""

    run: int
    first: int
    last: int
    row_offset: int  # an entry's row number is its seq plus this

    @property
    def span(self) -> Span:
        """The same entries, as the protocol names them."""
        return Span(run=self.run, first=self.first, last=self.last)


class Tables:
    """One connection to a log. Arguments named `first` and `last` are row numbers, and both are included.

    A row that cannot be parsed is skipped, and is counted in `damaged_rows`. Other errors are raised.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.damaged_rows = 0

    @classmethod
    def writable(cls, path: Path | str) -> Self:
        """Open, create or migrate the log at `path`."""
        return cls(schema.open_for_writing(path))

    @classmethod
    def read_only(cls, folder: Path, *, immutable: bool = False) -> Self:
        """Open the log in a data folder. The gauge may be writing to it meanwhile."""
        return cls(schema.open_for_reading(folder / schema.FILE_NAME, immutable=immutable))

    def close(self) -> None:
        """Close the connection."""
        self.db.close()

    def write(self, entries: Iterable[Entry], states: Mapping[str, Any]) -> None:
        """Store entries at the row numbers of their `seq`, and replace the named states, in one transaction."""
        rows: dict[str, list[Row]] = {table: [] for table in ENTRY_TABLES}
        for entry in entries:
            if isinstance(entry, Record):
                rows["measurements"].append(_record_row(entry))
            else:
                rows["events"].append((entry.seq, entry.seq, entry.run, entry.kind, entry.model_dump_json()))
        # json.dumps would first make a string of each number, which for the cleaner's state takes 2 MB.
        packed = [(name, zlib.compress(to_json(state, inf_nan_mode="constants"))) for name, state in states.items()]
        self.insert(rows, packed)

    def insert(self, rows: Mapping[str, list[Row]], states: list[Row], min_rows_per_run: int = 1) -> None:
        """Store raw rows in one transaction. Inserting a row twice changes nothing.

        Args:
            rows: The rows for each of `ENTRY_TABLES`.
            states: The rows for the table `state`.
            min_rows_per_run: How many rows must name a run before it is listed in the table `runs`.
        """
        row_numbers: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        with self.db:
            for table, new_rows in rows.items():
                if new_rows:
                    marks = ",".join("?" * len(new_rows[0]))
                    self.db.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", new_rows)
                for row_number, seq, run, *_ in new_rows:
                    if _is_key_number(seq) and _is_key_number(run):
                        row_numbers[run, row_number - seq].append(row_number)
            runs = [
                (run, min(numbers), row_offset)
                for (run, row_offset), numbers in row_numbers.items()
                if len(numbers) >= min_rows_per_run
            ]
            self.db.executemany(
                "INSERT INTO runs VALUES (?1,?2,?3) ON CONFLICT (run) DO UPDATE SET place = ?2"
                " WHERE place > ?2 AND shift = ?3",
                runs,
            )
            self.db.executemany("REPLACE INTO state VALUES (?,?)", states)

    def delete_before(self, row: int) -> None:
        """Delete the entries before a row number."""
        with self.db:
            for table in ENTRY_TABLES:
                self.db.execute(f"DELETE FROM {table} WHERE place < ?", (row,))
            self.db.execute("DELETE FROM runs WHERE place < (SELECT max(place) FROM runs WHERE place <= ?)", (row,))

    def delete_records_before(self, row: int) -> None:
        """Delete the records before a row number, and keep the other kinds of entry."""
        with self.db:
            self.db.execute("DELETE FROM measurements WHERE place < ?", (row,))

    def delete_states(self) -> None:
        """Delete every saved state."""
        with self.db:
            self.db.execute("DELETE FROM state")

    def rows(self, table: str, first: int, last: int) -> list[Row]:
        """Return raw rows. Each is looked up by its number, because one damaged key would silently end a scan."""
        query = f"""
            WITH RECURSIVE wanted(n) AS (SELECT ?1 WHERE ?1 <= ?2 UNION ALL SELECT n + 1 FROM wanted WHERE n < ?2)
            SELECT place, {", ".join(schema.COLUMNS_BY_TABLE[table])} FROM wanted CROSS JOIN {table} ON place = n
        """
        return self.db.execute(query, (first, last)).fetchall()

    def has_rows(self, table: str, first: int, last: int) -> bool:
        """Return whether the table has any row in this range."""
        query = f"SELECT 1 FROM {table} WHERE place BETWEEN ? AND ? LIMIT 1"
        return self.db.execute(query, (first, last)).fetchone() is not None

    def state_rows(self) -> list[Row]:
        """Return the raw rows of the table `state`."""
        return self.db.execute("SELECT * FROM state").fetchall()

    def state(self, name: str) -> Any:
        """Return the state that was saved under `name`, or None."""
        rows = self.db.execute("SELECT packed_json FROM state WHERE name = ?", (name,))
        states = self._parse(rows, lambda row: json.loads(zlib.decompress(row[0])))
        return states[0] if states else None

    def records(self, first: int, last: int) -> list[LoggedRecord]:
        """Return records with the times that they were logged with."""
        oldest, newest = self.row_range()
        rows = self.rows("measurements", max(first, oldest), min(last, newest))
        return self._parse(rows, _parse_record)

    def dated_records(self, first: int, last: int) -> list[LoggedRecord]:
        """Return records with the times that later clock entries give them."""
        records = self.records(first, last)
        self._apply_clock_entries(records, first)
        return records

    def history(self) -> list[HistoryEntry]:
        """Return the station's history, with the times that later clock entries give it."""
        history = [entry for entry in self.events(0, MAX_ROW, "history") if isinstance(entry, HistoryEntry)]
        self._apply_clock_entries(history, 0)
        return history

    def events(self, first: int, last: int, kind: str | None = None) -> list[Entry]:
        """Return the entries that are not records, or only those of one kind."""
        query = "SELECT json FROM events WHERE place BETWEEN ?1 AND ?2 AND (?3 IS NULL OR kind = ?3)"
        return self._parse(self.db.execute(query, (first, last, kind)), lambda row: _ENTRY_PARSER.validate_json(row[0]))

    def entries(self, first: int, last: int) -> list[Entry]:
        """Return the records, and then the other entries."""
        return [*self.records(first, last), *self.events(first, last)]

    def row_range(self) -> tuple[int, int]:
        """Return the lowest and the highest row number in use. An empty log gives (0, 0), since rows count from 1."""
        ends = [
            self.db.execute(f"SELECT {function}(place) FROM {table}").fetchone()[0]
            for table in ENTRY_TABLES
            for function in ("min", "max")
        ]
        used = [row for row in ends if row is not None]
        return min(used, default=0), max(used, default=0)

    def runs(self) -> list[StoredRun]:
        """Return the runs that have entries here, oldest first."""
        oldest, newest = self.row_range()
        rows = self.db.execute("SELECT run, place, shift FROM runs ORDER BY place").fetchall()
        last_rows = [first_row - 1 for _, first_row, _ in rows[1:]] + [newest]
        runs = []
        for (run, first_row, row_offset), last_row in zip(rows, last_rows, strict=False):
            first_row = max(first_row, oldest)
            if first_row <= last_row:
                runs.append(StoredRun(run, first_row - row_offset, last_row - row_offset, row_offset))
        if not all(_is_key_number(each.run) and each.first >= 0 and each.last < MAX_ROW for each in runs):
            raise sqlite3.DatabaseError("its table of runs is damaged")
        return runs

    def check_last_page(self) -> None:
        """Check the keys of the newest rows. A power cut harms these most, and a wrong key would hide new entries.

        Raises:
            sqlite3.DatabaseError: The keys are out of order, or do not match their entries.
        """
        row_offsets = {each.run: each.row_offset for each in self.runs()}
        for table in ENTRY_TABLES:
            query = f"SELECT place, seq, run FROM {table} ORDER BY place DESC LIMIT {ROWS_ON_LAST_PAGE}"
            rows = self.db.execute(query).fetchall()
            if not rows:
                continue
            in_order = all(later[0] > earlier[0] for later, earlier in pairwise(rows))
            row_number, seq, run = rows[0]
            matches_seq = run not in row_offsets or row_number - row_offsets[run] == seq
            if not (in_order and matches_seq):
                raise sqlite3.DatabaseError("its last page is damaged")

    def pragma(self, text: str) -> int:
        """Run one of SQLite's PRAGMA statements, and return its first value."""
        return int(self.db.execute(f"PRAGMA {text}").fetchone()[0])

    def _apply_clock_entries(self, entries: list[LoggedRecord] | list[HistoryEntry], first: int) -> None:
        clock_entries = [entry for entry in self.events(first, MAX_ROW, "clock") if isinstance(entry, ClockEntry)]
        for clock in clock_entries:
            for entry in entries:
                if entry.monotonic is not None and any(span.holds(entry) for span in clock.spans):
                    entry.time = datetime.fromtimestamp(round(entry.monotonic + clock.offset, 3), UTC)

    def _parse(self, rows: Iterable[Row], parse: Callable[[Row], T]) -> list[T]:
        parsed = []
        for row in rows:
            try:
                parsed.append(parse(row))
            except PARSE_ERRORS:
                self.damaged_rows += 1
        return parsed


def _is_key_number(value: object) -> bool:
    return isinstance(value, int) and 0 <= value <= MAX_SEQ


def _record_row(record: Record) -> Row:
    values = vars(record) | {"time": record.time and record.time.timestamp(), "flag": int(record.flag)}
    return (record.seq, *(values.get(name) for name in schema.COLUMNS))


def _parse_record(row: Row) -> LoggedRecord:
    values = {name: value for name, value in zip(schema.COLUMNS, row[1:], strict=True) if value is not None}
    if "time" in values:
        values["time"] = datetime.fromtimestamp(values["time"], UTC)
    return LoggedRecord.model_validate(values)
