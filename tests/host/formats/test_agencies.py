"""Agencies' formats, in made-up files of the same shape, and in real ones where those are at hand."""

import re

import netCDF4
import numpy as np
import pandas as pd
import pytest

from formats_support import refusal, rows, saved
from marigraph.formats import read, read_weather
from marigraph_core.errors import InputError

BUREAU = (
    " Date & UTC Time,Sea Level,Water Temperature,Air Temperature,Barometric Pressure,Residuals,"
    "Adjusted Residuals,Wind Direction,Wind Gust,Wind Speed,Some Island\n"
    "14-Mar-2024 23:00, 1.250,  20.5,-9999.0,  999.0, 0.010, 0.020,  999,   7.5,   4.0\n"
    "15-Mar-2024 00:00,-9999 ,  20.5,  18.0, 1000.0,-9999,-9999,   90,   7.5,   4.0\n"
)
GESLA = """# FORMAT VERSION 5.0 Web: https://gesla.org
# SITE NAME Some_Port
# LATITUDE      48.50000000
# LONGITUDE     -4.25000000
# TIME ZONE HOURS 0
# DATUM INFORMATION Chart Datum
# NULL VALUE -99.9999
#
2024/03/14 23:00:00     1.2500 1 1
2024/03/15 00:00:00   -99.9999 5 0
"""
TIMES = ("2024-03-14 23:00", "2024-03-15 00:00")
REQUEST = {"unit": "m", "timezone": "UTC"}  # NOAA's API leaves out what the request chose

FILES = [
    ("Bureau of Meteorology hourly", BUREAU, {}),
    ("GESLA", GESLA, {}),
    ("UHSLC", "2024,3,14,23,1250\n2024,3,15,0,-32767\n", {}),
    ("IOC", "Some Port\nTime (UTC)\tbat(V)\trad(m)\n2024-03-14 23:00:00\t12\t1.25\n2024-03-15 00:00:00\t12\t\n", {}),
    (
        "IOC",
        '[{"slevel":1.25,"stime":"2024-03-14 23:00:00","sensor":"rad"},'
        '{"slevel":12,"stime":"2024-03-14 23:00:00","sensor":"bat"},'
        '{"slevel":null,"stime":"2024-03-15 00:00:00","sensor":"rad"}]',
        {},
    ),
    ("TAD", "# Time(UTC),Lev RAD (m),Alert Level\n14 Mar 2024 23:00:00,1.25,0\n15 Mar 2024 00:00:00,,0\n", {}),
    (
        "TAD",
        '[{"Timestamp":"2024-03-14T23:00:00Z","Values":{"inp1":1.25,"anag3":12}},'
        '{"Timestamp":"2024-03-15T00:00:00Z","Values":{"anag3":12}}]',
        {},
    ),
    (
        "NOAA CO-OPS",
        '"Date","Time (GMT)","Predicted (m)","Preliminary (m)","Verified (m)"\n'
        '"2024/03/14","23:00","1","1.3","1.25"\n"2024/03/15","00:00","1","-","-"\n',
        {},
    ),
    ("NOAA CO-OPS", "Date Time, Water Level, Sigma\n2024-03-14 23:00,1.25,0\n2024-03-15 00:00,,\n", REQUEST),
    (
        "NOAA CO-OPS",
        '{"metadata":{"name":"X","lat":"41.8","lon":"-71.4"},'
        '"data":[{"t":"2024-03-14 23:00","v":"1.25"},{"t":"2024-03-15 00:00","v":""}]}',
        REQUEST,
    ),
    ("NOAA CO-OPS tsunami", "DATE,TIME,1MIN,6MIN\n03/14/2024,23:00,1.25,1\n03/15/2024,00:00,-,-\n", REQUEST),
]


@pytest.mark.parametrize(("name", "text", "options"), FILES)
def test_a_download_is_known_by_its_content(tmp_path, name, text, options):
    path = saved(tmp_path, text)
    table = read(path, **options)
    assert table.attrs["format"] == name
    assert rows(table) == dict(zip(TIMES, [1.25, None], strict=True))
    assert all(f"`{option}`" in refusal(path) for option in options)


def test_the_bureaus_weather_is_kept_without_its_residuals(tmp_path):
    table = read(saved(tmp_path, BUREAU))
    assert table.fillna(-1).iloc[0].to_dict() == {
        "level": 1.25,
        "water_temperature": 20.5,
        "air_temperature": -1,
        "pressure": 999,
        "wind_direction": -1,
        "wind_gust": 7.5,
        "wind_speed": 4,
    }
    assert table.attrs["station"] == "Some Island"


def test_geslas_flags_become_qartods(tmp_path):
    more = "".join(f"2024/03/15 0{flag + 1}:00:00 2.0 {flag} {int(flag < 3)}\n" for flag in range(5))
    table = read(saved(tmp_path, GESLA + more))
    assert list(table["flag"]) == [1, 9, 2, 1, 3, 4, 4]
    assert table["level"].iloc[-2:].isna().all()
    assert (table.attrs["datum"], table.attrs["latitude"]) == ("Chart Datum", 48.5)
    assert "`timezone`" in refusal(saved(tmp_path, GESLA.replace("HOURS 0", "HOURS 1")))


PSMSL = "  2023.0417;  7010; 2;000\n  2023.1250;-99999;00;000\n  2023.2083;  7030; 0;001\n"


def test_the_psmsls_months_are_stamped_with_their_middles(tmp_path):
    table = read(saved(tmp_path, PSMSL, "1.rlrdata"))
    assert rows(table) == {"2023-01-16 12:00": 7.01, "2023-02-15 00:00": None, "2023-03-16 12:00": 7.03}
    assert (list(table["flag"]), table["missing_days"].iloc[0], table.attrs["datum"]) == ([1, 9, 3], 2, "RLR")


def test_a_psmsl_file_that_is_cut_short_is_refused(tmp_path):
    assert "Line 4" in refusal(saved(tmp_path, PSMSL + "  2023.2917;  70"))


def test_the_psmsls_years_are_stamped_with_their_middles(tmp_path):
    assert rows(read(saved(tmp_path, " 2023;  7010;N;000\n"))) == {"2023-07-02 12:00": 7.01}


def test_the_bureaus_monthly_table_counts_its_missing_days(tmp_path):
    page = "\n   Monthly sea levels for SOME ISLAND\n   ----\n\n  Mth Year Gaps Good Minimum Maximum Mean St Devn\n"
    table = read(saved(tmp_path, f"{page}  1 2023  2400  5040  0.100  2.900  1.500  0.400\n{page}  2 2023  6720  0\n"))
    assert rows(table) == {"2023-01-16 12:00": 1.5, "2023-02-15 00:00": None}
    assert list(table["missing_days"]) == [10, 28]


def test_anothers_netcdf_is_read_by_its_cf_attributes(tmp_path):
    path = tmp_path / "h001.nc"
    with netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("record_id", 1)
        file.createDimension("time", 500)
        file.createVariable("time", "f8", ("time",)).units = "days since 1800-01-01 00:00:00"
        file["time"][:] = np.round(81887 + (23 + np.arange(500)) / 24, 6)
        file.createVariable("sea_level", "i2", ("record_id", "time"), fill_value=-32767).units = "millimeters"
        file["sea_level"][:] = [[1250, -32767] * 250]
        file.createVariable("lat", "f4", ("record_id",))[:] = 7
    table = read(path)
    assert rows(table.iloc[:2]) == dict(zip(TIMES, [1.25, None], strict=True)) and table.attrs["latitude"] == 7
    assert (table.index.second == 0).all()
    assert "cut short" in refusal(saved(tmp_path, path.read_bytes()[:-600]))


WEATHERLINK = """\
                  Temp     Hi   Out  Wind  Wind    Hi    Hi           In
  Date    Time     Out   Temp   Hum Speed   Dir Speed   Dir   Bar    Temp
-------------------------------------------------------------------------
 3/14/24 11:50 p  50.0   51.0    91  10.0   SSE  20.0     S  30.000  70.0
 3/15/24 12:00 a   ---   51.0    92   0.0   ---   0.0   ---  29.990  70.0
"""


each_weatherlink_layout = pytest.mark.parametrize(
    "text",
    [
        WEATHERLINK,
        WEATHERLINK.lstrip(),
        re.sub(" +", " ", WEATHERLINK),
        WEATHERLINK.replace("Date", "\x1b[1mDate\x1b[0m"),
    ],
    ids=["as exported", "trimmed", "single spaces", "coloured"],
)


@each_weatherlink_layout
def test_a_weatherlink_export_asks_for_all_that_it_leaves_unsaid(tmp_path, text):
    path = saved(tmp_path, text)
    with pytest.raises(InputError, match=r"`timezone`.*`units`"):
        read_weather(path)


@each_weatherlink_layout
def test_a_weatherlink_export_is_read_in_our_units(tmp_path, text):
    table = read_weather(saved(tmp_path, text), timezone="-05:00", units="F,mph")
    assert rows(table, "air_temperature") == {"2024-03-15 04:50": 10, "2024-03-15 05:00": None}
    assert list(table.iloc[0]) == [10, 91, 4.47, 157.5, 8.941, 1015.917]


@pytest.mark.parametrize("site", ["betio", "funafuti", "honiara", "port_kembla"])
def test_real_hourly_files_agree_with_pandas_told_their_format(data, site):
    files = sorted((data / "hourly" / site).glob("*.csv"))
    peer = pd.concat(pd.read_csv(file, skiprows=1, header=None, usecols=range(10)) for file in files)
    table = read(files)
    spelling = "%d/%m/%y %H:%M" if site == "honiara" else "%d-%b-%Y %H:%M"
    assert (table.index == pd.to_datetime(peer[0], format=spelling, utc=True)).all()
    for name, column in {"level": 1, "air_temperature": 3, "pressure": 4, "wind_speed": 9}.items():
        np.testing.assert_array_equal(table[name], peer[column].where(peer[column] != -9999))


def test_real_records_agree_with_pandas(data):
    for file in set((data / "records").glob("*.csv")) - {data / "records/index.csv"}:
        np.testing.assert_array_equal(read(file, as_given=True)["level"], pd.read_csv(file)["level"])


def test_real_monthly_files_agree_with_pandas(data):
    for file in (data / "monthly").glob("*.rlrdata"):
        peer, table = pd.read_csv(file, sep=";", header=None), read(file)
        np.testing.assert_allclose(table["level"], peer[1].where(peer[1] != -99999) / 1000)
        assert (table.index.year == peer[0].astype(int)).all()


def test_real_files_in_other_formats_agree_with_each_other(data):
    folder = data / "other-formats"
    record = read(data / "records/kahului_2011.csv")["level"].dropna()
    download = read(folder / "noaa_tsunami_kahului.csv", **REQUEST)["level"].dropna()
    pd.testing.assert_series_equal(download, record)

    dock = read(folder / "cormp_feet_am_pm.csv", timezone="UTC")["level"]
    sonar = read(folder / "ultrasonic_distance_inches.csv", timezone="UTC", unit="in", sensor_height=1.5)["level"]
    apart = sonar.reindex(dock.index, method="nearest", tolerance=pd.Timedelta("3min")) - dock
    assert (apart - apart.median()).abs().median() < 0.03 < dock.std() / 5
