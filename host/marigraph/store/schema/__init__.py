"""The store's tables, and the migration from version 1.

Each subject defines its tables, indexes and views in a `.sql` file of this folder. The migration follows three rules:

1. A table that keeps its name keeps its rows. It gains any column that has been added at its end.
2. A table with a new name starts empty. The subject's `migrate_from_1` fills it from the old tables.
3. Afterwards, the old tables that no file defines are dropped.

So a table that changes in any other way must get a new name.
"""

from contextlib import closing
from pathlib import Path
from sqlite3 import Connection, connect

from marigraph.store.columns import HOURS, MEANS, RECORDS
from marigraph.store.schema import alarms, forecasts, records

VERSION = 2

# They run in this order, inside the transaction of the migration.
MIGRATIONS = (records.migrate_from_1, alarms.migrate_from_1, forecasts.migrate_from_1)

# The migration drops nothing else, since a user may have added tables and views of their own.
_VERSION_1_TABLES = (
    "stations messages runs records hidden entries clocks corrections means hours held gone stale unsent sending"
    " refused vacated alerts forecasts batteries troubles notices outbox state"
).split()
_VERSION_1_VIEWS = ("levels", "level_means", "level_hours", "shown")


def create(db: Connection) -> None:
    """Fill an empty database with the present schema. Call this inside a transaction."""
    with closing(_reference_database()) as reference:
        _add_missing_objects(db, reference)
    db.execute(f"PRAGMA user_version = {VERSION}")


def migrate_from_1(db: Connection) -> None:
    """Turn a store of release 0.1.0 into the present version. Call this inside a transaction."""
    for view in _VERSION_1_VIEWS:
        db.execute(f"DROP VIEW {view}")
    with closing(_reference_database()) as reference:
        _add_missing_objects(db, reference)
        obsolete = set(_VERSION_1_TABLES) - _object_names(reference)
    for migrate in MIGRATIONS:
        migrate(db)
    db.execute("DROP INDEX raised_minutes")
    for table in sorted(obsolete):
        db.execute(f"DROP TABLE IF EXISTS {table}")
    db.execute(f"PRAGMA user_version = {VERSION}")


def _reference_database() -> Connection:
    """An empty store in memory, made from the `.sql` files."""
    script = "\n".join(path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("*.sql")))
    for name, columns in {"record": RECORDS, "mean": MEANS, "hour": HOURS}.items():
        script = script.replace(f"{{{name}_columns}}", columns.definitions)
        script = script.replace(f"{{{name}_values}}", columns.in_units)
    reference = connect(":memory:")
    reference.executescript(script)
    return reference


def _object_names(db: Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master")}


def _add_missing_objects(db: Connection, reference: Connection) -> None:
    existing = _object_names(db)
    query = "SELECT type, name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_%' ORDER BY rowid"
    for kind, name, definition in reference.execute(query).fetchall():
        if name not in existing:
            db.execute(definition)
        elif kind == "table":
            _add_missing_columns(db, reference, name)


def _add_missing_columns(db: Connection, reference: Connection, table: str) -> None:
    query = 'SELECT name, type, "notnull", dflt_value FROM pragma_table_info(?)'
    existing = {column[0] for column in db.execute(query, (table,))}
    for name, kind, required, default in reference.execute(query, (table,)):
        if name not in existing:
            constraint = "NOT NULL" if required else ""
            initial = "" if default is None else f"DEFAULT {default}"
            db.execute(f'ALTER TABLE {table} ADD COLUMN "{name}" {kind} {constraint} {initial}')
