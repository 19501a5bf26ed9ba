"""export, import, correct and backup."""

import json
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest
import xarray
from click.testing import CliRunner

from marigraph.store import history, records
from marigraph_core.commands import Commands
from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.protocol.entries import Settings, Setup
from service_support import EPOCH, Host, at, record, stored, tide


@pytest.fixture
def host(tmp_path):
    with Host(tmp_path, "[forecast]\nenabled = false") as running:
        running.status(latitude=44, longitude=28, setup=Setup(sensor_height=5, datum="Chart datum", bench_mark="BM 12"))
        yield running.batch(map(record, range(1, 101)))


@pytest.fixture
def marigraph(host, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line):
        words = [*line.split(), "-c", str(host.config)]
        return CliRunner().invoke(Commands("marigraph.cli", "", ""), words, catch_exceptions=False)

    return run


def write_history(times, **columns):
    pd.DataFrame({"time": map(at, times), "level": map(tide, times), **columns}).to_csv("history.csv", index=False)


def test_exports_name_the_datum_and_bench_mark_and_come_in_pieces(marigraph, mocker):
    mocker.patch.object(records, "RECORDS_AT_ONCE", 7)
    marigraph("export quay -o out.csv")
    table = pd.read_csv("out.csv")
    assert table["seq"].tolist() == list(range(1, 101))
    assert table[["datum", "bench_mark"]].drop_duplicates().to_numpy().tolist() == [["Chart datum", "BM 12"]]
    marigraph("export quay -o out.nc --since 2026-03-01T02:01+02:00 --until 2026-03-01T00:02")
    with xarray.open_dataset("out.nc") as dataset:
        assert dataset["level"].to_numpy().ravel().tolist() == [tide(EPOCH + t) for t in range(60, 120, 5)]
        assert "Chart datum" in str(dataset.attrs) + str(dataset["level"].attrs)
        assert "BM 12" in str(dataset.attrs) + str(dataset["level"].attrs)


def test_undated_records_are_left_out_with_a_note_or_added_on_request(host, marigraph):
    host.level(record(101, time=None))
    assert "no date yet are left out (1)" in marigraph("export quay -o out.csv").stderr
    marigraph("export quay -o out.csv --undated")
    last = pd.read_csv("out.csv").iloc[-1]
    assert (pd.isna(last["time"]), last["seq"]) == (True, 101)


def test_import_fills_in_around_the_gauge_once_and_can_be_taken_out(host, marigraph):
    before = stored(host.config), host.sql("SELECT * FROM means")
    write_history(range(int(EPOCH) - 86400, int(EPOCH) + 1, 600))
    assert "Imported 144 rows into quay; 1 were already held" in marigraph("import quay history.csv").stdout
    assert "Imported 0 rows" in marigraph("import quay history.csv").stdout
    hours = host.store.hourly("quay")["level"].dropna()
    assert len(hours) == 23
    assert max(abs(level - tide(time.timestamp())) for time, level in hours.items()) < 0.007  # not shifted in time
    assert "Removed 144" in marigraph("import quay --remove").stdout
    assert (stored(host.config), host.sql("SELECT * FROM means")) == before


def test_history_on_another_datum_needs_an_offset(host, marigraph):
    write_history([EPOCH - 7200, EPOCH - 3600], datum="MSL")
    with pytest.raises(InputError, match="above MSL, but quay's are above Chart datum: give --offset"):
        marigraph("import quay history.csv")
    marigraph("import quay history.csv --offset 1.5")
    assert stored(host.config)[0][3] == pytest.approx(tide(EPOCH - 7200) + 1.5)


def test_an_export_imports_as_the_same_levels(host, marigraph):
    host.level(record(101, level=None, level_raw=9, flag=4, reason="spike", pressure=1001.5))
    marigraph("export quay -o first.csv")
    marigraph("import copy first.csv")
    marigraph("export copy -o second.csv")
    columns = ["time", "level", "level_raw", "flag", "reason", "pressure", "datum"]
    pd.testing.assert_frame_equal(pd.read_csv("first.csv")[columns], pd.read_csv("second.csv")[columns])


def test_monthly_history_and_the_gauges_own_months_make_one_series(host, marigraph):
    write_history(
        [time.timestamp() for time in pd.date_range("2020-01-16", periods=24, freq="30.44D", tz="UTC").round("s")]
    )
    marigraph("import quay history.csv")
    write_history(range(int(EPOCH) - 59 * 86400, int(EPOCH), 3600))
    marigraph("import quay history.csv")
    months = host.store.monthly("quay")["level"].dropna()
    assert months.index.year.value_counts().to_dict() == {2020: 12, 2021: 12, 2026: 2}


def test_a_change_of_datum_is_listed_named_in_exports_and_undone(marigraph):
    [listed] = json.loads(marigraph("correct quay --shift 0.3 --datum LAT --note Resurveyed --json").stdout)
    assert (listed["kind"], listed["value"], listed["until"], listed["note"]) == ("shift", 0.3, None, "Resurveyed")
    for datum, shift in (("LAT", 0.3), ("Chart datum", 0)):
        marigraph("export quay -o out.csv --every minute")
        row = pd.read_csv("out.csv").iloc[0]
        assert (row["datum"], row["low"]) == (datum, pytest.approx(tide(EPOCH + 5) + shift))
        if shift:
            assert "Resurveyed" in marigraph("correct quay --undo 1").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("export pier -o out.csv", "no station 'pier': it holds quay"),
        ("export quay -o out.csv --since 01/03/2026", "write it like 2027-06-01"),
        ("export quay -o out.csv --since 2026-03-02 --until 2026-03-01", "--since must be before --until"),
        ("correct quay --reject --since 2026-03-01", "Give --until"),
        ("correct quay --reject --shift 1", "one change at a time"),
        ("correct quay --compensation fixed --until 2026-03-01", "go together"),
        ("correct quay --shift nan --until 2026-03-01", "give a number"),
        ("correct quay --undo 5", "no correction 5 in force"),
        ("import ../quay history.csv", "cannot name a station"),
        ("import quay future.csv", "between 1800 and now"),
        ("backup -o store/store.sqlite", "store's own folder"),
    ],
)
def test_a_mistake_is_told_and_changes_nothing(host, marigraph, tmp_path, line, message):
    write_history([4e9, 4e9 + 60])
    shutil.copy("history.csv", "future.csv")
    write_history([EPOCH - 120, EPOCH - 60])
    before = list(host.db.iterdump())
    with pytest.raises(InputError, match=message):
        marigraph(line)
    assert list(host.db.iterdump()) == before
    assert not (tmp_path / "out.csv").exists()


def test_a_backup_made_during_a_write_restores_to_a_host_that_asks_for_the_rest(host, marigraph, tmp_path):
    (tmp_path / "new/store").mkdir(parents=True)
    host.db.execute("BEGIN IMMEDIATE")
    host.db.execute("DELETE FROM records")
    marigraph("backup -o new/store/store.sqlite")
    host.db.rollback()
    with Host(tmp_path / "new") as restored:
        assert stored(restored.config) == stored(host.config)
        [request] = restored.level(record(110)).published("resend/request")
        assert request["span"] == {"run": 7, "first": 101, "last": 109}


def test_a_change_of_datum_on_the_gauge_is_named_and_takes_over_from_the_hosts_shift(host, marigraph):
    def survey(seq, datum):
        host.batch([Settings(run=7, seq=seq, time=at(EPOCH + 5 * seq), setup=Setup(sensor_height=5, datum=datum))])

    def exported(period=""):
        marigraph(f"export quay -o out.csv {period}")
        table = pd.read_csv("out.csv")
        return table["datum"][0], set((table["level"] - [tide(EPOCH + 5 * seq) for seq in table["seq"]]).round(3))

    survey(0, "CD")
    survey(120, "MSL")
    host.level(record(121))
    assert exported() == ("CD until 2026-03-01T00:10Z, then MSL", {0})
    assert exported("--since 2026-03-01T00:10") == ("MSL", {0})
    marigraph("correct quay --shift 0.3 --datum LAT")
    survey(130, "LAT")
    host.level(record(131, level=tide(EPOCH + 655) + 0.3))
    assert exported() == ("LAT", {0.3})


def kill_during(host, line, step, call):
    """Run the command in a process of its own, which gets SIGKILL at that call of `step`."""
    script = f"""
import itertools, os, pkgutil, unittest.mock
from marigraph.cli import main
from marigraph.store import hidden, history, means
hidden.ROWS_AT_ONCE = history.ROWS_AT_ONCE = means.RECORDS_FOR_A_COMMAND = 20
real, calls = pkgutil.resolve_name({step!r}), itertools.count(1)
with unittest.mock.patch({step!r}, lambda *given: os.kill(os.getpid(), 9) if next(calls) == {call} else real(*given)):
    main()
"""
    done = subprocess.run([sys.executable, "-c", script, *line.split(), "-c", host.config], capture_output=True)
    assert done.returncode == -signal.SIGKILL, done.stderr


def seen(host):
    views = [host.sql(f"SELECT * FROM {name}") for name in ("levels", "level_means", "level_hours")]
    exported = pd.concat(host.store.export("quay")).to_csv()
    return views, exported, host.store.about("quay"), [each.name for each in host.store.stations()]


@pytest.fixture
def a_day(marigraph):
    write_history(range(int(EPOCH) - 86400, int(EPOCH) - 3600, 600), datum="Chart datum")


@pytest.mark.parametrize("station", ["quay", "pier"])
def test_a_killed_import_is_never_seen_and_the_host_clears_it_away(host, a_day, station):
    before, rows = seen(host), host.sql("SELECT * FROM records")
    kill_during(host, f"import {station} history.csv", "marigraph.store.history._held", 4)
    assert len(host.sql("SELECT * FROM records")) == len(rows) + 60
    assert seen(host) == before
    assert (seen(host.work()), host.sql("SELECT * FROM records")) == (before, rows)


def test_a_host_at_work_neither_shows_an_import_under_way_nor_clears_it_away(host, marigraph, a_day, mocker):
    def store_a_live_record(*given):
        assert stored(host.level(record(100 + checks.call_count)).config)[0][0] > EPOCH
        return held(*given)

    held = history._held
    checks = mocker.patch.object(history, "_held", side_effect=store_a_live_record)
    mocker.patch.object(history, "ROWS_AT_ONCE", 20)
    marigraph("import quay history.csv")
    assert len(stored(host.config)) == 100 + 7 + 138


def test_an_interrupted_import_leaves_nothing(host, marigraph, a_day, mocker):
    before = list(host.db.iterdump())
    mocker.patch.object(history, "mark_rewritten", side_effect=KeyboardInterrupt)
    assert marigraph("import quay history.csv").exit_code != 0
    assert list(host.db.iterdump()) == before


@pytest.mark.parametrize(
    ("line", "undo"),
    [
        ("import quay history.csv", "import quay --remove"),
        ("import quay --remove", "import quay history.csv"),
        ("correct quay --reject --since 2026-02-28T03:00 --until 2026-02-28T15:00", "correct quay --undo 1"),
    ],
)
def test_a_change_killed_among_its_means_stands_whole_and_the_host_finishes_it(host, marigraph, a_day, line, undo):
    if "history.csv" not in line:
        marigraph("import quay history.csv")
    marigraph(line)
    whole = seen(host)
    marigraph(undo)
    edition = host.store.edition("quay")
    kill_during(host, line, "marigraph.store.means.refresh", 2)
    assert seen(host)[1:] == whole[1:]
    with pytest.raises(InputError, match="yet to reach these means"):
        next(host.store.export("quay", every="hour"))
    assert seen(host.work()) == whole
    assert host.store.edition("quay") > edition  # which calls for a new fit


def test_history_on_the_new_datum_is_not_shifted_onto_it_again(host, marigraph):
    marigraph("correct quay --shift 0.3 --datum LAT")
    write_history([EPOCH - 7200, EPOCH - 3600], datum="LAT")
    marigraph("import quay history.csv")
    marigraph("export quay -o out.csv")
    assert pd.read_csv("out.csv").iloc[0][["level", "datum"]].tolist() == [tide(EPOCH - 7200), "LAT"]


def test_an_export_of_means_catches_up_with_a_correction_that_was_interrupted(marigraph, mocker):
    interrupted = mocker.patch("marigraph.store.means.refresh", side_effect=KeyboardInterrupt)
    with pytest.raises(MarigraphError, match="stored whole"):
        marigraph("correct quay --shift 0.3 --datum LAT")
    mocker.stop(interrupted)
    marigraph("export quay -o out.csv --every minute")
    assert pd.read_csv("out.csv")["low"][0] == pytest.approx(tide(EPOCH + 5) + 0.3)
