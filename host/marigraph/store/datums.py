"""What a station's levels are measured from, which a new survey may change."""

from datetime import UTC, datetime
from typing import NamedTuple

from marigraph.store.database import FOREVER, Database, last_message, value
from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import Settings, Setup
from marigraph_core.protocol.messages import Status

SETTINGS = """
    SELECT time, json FROM entries WHERE kind = 'settings' AND run IN (SELECT id FROM runs WHERE station = ?)
    ORDER BY time, seq
"""
SHIFTS = "FROM corrections WHERE station = ? AND undone IS NULL AND kind = 'shift'"


class Datum(NamedTuple):
    since: float
    name: str


def setups(db: Database, station: int) -> list[tuple[float, Setup]]:
    """From the log, oldest first; or failing that, from the gauge's status."""
    found = [
        (time or -FOREVER, Settings.model_validate_json(text).setup) for time, text in db.execute(SETTINGS, (station,))
    ]
    text = None if found else last_message(db, station, topics.STATUS)
    setup = text and Status.model_validate_json(text).setup
    first = value(db, "SELECT min(earliest) FROM runs WHERE station = ? AND run IS NOT NULL", station)
    return [(first or FOREVER, setup)] if setup else found


def history(db: Database, station: int) -> list[Datum]:
    """The imported levels' datum, then each that the gauge has named. A correction may rename all before it."""
    named = [Datum(-FOREVER, value(db, "SELECT datum FROM stations WHERE id = ?", station))]
    # A survey that corrects earlier levels puts those on its datum too.
    corrected = f"SELECT min(since) {SHIFTS} AND abs(until - ?) < 60"
    for time, setup in setups(db, station):
        if setup.datum and setup.datum != named[-1].name:
            named.append(Datum(value(db, corrected, station, time) or time, setup.datum))
    query = f"SELECT made, datum {SHIFTS} AND datum IS NOT NULL ORDER BY id DESC"
    if renamed := db.execute(query, (station,)).fetchone():
        named = [Datum(-FOREVER, renamed[1]), *(each for each in named if renamed[0] < each.since < FOREVER)]
    datums: list[Datum] = []
    for each in named:
        if each.name and not (datums and each.name.casefold() == datums[-1].name.casefold()):
            datums.append(each)
    return datums


def describe(db: Database, station: int, since: float, until: float) -> dict[str, str]:
    """The period's `datum` and `bench_mark`, where they are known."""
    first = value(db, "SELECT min(time) FROM shown WHERE station = ? AND time >= ?", station, since) or since
    datums, about = history(db, station), {}
    for index, datum in enumerate(datums):
        if index == 0 or datum.since <= first + 60:
            about["datum"] = datum.name
        elif datum.since < until:
            about["datum"] += f" until {datetime.fromtimestamp(datum.since, UTC):%Y-%m-%dT%H:%MZ}, then {datum.name}"
    for time, setup in setups(db, station):
        if setup.bench_mark and (time < until or "bench_mark" not in about):
            about["bench_mark"] = setup.bench_mark
    return about
