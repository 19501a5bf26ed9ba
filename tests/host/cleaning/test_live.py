import json

import numpy as np
import pandas as pd
import pytest

import marigraph
from cleaner_support import HOUR, sea, wave
from marigraph.cleaning.live import clean
from marigraph_core.errors import InputError
from support import run


def stamped(time, level):
    return pd.DataFrame(
        {"level": level}, pd.DatetimeIndex(pd.to_datetime(time + 1.7e9, unit="s", utc=True), name="time")
    )


@pytest.fixture
def table():
    """Eight hours with a spike at row 100, a gap at row 150, and a tsunami from row 360."""
    time, level = sea(8)
    level = (level + wave(time, 6 * HOUR, 0.5)).round(3)
    level[100], level[150] = 9.9, np.nan
    return stamped(time, level).assign(pressure=1003.25, humidity=70.0)


def test_the_result_has_the_verdicts_and_the_tables_other_columns(table):
    result = clean(table)
    assert list(result) == [
        "level",
        "level_raw",
        "level_filtered",
        "flag",
        "reason",
        "alert",
        "departure",
        "trigger",
        "threshold",
        "threshold_term",
        "smallest_wave",
        "pressure",
        "humidity",
    ]
    assert result.reason.dropna().to_dict() == {table.index[100]: "spike", table.index[150]: "no_data"}
    assert result.level_raw.equals(table.level)
    assert (result.level - result.level_filtered).mean() == pytest.approx(0.0995, abs=0.002)
    assert result.alert.iloc[365] > 2


def test_a_series_or_a_time_column_gives_the_same(table):
    expected = clean(table).flag.tolist()
    assert clean(table.level.tz_convert("Asia/Tokyo")).flag.tolist() == expected
    assert clean(table.reset_index()).flag.tolist() == expected


def test_shuffled_and_repeated_rows_keep_their_order_and_their_verdicts(table):
    rows = np.random.default_rng(0).permutation([*range(len(table)), *range(90, 160)])
    pd.testing.assert_frame_equal(clean(table.iloc[rows]), clean(table).iloc[rows])


def test_a_second_level_for_one_time_is_rejected_and_an_undated_row_is_not_evaluated(table):
    extra = pd.DataFrame({"level": [1.0, 8.0]}, pd.DatetimeIndex([table.index[20], None]))
    result = clean(pd.concat([table, extra]))
    assert result.flag.iloc[[20, -2, -1]].tolist() == [1, 4, 2]
    assert result.reason.iloc[-2] == "repeated_time"


def test_cleaning_a_cleaned_table_changes_nothing(table):
    once = clean(table, bed_level=table.level.quantile(0.2))
    pd.testing.assert_frame_equal(clean(once, bed_level=table.level.quantile(0.2)), once)


def test_cleaning_again_without_a_wrong_bed_level_gives_the_levels_back(table):
    pd.testing.assert_series_equal(clean(clean(table, bed_level=20)).level, clean(table).level)


@pytest.mark.parametrize(("reason", "expected"), [(None, "marked"), ("step", "step")])
def test_what_the_table_calls_suspect_stays_suspect(table, reason, expected):
    is_marked = table.index == table.index[30]
    result = clean(table.assign(flag=np.where(is_marked, 3, 1), reason=np.where(is_marked, reason, None)))
    assert result.iloc[30][["flag", "reason"]].tolist() == [3, expected]


def test_an_edited_level_does_not_overwrite_the_raw_one(table):
    edited = clean(table)
    edited.loc[edited.index[30], "level"] += 0.01
    result = clean(edited)
    assert result.level_raw.iloc[30] == table.level.iloc[30]
    assert result.level.iloc[30] == edited.level.iloc[30]


def test_a_level_that_is_given_back_gets_its_correction(table):
    once = clean(table, bed_level=20).assign(level_correction=0.25)
    assert clean(once).level.iloc[30] == pytest.approx(table.level.iloc[30] + 0.25)


@pytest.mark.parametrize("name", ["out.csv", "out.nc"])
def test_a_cleaned_file_cleans_to_the_same(table, tmp_path, name):
    marigraph.write(clean(table), tmp_path / name)
    assert clean(marigraph.read(tmp_path / name, as_given=True)).flag.tolist() == clean(table).flag.tolist()


def test_what_the_sensor_or_an_operator_rejected_stays_rejected(table):
    once = clean(table)
    for row, reason in (30, "operator"), (40, "obstructed"):
        once.loc[once.index[row], ["level", "reason"]] = np.nan, reason
    assert clean(once).iloc[[30, 40]][["flag", "reason"]].to_numpy().tolist() == [[4, "operator"], [4, "obstructed"]]


def test_an_archive_whose_interval_changes_is_cleaned_at_each():
    time, level = sea(310)
    rows = np.r_[0 : 300 * 60 : 60, 300 * 60 : len(time)]
    level = level[rows]
    level[[200, 600]] += 1.5, 0.1
    result = clean(stamped(time[rows], level))
    assert list(np.flatnonzero(result.flag != 1)) == [200, 600]
    assert not result.alert.any()


@pytest.mark.parametrize("rows", [0, 1, 2])
def test_the_shortest_tables(table, rows):
    assert clean(table[:rows]).level.equals(table.level[:rows])


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda table: table.reset_index(drop=True), "no times"),
        (lambda table: table.rename(columns={"level": "h"}), "no column named level"),
        (lambda table: table.assign(level="high"), "holds text"),
    ],
)
def test_a_table_that_cannot_be_used_is_refused(table, spoil, words):
    with pytest.raises(InputError, match=words):
        clean(spoil(table))


def test_the_command_writes_the_rows_and_sums_them_up(table, tmp_path):
    table.to_csv(tmp_path / "in.csv")
    done = run("marigraph", "clean", tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--json", "--highest", 20)
    summary, result = json.loads(done.stdout), pd.read_csv(tmp_path / "out.csv")
    assert result.flag.tolist() == clean(table).flag.tolist()
    assert {"flag": 4, "meaning": "rejected", "reason": "spike", "rows": 1} in summary["flags"]
    (alert,) = summary["alerts"]
    assert alert["onset"] == result.time[result.alert > 2].iloc[0]
    assert alert["trigger"] == result.trigger.dropna().iloc[0]
    assert abs(alert["peak"]) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("options", "words"),
    [(["--method", "paper", "--bed-level", 1], "live method"), (["--lowest", 3, "--highest", 2], "below the highest")],
)
def test_the_command_refuses_options_that_conflict(table, tmp_path, options, words):
    table.to_csv(tmp_path / "in.csv")
    done = run("marigraph", "clean", tmp_path / "in.csv", "-o", tmp_path / "out.csv", *options)
    assert done.returncode == 1
    assert words in done.stderr
    assert not (tmp_path / "out.csv").exists()
