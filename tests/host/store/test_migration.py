"""A store that release 0.1.0 wrote, opened by this one."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from marigraph.store import database, schema
from marigraph.store.database import back_up, opened
from marigraph_core.errors import MarigraphError

SAMPLE = Path(__file__).parents[2] / "stored" / "0.1.0.zip"


@pytest.fixture
def old_store(tmp_path):
    shutil.unpack_archive(SAMPLE, tmp_path / "sample")
    return tmp_path / "sample" / "host" / "store"


def connect(folder):
    return closing(sqlite3.connect(folder / "store.sqlite", isolation_level=None))


def dump(folder):
    with connect(folder) as db:
        return list(db.iterdump())


def structure(db):
    objects = db.execute("SELECT type, name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_%'").fetchall()
    return {
        name: db.execute("SELECT * FROM pragma_table_info(?)", (name,)).fetchall() if kind == "table" else definition
        for kind, name, definition in objects
    }


def test_a_migrated_store_has_the_structure_of_a_new_one(old_store, tmp_path):
    with opened(old_store) as migrated, opened(tmp_path / "new", "rwc") as new:
        assert structure(migrated) == structure(new)


@pytest.mark.parametrize("view", ["levels", "level_means"])
def test_a_migration_keeps_every_value_of_the_documented_views(old_store, view):
    with connect(old_store) as db:
        cursor = db.execute(f"SELECT * FROM {view}")
        columns = ", ".join(column[0] for column in cursor.description)
        before = cursor.fetchall()
    with opened(old_store) as db:
        assert db.execute(f"SELECT {columns} FROM {view}").fetchall() == before != []


def test_a_migration_keeps_what_a_user_added(old_store):
    with connect(old_store) as db:
        db.execute("CREATE VIEW mine AS SELECT count(*) FROM levels")
        before = db.execute("SELECT * FROM mine").fetchall()
    with opened(old_store) as db:
        assert db.execute("SELECT * FROM mine").fetchall() == before


def test_an_interrupted_migration_changes_nothing(old_store, mocker):
    before = dump(old_store)
    mocker.patch.object(schema, "MIGRATIONS", [*schema.MIGRATIONS, mocker.Mock(side_effect=KeyboardInterrupt)])
    with pytest.raises(KeyboardInterrupt), opened(old_store):
        pass
    assert dump(old_store) == before


def test_a_store_is_not_migrated_under_a_running_host(old_store, mocker):
    mocker.patch.object(database, "MIGRATION_BUSY_TIMEOUT_S", 0.01)
    with connect(old_store) as running_host:
        running_host.execute("SELECT * FROM stations").fetchall()
        with pytest.raises(MarigraphError, match="stop the host of the earlier release"), opened(old_store):
            pass


def test_a_backup_before_the_upgrade_leaves_the_store_in_the_old_format(old_store, tmp_path):
    before = dump(old_store)
    back_up(old_store, tmp_path / "store.sqlite")
    assert dump(old_store) == dump(tmp_path) == before


def test_a_migration_keeps_the_record_of_what_has_been_received(old_store):
    with connect(old_store) as db:
        before = db.execute("SELECT * FROM held").fetchall()
    with opened(old_store) as db:
        assert db.execute("SELECT * FROM received").fetchall() == before != []


@pytest.mark.parametrize("queue", ["stale", "influx_deletions_pending", "influx_writes_pending"])
def test_a_migration_queues_the_periods_that_were_rejected(old_store, queue):
    with connect(old_store) as db:
        db.execute("INSERT INTO corrections VALUES (1, 1, 'reject', 600, 1200, NULL, NULL, NULL, 0, NULL)")
        db.execute("INSERT INTO state VALUES ('influx', 'somewhere')")
    with opened(old_store) as db:
        assert (1, 600, 1200) in db.execute(f"SELECT * FROM {queue}").fetchall()
