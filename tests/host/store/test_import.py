"""`marigraph import`, and what a kill or an interruption leaves of an import or a correction."""

import signal
import subprocess
import sys

import pandas as pd
import pytest

from marigraph import write
from marigraph.store import history, records, staged_imports
from marigraph_core.errors import InputError, MarigraphError
from service_support import EPOCH, record, stored, tide
from store_support import exported, levels_at


def write_history(times, **columns):
    write(levels_at(times, **columns), "history.csv")


@pytest.fixture
def day_before(marigraph):
    write_history(range(int(EPOCH) - 86400, int(EPOCH) - 3600, 600), datum="Chart datum")


def test_an_import_leaves_out_levels_beside_the_gauges_own(marigraph):
    write_history(range(int(EPOCH) - 86400, int(EPOCH) + 1, 600))
    assert "Imported 144 rows into quay; 1 were already held" in marigraph("import quay history.csv").stdout


def test_a_second_import_of_a_file_adds_nothing(marigraph, day_before):
    marigraph("import quay history.csv")
    assert "Imported 0 rows" in marigraph("import quay history.csv").stdout


def test_a_removed_import_leaves_no_trace(host, marigraph, day_before):
    before = (stored(host.config), host.sql("SELECT * FROM means"))
    marigraph("import quay history.csv")
    assert "Removed 138" in marigraph("import quay --remove").stdout
    assert (stored(host.config), host.sql("SELECT * FROM means")) == before


def test_history_on_another_datum_is_refused(marigraph):
    write_history([EPOCH - 7200, EPOCH - 3600], datum="MSL")
    with pytest.raises(InputError, match="above MSL, but quay's are above Chart datum: give --offset"):
        marigraph("import quay history.csv")


def test_an_offset_puts_history_on_the_stations_datum(host, marigraph):
    write_history([EPOCH - 7200, EPOCH - 3600], datum="MSL")
    marigraph("import quay history.csv --offset 1.5")
    assert stored(host.config)[0][3] == pytest.approx(tide(EPOCH - 7200) + 1.5)


def test_history_on_the_new_datum_is_not_shifted_onto_it_again(host, marigraph):
    marigraph("correct quay --shift 0.3 --datum LAT")
    write_history([EPOCH - 7200, EPOCH - 3600], datum="LAT")
    marigraph("import quay history.csv")
    assert exported(host)["level"].iloc[0] == tide(EPOCH - 7200)


def test_an_export_imports_as_the_same_levels(host, marigraph):
    host.level(record(101, level=None, level_raw=9, flag=4, reason="spike", pressure=1001.5, uncertainty=0.004))
    marigraph("export quay -o first.csv")
    marigraph("import copy first.csv")
    marigraph("export copy -o second.csv")
    columns = ["time", "level", "level_raw", "flag", "reason", "pressure", "uncertainty", "datum", "latitude"]
    pd.testing.assert_frame_equal(pd.read_csv("first.csv")[columns], pd.read_csv("second.csv")[columns])


def test_interleaved_imports_keep_their_own_constant_columns(host):
    history.load(host.db, "quay", levels_at([EPOCH, EPOCH + 120], pressure=1000.0, humidity=80.0))
    history.load(host.db, "quay", levels_at([EPOCH + 60, EPOCH + 180], pressure=1001.0, humidity=80.0))
    assert exported(host)[["pressure", "humidity"]].to_numpy().tolist() == [[1000, 80], [1001, 80]] * 2


def test_monthly_history_joins_the_months_of_hourly_levels(host, marigraph):
    months = pd.date_range("2020-01-16", periods=24, freq="30.44D", tz="UTC").round("s")
    write_history([time.timestamp() for time in months])
    marigraph("import quay history.csv")
    write_history(range(int(EPOCH) - 59 * 86400, int(EPOCH), 3600))
    marigraph("import quay history.csv")
    found = host.store.monthly("quay")["level"].dropna()
    assert found.index.year.value_counts().to_dict() == {2020: 12, 2021: 12, 2026: 2}


def kill_during(host, line, function, call):
    """Run the command in a process of its own, which gets SIGKILL at that call of `function`."""
    script = f"""
import itertools, os, pkgutil, unittest.mock
from marigraph.cli import main
from marigraph.store import history, means, staged_imports
staged_imports.ROWS_PER_PIECE = history.ROWS_PER_PIECE = means.RECORDS_PER_COMMAND_REFRESH = 20
real = pkgutil.resolve_name({function!r})
calls = itertools.count(1)
def kill_or_call(*given, **named):
    return os.kill(os.getpid(), 9) if next(calls) == {call} else real(*given, **named)
with unittest.mock.patch({function!r}, kill_or_call):
    main()
"""
    done = subprocess.run([sys.executable, "-c", script, *line.split(), "-c", host.config], capture_output=True)
    assert done.returncode == -signal.SIGKILL, done.stderr


def visible(host):
    """All that readers see. The views, which hold the means, come first."""
    views = [host.sql(f"SELECT * FROM {name}") for name in ("levels", "level_means", "level_hours")]
    records = pd.concat(host.store.export("quay")).to_csv()
    return views, records, host.store.about("quay"), [each.name for each in host.store.stations()]


@pytest.mark.parametrize("station", ["quay", "pier"])
def test_a_killed_import_stays_invisible_until_the_host_has_deleted_it(host, day_before, station):
    before = visible(host)
    rows = host.sql("SELECT * FROM records")
    kill_during(host, f"import {station} history.csv", "marigraph.store.history._already_held", 4)
    assert len(host.sql("SELECT * FROM records")) == len(rows) + 60
    assert visible(host) == before
    assert (visible(host.work()), host.sql("SELECT * FROM records")) == (before, rows)


def test_a_working_host_leaves_an_import_alone_while_it_loads(host, marigraph, day_before, mocker):
    def store_a_live_record(*given):
        assert stored(host.level(record(100 + checks.call_count)).config)[0][0] > EPOCH
        return already_held(*given)

    already_held = history._already_held
    checks = mocker.patch.object(history, "_already_held", side_effect=store_a_live_record)
    mocker.patch.object(history, "ROWS_PER_PIECE", 20)
    marigraph("import quay history.csv")
    assert len(stored(host.config)) == 100 + 7 + 138


def test_an_interrupted_import_leaves_nothing(host, marigraph, day_before, mocker):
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
def test_the_host_finishes_a_change_that_was_killed_among_its_means(host, marigraph, day_before, line, undo):
    if "history.csv" not in line:
        marigraph("import quay history.csv")
    marigraph(line)
    whole = visible(host)
    marigraph(undo)
    edition = host.store.edition("quay")
    kill_during(host, line, "marigraph.store.means.refresh", 2)
    assert visible(host)[1:] == whole[1:]
    with pytest.raises(InputError, match="yet to reach these means"):
        next(host.store.export("quay", every="hour"))
    assert visible(host.work()) == whole
    assert host.store.edition("quay") > edition  # This calls for a new fit.


def test_an_export_of_means_catches_up_with_a_correction_that_was_interrupted(marigraph, mocker):
    interrupted = mocker.patch("marigraph.store.means.refresh", side_effect=KeyboardInterrupt)
    with pytest.raises(MarigraphError, match="stored whole"):
        marigraph("correct quay --shift 0.3 --datum LAT")
    mocker.stop(interrupted)
    marigraph("export quay -o out.csv --every minute")
    assert pd.read_csv("out.csv")["low"][0] == pytest.approx(tide(EPOCH + 5) + 0.3)


@pytest.mark.parametrize(("search", "expected"), [(records.newest_time, 540), (records.newest_is_from_gauge, False)])
def test_the_newest_record_is_found_without_passing_a_hidden_import(host, search, expected):
    history.load(host.db, "quay", levels_at(range(0, 600, 60)))
    history.load(host.db, "quay", levels_at(range(600, 600_000, 60)))
    staged_imports.stage(host.db, run=2, was_visible=True)
    # SQLite gives up after this many steps of a statement, which is fewer than there are hidden rows.
    host.db.set_progress_handler(lambda: True, 5000)
    assert search(host.db, 1) == expected


def test_a_column_that_is_constant_in_each_piece_keeps_both_values(host, mocker):
    mocker.patch.object(history, "ROWS_PER_PIECE", 2)
    history.load(host.db, "quay", levels_at(range(0, 240, 60), pressure=[1000, 1000, 990, 990]))
    assert records.read(host.db, 1, 0, 240)["pressure"].tolist() == [1000, 1000, 990, 990]
