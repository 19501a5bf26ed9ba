"""The host's copy of the gauges' logs. It stores each entry once, dates the records, and knows what is missing."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from operator import attrgetter

import numpy as np

from marigraph.store import corrections
from marigraph.store.columns import RECORDS, Column
from marigraph.store.database import Database, fetch_value
from marigraph.store.queues import mark_changed, mark_vacated
from marigraph.store.ranges import RangeSet, group_into_ranges, subtract
from marigraph.store.records import EARLIEST_TIME, latest_plausible_time
from marigraph_core.protocol.entries import (
    INTERVAL_S,
    BaseEntry,
    ClockEntry,
    CorrectionEntry,
    Record,
    SettingsEntry,
    Span,
    StartEntry,
)
from marigraph_core.quality import Reason
from marigraph_core.units import MILLISECONDS_PER_SECOND, SECONDS_PER_HOUR

RECORDS_DATED_AT_ONCE = 5000

# The seq numbers of each run that are stored, and those that the gauge could not supply.
RECEIVED = RangeSet("received", 1)
UNAVAILABLE = RangeSet("unavailable", 1)

_COPIED_FIELDS = [name for name in RECORDS.scales if name not in ("reason", "skew")]
_copied_values = attrgetter(*_COPIED_FIELDS)
_REASON_CODES = {reason.label: int(reason) for reason in Reason}


class Replica:
    """Writes the entries of all gauges into the store. Call every method inside a transaction.

    `station` is always a station's id. A gauge's own number for a run is its key, and `run` is the id of its row.
    """

    def __init__(self, db: Database, counts: Counter[str]) -> None:
        self._db = db
        self._counts = counts
        self._run_ids: dict[tuple[int, int], int] = {}

    def expect(self, station: int, span: Span) -> None:
        """Note that these entries exist, or once did, so that any that are not stored count as missing."""
        if span.first <= span.last:
            self._db.execute(
                "UPDATE runs SET first = min(coalesce(first, ?2), ?2), last = max(coalesce(last, ?3), ?3)"
                " WHERE id = ?1",
                (self._run_id(station, span.run), span.first, span.last),
            )

    def add(self, station: int, span: Span, entries: Sequence[BaseEntry]) -> bool:
        """Store those of `entries` that are new. All of them must lie within `span`.

        Returns:
            Whether entries may be missing, within the span or just before it.
        """
        db = self._db
        run = self._run_id(station, span.run)
        self.expect(station, span)
        new = {entry.seq: entry for entry in entries}
        received = RECEIVED.overlapping(db, run, span.first - 1, span.last)
        is_complete = len(new) == span.last - span.first + 1
        is_contiguous = bool(received) and received[0][0] < span.first
        for first, last in received:
            new = {seq: entry for seq, entry in new.items() if not first <= seq <= last}
        records = []
        for entry in new.values():
            if isinstance(entry, Record):
                records.append(entry)
            else:
                self._add_other_entry(station, run, entry)
        if any(record.simulated for record in records):
            self.mark_simulated(station, span.run)
        for seq in self._add_records(station, run, records):
            del new[seq]
            UNAVAILABLE.add(db, run, seq, seq)
        for first, last in group_into_ranges(sorted(new)):
            RECEIVED.add(db, run, first, last)
        return not (is_complete and is_contiguous)

    def mark_simulated(self, station: int, key: int) -> None:
        """Note that the gauge read a simulator during the run with this key."""
        self._db.execute("UPDATE runs SET simulated = TRUE WHERE id = ?", (self._run_id(station, key),))

    def mark_unavailable(self, station: int, span: Span) -> None:
        """Stop asking for the entries of `span` that are not stored."""
        run = self._run_id(station, span.run)
        received = RECEIVED.overlapping(self._db, run, span.first, span.last)
        for first, last in subtract((span.first, span.last), received):
            UNAVAILABLE.add(self._db, run, first, last)

    def retry_missing(self, station: int | None = None) -> None:
        """Ask again for what was unavailable, since another card or a corrected clock may yield it.

        With no `station`, this is done for all of them.
        """
        runs = "SELECT id FROM runs WHERE station = ?1"
        self._db.execute(f"DELETE FROM unavailable WHERE ?1 IS NULL OR owner IN ({runs})", (station,))

    def missing_spans(self, station: int, oldest_seq: int, deprioritised_run: int) -> Iterator[Span]:
        """Yield what is worth asking for, from `oldest_seq` on. The newest run comes first, and the named one last."""
        query = """
            SELECT id, run, max(first, ?2), last FROM runs WHERE station = ?1 AND last >= ?2 AND NOT EXISTS (
                SELECT 1 FROM received
                WHERE owner = id AND received.first <= max(runs.first, ?2) AND received.last >= runs.last
            ) ORDER BY run = ?3, last DESC
        """
        for run, key, start, end in self._db.execute(query, (station, oldest_seq, deprioritised_run)).fetchall():
            received = RECEIVED.overlapping(self._db, run, start, end)
            unavailable = UNAVAILABLE.overlapping(self._db, run, start, end)
            for first, last in subtract((start, end), sorted(received + unavailable)):
                yield Span(run=key, first=first, last=last)

    def _run_id(self, station: int, key: int) -> int:
        if (station, key) not in self._run_ids:
            insert = "INSERT OR IGNORE INTO runs (station, run, step) VALUES (?, ?, ?)"
            self._db.execute(insert, (station, key, INTERVAL_S))
            query = "SELECT id FROM runs WHERE station = ? AND run = ?"
            self._run_ids[station, key] = fetch_value(self._db, query, station, key)
        return self._run_ids[station, key]

    def _is_run_of_another_station(self, station: int, key: int) -> bool:
        """A gauge of release 0.1.0 keeps its log when it is moved and renamed. That log is the old harbour's."""
        query = "SELECT 1 FROM runs WHERE run = ? AND station != ? AND last IS NOT NULL"
        return bool(fetch_value(self._db, query, key, station))

    def _store_as_json(self, run: int, kind: str, entry: BaseEntry) -> None:
        seconds = entry.time.timestamp() if entry.time else None
        row = (run, kind, entry.seq, seconds, entry.model_dump_json(exclude_none=True))
        self._db.execute("INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?, ?)", row)

    def _add_other_entry(self, station: int, run: int, entry: BaseEntry) -> None:
        kind = getattr(entry, "kind", None)
        if kind is None:
            self._counts["dropped_unreadable_entry"] += 1
            return
        if isinstance(entry, SettingsEntry) and entry.time and entry.setup.datum:
            corrections.end_datum_change(self._db, station, entry.setup.datum, entry.time.timestamp())
        self._store_as_json(run, kind, entry)
        if isinstance(entry, StartEntry):
            if entry.previous and not self._is_run_of_another_station(station, entry.previous.run):
                self.expect(station, entry.previous)
        elif isinstance(entry, CorrectionEntry) and entry.since < entry.until:
            period = (entry.since.timestamp(), entry.until.timestamp())
            corrections.add(self._db, station, "shift", *period, entry.offset, note="Made on the gauge.")
        elif isinstance(entry, ClockEntry):
            for span in entry.spans:
                self._add_clock(station, span, entry)

    def _add_records(self, station: int, run: int, records: list[Record]) -> list[int]:
        """Store the records. Return the seq numbers of those that were refused for an impossible date."""
        if not records:
            return []
        stamps = [(each.seq, each.time.timestamp() if each.time else None, each.monotonic) for each in records]
        seqs, times, monotonic = np.array(stamps, float).T
        clocks = self._db.execute("SELECT first, last, offset FROM clocks WHERE run = ? ORDER BY seq", (run,))
        for first, last, offset in clocks:
            covered = (first <= seqs) & (seqs <= last) & ~np.isnan(monotonic)
            times[covered] = monotonic[covered] + offset
        times = times.round(3)
        is_dated = (times > EARLIEST_TIME) & (times <= latest_plausible_time())
        refused = []
        for index in np.flatnonzero(~is_dated):
            if np.isnan(times[index]):
                self._store_as_json(run, "record", records[index])
            else:
                self._counts["dropped_far_future"] += 1
                refused.append(records[index].seq)
        dated = [records[index] for index in np.flatnonzero(is_dated)]
        if dated:
            self._insert_dated(station, run, dated, times[is_dated], monotonic[is_dated])
        return refused

    def _insert_dated(self, station: int, run: int, records: list[Record], times: Column, monotonic: Column) -> None:
        clock_offsets = times - monotonic
        run_clock = self._widen_run(run, times.min(), times.max(), float(np.fmax.reduce(clock_offsets)))
        values = [(*_copied_values(each), each.seq, _REASON_CODES.get(each.reason, Reason.NONE)) for each in records]
        columns = dict(zip([*_COPIED_FIELDS, "seq", "reason"], np.array(values, float).T, strict=True))
        columns["time"] = times
        columns["skew"] = np.rint((clock_offsets - run_clock) * MILLISECONDS_PER_SECOND)
        RECORDS.insert(self._db, "records", columns, station=station, run=run)
        for first, last in group_into_ranges(sorted(times.tolist()), SECONDS_PER_HOUR):
            mark_changed(self._db, station, first, last)
        self._counts["records"] += len(records)

    def _add_clock(self, station: int, span: Span, entry: ClockEntry) -> None:
        db = self._db
        run = self._run_id(station, span.run)
        db.execute("INSERT INTO clocks VALUES (?, ?, ?, ?, ?)", (run, span.first, span.last, entry.seq, entry.offset))
        UNAVAILABLE.remove(db, run, span.first, span.last)  # They may have been refused for their false dates.
        # A later clock entry may have arrived before this one, and it must still prevail.
        query = "SELECT max(first, ?3), min(last, ?4), offset FROM clocks WHERE run = ?1 AND seq >= ?2 ORDER BY seq"
        for first, last, offset in db.execute(query, (run, entry.seq, span.first, span.last)).fetchall():
            self._redate(station, run, first, last, offset)
        self._date_undated_records(station, run, span)

    def _date_undated_records(self, station: int, run: int, span: Span) -> None:
        db = self._db
        undated = "FROM entries WHERE run = ? AND kind = 'record' AND seq BETWEEN ? AND ?"
        seqs = [seq for (seq,) in db.execute(f"SELECT seq {undated} ORDER BY seq", (run, span.first, span.last))]
        for start in range(0, len(seqs), RECORDS_DATED_AT_ONCE):
            piece = seqs[start : start + RECORDS_DATED_AT_ONCE]
            rows = db.execute(f"DELETE {undated} RETURNING json", (run, piece[0], piece[-1])).fetchall()
            for seq in self._add_records(station, run, [Record.model_validate_json(text) for (text,) in rows]):
                RECEIVED.remove(db, run, seq, seq)
                UNAVAILABLE.add(db, run, seq, seq)

    def _redate(self, station: int, run: int, first_seq: int, last_seq: int, offset: float) -> None:
        """Move stored records to their monotonic time plus `offset`."""
        db = self._db
        earliest, latest, clock = db.execute("SELECT earliest, latest, clock FROM runs WHERE id = ?", (run,)).fetchone()
        if clock is None:
            return
        skew = round((offset - clock) * MILLISECONDS_PER_SECOND)
        new_time = f"round(time + ({skew} - skew) / 1000.0, 3)"
        misdated = f"""
            station = {station} AND time BETWEEN {earliest} AND {latest}
            AND run = {run} AND seq BETWEEN {first_seq} AND {last_seq}
            AND skew != {skew} AND {new_time} BETWEEN {EARLIEST_TIME} AND {latest_plausible_time()}
        """
        query = f"SELECT min(time), max(time), min({new_time}), max({new_time}) FROM records WHERE {misdated}"
        old_first, old_last, new_first, new_last = db.execute(query).fetchone()
        if old_first is None:
            return
        mark_vacated(db, station, old_first, old_last, misdated)
        db.execute(f"UPDATE records SET time = {new_time}, skew = {skew} WHERE {misdated}")
        self._widen_run(run, new_first, new_last, clock)
        mark_changed(db, station, old_first, old_last)
        mark_changed(db, station, new_first, new_last)

    def _widen_run(self, run: int, earliest: float, latest: float, clock: float) -> float:
        """Widen the run's bounds in time. Return its clock offset, which is the first that was seen."""
        update = """
            UPDATE runs SET
                earliest = min(coalesce(earliest, ?2), ?2),
                latest = max(coalesce(latest, ?3), ?3),
                clock = coalesce(clock, ?4)
            WHERE id = ?1 RETURNING clock
        """
        [(first_clock,)] = self._db.execute(update, (run, earliest, latest, clock))
        return math.nan if first_clock is None else float(first_clock)
