import json

import numpy as np
import pandas as pd
import pytest

from marigraph.tides import fit_tide, high_and_low_waters, load_tide, skew_surges, surge
from marigraph_core.errors import InputError
from tides_support import CONSTANTS, LATITUDE, MEAN, sea, times

TABLE = """Constituent #\tName\tAmplitude\tPhase\tSpeed\tDescription
1\tM2\t0.5\t60.0\t28.984104\tLunar, main
2\tRHO\t0.1\t195.4\t13.471515\tMinor
"""


@pytest.fixture(scope="module")
def tide():
    return fit_tide(sea(times(60)), LATITUDE, constituents=CONSTANTS)


def load(folder, text, encoding="utf-8", **hints):
    path = folder / "constants"
    path.write_bytes(text.encode(encoding))
    return load_tide(path, **hints)


def test_high_and_low_waters_are_right_to_the_minute_from_a_function_or_hourly_levels(tide):
    fine = sea(times(5, "10s"))
    turns = fine[(np.sign(fine.diff()) * np.sign(fine.diff(-1))) > 0]
    for waters in (tide.high_and_low_waters("2021-03-01", "2021-03-06"), high_and_low_waters(sea(times(5)))):
        assert np.abs(waters.index - turns.index).max() <= pd.Timedelta("65s")
        assert waters.level.to_numpy() == pytest.approx(turns.to_numpy(), abs=1e-3)
        assert ((waters.kind == "high") == (waters.level > MEAN)).all()


def test_a_stand_of_the_tide_is_one_high_water_and_a_gap_is_none():
    levels = pd.Series([0, 0.5, 1.0, 0.99, 1.01, 0.5, 0, 0.5, np.nan, np.nan, np.nan, 0.6, 0, -1], times(1)[:14])
    waters = high_and_low_waters(levels)
    assert waters.kind.tolist() == ["high", "low"]
    assert waters.index.round("h").hour.tolist() == [4, 6]


def test_the_datums_of_a_solar_tide_follow_from_its_shape(tmp_path):
    rows = "name,amplitude (m),phase_GMT\nS2,1,0\nS1,0.2,180\n"
    datums = load(tmp_path, rows).datums()
    highs = {"HAT": 1.2, "MHHW": 1.2, "MHW": 1.0, "MSL": 0}
    assert datums == pytest.approx(highs | {"MTL": -0.0025} | dict.fromkeys(["MLW", "MLLW", "LAT"], -1.005), abs=1e-3)


def test_skew_surge_ignores_a_tide_that_is_only_early_and_finds_the_crest_between_hours(tide):
    index = times(10)
    early = pd.Series(sea(index + pd.Timedelta("20min")).to_numpy() + 0.3, index)
    early["2021-03-05"] = np.nan
    skews = skew_surges(early, tide)
    assert surge(early, tide).surge.max() > 0.45
    assert skews.skew_surge.to_numpy() == pytest.approx(0.3, abs=0.006)
    assert 15 <= len(skews) <= 17
    assert not (skews.index.day == 5).any()
    assert skew_surges(early * np.nan, tide).empty


def test_a_saved_fit_opens_whole_and_a_later_one_is_refused(tide, tmp_path):
    tide.save(tmp_path / "tide.json")
    opened = load_tide(tmp_path / "tide.json")
    assert opened.to_dict() == tide.to_dict()
    assert opened.predict(times(3)).equals(tide.predict(times(3)))
    with pytest.raises(InputError, match="later Marigraph"):
        load(tmp_path, json.dumps(tide.to_dict() | {"version": 2}))


def test_a_fit_of_version_1_predicts_as_it_did(tmp_path):
    saved = """{"format": "marigraph-tide", "version": 1, "station": null, "datum": null, "latitude": 44.0,
    "convention": "foreman", "mean": 2.0, "bed": null, "analysis": null, "published_datums": {},
    "constituents": [{"name": "M2", "amplitude": 1.0, "phase": 40.0}]}"""
    assert (load(tmp_path, saved).predict(times(2)) - sea(times(2), {"M2": (1, 40)})).abs().max() < 1e-4


@pytest.mark.parametrize(
    ("text", "hints"),
    [
        ("Station 1\r\n\r\n" + TABLE.replace("\t", ";").replace(".", ",").lower(), {"unit": "m", "timezone": "UTC"}),
        (TABLE, {"encoding": "utf-16", "unit": "m", "timezone": "UTC"}),
        ("Name,Amplitude (cm),Phase\nM2,50,130.15896\nRHO1,10,60.68485\n", {"timezone": "Pacific/Honolulu"}),
        (
            '{"units": "feet", "HarmonicConstituents": [{"name": "M2", "amplitude": 1.64042, "phase_GMT": 60,'
            ' "phase_local": 130.2}, {"name": "RHO", "amplitude": 0.328084, "phase_GMT": 195.4}]}',
            {},
        ),
        ("lat,lon,con,amp,pha,amp_std,pha_std\n1,2,M2,50,60,0,0\n1,2,RHO1,10,-164.6,0,0\n", {}),
    ],
)
def test_published_constants_read_alike_in_each_form(tmp_path, text, hints):
    expected = load(tmp_path, TABLE, unit="m", timezone="UTC").predict(times(2))
    assert (load(tmp_path, text, **hints).predict(times(2)) - expected).abs().max() < 1e-5


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        (TABLE, "give `unit` and `timezone`"),
        ("name,amplitude (m),phase (GMT)\nM2,1,0\nM2,2,0\n", "M2 twice"),
        ("name,amplitude (m),phase (GMT)\nM2,,10\n", "amplitude of M2"),
        ("name,amplitude (m),phase (GMT)\nZZ9,1,10\n", "'ZZ9'"),
        ('{"harmonic_constituents": []}', "reference station"),
        ('{"harmonic_constituents": [{"name": "M2"', "not whole JSON"),
        ('{"a": ' + "[" * 100_000, "damaged"),
        ("time,level\n2021-01-01,1\n", "marigraph tides -o"),
        ("\0\x01\xff" * 99, "no columns"),
        ("", "no columns"),
    ],
    ids=lambda value: value[:20],
)
def test_unusable_constants_are_refused_by_name(tmp_path, text, cure):
    with pytest.raises(InputError, match=f"constants.*{cure}"):
        load(tmp_path, text)
