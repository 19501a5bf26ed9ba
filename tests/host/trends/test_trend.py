import numpy as np
import pytest

from marigraph.formats import read
from marigraph.trends import fit_trend
from marigraph.trends.arrays import decimal_years
from marigraph_core.errors import InputError
from trends_support import monthly_levels


def stepped_levels(datum=None):
    """Return 40 years that rise 3 mm a year, and step up by 40 cm on 10 June 1980."""
    levels = monthly_levels(40, noise_m=0.03)
    levels += 0.4 * (levels.index >= "1980-06-10")
    levels.attrs["datum"] = datum
    return levels


@pytest.mark.parametrize(("name", "rate", "ci95"), [("379", 1.37, 0.97), ("155", 1.54, 0.20), ("265", -0.14, 0.29)])
def test_the_ar1_figure_is_noaas(data, name, rate, ci95):
    trend = fit_trend(read(data / f"monthly/{name}.rlrdata"))
    assert trend.relative_ar1 == (pytest.approx(rate, abs=0.02), pytest.approx(ci95, rel=0.06))
    assert trend.relative.rate == pytest.approx(rate, abs=0.02)


@pytest.mark.parametrize("controlled_datum", [None, False])
@pytest.mark.parametrize(("name", "least_squares_rate"), [("447_churchill", -8.76), ("246_pensacola", 2.68)])
def test_a_sea_that_wanders_over_decades_gets_no_step(data, name, least_squares_rate, controlled_datum):
    trend = fit_trend(read(data / f"agencies/psmsl_{name}.rlrdata"), controlled_datum=controlled_datum)
    assert trend.steps.empty
    assert trend.relative.rate == pytest.approx(least_squares_rate, rel=0.02)


@pytest.mark.filterwarnings("error")
def test_the_earthquake_at_ayukawa_is_pointed_out(data):
    trend = fit_trend(read(data / "agencies/psmsl_131_ayukawa.rlrdata"))
    assert "changes quickly near 2013-01" in trend.notes[0]


def test_el_nino_is_kept_in_short_records(data):
    for station in (1160, 1804, 1839, 1861, 1925):
        levels = read(data / f"monthly/{station}.rlrdata")
        for start in range(0, len(levels) - 90, 40):
            trend = fit_trend(levels[start : start + 90], controlled_datum=False)
            assert len(trend.means) == levels["level"][start : start + 90].count()


def test_a_step_is_fitted_on_an_uncontrolled_datum():
    trend = fit_trend(stepped_levels())
    assert trend.steps.tolist() == pytest.approx([0.4], abs=0.03)
    assert abs(trend.relative.rate - 3) < trend.relative.ci95 < 2


def test_no_step_is_fitted_on_a_controlled_datum():
    assert fit_trend(stepped_levels("RLR")).steps.empty


def test_a_named_step_is_fitted_on_a_controlled_datum():
    trend = fit_trend(stepped_levels("RLR"), datum_steps=["1980-06-10"])
    assert trend.steps["1980-06-10"].item() == pytest.approx(0.4, abs=0.03)
    assert trend.means["1980-06":"1980-06"].empty


def test_the_rate_without_the_step_is_given_too():
    assert fit_trend(stepped_levels()).relative_without_steps == fit_trend(stepped_levels("RLR")).relative


@pytest.mark.parametrize("dates", [["1940-01-01"], ["2020-01-01"], ["1970-03-05", "1970-03-20"], ["03/04/1970"]])
def test_a_step_that_cannot_be_fitted_is_refused(dates):
    with pytest.raises(InputError, match="datum_steps"):
        fit_trend(stepped_levels(), datum_steps=dates)


def test_the_nodal_tide_does_not_tilt_the_rate():
    levels = monthly_levels(28, noise_m=0.001)
    levels += 0.015 * np.sin(2 * np.pi * (decimal_years(levels.index) - 1964) / 18.613)
    trend = fit_trend(levels)
    assert abs(trend.relative_ar1.rate - 3) > 0.1
    assert trend.relative.rate == pytest.approx(3, abs=0.05)
    assert trend.nodal_amplitude == pytest.approx(0.015, abs=0.002)


def test_seasons_that_are_missing_early_do_not_tilt_the_rate():
    levels = monthly_levels(20)
    trend = fit_trend(levels[(levels.index.year >= 1960) | (levels.index.month > 6)])
    assert trend.relative.rate == pytest.approx(3, abs=0.01)
    assert trend.seasonal_cycle[[3, 9]].tolist() == pytest.approx([0.08, -0.08], abs=0.001)


def test_the_projection_follows_the_line():
    assert fit_trend(monthly_levels(20)).project(2000).level == pytest.approx(0.003 * 50.5, abs=0.001)


def test_a_long_record_gives_its_acceleration():
    acceleration = fit_trend(monthly_levels(70, acceleration=0.1, noise_m=0.02)).acceleration
    assert abs(acceleration.rate - 0.1) < acceleration.ci95 < 0.03


def test_thirty_years_give_no_acceleration():
    assert fit_trend(monthly_levels(30, acceleration=0.1, noise_m=0.02)).acceleration is None


def test_ten_years_are_called_short():
    assert "not the long term" in fit_trend(monthly_levels(10, noise_m=0.02)).notes[0]


@pytest.mark.parametrize(
    ("levels", "words"),
    [
        (monthly_levels(4), "too short"),
        (monthly_levels(10) * 0, "no trend"),
        (monthly_levels(10).rename("level_filtered"), "lacks real water"),
    ],
    ids=["four years", "constant", "filtered"],
)
def test_levels_without_a_true_trend_are_refused(levels, words):
    with pytest.raises(InputError, match=words):
        fit_trend(levels)
