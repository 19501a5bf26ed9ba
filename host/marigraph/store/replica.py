"""The host's copy of the gauges' logs: storing each entry once, dating records, and knowing what is lacking."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from operator import attrgetter

import numpy as np

from marigraph.store import corrections
from marigraph.store.columns import RECORDS
from marigraph.store.database import FORWARDING, Database, value
from marigraph.store.ranges import GONE, HELD, mark_changed, stretches, without
from marigraph_core.protocol.entries import INTERVAL, Clock, Correction, Keyed, Record, Settings, Span, Start
from marigraph_core.quality import Reason

FUTURE_LIMIT = 86_400  # seconds; a clock set to the wrong zone is still within it
OLDEST = -5_364_662_400  # the year 1800
REASONS = {reason.label: int(reason) for reason in Reason}
MEASURED = attrgetter(*(name for name in RECORDS.scales if name not in ("reason", "skew")))


def is_far_future(seconds: float) -> bool:
    return seconds > time.time() + FUTURE_LIMIT


class Replica:
    """Every method that writes expects to be inside a transaction."""

    def __init__(self, db: Database, counts: Counter[str]) -> None:
        self._db, self._counts = db, counts
        self._runs: dict[tuple[int, int], int] = {}

    def note(self, station: int, span: Span) -> None:
        """These entries exist, or once did."""
        if span.first <= span.last:
            self._db.execute(
                "UPDATE runs SET first = min(coalesce(first, ?2), ?2), last = max(coalesce(last, ?3), ?3)"
                " WHERE id = ?1",
                (self._run(station, span.run), span.first, span.last),
            )

    def add(self, station: int, span: Span, entries: Sequence[Keyed]) -> bool:
        """Store those of `entries`, all within `span`, that are new. Return whether they show a gap before them."""
        db, run = self._db, self._run(station, span.run)
        self.note(station, span)
        new = {entry.seq: entry for entry in entries}
        held = HELD.within(db, run, span.first - 1, span.last)
        follows = bool(held) and held[0][0] < span.first and len(new) == span.last - span.first + 1
        for first, last in held:
            new = {seq: entry for seq, entry in new.items() if not first <= seq <= last}
        records = []
        for entry in new.values():
            if isinstance(entry, Record):
                records.append(entry)
            else:
                self._add_other(station, run, entry)
        for seq in self._add_records(station, run, records):
            del new[seq]
            GONE.add(db, run, seq, seq)
        for first, last in stretches(sorted(new)):
            HELD.add(db, run, first, last)
        return not follows

    def give_up(self, station: int, span: Span) -> None:
        """Stop asking for whatever of `span` is not held."""
        run = self._run(station, span.run)
        for first, last in without((span.first, span.last), HELD.within(self._db, run, span.first, span.last)):
            GONE.add(self._db, run, first, last)

    def hope_again(self, station: int | None = None) -> None:
        """Ask once more for what was given up, since another card or a corrected clock may yield it."""
        runs = "SELECT id FROM runs WHERE station = ?1"
        self._db.execute(f"DELETE FROM gone WHERE ?1 IS NULL OR owner IN ({runs})", (station,))

    def lacking(self, station: int, oldest_seq: int, shunned: int) -> Iterator[Span]:
        """What is worth asking for, newest run first, but the `shunned` run last."""
        query = """
            SELECT id, run, max(first, ?2), last FROM runs WHERE station = ?1 AND last >= ?2 AND NOT EXISTS (
                SELECT 1 FROM held WHERE owner = id AND held.first <= max(runs.first, ?2) AND held.last >= runs.last
            ) ORDER BY run = ?3, last DESC
        """
        for run, key, *known in self._db.execute(query, (station, oldest_seq, shunned)).fetchall():
            settled = sorted(HELD.within(self._db, run, *known) + GONE.within(self._db, run, *known))
            for first, last in without((known[0], known[1]), settled):
                yield Span(run=key, first=first, last=last)

    def _run(self, station: int, key: int) -> int:
        if (station, key) not in self._runs:
            self._db.execute("INSERT OR IGNORE INTO runs (station, run, step) VALUES (?,?,?)", (station, key, INTERVAL))
            query = "SELECT id FROM runs WHERE station = ? AND run = ?"
            self._runs[station, key] = value(self._db, query, station, key)
        return self._runs[station, key]

    def _keep_whole(self, run: int, kind: str, entry: Keyed) -> None:
        row = (run, kind, entry.seq, entry.time and entry.time.timestamp(), entry.model_dump_json(exclude_none=True))
        self._db.execute("INSERT OR IGNORE INTO entries VALUES (?,?,?,?,?)", row)

    def _add_other(self, station: int, run: int, entry: Keyed) -> None:
        if not (kind := getattr(entry, "kind", None)):
            self._counts["dropped_unreadable_entry"] += 1
            return
        if isinstance(entry, Settings) and entry.time and entry.setup.datum:
            corrections.hand_over_datum(self._db, station, entry.setup.datum, entry.time.timestamp())
        self._keep_whole(run, kind, entry)
        if isinstance(entry, Start) and entry.previous:
            self.note(station, entry.previous)
        elif isinstance(entry, Correction) and entry.since < entry.until:
            since, until = entry.since.timestamp(), entry.until.timestamp()
            corrections.add(self._db, station, "shift", since, until, entry.offset, note="Made on the gauge.")
        elif isinstance(entry, Clock):
            for span in entry.spans:
                self._add_clock(station, span, entry)

    def _add_records(self, station: int, run: int, records: list[Record]) -> list[int]:
        """Return the seq numbers of those that were refused."""
        if not records:
            return []
        db = self._db
        stamps = [(each.seq, each.time.timestamp() if each.time else math.nan, each.monotonic) for each in records]
        seqs, times, monotonic = np.array(stamps, float).T
        settings = db.execute("SELECT first, last, offset FROM clocks WHERE run = ? ORDER BY seq", (run,))
        for first, last, offset in settings:
            covered = (first <= seqs) & (seqs <= last) & ~np.isnan(monotonic)
            times[covered] = monotonic[covered] + offset
        times = times.round(3)
        dated = (times > OLDEST) & (times <= time.time() + FUTURE_LIMIT)
        refused = []
        for index in np.flatnonzero(~dated):
            if np.isnan(times[index]):
                self._keep_whole(run, "record", records[index])
            else:
                self._counts["dropped_far_future"] += 1
                refused.append(records[index].seq)
        if dated.any():
            clocks = (times - monotonic)[dated]
            clock = _widen_run(db, run, times[dated].min(), times[dated].max(), float(np.fmax.reduce(clocks)))
            measured = np.array([(*MEASURED(each), REASONS.get(each.reason, 0), 0) for each in records], float)[dated]
            measured[:, -1] = (clocks - clock) * 1000
            RECORDS.insert(db, "records", measured, station=station, time=times[dated], run=run, seq=seqs[dated])
            for since, until in stretches(sorted(times[dated].tolist()), 3600):
                mark_changed(db, station, since, until)
            self._counts["records"] += len(clocks)
        return refused

    def _add_clock(self, station: int, span: Span, entry: Clock) -> None:
        db, run = self._db, self._run(station, span.run)
        db.execute("INSERT INTO clocks VALUES (?,?,?,?,?)", (run, span.first, span.last, entry.seq, entry.offset))
        GONE.remove(db, run, span.first, span.last)  # they may have been refused for their false dates
        later = "SELECT max(first, ?3), min(last, ?4), offset FROM clocks WHERE run = ?1 AND seq >= ?2 ORDER BY seq"
        for first, last, offset in db.execute(later, (run, entry.seq, span.first, span.last)).fetchall():
            self._redate(station, run, first, last, offset)
        undated = "DELETE FROM entries WHERE run = ? AND kind = 'record' AND seq BETWEEN ? AND ? RETURNING json"
        covered = "SELECT seq FROM entries WHERE run = ? AND kind = 'record' AND seq BETWEEN ? AND ? ORDER BY seq"
        seqs = [seq for (seq,) in db.execute(covered, (run, span.first, span.last))]
        for start in range(0, len(seqs), 5000):
            rows = db.execute(undated, (run, seqs[start], seqs[start : start + 5000][-1])).fetchall()
            for seq in self._add_records(station, run, [Record.model_validate_json(text) for (text,) in rows]):
                HELD.remove(db, run, seq, seq)
                GONE.add(db, run, seq, seq)

    def _redate(self, station: int, run: int, first: int, last: int, offset: float) -> None:
        db = self._db
        earliest, latest, clock = db.execute("SELECT earliest, latest, clock FROM runs WHERE id = ?", (run,)).fetchone()
        if clock is None:
            return
        skew = round((offset - clock) * 1000)
        moved = f"round(time + ({skew} - skew) / 1000.0, 3)"
        wrong = (
            f"station = {station} AND time BETWEEN {earliest} AND {latest} AND run = {run} AND seq BETWEEN {first} AND"
            f" {last} AND skew != {skew} AND {moved} BETWEEN {OLDEST} AND {time.time() + FUTURE_LIMIT}"
        )
        query = f"SELECT min(time), max(time), min({moved}), max({moved}) FROM records WHERE {wrong}"
        ends = db.execute(query).fetchone()
        if ends[0] is not None:
            vacated = f"SELECT station, time FROM records WHERE {FORWARDING} AND {wrong}"
            db.execute(f"INSERT OR IGNORE INTO vacated {vacated}")
            db.execute(f"UPDATE records SET time = {moved}, skew = {skew} WHERE {wrong}")
            _widen_run(db, run, ends[2], ends[3], clock)
            mark_changed(db, station, ends[0], ends[1])
            mark_changed(db, station, ends[2], ends[3])


def _widen_run(db: Database, run: int, earliest: float, latest: float, clock: float) -> float:
    """Widen the run's bounds in time. Return its clock, which is the first that was seen."""
    update = (
        "UPDATE runs SET earliest = min(coalesce(earliest, ?2), ?2), latest = max(coalesce(latest, ?3), ?3),"
        " clock = coalesce(clock, ?4) WHERE id = ?1 RETURNING clock"
    )
    [(kept,)] = db.execute(update, (run, earliest, latest, clock))
    return math.nan if kept is None else float(kept)
