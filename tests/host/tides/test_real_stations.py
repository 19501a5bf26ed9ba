import pandas as pd
import pytest
import utide

from marigraph.formats import read
from marigraph.tides import fit_tide, load_tide, observed_datums

SITES = {"funafuti": -8.5, "honiara": -9.43, "port_kembla": -34.47}
MAIN = ["M2", "S2", "N2", "K2", "K1", "O1", "P1", "Q1"]


@pytest.fixture(scope="module", params=SITES)
def site(request, data):
    levels = read(sorted((data / "hourly" / request.param).iterdir()))["level"].dropna()
    return levels, SITES[request.param], next((data / "harmonics").glob(f"{request.param}*"))


def test_the_main_constituents_are_utides(site):
    levels, latitude, _ = site
    levels = levels["2012":"2014"]
    theirs = utide.solve(
        levels.index.tz_localize(None), levels.to_numpy(), lat=latitude, conf_int="none", verbose=False
    )
    names = theirs.name
    theirs = pd.DataFrame({"amplitude": theirs.A, "phase": theirs.g}, theirs.name).loc[MAIN]
    ours = fit_tide(levels, latitude, constituents=names).constituents.loc[MAIN]
    assert (ours.amplitude - theirs.amplitude).abs().max() < 0.0005
    assert ((ours.phase - theirs.phase + 180) % 360 - 180).abs().max() < 0.1


def test_the_tide_is_ticons(site):
    levels, latitude, constants = site
    ours, theirs = fit_tide(levels, latitude), load_tide(constants)
    assert max(abs(ours.constants[name] - theirs.constants[name]) for name in MAIN) < 0.005
    assert (ours.predict(levels.index) - theirs.predict(levels.index)).std() < 0.012


def test_one_years_intervals_hold_the_long_term_constants(site):
    levels, latitude, _ = site
    truth, held = fit_tide(levels, latitude).constituents.loc[MAIN], []
    for year in range(2002, 2020):
        found = fit_tide(levels.loc[str(year)], latitude).constituents.loc[MAIN]
        held.append((found.amplitude - truth.amplitude).abs() <= found.amplitude_ci)
        held.append(((found.phase - truth.phase + 180) % 360 - 180).abs() <= found.phase_ci)
    assert 0.88 < pd.concat(held).mean() < 0.99


def test_honolulus_constants_give_noaas_tide(data):
    folder = data / "harmonics/noaa_honolulu"
    theirs = pd.read_csv(folder / "predictions.csv", index_col=0, parse_dates=True).iloc[:, 0]
    station, table = load_tide(folder / "1612340.json"), load_tide(folder / "harmonics.tsv", unit="m", timezone="UTC")
    for tide in (station, table):
        errors = tide.above("MLLW").predict(theirs.index).to_numpy() - theirs.to_numpy()
        assert (errors**2).mean() ** 0.5 < 0.003
    published = station.above("MSL").datums()
    assert table.datums() == pytest.approx({name: published[name] for name in table.datums()}, abs=0.005)


def test_double_low_waters_give_rijkswaterstaats_mean_high_water(data):
    levels = read(data / "agencies/cmems_HoekVanHollandTG.nc")
    tide = fit_tide(levels)
    assert tide.datums()["MHW"] == pytest.approx(1.139, abs=0.05)
    assert observed_datums(levels, tide).datums["MHW"] == pytest.approx(1.139, abs=0.02)
