"""`marigraph export` and `backup`, and the mistakes that any command on the store must refuse."""

import json
import os
import signal
import sqlite3
import subprocess
import sys

import pandas as pd
import pytest
import xarray
from click.testing import CliRunner

from marigraph import write
from marigraph.store import database, history, records
from marigraph.store.database import opened
from marigraph_core.commands import Commands
from marigraph_core.errors import InputError, MarigraphError
from service_support import EPOCH, Host, record, stored, tide
from store_support import levels_at


def run_on_files(line):
    return CliRunner().invoke(Commands("marigraph.cli", "", ""), line.split(), catch_exceptions=False)


def test_an_export_in_pieces_has_every_record_once(marigraph, mocker):
    mocker.patch.object(records, "RECORDS_PER_PIECE", 7)
    marigraph("export quay -o out.csv")
    assert pd.read_csv("out.csv")["seq"].tolist() == list(range(1, 101))


def test_a_csv_export_states_the_stations_place(marigraph):
    marigraph("export quay -o out.csv")
    facts = pd.read_csv("out.csv")[["station", "latitude", "longitude", "datum", "bench_mark"]]
    assert facts.drop_duplicates().to_numpy().tolist() == [["quay", 44, 28, "Chart datum", "BM 12"]]


def test_a_netcdf_export_states_the_datum(marigraph):
    marigraph("export quay -o out.nc")
    with xarray.open_dataset("out.nc") as dataset:
        assert (dataset.attrs["datum"], dataset.attrs["bench_mark"]) == ("Chart datum", "BM 12")


def test_an_export_holds_just_its_period(marigraph):
    marigraph("export quay -o out.csv --since 2026-03-01T02:01+02:00 --until 2026-03-01T00:02")
    assert pd.read_csv("out.csv")["level"].tolist() == [tide(EPOCH + offset) for offset in range(60, 120, 5)]


@pytest.fixture
def winter(marigraph):
    write(levels_at(range(int(EPOCH) - 100 * 86400, int(EPOCH) - 3600, 3600)), "winter.csv")
    marigraph("import quay winter.csv")


def test_an_exported_month_has_no_missing_days(marigraph, winter):
    marigraph("export quay -o december.csv --since 2025-12-01 --until 2026-01-01")
    run_on_files("convert december.csv --mean monthly -o months.csv")
    assert pd.read_csv("months.csv")["missing_days"].tolist() == [0]


def test_tides_needs_no_latitude_for_an_export(marigraph, winter):
    marigraph("export quay -o hours.csv --every hour")
    constituents = json.loads(run_on_files("tides hours.csv --json").stdout)["constituents"]
    assert next(each["amplitude"] for each in constituents if each["name"] == "M2") == pytest.approx(0.5, abs=0.03)


def test_undated_records_are_left_out_with_a_note(host, marigraph):
    host.level(record(101, time=None))
    assert "no date yet are left out (1): --undated" in marigraph("export quay -o out.csv").stderr


def test_undated_records_are_added_on_request(host, marigraph):
    host.level(record(101, time=None))
    marigraph("correct quay --shift 0.1 --until 2026-03-02")
    marigraph("export quay -o out.csv --undated")
    last = pd.read_csv("out.csv").iloc[-1]
    assert (pd.isna(last["time"]), last["seq"]) == (True, 101)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("export pier -o out.csv", "no station 'pier': it holds quay"),
        ("export quay -o out.csv --since 01/03/2026", "write it like 2027-06-01"),
        ("export quay -o out.csv --since 2026-03-02 --until 2026-03-01", "--since must be before --until"),
        ("export quay -o out.nc --undated", "only a CSV of records"),
        ("export quay -o out.nc --history", "table of text"),
        ("export quay -o out.bufr --every hour", "leave out --every"),
        ("export quay -o out.mseed --until 2020-01-01", "no levels a minute or less apart"),
        ("correct quay --reject --since 2026-03-01", "Give --until"),
        ("correct quay --reject --shift 1", "one change at a time"),
        ("correct quay --shift 1 --until 2026-03-01 --undo 1", "one change at a time"),
        ("correct quay --since 2026-03-01", "Say what to do"),
        ("correct quay --compensation fixed --until 2026-03-01", "go together"),
        ("correct quay --shift nan --until 2026-03-01", "give a number"),
        ("correct quay --undo 5", "no correction 5 in force"),
        ("correct quay --corrections history.csv", "not a list of corrections"),
        ("import ../quay history.csv", "cannot name a station"),
        ("import quay future.csv", "between 1800 and now"),
        ("import quay --remove --since 2026-03-01", "all that was imported"),
        ("backup -o store/store.sqlite", "store's own folder"),
    ],
)
def test_a_mistake_is_refused_with_nothing_changed(host, marigraph, tmp_path, line, message):
    write(levels_at([4e9, 4e9 + 60]), "future.csv")
    write(levels_at([EPOCH - 120, EPOCH - 60]), "history.csv")
    before = list(host.db.iterdump())
    with pytest.raises(InputError, match=message):
        marigraph(line)
    assert list(host.db.iterdump()) == before
    assert not list(tmp_path.glob("*out.*"))


@pytest.fixture
def restored(host, marigraph, tmp_path):
    """A new host on a backup that was made in the middle of another's transaction."""
    (tmp_path / "new/store").mkdir(parents=True)
    host.db.execute("BEGIN IMMEDIATE")
    host.db.execute("DELETE FROM records")
    marigraph("backup -o new/store/store.sqlite")
    host.db.rollback()
    with Host(tmp_path / "new") as running:
        yield running


def test_a_backup_holds_what_was_committed(host, restored):
    assert stored(restored.config) == stored(host.config)


def test_a_restored_host_asks_for_what_came_after_the_backup(restored):
    [request] = restored.level(record(110)).published("resend/request")
    assert request["span"] == {"run": 7, "first": 101, "last": 109}


@pytest.mark.parametrize("line", ["backup -o out.sqlite", "export quay -o out.csv"])
def test_a_command_that_is_terminated_leaves_no_partial_file(host, marigraph, tmp_path, line):
    script = """
import os, signal
from marigraph.cli import main
os.fsync = lambda handle: signal.raise_signal(signal.SIGTERM)
main()
"""
    done = subprocess.run([sys.executable, "-c", script, *line.split(), "-c", host.config], capture_output=True)
    assert done.returncode == 128 + signal.SIGTERM, done.stderr
    assert not list(tmp_path.glob("*out.*"))


def test_a_store_of_a_later_version_is_refused(tmp_path):
    with opened(tmp_path, "rwc") as db:
        db.execute("PRAGMA user_version = 3")
    with pytest.raises(MarigraphError, match="later Marigraph"), opened(tmp_path, "rwc"):
        pass


def test_a_damaged_store_is_refused_untouched(tmp_path):
    (tmp_path / "store.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(MarigraphError, match="restore a backup"), opened(tmp_path, "rwc"):
        pass
    assert (tmp_path / "store.sqlite").read_bytes() == b"not a database" * 100


def test_a_store_that_is_closed_to_the_user_calls_for_sudo(marigraph, mocker):
    # Tests may run as root, for whom no folder is closed.
    mocker.patch.object(os, "access", side_effect=lambda path, mode: "store" not in os.path.basename(path))  # noqa: PTH119
    mocker.patch.object(sqlite3, "connect", side_effect=sqlite3.OperationalError("unable to open database file"))
    with pytest.raises(MarigraphError, match="run the command with sudo"):
        marigraph("export quay -o out.csv")


def test_files_that_root_makes_in_the_store_go_to_the_owner_of_its_folder(tmp_path, mocker):
    mocker.patch.object(database.os, "geteuid", return_value=0)
    chown = mocker.patch.object(database.os, "chown")
    with Host(tmp_path) as host:
        history.load(host.db, "quay", levels_at([EPOCH]))
    folder = tmp_path / "store"
    owner = (folder.stat().st_uid, folder.stat().st_gid)
    assert {call.args for call in chown.call_args_list} == {(path, *owner) for path in folder.iterdir()}
