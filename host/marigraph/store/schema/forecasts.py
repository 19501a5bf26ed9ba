"""Migration of the forecasts' tables."""

from sqlite3 import Connection


def migrate_from_1(db: Connection) -> None:
    """Nothing needs to be moved: these tables are the same in both versions."""
