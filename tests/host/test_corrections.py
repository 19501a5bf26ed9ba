import math

import numpy as np
import pandas as pd
import pytest

from marigraph.corrections import Correction, apply_corrections, read_corrections, write_corrections
from marigraph.formats import read, write
from marigraph_core.errors import InputError

TIMES = pd.date_range("2024-03-14", periods=6, freq="h", tz="UTC", name="time").as_unit("ns")
HOURS = [time.timestamp() for time in TIMES]
SHIFT = Correction("shift", HOURS[2], math.inf, -0.15, "It slipped, twice")


@pytest.fixture
def levels():
    return pd.DataFrame({"level": [1.0, 1.1, 1.2, 1.3, 1.4, 1.5]}, TIMES)


@pytest.mark.parametrize(
    ("correction", "expected"),
    [
        (SHIFT, [1.0, 1.1, 1.05, 1.15, 1.25, 1.35]),
        (Correction("drift", HOURS[0], HOURS[4], 0.4), [1.0, 1.2, 1.4, 1.6, 1.4, 1.5]),
        (Correction("reject", HOURS[1], HOURS[3]), [1.0, np.nan, np.nan, 1.3, 1.4, 1.5]),
    ],
)
def test_a_correction_changes_the_level(levels, correction, expected):
    np.testing.assert_array_equal(apply_corrections(levels, [correction])["level"], expected)


@pytest.mark.parametrize("correction", [Correction("shift", add=0.1), Correction("reject")])
def test_a_correction_keeps_the_raw_level(levels, correction):
    np.testing.assert_array_equal(apply_corrections(levels, [correction])["level_raw"], levels["level"])


def test_a_rejection_is_flagged_as_the_operators(levels):
    corrected = apply_corrections(levels, [Correction("reject", HOURS[5])])
    assert list(corrected.iloc[5][["flag", "reason"]]) == [4, "operator"]


def test_periods_are_in_the_times_as_recorded(levels):
    corrected = apply_corrections(levels, [Correction("time", add=-3600), SHIFT])
    assert corrected.loc["2024-03-14 01:00", "level"] == 1.05


@pytest.mark.parametrize("name", ["out.csv", "out.nc"])
def test_the_output_records_what_was_added(tmp_path, levels, name):
    write(apply_corrections(levels, [SHIFT]), tmp_path / name)
    assert list(read(tmp_path / name)["level_correction"]) == [0, 0, -0.15, -0.15, -0.15, -0.15]


@pytest.mark.parametrize("correction", [SHIFT, Correction("time", HOURS[3], add=60)])
def test_a_list_is_not_applied_twice(levels, correction):
    with pytest.raises(InputError, match="already"):
        apply_corrections(apply_corrections(levels, [correction]), [correction])


def test_a_list_is_read_back_without_its_disabled_lines(tmp_path):
    write_corrections([SHIFT], tmp_path / "list.csv", disabled=[Correction("time", add=60)])
    assert read_corrections(tmp_path / "list.csv") == [SHIFT]


def test_a_list_may_be_saved_from_a_spreadsheet(tmp_path):
    text = "\ufeffOur list;;\r\nAction;Since;Until;Add;Note\r\n;;;;\r\n"
    text += 'Shift;14.03.2024 02:00;;-0,15;"It slipped,\ntwice"\r\n'
    (tmp_path / "list.csv").write_text(text)
    assert read_corrections(tmp_path / "list.csv") == [SHIFT]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("raise,2024-01-01,,1", "is unknown"),
        ("shift,2024-01-01,,15 cm", "not a number"),
        ("shift,2024-01-01,,", "metres to add"),
        ("shift,2024-01-01,,nan", "metres to add"),
        ("shift,2024-01,,1", "unclear as a time"),
        ("shift,01/02/2024,,1", "unclear as a time"),
        ("shift,2024-02-01,2024-01-01,1", "end after"),
        ("time,2024-01-01,,-3.600", "thousands"),
        ("drift,2024-01-01,,1", "both ends"),
        ("shift,2024-01-01,,1,5,slipped", "more cells"),
    ],
)
def test_a_bad_line_is_refused_by_its_number(tmp_path, line, cause):
    (tmp_path / "list.csv").write_text(f"action,since,until,add,note\n{line}\n")
    with pytest.raises(InputError, match=f"line 2 of .*{cause}"):
        read_corrections(tmp_path / "list.csv")
