import json

import numpy as np
import pandas as pd
import pytest

from marigraph.tides import fit_tide, high_and_low_waters, load_tide, observed_datums, skew_surges, surge
from marigraph_core.errors import InputError
from tides_support import CONSTANTS, LATITUDE, MEAN, sea, times, weather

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


@pytest.mark.parametrize("source", ["function", "hourly levels"])
def test_turning_points_are_right_to_the_minute(tide, source):
    fine = sea(times(5, "10s"))
    turns = fine[(np.sign(fine.diff()) * np.sign(fine.diff(-1))) > 0]
    waters = high_and_low_waters(tide.predict if source == "function" else sea(times(5)), "2021-03-01", "2021-03-06")
    assert np.abs(waters.index - turns.index).max() <= pd.Timedelta("65s")
    assert waters.level.to_numpy() == pytest.approx(turns.to_numpy(), abs=1e-3)
    assert ((waters.kind == "high") == (waters.level > MEAN)).all()


def test_a_stand_of_the_tide_is_one_high_water():
    waters = high_and_low_waters(pd.Series([0, 0.5, 1.0, 0.99, 1.01, 0.5, 0], times(1)[:7]))
    assert (waters.kind.tolist(), waters.index.round("h").hour.tolist()) == (["high"], [4])


def test_a_gap_is_no_high_water():
    assert high_and_low_waters(pd.Series([0, 0.5, np.nan, np.nan, np.nan, 0.6, 0, -1], times(1)[:8])).empty


@pytest.mark.parametrize("m4_phase", [70.0, 80.0, 250.0, 265.0], ids=["lows", "equal lows", "highs", "other highs"])
def test_a_double_water_gives_one_of_each_kind_for_every_tide(m4_phase):
    levels = sea(times(30, "10min"), {"M2": (0.8, 40.0), "S2": (0.2, 60.0), "M4": (0.35, m4_phase)})
    waters = high_and_low_waters(levels, "2021-03-03", "2021-03-29")
    tidal_extremes = levels.rolling("12h", center=True).agg(["max", "min"]).reindex(waters.index, method="nearest")
    assert (np.diff(np.sign(levels.diff().dropna())) < 0).sum() > 90  # Most tides have a second crest.
    assert waters.kind.value_counts().tolist() == pytest.approx([26 * 24 / 12.42] * 2, abs=1)
    expected = tidal_extremes["max"].where(waters.kind == "high", tidal_extremes["min"])
    assert waters.level.to_numpy() == pytest.approx(expected.to_numpy(), abs=0.005)


def test_the_small_high_water_of_a_mixed_tide_is_kept():
    levels = sea(times(10, "10min"), {"S2": (0.3, 0.0), "S1": (0.5, 270.0)})
    assert len(high_and_low_waters(levels)) == np.count_nonzero(np.diff(np.sign(levels.diff().dropna()))) > 35


@pytest.mark.parametrize("step", ["1h", "2min"])
def test_observed_datums_are_those_of_the_true_curve(tide, step):
    index = times(60, step)
    noise = np.random.default_rng(1).normal(0, 0.03 if step == "2min" else 0, len(index))
    found = observed_datums(sea(index) + 0.1 + noise, tide)
    truth = (high_and_low_waters(sea(times(60, "10min"))).groupby("kind")["level"].mean() + 0.1).to_dict()
    assert (found.datums["MHW"], found.datums["MLW"]) == pytest.approx((truth["high"], truth["low"]), abs=0.01)
    assert found.datums["MSL"] == pytest.approx(MEAN + 0.1, abs=0.005)


def test_observed_datums_use_only_their_epoch(tide):
    index = times(120, start="2021-11-01")
    levels = sea(index) + weather(len(index), 3, 0.01) + 0.3 * (index.year == 2022)
    found = observed_datums(levels, tide, "2022")
    assert found.datums["MSL"] == pytest.approx(MEAN + 0.3, abs=0.01)
    assert found.coverage == pytest.approx(59 / 365, abs=0.01)


def test_an_epoch_with_no_levels_has_no_observed_datums(tide):
    assert observed_datums(sea(times(10)), tide, (1983, 2001)) is None


def test_a_harbour_that_dries_has_no_observed_low_waters():
    levels = sea(times(60, "10min")).clip(lower=1.6)
    tide = fit_tide(levels, LATITUDE, bed_level=1.6)
    assert list(observed_datums(levels, tide).datums) == ["MHHW", "MHW"]


def test_predicted_datums_follow_the_moons_node_through_the_epochs(tmp_path):
    tide = load(tmp_path, "name,amplitude (m),phase_GMT\nM2,1,0\n")
    assert (tide.datums("2006")["MHW"], tide.datums("2015")["MHW"]) == pytest.approx((0.963, 1.037), abs=0.002)


@pytest.mark.parametrize("epoch", ["2020-2001", "1500", "1900-2100", "last year"])
def test_an_impossible_epoch_is_refused(tide, epoch):
    with pytest.raises(InputError, match="such as 2002-2020"):
        tide.datums(epoch)


def test_the_datums_of_a_solar_tide_follow_from_its_shape(tmp_path):
    rows = "name,amplitude (m),phase_GMT\nS2,1,0\nS1,0.2,180\n"
    datums = load(tmp_path, rows).datums()
    highs = {"HAT": 1.2, "MHHW": 1.2, "MHW": 1.0, "MSL": 0}
    assert datums == pytest.approx(highs | {"MTL": -0.0025} | dict.fromkeys(["MLW", "MLLW", "LAT"], -1.005), abs=1e-3)


def test_skew_surge_ignores_a_tide_that_is_only_early(tide):
    index = times(10)
    early = pd.Series(sea(index + pd.Timedelta("20min")).to_numpy() + 0.3, index)
    early["2021-03-05"] = np.nan
    skews = skew_surges(early, tide)
    assert surge(early, tide).surge.max() > 0.45
    assert skews.skew_surge.to_numpy() == pytest.approx(0.3, abs=0.006)
    assert 15 <= len(skews) <= 17
    assert not (skews.index.day == 5).any()
    assert skew_surges(early * np.nan, tide).empty


def test_a_saved_fit_opens_whole(tide, tmp_path):
    tide.save(tmp_path / "tide.json")
    opened = load_tide(tmp_path / "tide.json")
    assert opened.to_dict() == tide.to_dict()
    assert opened.predict(times(3)).equals(tide.predict(times(3)))


def test_a_fit_of_a_later_version_is_refused(tide, tmp_path):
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
