import numpy as np
import pandas as pd
import pytest

from marigraph.means import hourly_means
from marigraph.tides import Waves, fit_tide, high_and_low_waters, observations
from marigraph_core.errors import InputError
from tides_support import CONSTANTS, LATITUDE, MEAN, miss, sea, times, utide_basis, weather

SCATTERED = pd.to_datetime(np.random.default_rng(1).uniform(-2e9, 3e9, 200).round(3), unit="s", utc=True)


@pytest.mark.parametrize("latitude", [-60, -2, 44])
def test_every_wave_is_utides(latitude):
    waves = Waves(latitude)
    errors = np.abs(waves.basis(SCATTERED) - utide_basis(SCATTERED, waves.names, latitude)).max(axis=0)
    assert errors.max() < 2e-3
    assert errors[waves.names.index("M2")] < 5e-5


def test_a_value_does_not_depend_on_the_other_times_asked_for():
    waves, tide = Waves(LATITUDE), fit_tide(sea(times(40)), LATITUDE)
    mixed = SCATTERED.append(times(1))
    for row in (0, 77, len(mixed) - 1):
        assert np.abs(waves.basis(mixed)[row] - waves.basis(mixed[[row]])[0]).max() < 1e-10
        assert tide.predict(mixed).iloc[row] == pytest.approx(tide.predict(mixed[[row]]).iloc[0], abs=1e-10)


@pytest.mark.parametrize("days", [5, 30, 400])
def test_a_known_wave_at_datetime64_times_gives_its_constants(days):
    levels = sea(times(days), {"M2": (1.5, 123.0)})
    levels.index = levels.index.tz_localize(None).to_numpy("datetime64[s]")
    m2 = fit_tide(levels, LATITUDE).constituents.loc["M2"]
    assert (m2.amplitude, m2.phase) == (pytest.approx(1.5, abs=1e-4), pytest.approx(123, abs=0.01))


def test_latitude_zero_gives_a_finite_fit():
    tide = fit_tide(sea(times(40)), 0.0)
    assert np.isfinite(tide.constituents.to_numpy(float)).all()
    assert miss(tide, "M2") < 0.005


@pytest.mark.parametrize(
    ("levels", "cure"),
    [
        (pd.Series(np.sin(np.arange(999.0)), np.arange(999) / 24), "no epoch"),
        (pd.Series(0.0, times(30)), "no tide"),
        (pd.Series(np.nan, times(30)), "too few"),
        (pd.Series([], times(1)[:0], float), "too few"),
        (sea(times(0.5, "1min")), "at least a day"),
        (sea(times(300, "24h")), "cannot tell S2 from the mean level.*every 3 hours"),
        (sea(times(300, "6h")), "ill-conditioned"),
        (sea(times(30)).to_frame("height"), "`level` column"),
    ],
)
def test_a_record_that_gives_no_tide_is_refused_with_the_cure(levels, cure):
    with pytest.raises(InputError, match=cure):
        fit_tide(levels, LATITUDE)


@pytest.mark.parametrize(
    ("names", "cure"), [(["M2", "K1", "P1"], "P1 from K1.*leave P1 out"), ([], "No constituents"), (["X9"], "'X9'")]
)
def test_named_constituents_that_cannot_be_fitted_are_refused(names, cure):
    with pytest.raises(InputError, match=cure):
        fit_tide(sea(times(5)), LATITUDE, constituents=names)


def test_unsorted_irregular_times_in_another_zone_give_the_same_constants():
    seconds = np.random.default_rng(2).uniform(0, 200 * 86400, 20_000).round(3)
    index = pd.Timestamp("2021-01-01", tz="UTC") + pd.to_timedelta(seconds[abs(seconds - 8e6) > 1e6], unit="s")
    tide = fit_tide(sea(index).tz_convert("Asia/Kolkata"), LATITUDE)
    assert max(miss(tide, name) for name in CONSTANTS) < 1e-4


def test_bad_rows_do_not_move_the_fit():
    clean = sea(times(90)) + weather(90 * 24, 3)
    table = clean.to_frame().assign(flag=1)
    table.iloc[::17, 0] += 3
    table.iloc[500:540, 0] = -999
    table.iloc[900:1000] = 2.5, 4
    tide = fit_tide(table, LATITUDE, infer=False)
    assert max(miss(tide, name) for name in CONSTANTS) < 0.01
    assert tide.mean == pytest.approx(clean.mean() - (sea(times(90)).mean() - MEAN), abs=0.01)
    assert tide.analysis.outliers == ((table.level - clean).abs() > 2.9)[table.flag == 1].sum()
    assert tide.bed is None
    assert miss(fit_tide(table, LATITUDE, robust=False), "M2") > 0.05


def test_a_trend_stays_out_of_predictions():
    index = times(3 * 365, "3h")
    tide = fit_tide(sea(index) + np.linspace(-0.15, 0.15, len(index)), LATITUDE)
    later = times(30, start="2060-01-01")
    assert (tide.predict(later) - sea(later)).abs().max() < 0.001


def test_the_record_chooses_the_constituents():
    constants = CONSTANTS | {"2N2": (0.03, 10.0), "SK3": (0.004, 90.0)}
    levels = sea(times(365), constants)
    quiet, noisy = (fit_tide(levels + np.random.default_rng(4).normal(0, size, 8760), LATITUDE) for size in (0.02, 1))
    assert set(constants) <= set(quiet.constituents.index)
    assert len(quiet.constituents) < 25
    assert "SK3" not in noisy.constituents.index
    assert "2N2" not in fit_tide(levels[: 30 * 24], LATITUDE, infer=False).constituents.index


def test_shallow_water_brings_in_compound_tides_beyond_the_standard_set():
    constants = CONSTANTS | {"3MS4": (0.04, 10.0), "3MS8": (0.02, 250.0), "M10": (0.015, 100.0)}
    tide = fit_tide(sea(times(365), constants) + weather(8760, 5), LATITUDE)
    assert max(miss(tide, name, constants) for name in ("3MS4", "3MS8", "M10")) < 0.003


def test_a_month_infers_the_neighbours_that_it_cannot_separate():
    constants = CONSTANTS | {"P1": (0.08, 198.0), "K2": (0.1, 73.0), "NU2": (0.04, 22.0), "T2": (0.02, 75.0)}
    month, later = sea(times(30), constants) + weather(720, 6, 0.03), times(30, start="2021-06-01")
    inferred, plain = fit_tide(month, LATITUDE), fit_tide(month, LATITUDE, infer=False)
    assert inferred.constituents.inferred[["P1", "K2"]].all()
    errors = [(tide.predict(later) - sea(later, constants)).std() for tide in (inferred, plain)]
    assert errors[0] < 0.03 < 0.1 < errors[1]


def test_a_quiet_record_overrules_an_inference_that_is_wrong():
    tide = fit_tide(sea(times(90)) + weather(90 * 24, 11), LATITUDE)
    assert tide.constituents.inferred["K2"]
    assert tide.constituents.amplitude["K2"] < 0.03  # the equilibrium tide would give it 0.095


def test_a_nearby_station_lends_its_ratios_to_a_few_days():
    nearby = fit_tide(sea(times(365)), LATITUDE, constituents=[*CONSTANTS])
    days = sea(times(4)) + weather(96, 7, 0.01)
    assert miss(fit_tide(days, LATITUDE, infer=nearby), "S2") < 0.02 < miss(fit_tide(days, LATITUDE), "S2")


@pytest.mark.parametrize(("days", "kept"), [(30, 1), (200, 0.7)])
def test_intervals_hold_the_truth_nineteen_times_in_twenty(days, kept):
    """In weather so loud that the allowance for an unsteady tide, which this one is not, hardly counts."""
    levels, truth = sea(times(days)), pd.DataFrame(CONSTANTS, ["amplitude", "phase"]).T
    held = []
    for seed in range(80):
        present = np.random.default_rng([seed, 1]).random(days * 2).repeat(12) < kept
        noisy = levels + 10 * weather(len(levels), seed)
        found = fit_tide(noisy[present], LATITUDE, constituents=CONSTANTS).constituents.loc[truth.index]
        held += [(found[part] - truth[part]).abs() <= found[f"{part}_ci"] for part in truth]
    assert 0.925 < np.mean(held) < 0.975


@pytest.mark.parametrize("told_by", ["reason", "bed", "flat low waters"])
def test_a_harbour_that_dries_for_a_third_of_the_time_gives_the_open_seas_tide(told_by):
    index, bed = times(60, "10min"), 1.6
    levels = sea(index) + weather(len(index), 8, 0.03, 144)
    dry = levels < bed
    record = pd.DataFrame({"level": levels.mask(dry), "reason": np.where(dry, "dry", None)})
    if told_by != "reason":
        record = levels.mask(dry, bed + np.random.default_rng(9).normal(0, 0.004, len(index)))
    tide = fit_tide(record, LATITUDE, infer=False, bed_level=bed if told_by == "bed" else None)
    assert tide.bed == pytest.approx(bed, abs=0.01)
    assert tide.mean == pytest.approx(MEAN, abs=0.015)
    assert max(miss(tide, name) for name in CONSTANTS) < 0.02
    assert tide.modelled(tide.datums()) == ["MSL", "MTL", "MLW", "MLLW", "LAT"]
    assert tide.high_and_low_waters("2021-03-01", "2021-03-03").dry.tolist().count(True) == 4


def test_crests_off_the_top_of_the_scale_are_bounds():
    levels = sea(times(60)) + weather(60 * 24, 10, 0.03)
    table = pd.DataFrame({"level": levels.clip(upper=2.7), "reason": np.where(levels > 2.7, "at_least", None)})
    assert miss(fit_tide(table, LATITUDE), "M2") < 0.01


def test_readings_by_daylight_alone_are_refused():
    levels = sea(times(365))
    with pytest.raises(InputError, match="same 15 hours"):
        fit_tide(levels[levels.index.hour.isin(range(8, 18))], LATITUDE)


def test_weeks_of_a_frozen_gauge_are_left_out():
    levels = sea(times(120))
    stuck = levels.mask(levels.index < levels.index[1000], levels.mean())
    assert fit_tide(stuck, LATITUDE).constituents.amplitude["M2"] == pytest.approx(
        fit_tide(levels, LATITUDE).constituents.amplitude["M2"], abs=0.002
    )


@pytest.mark.parametrize("kinds", [["high", "low"], ["high"]])
@pytest.mark.parametrize("constituents", [None, ["M2", "S2"]])
def test_turning_points_alone_are_refused(kinds, constituents):
    waters = high_and_low_waters(sea(times(200)))
    with pytest.raises(InputError, match="high or low waters alone"):
        fit_tide(waters.level[waters.kind.isin(kinds)], LATITUDE, constituents=constituents)


def test_the_turning_points_of_a_diurnal_tide_are_refused():
    waters = high_and_low_waters(sea(times(200), {"K1": (0.5, 10.0), "O1": (0.3, 80.0)}))
    with pytest.raises(InputError, match="high or low waters alone"):
        fit_tide(waters.level, LATITUDE)


def test_sparse_readings_at_random_times_are_accepted():
    levels = sea(times(365)).sample(frac=0.15, random_state=0)
    assert miss(fit_tide(levels, LATITUDE), "M2") < 0.001


@pytest.mark.parametrize(("keep_tide", "averaged_over"), [(True, None), (False, "1h")])
def test_hourly_means_give_the_tides_full_height(keep_tide, averaged_over):
    means = hourly_means(sea(times(40, "3min")), keep_tide=keep_tide)
    tide = fit_tide(means, LATITUDE, constituents=CONSTANTS, averaged_over=averaged_over)
    assert max(miss(tide, name) for name in CONSTANTS) < 0.001


@pytest.mark.parametrize("length", ["1 day", "60", "soon"])
def test_an_impossible_length_of_means_is_refused(length):
    with pytest.raises(InputError, match="give 1s to 1h"):
        fit_tide(sea(times(5)), LATITUDE, averaged_over=length)


@pytest.fixture(scope="module")
def a_year():
    return sea(times(365, start="2021-01-01")) + weather(8760, 12)


def test_summer_time_labelled_utc_is_pointed_out_with_an_interval_that_holds_the_truth(a_year):
    clock = a_year.index.tz_convert("Europe/London").tz_localize(None)
    tide = fit_tide(a_year.set_axis(clock), LATITUDE)
    m2 = tide.constituents.loc["M2"]
    assert "1 hour near 2021-03-2" in tide.notes[0]
    assert "marigraph review" in tide.notes[0]
    assert 10 < m2.phase - CONSTANTS["M2"][1] < m2.phase_ci < 25


def test_a_sound_clock_gets_no_note(a_year):
    assert fit_tide(a_year, LATITUDE).notes == ()


def test_a_dense_record_is_thinned_without_losing_its_sparse_years(monkeypatch):
    monkeypatch.setattr(observations, "MOST_READINGS", 3000)
    index = times(60).append(times(10, "1min", start="2021-04-30"))
    tide = fit_tide(sea(index), LATITUDE, constituents=CONSTANTS)
    assert tide.analysis.readings == 60 * 24 + 10 * 144
    assert miss(tide, "M2") < 1e-4
