from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from marigraph_core.errors import InputError
from marigraph_core.times import TimeError, TimeReader, parse_zone

ROME = ZoneInfo("Europe/Rome")


def read_all(cells, zone=UTC, date_order=None):
    reader = TimeReader(zone, date_order, lambda: cells)
    return [reader.read(cell) for cell in cells]


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-14T23:00:00Z",
        "2024-03-15 04:30+05:30",
        "14.03.2024 23:00",
        "3/14/2024 11:00 PM",
        "Thu, 14 Mar 2024 23:00:00 GMT",
        "20240314T230000Z",
        "202403142300",
        "1710457200",
        "1710457200,0",
        "1710457200000",
    ],
)
def test_each_spelling_gives_the_same_time(text):
    assert read_all([text]) == [1_710_457_200]


@pytest.mark.parametrize(
    "text", ["", "noon", "2024-02-30 00:00", "2024-03-14 25:00", "2024-03-14 23:00 EST", "45365.5"]
)
def test_what_is_no_time_is_refused(text):
    with pytest.raises(TimeError, match="not a time"):
        read_all([text])


def test_a_later_date_settles_the_order():
    assert read_all(["01/02/2024 00:00", "13/02/2024 00:00"])[0] == datetime(2024, 2, 1, tzinfo=UTC).timestamp()


def test_dates_that_fit_two_orders_are_refused():
    with pytest.raises(TimeError, match="date_order"):
        read_all(["01/02/2024 00:00", "02/02/2024 00:00"])


@pytest.mark.parametrize("step_s", [0.5, 360, 1800, 3600])
def test_the_hour_that_comes_twice_is_placed_by_the_order_of_rows(step_s):
    start = datetime(2024, 10, 26, 23, tzinfo=UTC)
    times = [start + timedelta(seconds=step_s * row) for row in range(int(3.5 * 3600 / step_s) + 1)]
    cells = [f"{time.astimezone(ROME):%Y-%m-%d %H:%M:%S}" for time in times]
    assert read_all(cells, ROME) == [int(time.timestamp()) for time in times]


@pytest.mark.parametrize("cells", [["2024-03-31 02:30"], ["2024-10-27 01:00", "2024-10-27 02:00", "2024-10-27 03:00"]])
def test_standard_time_all_year_does_not_pass_for_a_zone_with_summer_time(cells):
    with pytest.raises(TimeError, match="skipped or showed twice"):
        read_all(cells, ROME)


def test_an_unknown_zone_is_refused():
    with pytest.raises(InputError, match="Europe/Rome"):
        parse_zone("Mars/Olympus")


@given(st.integers(-(2 * 10**9), 4 * 10**9), st.sampled_from(["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %I:%M:%S %p"]))
def test_any_time_is_read_back(seconds, spelling):
    text = (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)).strftime(spelling)
    assert read_all([text], date_order="dmy") == [seconds]
