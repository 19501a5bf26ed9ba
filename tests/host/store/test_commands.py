"""export, import, correct and backup."""

import importlib
import json
import pkgutil
import shutil

import pandas as pd
import pytest
import xarray
from click.testing import CliRunner

from marigraph.store import records
from marigraph_core.entries import Settings, Setup
from marigraph_core.errors import InputError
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
        name, *words = line.split()
        command = importlib.import_module(f"marigraph.cli.{name}").command
        return CliRunner().invoke(command, [*words, "-c", str(host.config)], catch_exceptions=False)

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
        ("export quay -o out.csv --since 01/03/2026", "write it as 2026-03-01"),
        ("export quay -o out.csv --since 2026-03-02 --until 2026-03-01", "--since must be before --until"),
        ("correct quay --reject --since 2026-03-01", "Give --until"),
        ("correct quay --reject --shift 1", "one change at a time"),
        ("correct quay --compensation fixed --until 2026-03-01", "go together"),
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


@pytest.mark.parametrize("step", ["marigraph.store.history.mark_changed", "marigraph.store.means._insert"])
def test_an_interrupted_import_leaves_nothing(host, marigraph, mocker, step):
    def held():
        tables = [host.sql(f"SELECT * FROM {name}") for name in ("records", "means", "hours", "stale")]
        return tables, host.store.about("quay")

    def interrupt_the_third(*arguments, **keys):
        if patched.call_count == 3:
            raise KeyboardInterrupt
        real(*arguments, **keys)

    write_history(range(int(EPOCH) - 86400, int(EPOCH) - 3600, 600), datum="Chart datum")
    before, real = held(), pkgutil.resolve_name(step)
    mocker.patch("marigraph.store.history.ROWS_AT_ONCE", 20)
    patched = mocker.patch(step, side_effect=interrupt_the_third)
    assert marigraph("import quay history.csv").exit_code != 0
    assert held() == before


def test_history_on_the_new_datum_is_not_shifted_onto_it_again(host, marigraph):
    marigraph("correct quay --shift 0.3 --datum LAT")
    write_history([EPOCH - 7200, EPOCH - 3600], datum="LAT")
    marigraph("import quay history.csv")
    marigraph("export quay -o out.csv")
    assert pd.read_csv("out.csv").iloc[0][["level", "datum"]].tolist() == [tide(EPOCH - 7200), "LAT"]


def test_an_export_of_means_catches_up_with_a_correction_that_was_interrupted(marigraph, mocker):
    interrupted = mocker.patch("marigraph.store.means.refresh", side_effect=KeyboardInterrupt)
    marigraph("correct quay --shift 0.3 --datum LAT")
    mocker.stop(interrupted)
    marigraph("export quay -o out.csv --every minute")
    assert pd.read_csv("out.csv")["low"][0] == pytest.approx(tide(EPOCH + 5) + 0.3)
