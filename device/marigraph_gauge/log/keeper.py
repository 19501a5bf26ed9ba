"""The log as the gauge uses it. Entries wait in memory until the card has them, which is normally at once."""

import secrets
from pathlib import Path
from typing import Any

from marigraph_core.protocol.entries import Entry, Span, Start
from marigraph_gauge.log.card import HOUR, Card
from marigraph_gauge.log.tables import ROWS_AT_ONCE, Logged, Stretch, Tables

MOST_WAITING = 36 * HOUR  # about 4 MB
RETRY_AFTER = 12  # entries


class Log:
    """No fault of the disk is raised from here: it is told in `card.fault`, and measuring goes on."""

    def __init__(self, folder: Path, retention_days: float) -> None:
        self.run = secrets.randbits(48)
        self.card = Card(folder, int(retention_days * 24 * HOUR))
        self._waiting = Tables.create(":memory:")  # where an entry's place is its seq
        earlier = self._earlier_runs()
        self.previous = earlier[-1].span if earlier else None
        self.last = earlier[-1].last + earlier[-1].shift if earlier else 0
        self.first = self.last + 1
        self._written = self._tried = self.last  # the last seq that went to the card, and when it was last opened
        self._shift = 0

    @property
    def span(self) -> Span:
        return Span(run=self.run, first=self.first, last=self.last)

    @property
    def oldest(self) -> int:
        """No entry with a lower seq is to be had."""
        oldest = min(each.first for each in self._runs())
        return oldest if self.card.is_whole else 0

    def next_key(self) -> dict[str, Any]:
        self.last += 1
        return {"run": self.run, "seq": self.last}

    def commit(self, entries: list[Entry], states: dict[str, Any]) -> None:
        if entries or states:
            self._waiting.write(entries, states)
            if not self.card.write(self._hand_over):
                self._waiting.drop_records_before(self.last - MOST_WAITING)

    def tend(self) -> bool:
        """Do what can wait until a record is published. Return whether the card has been opened anew."""
        if self.card.is_stuck and self.last - self._tried >= RETRY_AFTER:
            self._tried = self.last
            self.card.open()
        return self.card.tend()

    def unnamed_runs(self) -> list[Span]:
        """Earlier runs that a host could not find, since no `start` entry that can be read names them."""
        if not (self.card.is_whole and self.card.may_have_lost_names):
            return []
        starts = self.card.read(lambda tables: tables.events(0, 2**62, "start")) or []
        starts += self._waiting.events(0, 2**62, "start")
        named = {start.previous.run: start.previous for start in starts if isinstance(start, Start) and start.previous}
        self.card.may_have_lost_names = False
        return [
            each.span
            for each in self._earlier_runs()
            if not ((name := named.get(each.run)) and name.first <= each.first and each.last <= name.last)
        ]

    def entries(self, asked: Span, most: int) -> tuple[Span, list[Entry]] | None:
        """The start of `asked`, with all that is held of it. None if that cannot be known just now."""
        held = next((each for each in self._runs() if each.run == asked.run), None)
        needs_card = asked.run != self.run or max(asked.first, self.first) <= self._written
        span, found = asked, []
        if held:
            first = max(asked.first, held.first)
            last = min(asked.last, first + most - 1)
            if last < held.last:
                span = Span(run=asked.run, first=asked.first, last=last)
            found = self._waiting.entries(first, last)
            if needs_card:
                found += self.card.read(lambda tables: tables.entries(first + held.shift, last + held.shift)) or []
        if needs_card and not self.card.reaches(asked.first + held.shift if held else 0):
            return None  # what is out of reach is not gone
        return span, sorted(filter(span.holds, found), key=lambda entry: entry.seq)

    def records_after(self, run: int, seq: int) -> list[Logged]:
        """The tail that follows a snapshot. Snapshots are hourly, so a longer one is cut short."""
        if not (held := next((each for each in self._earlier_runs() if each.run == run), None)):
            return []
        first, last = max(seq + 1, held.last - 3 * HOUR) + held.shift, held.last + held.shift
        return self.card.read(lambda tables: tables.records(first, last)) or []

    def state(self, name: str) -> Any:
        return self.card.read(lambda tables: tables.state(name))

    def close(self) -> None:
        self.card.close()
        self._waiting.close()

    def _earlier_runs(self) -> list[Stretch]:
        return [each for each in self.card.runs() if each.run != self.run]

    def _runs(self) -> list[Stretch]:
        runs = {each.run: each for each in self.card.runs()}
        first = runs[self.run].first if self.run in runs and self.card.is_whole else self.first
        return [*(runs | {self.run: Stretch(self.run, first, self.last, self._shift)}).values()]

    def _hand_over(self, card: Tables) -> None:
        """A long wait is made up over several commits, so that none is slow."""
        first, newest = self._waiting.places() or (self._written + 1, self._written)
        last = min(newest, first + ROWS_AT_ONCE - 1)
        if first + self._shift <= (taken := (card.places() or (0, 0))[1]):
            # This run began without the card, so it could not count on. Its keys are published, and must stand.
            self._shift = next((each.shift for each in card.runs() if each.run == self.run), taken + 1 - first)
        rows = {
            table: [(place + self._shift, *rest) for place, *rest in self._waiting.rows(table, first, last)]
            for table in Tables.OF_ENTRIES
        }
        card.insert(rows, self._waiting.states() if last == newest else [])
        self._waiting.drop_before(last + 1, states=last == newest)
        self._written = last
