"""The rules for the corrections that a person asks for. Each call takes effect whole, or not at all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from marigraph.corrections import Correction
from marigraph.store import corrections, means, records, time_shifts
from marigraph.store.corrections import Kind, StoredCorrection
from marigraph.store.database import FOREVER, Database, durable_transaction
from marigraph_core.errors import InputError


@dataclass(frozen=True)
class CorrectionRequest:
    """One correction. Its period is in the times that the dashboard and the exports show.

    Attributes:
        kind: What to do.
        since: The start, in Unix seconds. Without it, a shift or a compensation reaches back to the first record.
        until: The end, which is left out. Only a change of datum has none.
        value: The metres for "shift" and "drift", the seconds for "time", or the assumed °C for "fixed".
        datum: With a shift of every level: the name of the new datum.
        note: The reason.

    Raises:
        InputError: These do not make a safe correction.
    """

    kind: Kind
    since: float | None = None
    until: float | None = None
    value: float | None = None
    datum: str | None = None
    note: str | None = None

    def __post_init__(self) -> None:
        if self.datum is not None and (self.kind != "shift" or self.since is not None or self.until is not None):
            raise InputError("`datum` renames the datum of every level, so give it with `shift` and no period.")
        if (self.kind in ("shift", "drift", "time", "fixed")) != (self.value is not None):
            raise InputError(
                "The compensation fixed and `assumed_temperature` go together."
                if self.kind in ("stock", "housing", "fixed")
                else f"Only a shift or a drift has an amount, and it must have one: check this {self.kind}."
            )
        # With no end it would go on changing new records, and an open rejection would hide a flood.
        if self.until is None and self.datum is None:
            raise InputError("Give `until`, the end of the period; or for a lasting change of datum, `datum`.")
        if self.since is None and self.kind in ("reject", "restore", "drift", "time"):
            raise InputError("Give `since`, the start of the period.")
        since, until = records.period_bounds(self.since, self.until)
        if self.value and (self.kind == "shift" or self.kind == "drift" or self.kind == "time"):
            Correction(self.kind, since, until, self.value)  # It has the limits that a line of a list has.


class ListOutcome(NamedTuple):
    """What became of the lines of a list of corrections."""

    added: int
    already_in_force: int
    closed_at: float | None  # the end that was given to lines that had none


def make(db: Database, station: int, request: CorrectionRequest) -> int:
    """Store the correction, bring the means up to date, and return the correction's id."""
    with durable_transaction(db):
        period = time_shifts.recorded_period(db, station, *records.period_bounds(request.since, request.until))
        if period[0] >= period[1]:
            raise InputError("That period lies across the end of a time correction: correct each side by itself.")
        correction_id = corrections.add(db, station, request.kind, *period, request.value, request.datum, request.note)
    means.catch_up_after_change(db, station)
    return correction_id


def withdraw(db: Database, station: int, correction_id: int) -> None:
    """Undo a correction, and bring the means up to date.

    Raises:
        InputError: The station has no such correction in force.
    """
    with durable_transaction(db):
        corrections.undo(db, station, correction_id)
    means.catch_up_after_change(db, station)


def apply_list(db: Database, station: int, lines: Sequence[Correction]) -> ListOutcome:
    """Store the lines of a list of corrections, and bring the means up to date.

    A line that is in force already is not added again. A line with no end stops after the newest stored record, as it
    stops at the last row of a file, so that it can never hide or move a flood that is still to come.

    Raises:
        InputError: A line seems to be an edit of one that is in force, so that both together would count twice.
    """
    added = 0
    already_in_force = 0
    with durable_transaction(db):
        end = math.floor(records.newest_recorded_time(db, station) or -FOREVER) + 1
        unmatched = corrections.in_force(db, station, only_from_lists=True)
        pairs = []
        for line in lines:
            earlier = next((each for each in unmatched if _is_same_line(each, line)), None)
            if earlier:
                unmatched.remove(earlier)
            pairs.append((line, earlier))
        for line, earlier in pairs:
            since = max(line.since, -FOREVER)
            until = end if math.isinf(line.until) else line.until
            if since >= until:
                continue  # It has no end, and starts after the newest record.
            if earlier and earlier.until == until:
                already_in_force += 1
                continue
            if earlier:
                corrections.undo(db, station, earlier.id)
            else:
                _refuse_overlap(line, unmatched)
            value = None if line.action == "reject" else line.add
            corrections.add(db, station, line.action, since, until, value, note=line.note or None, from_list=True)
            added += 1
    means.catch_up_after_change(db, station)
    has_open_line = any(math.isinf(line.until) for line in lines)
    return ListOutcome(added, already_in_force, end if has_open_line else None)


def _is_same_line(stored: StoredCorrection, line: Correction) -> bool:
    same_start = (stored.kind, stored.since, stored.value or 0) == (line.action, max(line.since, -FOREVER), line.add)
    return same_start and line.until in (stored.until, math.inf)


def _refuse_overlap(line: Correction, others: list[StoredCorrection]) -> None:
    for other in others:
        if other.kind == line.action != "reject" and other.since < line.until and line.since < other.until:
            raise InputError(
                f"The line {','.join(line.cells()[:4])} overlaps correction {other.id}, from an earlier list: "
                f"withdraw that with `undo={other.id}`, or keep its line in this list if both are meant."
            )
