"""The results of the host's daily reviews, and which stations are due for one."""

from typing import NamedTuple

from marigraph.store.database import Database
from marigraph.store.means import REFIT_HOURS


class StoredFinding(NamedTuple):
    """Something that is wrong with a station's levels, from the Unix time `since` until before `until`."""

    kind: str
    since: float
    until: float
    text: str

    def is_same_as(self, other: "StoredFinding") -> bool:
        """Each review dates a fault a little differently, so two findings of a kind that overlap count as one."""
        return self.kind == other.kind and self.since < other.until and other.since < self.until


def due_for_review(db: Database, least_hours: int) -> list[tuple[int, int]]:
    """Return the id and the edition of each station that has gained a day of levels, an import or a correction.

    A station is left out while its means are catching up with a change, or if it has had fewer than `least_hours`.
    """
    query = """
        SELECT id, revision / ?1 FROM stations LEFT JOIN reviews ON station = id
        WHERE revision / ?1 IS NOT edition AND revision >= ?2 AND rewritten IS NULL ORDER BY id
    """
    return db.execute(query, (REFIT_HOURS, least_hours)).fetchall()


def save(db: Database, station: int, edition: int, findings: list[StoredFinding] | None) -> None:
    """Record a review. With None, for a review that failed, the earlier findings stay. A known one keeps its key."""
    db.execute("REPLACE INTO reviews VALUES (?, ?)", (station, edition))
    if findings is None:
        return
    delete = "DELETE FROM findings WHERE station = ? RETURNING key, kind, since, until, text"
    earlier = {key: StoredFinding(*fields) for key, *fields in db.execute(delete, (station,)).fetchall()}
    for number, finding in enumerate(findings):
        key = next((key for key, old in earlier.items() if old.is_same_as(finding)), f"{edition}.{number}")
        earlier.pop(key, None)
        db.execute("INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?)", (station, key, *finding))


def list_findings(db: Database) -> list[tuple[int, str, StoredFinding]]:
    """Return the findings of all stations, each with its station's id and its key."""
    rows = db.execute("SELECT station, key, kind, since, until, text FROM findings")
    return [(station, key, StoredFinding(*fields)) for station, key, *fields in rows]
