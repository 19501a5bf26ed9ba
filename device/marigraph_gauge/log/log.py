"""The log as the gauge uses it. Entries pass through a buffer in memory, where they wait if the card has failed."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from marigraph_core.protocol.entries import MAX_SEQ, Entry, Span, StartEntry
from marigraph_core.units import HOURS_PER_DAY
from marigraph_gauge.log.storage import RECORDS_PER_HOUR, Storage
from marigraph_gauge.log.tables import ENTRY_TABLES, MAX_ROW, ROWS_PER_COPY, LoggedRecord, StoredRun, Tables

E = TypeVar("E", bound=Entry)

MAX_BUFFERED_RECORDS = 36 * RECORDS_PER_HOUR  # about 4 MB
MAX_TAIL_RECORDS = 3 * RECORDS_PER_HOUR  # The state is saved hourly, so a longer tail means that saving has failed.
ENTRIES_BETWEEN_REOPENINGS = 12  # about a minute


class Log:
    """The log during one run. No error of the disk is raised: `storage.fault` describes it, and measuring goes on.

    Attributes:
        run: This run's random id.
        previous: What the log holds of the run before, if any.
        first: The `seq` of this run's first entry.
        last: The `seq` of its newest entry.
        records_stored: How many of this run's records have reached the card.
    """

    def __init__(self, folder: Path, station: str, retention_days: float) -> None:
        self.run = secrets.randbits(MAX_SEQ.bit_length())
        self.storage = Storage(folder, station, int(retention_days * HOURS_PER_DAY * RECORDS_PER_HOUR))
        earlier = self._earlier_runs()
        self.previous = earlier[-1].span if earlier else None
        self.last = earlier[-1].last + earlier[-1].row_offset if earlier else 0
        self.first = self.last + 1
        self.records_stored = 0
        self._uncommitted: list[Entry] = []
        self._buffer = Tables.writable(":memory:")  # Here an entry's row number is always its seq.
        self._row_offset = 0
        self._last_stored = self.last
        self._last_at_reopening = self.last
        self._chain_checked_for: tuple[int, int] | None = None

    @property
    def span(self) -> Span:
        """This run's entries."""
        return Span(run=self.run, first=self.first, last=self.last)

    @property
    def oldest_seq(self) -> int:
        """No entry with a lower `seq` can be had. It is 0 while part of the log is unavailable."""
        oldest = min(each.first for each in self._all_runs())
        return oldest if self.storage.is_complete_from(0) else 0

    @property
    def has_uncommitted(self) -> bool:
        """Whether entries have been appended since the last commit."""
        return bool(self._uncommitted)

    def append(self, kind: type[E], **fields: Any) -> E:
        """Make an entry with the next key. It is stored by the next `commit`."""
        entry: Any = kind(run=self.run, seq=self.last + 1, **fields)
        self.last += 1
        self._uncommitted.append(entry)
        appended: E = entry
        return appended

    def commit(self, states: Mapping[str, Any] | None = None) -> list[Entry]:
        """Store the appended entries and the named states together, and return those entries."""
        entries = self._uncommitted
        self._uncommitted = []
        if entries or states:
            self._buffer.write(entries, states or {})
            if not self.storage.write(self._store_buffer):
                self._buffer.delete_records_before(self.last - MAX_BUFFERED_RECORDS)
        return entries

    def maintain(self) -> None:
        """Do the work that can wait until a record is published: trying a failed card again, recovery, retention."""
        if self.storage.needs_reopening and self.last - self._last_at_reopening >= ENTRIES_BETWEEN_REOPENINGS:
            self._last_at_reopening = self.last
            self.storage.open()
        self.storage.maintain()

    def unlinked_runs(self) -> list[Span]:
        """Return the earlier runs that a host could not find, because no readable start entry names them.

        They are looked for only once after each opening of the file, and after each discovery of damage.
        """
        storage = self.storage
        if not storage.is_complete_from(0):
            return []
        if self._chain_checked_for == (storage.times_opened, storage.times_damage_found):
            return []
        starts = storage.read(lambda tables: tables.events(0, MAX_ROW, "start")) or []
        starts += self._buffer.events(0, MAX_ROW, "start")
        self._chain_checked_for = (storage.times_opened, storage.times_damage_found)
        links = {each.previous.run: each.previous for each in starts if isinstance(each, StartEntry) and each.previous}
        unlinked = []
        for stored in self._earlier_runs():
            link = links.get(stored.run)
            if link is None or stored.first < link.first or stored.last > link.last:
                unlinked.append(stored.span)
        return unlinked

    def entries(self, wanted: Span, limit: int) -> tuple[Span, list[Entry]] | None:
        """Look up the first `limit` entries of a span.

        Returns:
            The part of the span that was searched, and the entries in it. The rest of that part is gone for good.
            None if part of the log is unavailable, so that this cannot be known now.
        """
        stored = next((each for each in self._all_runs() if each.run == wanted.run), None)
        if stored is None:
            return (wanted, []) if self.storage.is_complete_from(0) else None

        first = max(wanted.first, stored.first)
        last = min(wanted.last, first + limit - 1)
        searched = Span(run=wanted.run, first=wanted.first, last=last) if last < stored.last else wanted
        found = self._buffer.entries(first, last)
        all_in_buffer = wanted.run == self.run and max(wanted.first, self.first) > self._last_stored
        if not all_in_buffer:
            offset = stored.row_offset
            found += self.storage.read(lambda tables: tables.entries(first + offset, last + offset)) or []
            if not self.storage.is_complete_from(wanted.first + offset):
                return None
        return searched, sorted(filter(searched.holds, found), key=lambda entry: entry.seq)

    def records_after(self, run: int, seq: int) -> list[LoggedRecord]:
        """Return the records that an earlier run logged after `seq`, or at most the last three hours of them."""
        stored = next((each for each in self._earlier_runs() if each.run == run), None)
        if stored is None:
            return []
        first_row = max(seq + 1, stored.last - MAX_TAIL_RECORDS) + stored.row_offset
        last_row = stored.last + stored.row_offset
        return self.storage.read(lambda tables: tables.records(first_row, last_row)) or []

    def state(self, name: str) -> Any:
        """Return the state that is on the card under `name`, or None."""
        return self.storage.read(lambda tables: tables.state(name))

    def close(self) -> None:
        """Close the file. Entries that are still in the buffer are lost."""
        self.storage.close()
        self._buffer.close()

    def _earlier_runs(self) -> list[StoredRun]:
        return [each for each in self.storage.runs() if each.run != self.run]

    def _all_runs(self) -> list[StoredRun]:
        """Return the runs on the card, and this run with the entries that are still in the buffer."""
        runs = {each.run: each for each in self.storage.runs()}
        first = self.first
        if self.run in runs and self.storage.is_complete_from(0):
            first = runs[self.run].first  # Retention may have deleted the start of this run.
        runs[self.run] = StoredRun(self.run, first, self.last, self._row_offset)
        return list(runs.values())

    def _store_buffer(self, card: Tables) -> None:
        """Move entries from the buffer to the card. A long backlog takes several calls, so that none is slow."""
        first, newest = self._buffer.row_range()
        if newest == 0:  # There are only states to store.
            first = self._last_stored + 1
            newest = self._last_stored
        last = min(newest, first + ROWS_PER_COPY - 1)
        _, last_row_in_use = card.row_range()
        if first + self._row_offset <= last_row_in_use:
            # This run began without the card, so it could not count on. Its keys are published, and cannot change.
            known_offsets = {each.run: each.row_offset for each in card.runs()}
            self._row_offset = known_offsets.get(self.run, last_row_in_use + 1 - first)
        rows = {
            table: [(seq + self._row_offset, *values) for seq, *values in self._buffer.rows(table, first, last)]
            for table in ENTRY_TABLES
        }
        # A saved state names its last entry, so it must not reach the card before that entry.
        caught_up = last == newest
        card.insert(rows, self._buffer.state_rows() if caught_up else [])
        self._buffer.delete_before(last + 1)
        if caught_up:
            self._buffer.delete_states()
        self._last_stored = last
        self.records_stored += len(rows["measurements"])
