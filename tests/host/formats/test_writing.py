"""What we write, other programs open and we read back."""

import subprocess

import netCDF4
import numpy as np
import pandas as pd
import pytest

from formats_support import refusal, saved
from marigraph.formats import read, write
from marigraph_core.errors import InputError
from support import BIN


@pytest.fixture
def export():
    times = pd.to_datetime(["2024-03-14T23:00:00Z", None, "2024-03-14T23:00:10Z"]).as_unit("ns")
    columns = {
        "level": [1.25, 1.5, np.nan],
        "level_raw": [1.25, 1.5, 4.0],
        "flag": np.array([1, 3, 4], "i1"),
        "reason": [None, "dry", "spike"],
        "run": [2**48 - 1] * 3,
        "seq": [7, 8, 9],
        "pressure": [1013.2, np.nan, 1013.1],
        "air_temperature": [-1.5, 0, 2],
    }
    table = pd.DataFrame(columns, times.rename("time"))
    table.attrs = {"station": "Constanța", "datum": "=Zero", "bench_mark": 'BM "7", quay'}
    table.attrs |= {"latitude": 44.15, "longitude": 28.67}
    return table


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.nc"])
def test_an_export_written_in_chunks_reads_back_whole(tmp_path, export, name):
    assert write((export.iloc[start:end] for start, end in [(0, 1), (1, 1), (1, 3)]), tmp_path / name) == 3
    table = read(tmp_path / name, as_given=True)
    pd.testing.assert_frame_equal(table, export, check_like=True)
    assert (table.attrs["datum"], table.attrs["bench_mark"]) == ("=Zero", 'BM "7", quay')


def test_csv_has_plain_cells(tmp_path):
    issued = pd.to_datetime(["2024-03-14 23:00:00.5", None], utc=True).tz_convert("Asia/Tokyo")
    write(pd.DataFrame({"issued": issued, "level": [-1.5, None]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "issued,level\n2024-03-14T23:00:00.500Z,-1.5\n,\n"


def test_users_text_stays_text_in_csv(tmp_path):
    write(pd.DataFrame({"@note": ["=1+1", "a,\nb"]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "'@note\n'=1+1\n" + '"a,\nb"\n'


@pytest.mark.parametrize("name", ["out.csv", "out.nc"])
def test_a_write_that_fails_leaves_the_old_file(tmp_path, export, name):
    def chunks():
        yield export
        raise KeyboardInterrupt

    path = saved(tmp_path, "old", name)
    with pytest.raises(KeyboardInterrupt):
        write(chunks(), path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_xarray_opens_our_netcdf(tmp_path, export):
    xarray = pytest.importorskip("xarray")
    write(export, tmp_path / "out.nc")
    with xarray.open_dataset(tmp_path / "out.nc") as opened:
        np.testing.assert_array_equal(opened["level"]["time"], export.index.to_numpy("M8[ns]"))
        np.testing.assert_array_equal(opened["level"], export["level"])
        assert opened["flag"].flag_meanings.split()[list(opened["flag"].flag_values).index(4)] == "FAIL"
        assert opened["station"] == "Constanța" and opened["latitude"] == 44.15


def test_the_ioos_compliance_checker_passes_our_netcdf(tmp_path, export):
    pytest.importorskip("compliance_checker")
    write(export, tmp_path / "placed.nc")
    write(pd.DataFrame({"level": [1.0], "note": ["calm"]}, export.index[:1]), tmp_path / "bare.nc")
    command = [BIN / "compliance-checker", "--test=cf:1.8", "--criteria=strict", *tmp_path.glob("*.nc")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.count("All tests passed") == 2, done.stdout


def test_netcdf_that_is_cut_short_is_refused(tmp_path, export):
    write(export, path := tmp_path / "out.nc")
    assert "cut short" in refusal(saved(tmp_path, path.read_bytes()[:5000]))


def test_netcdf_from_a_later_release_is_refused(tmp_path, export):
    write(export, path := tmp_path / "out.nc")
    with netCDF4.Dataset(path, "a") as file:
        file.marigraph_format = 2
    assert "later Marigraph" in refusal(path)


def test_netcdf_holds_one_series_on_one_datum(tmp_path, export):
    with pytest.raises(InputError, match=r"\.csv"):
        write(export.reset_index(drop=True), tmp_path / "out.nc")
    with pytest.raises(InputError, match="more than one datum"):
        write(export.assign(datum=["=Zero", None, "LAT"]), tmp_path / "out.nc")


@pytest.mark.parametrize("name", ["x.mseed", "x.bufr", "x.html", "x.tsv", "x.xlsx", "x.nc.gz"])
def test_csv_is_never_written_under_another_formats_name(tmp_path, export, name):
    with pytest.raises(InputError, match=r"\.csv or \.nc"):
        write(export, tmp_path / name)
