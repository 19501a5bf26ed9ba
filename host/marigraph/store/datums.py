"""What a station's levels are measured from. A new survey, or a correction on the host, may change it."""

from datetime import UTC, datetime
from typing import NamedTuple

from marigraph.store.database import FOREVER, Database, fetch_value
from marigraph.store.stations import last_message
from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import SettingsEntry, Setup
from marigraph_core.protocol.messages import Status

SAME_MOMENT_S = 60  # A survey's entries, and the records that follow it, are this close in time.

_SHIFTS = "FROM corrections WHERE station = ? AND undone IS NULL AND kind = 'shift'"


class DatumChange(NamedTuple):
    """From the Unix time `since`, the levels are above the datum called `name`."""

    since: float
    name: str


def setups(db: Database, station: int) -> list[tuple[float, Setup]]:
    """Return each setup of the gauge with its start, oldest first. If the log has none, the status gives one."""
    query = """
        SELECT time, json FROM entries WHERE kind = 'settings' AND run IN (SELECT id FROM runs WHERE station = ?)
        ORDER BY time, seq
    """
    rows = db.execute(query, (station,)).fetchall()
    if rows:
        return [(time or -FOREVER, SettingsEntry.model_validate_json(text).setup) for time, text in rows]
    status = last_message(db, station, topics.STATUS)
    setup = Status.model_validate_json(status).setup if status else None
    if setup is None:
        return []
    first_record = fetch_value(db, "SELECT min(earliest) FROM runs WHERE station = ? AND run IS NOT NULL", station)
    return [(first_record or FOREVER, setup)]


def changes(db: Database, station: int) -> list[DatumChange]:
    """Return the datum of the imported levels, and then each that the gauge has named, oldest first.

    A lasting shift on the host gives one new name to all that came before it.
    """
    named = [DatumChange(-FOREVER, fetch_value(db, "SELECT datum FROM stations WHERE id = ?", station))]
    # A survey that corrects earlier levels puts those on its datum too.
    corrected_since = f"SELECT min(since) {_SHIFTS} AND abs(until - ?) < {SAME_MOMENT_S}"
    for time, setup in setups(db, station):
        if setup.datum and setup.datum != named[-1].name:
            named.append(DatumChange(fetch_value(db, corrected_since, station, time) or time, setup.datum))
    renaming = db.execute(f"SELECT made, datum {_SHIFTS} AND datum IS NOT NULL ORDER BY id DESC", (station,)).fetchone()
    if renaming:
        made, name = renaming
        named = [DatumChange(-FOREVER, name), *(each for each in named if made < each.since < FOREVER)]
    distinct: list[DatumChange] = []
    for each in named:
        if each.name and not (distinct and each.name.casefold() == distinct[-1].name.casefold()):
            distinct.append(each)
    return distinct


def describe(db: Database, station: int, first_record: float, until: float) -> dict[str, str]:
    """Return `datum` and `bench_mark`, where they are known, for the levels from `first_record` until `until`."""
    facts = {}
    for index, change in enumerate(changes(db, station)):
        if index == 0 or change.since <= first_record + SAME_MOMENT_S:
            facts["datum"] = change.name
        elif change.since < until:
            facts["datum"] += f" until {datetime.fromtimestamp(change.since, UTC):%Y-%m-%dT%H:%MZ}, then {change.name}"
    for time, setup in setups(db, station):
        if setup.bench_mark and (time < until or "bench_mark" not in facts):
            facts["bench_mark"] = setup.bench_mark
    return facts
