"""National archives' formats and flags, workbooks, and files of several stations."""

import contextlib
import gzip
from datetime import date, datetime, time, timedelta

import netCDF4
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import agency_samples as samples
from formats_support import refusal, saved
from marigraph.formats import read
from marigraph_core.errors import InputError

START = pd.Timestamp("2024-03-14 23:00Z")
# The sample's name: its levels, its flags, and what it states.
EXPECTED = {
    "BODC": ([1.25, 1.4], [1, 4, 9, 3], {"station": "Some Port", "datum": "ACD", "longitude": -1.25}),
    "BODC_AS_CSV": ([1.25, 1.4], [1, 4, 9, 3], {}),
    "DIA": ([1.25, 1.3, -0.12], [1, 4, 3, 4, 2], {"station": "Ergens", "datum": "NAP"}),
    "DIA_EXTREMES": ([1.25, -1.1], [1, 1], {"datum": "NAP"}),
    "NOOS": ([1.25, -0.12], None, {"station": "ergens", "latitude": 51.5}),
    "WATERINFO": ([1.25, 1.27, 1.315], [1, 2, 9, 3], {"station": "Ergens", "datum": "NAP"}),
    "MEDS": ([1.25, 2], None, {"station": "SOME HARBOUR", "datum": "CD", "longitude": -63.5}),
    "JMA": ([1.25, -0.12, 0.07], None, {"station": "XY"}),
    "IOC_DOWNLOAD": ([1.25, -0.12], None, {"station": "Some & Other", "format": "IOC"}),
    "UHSLC_MONTH": ([1.25, -0.12], None, {"latitude": -19.5, "longitude": 63.25}),
    "UHSLC_YEAR": ([1.25, -0.12], None, {"station": "Some Port", "latitude": 44.5, "longitude": -63.25}),
    "EMODNET": ([1.25], [1, 4], {"station": "ONE-01", "latitude": 35.5}),
    "COPERNICUS": ([1.25, 1.3], [1, 3], {"station": "SomeTG"}),
    "NOAA_API": ([1.25, 1.3, 1.4, 2.5], [1, 3, 2, 3], {}),
}


def read_sample(folder, name):
    return read(saved(folder, getattr(samples, name)))


@pytest.mark.parametrize("name", EXPECTED)
def test_levels_come_in_metres_at_utc_times(tmp_path, name):
    levels = read_sample(tmp_path, name)["level"].dropna()
    assert (levels.index[0], list(levels)) == (START, EXPECTED[name][0])


@pytest.mark.parametrize("name", [name for name in EXPECTED if EXPECTED[name][1]])
def test_an_agencys_flags_become_qartods(tmp_path, name):
    assert list(read_sample(tmp_path, name)["flag"]) == EXPECTED[name][1]


@pytest.mark.parametrize("name", EXPECTED)
def test_what_a_file_states_is_kept(tmp_path, name):
    assert read_sample(tmp_path, name).attrs.items() >= EXPECTED[name][2].items()


def test_a_rejected_level_is_kept_as_the_raw_level(tmp_path):
    np.testing.assert_array_equal(read_sample(tmp_path, "BODC")["level_raw"], [1.25, 12, np.nan, 1.4])


def test_an_unchecked_level_above_a_checked_one_is_rejected_when_rows_stay_in_place(tmp_path):
    table = read(saved(tmp_path, samples.WATERINFO), as_given=True)
    assert list(table.loc[START, "flag"]) == [4, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (samples.DIA.replace("900/50:-12/0:\n", ""), "do not fill its period"),
        (samples.DIA[:-3], "Line 15"),
        (samples.DIA.replace("PAR;WATHTE", "PAR;WINDSHD"), "not of water levels"),
        (samples.NOOS.replace("waterlevel", "wind_speed"), "download the unit waterlevel"),
        (samples.NOOS.replace("GMT", "local"), "time zone"),
        (samples.JMA[:-30], "Line 2"),
        (samples.UHSLC_YEAR[:-8], "Line 3"),
        (samples.UHSLC_YEAR.replace("W 0000", "W 0055"), "timezone"),
        (samples.WATERINFO.replace("WATHTE;", "Q;"), "no rows of measured"),
        (samples.BODC[:-12], "Line 15"),
    ],
    ids=range(10),
)
def test_a_file_that_cannot_be_right_is_refused(tmp_path, text, cause):
    assert cause in refusal(saved(tmp_path, text))


@given(
    st.sampled_from(list(EXPECTED)), st.integers(0, 1000), st.integers(0, 8), st.text("0123456789 -;:/\n", max_size=3)
)
def test_damage_never_brings_a_traceback(tmp_path_factory, name, start, lost, junk):
    text = getattr(samples, name)
    start %= len(text)
    with contextlib.suppress(InputError):
        table = read(saved(tmp_path_factory.getbasetemp(), text[:start] + junk + text[start + lost :]))
        assert table["level"].dtype == float


TWO_STATIONS = {
    "EMODnet": samples.EMODNET + "2,Other,RAD,2024-03-14T23:00:00Z,36.5,0.5,1,2024-03-15T04:00:00Z\n",
    "NOOS": samples.NOOS + samples.NOOS.replace("ergens", "Other").replace("1.25", "0.50"),
    "DIA": samples.DIA + samples.DIA.partition("\n")[2].replace("Ergens", "Other").replace("125/", "50/"),
    "table": "time,level,station\n2024-03-14T23:00Z,1.25,One\n2024-03-14T23:00Z,0.5,Other\n",
}


@pytest.mark.parametrize("name", TWO_STATIONS)
def test_a_file_of_several_stations_names_them(tmp_path, name):
    assert "'Other': choose one with `station`" in refusal(saved(tmp_path, TWO_STATIONS[name]))


@pytest.mark.parametrize("name", TWO_STATIONS)
def test_one_station_can_be_picked(tmp_path, name):
    table = read(saved(tmp_path, TWO_STATIONS[name]), station="other")
    assert (table["level"].iloc[0], table.attrs["station"]) == (0.5, "Other")


def test_one_sensor_can_be_picked(tmp_path):
    text = samples.EMODNET + "1,ONE-01,PRS,2024-03-14T23:00:00Z,35.5,0.5,1,2024-03-15T04:00:00Z\n"
    assert list(read(saved(tmp_path, text), column="prs")["level"]) == [0.5]


def netcdf_with_times(path, count):
    dataset = netCDF4.Dataset(path, "w")
    dataset.createDimension("TIME", count)
    dataset.createVariable("TIME", "f8", ("TIME",)).units = "hours since 2024-03-14T23:00:00Z"
    dataset["TIME"][:] = np.arange(count)
    return dataset


@pytest.fixture
def copernicus(tmp_path):
    """The level is at the second of two depths, and has each of OceanSITES's flags in turn."""
    with netcdf_with_times(tmp_path / "tg.nc", 10) as dataset:
        dataset.createDimension("DEPTH", 2)
        level = dataset.createVariable("SLEV", "f4", ("TIME", "DEPTH"), fill_value=-999)
        level.setncatts({"standard_name": "water_surface_height_above_reference_datum", "units": "m"})
        level[:, 1] = 1.25
        dataset.createVariable("SLEV_QC", "i1", ("TIME", "DEPTH"))[:, 1] = np.arange(10)
    return tmp_path / "tg.nc"


def test_copernicus_flags_are_honoured(copernicus):
    assert list(read(copernicus)["flag"]) == [2, 1, 1, 4, 4, 3, 2, 3, 3, 9]


def test_flags_are_read_by_the_meanings_that_a_file_states(copernicus):
    with netCDF4.Dataset(copernicus, "a") as dataset:
        dataset["SLEV_QC"].setncatts({"flag_values": [0, 1, 2], "flag_meanings": "good suspect bad"})
    assert list(read(copernicus)["flag"][:3]) == [1, 3, 4]


def test_gzipped_netcdf_is_read(tmp_path, copernicus):
    assert read(saved(tmp_path, gzip.compress(copernicus.read_bytes())))["level"].iloc[1] == 1.25


@pytest.mark.parametrize(("unit", "count"), [("nanoseconds since", 3600 * 10**9), ("Minutes Since", 60)])
def test_netcdf_may_count_time_in_any_unit(tmp_path, unit, count):
    with netcdf_with_times(tmp_path / "saved.nc", 2) as dataset:
        dataset["TIME"].units = f"{unit} 2024-03-14 23:00:00"
        dataset["TIME"][:] = [0, count]
        dataset.createVariable("level", "f8", ("TIME",))[:] = [1.25, 2]
    assert read(tmp_path / "saved.nc")["level"].to_dict() == {START: 1.25, START + pd.Timedelta("1h"): 2}


def netcdf_with_single_precision_times(path, times):
    with netCDF4.Dataset(path, "w") as dataset:
        dataset.createDimension("TIME", len(times))
        dataset.createVariable("TIME", "f4", ("TIME",)).units = "days since 1950-01-01"
        dataset["TIME"][:] = ((times - pd.Timestamp("1950-01-01T00:00Z")) / pd.Timedelta("1D")).to_numpy()
        dataset.createVariable("level", "f8", ("TIME",))[:] = np.sin(np.arange(len(times)))
    return path


@pytest.mark.parametrize("step", ["5min", "6min", "10min", "15min", "1h"])
def test_single_precision_times_go_back_to_their_round_minutes(tmp_path, step):
    times = pd.date_range(START, periods=100, freq=step)
    assert list(read(netcdf_with_single_precision_times(tmp_path / "a.nc", times)).index) == list(times)


def test_single_precision_times_that_cannot_be_restored_are_noted(tmp_path):
    times = pd.date_range(START, periods=100, freq="7min")
    assert "up to 84 s out" in read(netcdf_with_single_precision_times(tmp_path / "a.nc", times)).attrs["notes"][0]


def test_a_predicted_tide_in_netcdf_is_not_taken_for_the_level(copernicus):
    with netCDF4.Dataset(copernicus, "a") as dataset:
        dataset.createVariable("tide", "f8", ("TIME",)).standard_name = "tidal_sea_surface_height_above_mean_sea_level"
    assert read(copernicus)["level"].iloc[1] == 1.25


def test_stations_with_no_names_are_told_apart_by_their_numbers(tmp_path):
    rows = "".join(f"{number},,2024-03-14T23:0{number}:00Z,1.25\n" for number in (1, 2))
    assert "2 stations" in refusal(saved(tmp_path, f"stationID,stationName,time (UTC),SLEV (m)\n{rows}"))


def test_one_station_can_be_picked_from_netcdf(tmp_path):
    with netcdf_with_times(tmp_path / "all.nc", 3) as dataset:
        dataset.createDimension("site", 2)
        dataset.createVariable("station_name", str, ("site",))[:] = np.array(["One", "Other"], object)
        dataset.createVariable("latitude", "f8", ("site",))[:] = [10, 20]
        dataset.createVariable("sea_level", "f8", ("site", "TIME")).units = "m"
        dataset["sea_level"][:] = [[1, 2, 3], [4, 5, 6]]
    table = read(tmp_path / "all.nc", station="Other")
    assert (list(table["level"]), table.attrs["latitude"]) == ([4, 5, 6], 20)


def workbook(folder, **sheets):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Read me first"])
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "levels.xlsx")
    return folder / "levels.xlsx"


EVENING = datetime(2024, 3, 14, 23)  # noqa: DTZ001 (a workbook has no zones)


@pytest.mark.parametrize(
    "rows",
    [
        [["time", "level"], [EVENING, 1.25], [EVENING.replace(day=15, hour=0), 2]],
        [["Our quay"], [], [None, "Time (UTC)", "Level (cm)"], [None, EVENING, 125], [None, "2024-03-15 00:00", "200"]],
        [["Date", "Time (UTC)", "level"], [date(2024, 3, 14), time(23), 1.25], [date(2024, 3, 15), time(0), 2]],
        [["time", "level"], [EVENING + timedelta(milliseconds=9), 1.25], [EVENING + timedelta(seconds=3599.97), 2]],
        [["Time zone", "UTC"], ["Latitude", 44], ["Date", "Level (m)"], [EVENING, 1.25], ["2024-03-15 00:00", 2]],
        [["time", "level"], [EVENING, 1.25], ["2024-03-15 00:00", 2], [], ["Max", 2], ["Source: the harbour"]],
    ],
    ids=["plain", "titled", "two columns", "filled by a formula", "zone in the title", "footer"],
)
def test_a_workbook_is_read_from_the_sheet_that_holds_levels(tmp_path, rows):
    levels = read(workbook(tmp_path, Levels=rows))["level"]
    assert levels.to_dict() == {START: 1.25, START + pd.Timedelta("1h"): 2}


@pytest.fixture
def two_sheets(tmp_path):
    return workbook(tmp_path, A=[["time", "level"], [EVENING, 1]], B=[["time", "level"], [EVENING, 2]])


def test_a_choice_of_sheets_is_the_users(two_sheets):
    assert "`sheet`" in refusal(two_sheets)


def test_a_sheet_is_chosen_by_its_name(two_sheets):
    assert list(read(two_sheets, sheet="b")["level"]) == [2]


def test_a_sheet_of_weather_is_not_a_choice_for_the_levels(tmp_path):
    path = workbook(tmp_path, Air=[["time", "pressure"], [EVENING, 1001]], Sea=[["time", "level"], [EVENING, 2]])
    assert read(path, weather=path).iloc[0].to_dict() == {"level": 2, "pressure": 1001}


def test_a_workbook_keeps_times_that_are_less_than_a_second_apart(tmp_path):
    path = workbook(tmp_path, A=[["time", "level"], *([EVENING + timedelta(seconds=n / 4), n] for n in range(4))])
    assert list(read(path).index.microsecond) == [0, 250_000, 500_000, 750_000]


def test_dates_whose_day_a_spreadsheet_took_for_the_month_are_refused(tmp_path):
    swapped = [[EVENING.replace(month=12, day=3, hour=hour), 1] for hour in range(24)]
    left_as_text = [[f"13/03/2024 {hour}:00", 1] for hour in range(24)]
    assert "swapped" in refusal(workbook(tmp_path, A=[["time", "level"], *swapped, *left_as_text]))


def test_dates_that_lost_their_format_are_named_as_such(tmp_path):
    assert "count of days" in refusal(workbook(tmp_path, A=[["time", "level"], [45365.5, 1]]))


def test_real_files_give_what_their_index_lists(data):
    for row in pd.read_csv(data / "agencies/index.csv").fillna({"options": ""}).itertuples():
        words = row.options.replace("--", "").split()
        levels = read(data / "agencies" / row.file, **dict(zip(words[::2], words[1::2], strict=True)))["level"].dropna()
        assert (levels.index[0], len(levels)) == (pd.Timestamp(row.first_time), row.rows), row.file
        assert levels.mean() == pytest.approx(row.mean_level, abs=0.0001), row.file
