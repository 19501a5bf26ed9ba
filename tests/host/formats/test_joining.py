"""Many files make one series."""

import pytest

from formats_support import refusal, rows, saved
from marigraph.formats import notes, read


def hours(folder, name, levels, header="time,level", more=""):
    lines = "".join(f"2024-03-14T{hour:02}:00:00Z,{level}{more}\n" for hour, level in levels)
    return saved(folder, f"{header}\n{lines}", name)


def disordered(folder):
    path = hours(folder, "a", [(2, 2), (1, ""), (1, 1), (2, 5)])
    path.write_text(path.read_text() + ",3\n")
    return path


def test_the_first_row_with_a_level_stands_for_its_time(tmp_path):
    assert list(read(disordered(tmp_path))["level"]) == [1, 2]


def test_what_was_put_in_order_is_counted(tmp_path):
    table = read(disordered(tmp_path))
    assert [table.attrs[count] for count in ("unsorted", "repeated", "undated")] == [1, 2, 1]
    assert "2 rows with a repeated time (1 with another level" in notes(table)[1]


def test_rows_can_stay_as_given(tmp_path):
    assert list(read(disordered(tmp_path), as_given=True)["level"].fillna(0)) == [2, 0, 1, 5, 3]


def test_files_join_in_time_order_with_the_columns_that_each_holds(tmp_path):
    late = hours(tmp_path, "late", [(3, 3)], "time,level,pressure,flag", ",1010,1")
    table = read([late, hours(tmp_path, "early", [(1, 1), (2, "")])])
    assert list(rows(table, "pressure").values()) == [None, None, 1010]
    assert list(table["flag"]) == [2, 9, 1] and not notes(table)


@pytest.mark.parametrize("name", ["", "*.csv"])
def test_one_name_can_stand_for_many_files(tmp_path, name):
    hours(tmp_path, "2.csv", [(2, 2)])
    hours(tmp_path, "1.csv", [(1, 1)])
    hours(tmp_path, ".hidden.csv", [(3, 3)])
    (tmp_path / "older.csv").mkdir()
    assert list(read(tmp_path / name)["level"]) == [1, 2]


def test_a_folder_with_no_files_is_refused(tmp_path):
    assert "no file in" in refusal(tmp_path)


def test_files_of_other_datums_are_not_joined(tmp_path):
    mllw = hours(tmp_path, "a", [(1, 1)], "time,Water level (m) MLLW")
    sentence = refusal([mllw, hours(tmp_path, "b", [(2, 1)], "time,level,datum", ",NAVD88")])
    assert "'MLLW'" in sentence and "'NAVD88'" in sentence


def test_a_file_with_no_datum_takes_that_of_the_others(tmp_path):
    mllw = hours(tmp_path, "a", [(1, 1)], "time,Water level (m) MLLW")
    assert "states no datum" in notes(read([mllw, hours(tmp_path, "c", [(2, 1)])]))[0]


def test_files_of_other_stations_are_not_joined(tmp_path):
    assert "station" in refusal([hours(tmp_path, name, [(1, 1)], "time,level,station", f",{name}") for name in "ab"])


def test_files_that_disagree_where_they_overlap_are_not_joined(tmp_path):
    files = [hours(tmp_path, f"{level}", [(hour, level) for hour in range(12)]) for level in (1.0, 1.25)]
    assert "differ by 0.25 m" in refusal(files)


def test_a_unit_meant_for_one_file_never_reaches_another(tmp_path):
    feet = hours(tmp_path, "feet", [(1, 5)], "time,Water level")
    stated = hours(tmp_path, "stated", [(2, 1)], "time,level (m)")
    assert list(read([feet, stated], unit="ft")["level"]) == [1.524, 1]
    assert "first convert" in refusal([feet, hours(tmp_path, "ours", [(2, 1)])], unit="ft")
    assert "leave out `unit`" in refusal(stated, unit="ft")


def test_each_level_gets_the_last_weather_before_it_while_that_is_fresh(tmp_path):
    levels = hours(tmp_path, "levels", [(0, 1), (1, 1), (2, 1), (9, 1)])
    readings = "".join(f"2024-03-14 0{hour}:10,100{hour}\n" for hour in (1, 2, 3))
    weather = saved(tmp_path, "Date Time,Barometer (mb)\n" + readings)
    table = read(levels, weather=weather, weather_timezone="+01:00")
    assert list(rows(table, "pressure").values()) == [None, 1001, 1002, None]
    assert "no levels" in refusal(levels, weather=weather, weather_timezone="-12:00")
    assert "no weather" in refusal(levels, weather=levels)


def test_a_period_includes_its_start_but_not_its_end(tmp_path):
    path = hours(tmp_path, "a", [(hour, hour) for hour in range(5)])
    assert list(read(path, since="2024-03-14T01:00", until="2024-03-14T05:00+02:00")["level"]) == [1, 2]


def test_an_empty_period_is_refused_with_the_files_span(tmp_path):
    assert "run from 2024-03-14 01:00" in refusal(hours(tmp_path, "a", [(1, 1)]), since="2025")


def test_rows_are_put_in_order_after_their_times_are_corrected(tmp_path):
    path = hours(tmp_path, "a", [(1, 1), (2, 2), (9, 0)])
    corrections = saved(tmp_path, "action,since,until,add\ntime,2024-03-14 09:00,,-32400\n", "list.csv")
    assert list(read(path, corrections=corrections)["level"]) == [0, 1, 2]
