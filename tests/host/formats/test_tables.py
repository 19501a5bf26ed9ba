"""Tables as people save them give the same series, or a sentence that names the cause."""

import contextlib
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from formats_support import refusal, rows, saved
from marigraph.formats import notes, read
from marigraph.formats.tables import blocks
from marigraph_core.errors import InputError

A, B = "2024-03-14T23:00:00Z", "2024-03-15T00:00:00Z"
PLAIN = f"time,level\n{A},1.524\n{B},-0.762\n"

SAME = {
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "gzip": gzip.compress(PLAIN.encode()),
    "old mac, with no last line end": PLAIN.replace("\n", "\r")[:-1],
    "terminal colours": f"\x1b[1;32mtime\x1b[0m,level\n\x1b[32m{A}\x1b[m,1.524\n{B},\x1b[31m-0.762\x1b[0m\n",
    "decimal commas": f"sep=;\nTIME;LEVEL\n{A};1,524\n{B};−0,762\n",
    "title, blanks and a total": f"Sea level, by date\n\ntime,level,\n{A},1.524,\n \n,,\n{B},-0.762,\nTotal,0.762,\n",
    "two files end to end": f"time,level\n{A},1.524\n# moved\ntime,level\n{B},-0.762\n",
    "quoted, in reverse": f'"level", "note", "time"\n"1.524", "a, b\nc", "{A}"\n"(0.762)", "", "{B}"\n',
    "feet in the heading": f"time\tWater level (ft, MLLW)\n{A}\t5\n{B}\t-2.5\n",
    "feet in the title": f"# Units: feet\ntime,level\n{A},5\n{B},-2.5\n",
    "a row of units": "time,sea_level\nUTC,millimeters\n2024-03-14 23:00,1524\n2024-03-15 00:00,-762\n",
    "thousands of millimetres": f'time,level_mm\n{A},"1,524"\n{B},-762\n',
    "offsets": "time,level\n2024-03-15T04:30:00+05:30,1.524\n2024-03-14 20:00 -0400,-0.762\n",
    "zone in the heading": "Time (UTC+10),level\n2024-03-15 09:00,1.524\n2024-03-15 10:00,-0.762\n",
    "zone in the title": "Time zone: Europe/Rome\ntime,level\n15.03.2024 00:00,1.524\n15.03.2024 01:00,-0.762\n",
    "am and pm": "Date,Time (GMT),level\n3/14/24,11:00 PM,1.524\n3/15/24,12:00 AM,-0.762\n",
    "month names and 24:00": 'time,level\n"March 14, 2024 23:00",1.524\n14-Mar-24 24:00,-0.762\n',
    "midnight with no time": "time,level\n14/03/2024 23:00,1.524\n15/03/2024,-0.762\n",
    "spaces": "time(UTC)   level\n2024/03/14 23:00    1.524\n2024/03/15 00:00   -0.762\n",
    "parts": "Time zone: UTC\nYYYY,MM,DD,hh,mm,level\n2024,3,14,23,0,1.524\n2024,3,15,0,0,-0.762\n",
    "dates and hours": "date,hour (UTC),level\n2024-03-14,23,1.524\n2024-03-15,0,-0.762\n",
    "compact": "time,level\n2024031423,1.524\n2024031500,-0.762\n",
    "unix": "timestamp,level\n1710457200,1.524\n1710460800000,-0.762\n",
    "another language": f"Zeit;Pegel [cm]\n{A};152,4\n{B};-76,2\n",
    "latin-1": f"time,level,Temp \xb0C\n{A},1.524,3\n{B},-0.762,4\n".encode("latin-1"),
    "beside a prediction": f"time,Predicted level (m),Observed (m),Sigma\n{A},1,1.524,0\n{B},1,-0.762,0\n",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_a_table_saved_another_way_is_the_same_series(tmp_path, text):
    table = read(saved(tmp_path, text))
    assert rows(table) == {"2024-03-14 23:00": 1.524, "2024-03-15 00:00": -0.762}
    assert table.index.dtype == "datetime64[ns, UTC]"


@pytest.mark.parametrize(
    "text", ["Date,level\n2024-01,1\n", "year,level\n2024.0423,1\n", "year,month,level\n2024,1,1\n"]
)
def test_a_month_is_stamped_with_its_middle(tmp_path, text):
    assert abs(read(saved(tmp_path, text)).index[0] - pd.Timestamp("2024-01-16 12:00Z")) < pd.Timedelta("1h")


UNSAID = [
    (f"time,Water level\n{A},5\n", "`unit`", {"unit": "ft"}),
    (f"Levels in feet\ntime,level\n{A},5\n", "`unit`", {"unit": "ft"}),
    (f"time,level,unit\n{A},5,ft\n", "`unit`", {"unit": "ft"}),
    (f"{A},60\n", "`unit`", {"unit": "in"}),
    (f"time,level\n{A},1524\n{B},900\n", "`unit`", {"unit": "mm"}),
    (f"time,Distance (m)\n{A},3.476\n", "`sensor_height`", {"sensor_height": 5}),
    (f"time,range_mm\n{A},3476\n", "`sensor_height`", {"sensor_height": 5}),
    (f"Time (UTC),prs(m),rad(m)\n{A},7,1.524\n", "`column`", {"column": "rad"}),
    ("Date,Time,level\n2024-03-14,19:00,1.524\n", "`timezone`", {"timezone": "America/New_York"}),
    ("Time (LST),level\n2024-03-14 13:00,1.524\n", "`timezone`", {"timezone": "-10"}),
    ("time,level\n14/03/24 23:00,1.524\n", "`date_order`", {"date_order": "dmy"}),
]


@pytest.mark.parametrize(("text", "option", "answer"), UNSAID)
def test_what_a_file_leaves_unsaid_is_asked_for(tmp_path, text, option, answer):
    path = saved(tmp_path, text)
    assert option in refusal(path)
    assert rows(read(path, **answer))["2024-03-14 23:00"] == 1.524


def test_days_that_follow_each_other_do_not_settle_whether_the_day_comes_first(tmp_path):
    path = saved(tmp_path, "time,level\n01/02/2024 23:00,1\n02/02/2024 00:00,2\n")
    assert "`date_order`" in refusal(path)


def test_an_hour_that_the_clocks_showed_twice_is_placed_by_the_order_of_rows(tmp_path):
    hours = "".join(f"2023-10-29 0{hour}:00,1\n" for hour in (1, 2, 2, 3))
    table = read(saved(tmp_path, "time,level\n" + hours), timezone="Europe/Rome")
    assert list(table.index.hour) == [23, 0, 1, 2]
    assert "2023-03-26 02:30" in refusal(saved(tmp_path, "time,level\n2023-03-26 02:30,1\n"), timezone="Europe/Rome")


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "---", "#DIV/0!", "inf", "-9999", "999.9", "-9.999", "9.97e36"])
def test_a_mark_for_no_value_is_not_a_level(tmp_path, cell):
    table = read(saved(tmp_path, f"level,time\n{cell},{A}\n0.5,{B}\n"))
    assert list(rows(table).values()) == [None, 0.5]


def test_nines_among_levels_like_them_are_a_level_unless_declared(tmp_path):
    path = saved(tmp_path, f"time,level (mm)\n{A},999\n{B},1010\n")
    assert list(rows(read(path)).values()) == [0.999, 1.01]
    assert list(rows(read(path, missing=999)).values()) == [None, 1.01]


def test_weather_comes_in_our_units(tmp_path):
    header = "time,level,Air Temp (°F),Wind speed [kn],pressure,wind_direction"
    assert list(read(saved(tmp_path, f"{header}\n{A},1,50,10,101300,SW\n")).iloc[0]) == [1, 10, 5.144, 1013, 225]


def test_weather_that_cannot_be_true_is_emptied_with_a_note(tmp_path):
    table = read(saved(tmp_path, f"time,level,wind_direction\n{A},1,90\n{B},1,999\n"))
    assert np.isnan(table["wind_direction"].iloc[1])
    assert "wind_direction in 1 row" in notes(table)[0]


def test_a_rejected_level_moves_to_the_raw_level(tmp_path):
    table = read(saved(tmp_path, f"time,level,flag\n{A},7,4\n{B},1,\n")).fillna(-1)
    assert table.to_dict("list") == {"level": [-1, 1], "flag": [4, 2], "level_raw": [7, 1]}


def test_flags_that_are_not_qartods_reject_nothing(tmp_path):
    table = read(saved(tmp_path, f"time,level,flag\n{A},7,4\n{B},1,0\n"))
    assert table.to_dict("list") == {"level": [7, 1]}


FIXED = "time,level\n" + "".join(f"2024-03-14T23:{minute:02}:00Z,1.500\n" for minute in range(60))
BAD = {
    "empty": ("", "is empty"),
    "header only": ("time,level\n", "no rows"),
    "gzip cut short": (gzip.compress(FIXED.encode())[:-20], "cut short"),
    "a zip archive": (b"PK\x03\x04" + bytes(40), "zip archive"),
    "an HTML table cut short": (f"<table><tr><td>time<td>level<tr><td>{A}<td>1.5", "cut short"),
    "M for metres": (f"time,level\n{A},1.5M\n{B},1.6M\n", "means metres"),
    "utf-16": (PLAIN.encode("utf-16"), "UTF-8"),
    "prose": ("Dear colleague, here are the levels.\n", "no table"),
    "a web page": ("<html><body>Not found</body></html>", "web page"),
    "one endless line": ("1," * 2_000_000, "20,000 characters"),
    "nested json": ("[" * 100_000, "broken"),
    "cut in a time": (PLAIN + "2024-03-15T01", "cut short in line 4"),
    "cut in a number": (FIXED[:-4], "cut short in line 61"),
    "a word for a level": (f"time,level\n\n{A},1\n{B},high\n", "line 4"),
    "a spoilt first time": (f"time,level\nnoon,1\n{B},2\n", "line 2"),
    "a first row with one cell": (f"time,level\n{A}\n{B},2\n", "Line 2"),
    "no such day": ("time,level\n2024-02-30T00:00:00Z,1\n", "line 2"),
    "no such year": ("time,level\n2524-02-03T00:00:00Z,1\n", "line 2"),
    "day first, then month": ("time,level\n14/03/2024 00:00,1\n03/15/2024 00:00,1\n", "line 3"),
    "a zone by its letters": ("time,level\n2024-03-14 23:00 EST,1\n", "line 2"),
    "decimal commas between commas": (f"time,level\n{A},1,524\n", "semicolons"),
    "a row too long": (PLAIN + f"{B},1,2\n", "Line 4"),
    "an open quote": (f'time,level,note\n{A},1,"calm\n{B},2,\n', "quotation mark"),
    "points for thousands": (f"time;level (mm)\n{A};1.500\n{B};980\n", "thousands"),
    "a sensor to a row": ("time,level\n" + "".join(f"{A[:14]}{n // 2:02}:00Z,{n % 2}\n" for n in range(40)), "several"),
}


@pytest.mark.parametrize(("text", "cause"), BAD.values(), ids=BAD)
def test_a_bad_file_gets_one_sentence_with_its_name_and_the_cause(tmp_path, text, cause):
    sentence = refusal(saved(tmp_path, text))
    assert cause in sentence and "levels.txt" in sentence


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(5 * 10**9)
    assert "4 GB" in refusal(tmp_path / "huge.csv")


HOURS = pd.date_range("2024-03-01", periods=400, freq="h", tz="UTC")
DAY_FIRST = "time,level\n" + "".join(f"{time:%d/%m/%y %H:%M},1\n" for time in HOURS)


def test_a_late_block_settles_the_date_order(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 1000)
    assert list(read(saved(tmp_path, DAY_FIRST)).index) == list(HOURS)


def test_a_late_block_knows_its_line_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 1000)
    assert "line 402" in refusal(saved(tmp_path, DAY_FIRST + "18/03/24 00:00,x\n"))


def test_a_mark_in_a_late_block_flags_the_whole_file(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 1000)
    assert list(read(saved(tmp_path, DAY_FIRST + "18/03/24 00:00,9.5M\n"))["flag"]) == [1] * 400 + [4]


@given(
    st.lists(st.integers(-(2 * 10**9), 2 * 10**9), min_size=1, max_size=20, unique=True),
    st.sampled_from(["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d %b %Y %H:%M:%S"]),
    st.sampled_from(",;\t"),
)
def test_any_times_are_read_right_or_their_order_is_asked_for(tmp_path_factory, seconds, spelling, separator):
    times = pd.to_datetime(seconds, unit="s", utc=True)
    text = f"time{separator}level\n" + "".join(f"{time.strftime(spelling)}{separator}1\n" for time in times)
    path = saved(tmp_path_factory.getbasetemp(), text)
    if "/" in spelling and (times.day <= 12).all() and (times.day != times.month).any():
        assert "`date_order`" in refusal(path)
    else:
        assert (read(path, as_given=True).index == times).all()


@given(st.sampled_from(list(SAME.values())), st.integers(0, 200), st.integers(0, 5), st.binary(max_size=3))
def test_damage_never_brings_a_traceback(tmp_path_factory, text, start, lost, junk):
    content = text if isinstance(text, bytes) else text.encode()
    start %= len(content)
    with contextlib.suppress(InputError):
        table = read(saved(tmp_path_factory.getbasetemp(), content[:start] + junk + content[start + lost :]))
        assert table.index.is_monotonic_increasing and table["level"].dtype == float


@pytest.mark.parametrize("step", ["h", "6min"])
def test_a_column_named_time_that_keeps_summer_time_is_not_taken_for_utc(tmp_path, step):
    times = pd.date_range("2024-10-26", "2024-10-28", freq=step, tz="UTC", name="time")
    pd.DataFrame({"level": 1.5}, times.tz_convert("Europe/Rome").tz_localize(None)).to_csv(path := tmp_path / "a.csv")
    assert "`timezone`" in refusal(path)
    assert read(path, timezone="Europe/Rome").index.tolist() == times.tolist()


@pytest.fixture
def coded(tmp_path):
    levels = [1.2, -9.99, 1.3, 9.999, 1.1, 6999, 1.4]
    return read(saved(tmp_path, "time,level\n" + "".join(f"2024-01-01T0{h}:00Z,{v}\n" for h, v in enumerate(levels))))


def test_each_code_for_no_level_is_emptied(coded):
    assert coded["level"].dropna().tolist() == [1.2, 1.3, 1.1, 1.4]


def test_each_code_for_no_level_is_named(coded):
    assert "-9.99, 9.999 and 6999" in coded.attrs["notes"][0]


@pytest.mark.parametrize(
    ("heading", "cells", "hectopascals"),
    [
        ("pressure", ("1.006", "998"), [1006, 998]),
        ("pressure", ("1", "1006"), [np.nan, 1006]),
        ("Pressure (bar)", ("1.006", "0.998"), [1006, 998]),
        ("Pressure (Pa)", ("100.600", "99.800"), [1006, 998]),
        ("Pressure (atm)", ("1.000", "0.980"), [1013.25, 992.985]),
    ],
)
def test_pressure_with_a_point_for_its_thousands_is_kept(tmp_path, heading, cells, hectopascals):
    table = read(saved(tmp_path, f"time,level,{heading}\n{A},1,{cells[0]}\n{B},2,{cells[1]}\n"))
    np.testing.assert_array_equal(table["pressure"], hectopascals)


def test_whole_numbers_may_have_a_point_for_their_thousands(tmp_path):
    table = read(saved(tmp_path, f"time;level;range_mm;seq\n{A};1,5;2.720;999.000\n{B};1,6;512.125;1.000.001\n"))
    assert table[["range_mm", "seq"]].to_numpy().tolist() == [[2720, 999_000], [512.125, 1_000_001]]
