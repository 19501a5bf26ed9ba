"""The public Python calls and the reader of each agency's format, beside the fastest peer that does the same job.

The wetlands' calls are timed by landsat.py, and the papers' networks by papers.py.
"""

import logging
import tempfile
import warnings
from contextlib import chdir
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pysdkit
import utide
import xarray
from ioos_qc import qartod
from scipy.signal import find_peaks
from sklearn.decomposition import FastICA
from statsmodels.tsa import stattools
from statsmodels.tsa.arima.model import ARIMA

import made_up_files
import marigraph
from long_term import pyextremes_from_levels
from made_up_files import AGENCY_TABLES, AGENCY_TEXTS, END, LATITUDE, WEATHERLINK, sea
from marigraph import forecast, study, tides, trends
from marigraph.corrections import Correction, apply_corrections
from timing import Survey, time_call


class Inputs:
    """One size of record. What is worked out from it is made on first use, which the first, untimed call does."""

    def __init__(self, rows, step):
        self.table = sea(rows, step)
        self.neighbour = sea(rows, step, late_h=3)
        self.level = self.table["level"]
        self.values = self.level.to_numpy()
        self.times = self.level.index.tz_localize(None)
        self._files = {}

    def file(self, name, write=lambda path, table: marigraph.write(table, path)):
        if name not in self._files:
            self._files[name] = Path(f"{len(self.table)} {name}")
            write(self._files[name], self.table)
        return self._files[name]

    def solve_with_utide(self):
        return utide.solve(self.times, self.values, lat=LATITUDE, conf_int="none", verbose=False)

    utide_fit = cached_property(solve_with_utide)
    tide = cached_property(lambda self: marigraph.fit_tide(self.table))
    trend = cached_property(lambda self: marigraph.fit_trend(self.table))
    history = cached_property(lambda self: forecast.hourly_history(self.table))
    model = cached_property(lambda self: new_forecaster().fit(self.history))
    outlook = cached_property(lambda self: self.model.predict(self.history))
    hindcasts = cached_property(lambda self: marigraph.backtest(new_forecaster(), self.history))
    review = cached_property(lambda self: marigraph.review_record(self.table))
    gappy = cached_property(lambda self: self.table.mask(pd.Series(self.values > 1.2, self.table.index), axis=0))


def new_forecaster():
    return marigraph.forecaster("default", LATITUDE)


def read_agency(name, data):
    """The options are those that some formats need, because their files do not state them."""
    if name in AGENCY_TABLES:
        return marigraph.read(data.file(name, AGENCY_TABLES[name].write))
    path = data.file(name, lambda path, table: path.write_text(AGENCY_TEXTS[name](table)))
    return marigraph.read(path, **{"unit": "m", "timezone": "UTC"} if name == "NOAA JSON" else {})


def read_table_with_pandas(name, data):
    return AGENCY_TABLES[name].read_with_pandas(data.file(name))


# Each job has its call, and may have a peer's name and call. A call takes the `Inputs`.
ON_MINUTES = {
    "read": (
        lambda data: marigraph.read(data.file("in.csv")),
        "pandas with pyarrow",
        lambda data: pd.read_csv(data.file("in.csv"), engine="pyarrow", index_col="time"),
    ),
    "read NetCDF": (
        lambda data: marigraph.read(data.file("in.nc")),
        "xarray",
        lambda data: xarray.load_dataset(data.file("in.nc")).to_dataframe(),
    ),
    "read_weather, WeatherLink": (
        lambda data: marigraph.read_weather(
            data.file("weather.txt", WEATHERLINK.write), timezone="UTC", date_order="dmy", units="C,m/s,hPa"
        ),
        "pandas",
        lambda data: WEATHERLINK.read_with_pandas(data.file("weather.txt")),
    ),
    "write": (lambda data: marigraph.write(data.table, "out.csv"), "pandas", lambda data: data.table.to_csv("out.csv")),
    "write NetCDF": (
        lambda data: marigraph.write(data.table, "out.nc"),
        "xarray",
        lambda data: data.table.tz_localize(None).to_xarray().to_netcdf("peer.nc"),
    ),
    "clean": (
        lambda data: marigraph.clean(data.table),
        "ioos_qc, spikes and flat lines only",
        lambda data: (
            qartod.spike_test(data.values, 0.1, 0.3),
            qartod.flat_line_test(data.values, data.times, 600, 3600),
        ),
    ),
    "hourly_means": (
        lambda data: marigraph.hourly_means(data.table),
        "pandas, no rule for gaps",
        lambda data: data.table.resample("h", offset="30min").mean(),
    ),
    "hourly_history": (lambda data: forecast.hourly_history(data.table),),
    "apply_corrections": (lambda data: apply_corrections(data.table, [Correction("shift", add=0.1)]),),
}
AGENCY_READERS = {
    **{
        f"read {name}": (partial(read_agency, name), "pandas", partial(read_table_with_pandas, name))
        for name in AGENCY_TABLES
    },
    **{f"read {name}": (partial(read_agency, name),) for name in AGENCY_TEXTS},
}
ON_YEARS = {
    "daily_means": (lambda data: marigraph.daily_means(data.table),),
    "monthly_means": (lambda data: marigraph.monthly_means(data.table),),
    "without_steps": (lambda data: marigraph.without_steps(data.table),),
    "clean_as_published": (
        lambda data: marigraph.clean_as_published(data.table),
        "scikit-learn, FastICA only",
        lambda data: FastICA(random_state=0).fit_transform(data.table),
    ),
    "fit_tide": (lambda data: marigraph.fit_tide(data.table), "UTide", Inputs.solve_with_utide),
    "load_tide": (lambda data: marigraph.load_tide(data.file("tide.json", lambda path, _: data.tide.save(path))),),
    "Tide.predict": (
        lambda data: data.tide.predict(data.times),
        "UTide",
        lambda data: utide.reconstruct(data.times, data.utide_fit, verbose=False, min_SNR=0, min_PE=0),
    ),
    "Tide.high_and_low_waters": (lambda data: data.tide.high_and_low_waters(data.times[0], END),),
    "Tide.datums": (lambda data: data.tide.datums((data.times[0].year, data.times[-1].year)),),
    "high_and_low_waters": (
        lambda data: tides.high_and_low_waters(data.level),
        "SciPy, to the hour only",
        lambda data: (
            find_peaks(data.values, prominence=0.05, wlen=50),
            find_peaks(-data.values, prominence=0.05, wlen=50),
        ),
    ),
    "observed_datums": (lambda data: marigraph.observed_datums(data.table, data.tide),),
    "surge": (lambda data: tides.surge(data.table, data.tide),),
    "skew_surges": (lambda data: tides.skew_surges(data.table, data.tide),),
    "review_record": (lambda data: marigraph.review_record(data.table),),
    "review_record with a neighbour": (lambda data: marigraph.review_record(data.table, neighbours=[data.neighbour]),),
    "Review.write_report": (lambda data: data.review.write_report("review.html"),),
    "Forecaster.fit": (lambda data: new_forecaster().fit(data.history),),
    "Forecaster.predict": (lambda data: data.model.predict(data.history).table,),
    "Forecaster.update": (lambda data: data.model.update(data.history),),
    "forecast.load": (lambda data: forecast.load(data.file("model.npz", lambda path, _: data.model.save(path))),),
    "Forecast.to_dict": (lambda data: data.outlook.to_dict(),),
    "fit_neighbour_tide": (lambda data: forecast.fit_neighbour_tide(data.history, LATITUDE),),
    "backtest": (lambda data: marigraph.backtest(new_forecaster(), data.history),),
    "skill": (lambda data: forecast.skill(data.hindcasts),),
    "acf": (lambda data: study.acf(data.values), "statsmodels", lambda data: stattools.acf(data.values, nlags=40)),
    "pacf": (lambda data: study.pacf(data.values), "statsmodels", lambda data: stattools.pacf(data.values, 40, "ldb")),
    "adf": (lambda data: study.adf(data.values), "statsmodels", lambda data: stattools.adfuller(data.values)),
    "choose_lags": (lambda data: study.choose_lags(data.values),),
    "correlation_matrix": (lambda data: study.correlation_matrix(data.table, [1, 2, 3]),),
    "diebold_mariano": (lambda data: study.diebold_mariano(data.values, data.values * 0.9, data.neighbour["level"]),),
    "fill_gaps": (lambda data: study.fill_gaps(data.gappy), "pandas", lambda data: data.gappy.interpolate(limit=72)),
    "vmd": (
        lambda data: study.vmd(data.values),
        "PySDKit",
        lambda data: pysdkit.VMD(2000, 5, 0, store_history=False)(data.values),
    ),
    "svmd": (lambda data: study.svmd(data.values), "PySDKit", lambda data: pysdkit.SVMD()(data.values)),
    "mvmd": (lambda data: study.mvmd(data.table),),
    "boruta": (lambda data: study.boruta(np.column_stack([data.table, data.neighbour])[:-1], data.values[1:]),),
}
ON_DECADES = {
    "fit_trend": (
        lambda data: marigraph.fit_trend(data.table),
        "statsmodels",
        lambda data: ARIMA(data.level.resample("MS").mean(), order=(1, 0, 1), trend="ct").fit(),
    ),
    "return_levels": (
        lambda data: trends.return_levels(data.table, data.trend, 2040),
        "pyextremes",
        lambda data: pyextremes_from_levels(data.level, data.level.quantile(0.998)),
    ),
    "flood_days": (lambda data: trends.flood_days(data.table, data.trend, 2040, 1.5),),
    "land_motion": (
        lambda data: marigraph.land_motion(
            data.file("in.tenv", lambda path, table: made_up_files.write_gnss(path, len(table) // 24))
        ),
    ),
}


def time_after_first_use(call, data):
    call(data)
    return time_call(partial(call, data))


def time_group(survey, jobs, sizes, unit, rows_per_unit, step, peers_at=-1):
    names = survey.chosen(jobs)
    if not names:
        return
    sizes = sizes[: survey.size_count]
    inputs = [Inputs(size * rows_per_unit, step) for size in sizes]
    survey.heading(sizes, unit, peers_at)
    for name in names:
        call, peer_name, peer = (*jobs[name], None, None)[:3]
        costs = [time_after_first_use(call, data) for data in inputs]
        survey.row(name, costs, peer_name, peer and time_after_first_use(peer, inputs[peers_at]))


if __name__ == "__main__":
    survey = Survey(__doc__)
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")  # The peers have many.
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        time_group(survey, ON_MINUTES, (1440, 100_000, 1_000_000), "minutes", 1, "min")
        time_group(survey, AGENCY_READERS, (90, 730, 7300), "days of hours", 24, "h")
        # Several of these peers need gigabytes for twenty years.
        time_group(survey, ON_YEARS, (90, 730, 7300), "days of hours", 24, "h", peers_at=1)
        time_group(survey, ON_DECADES, (6, 10, 100), "hourly years", 8766, "h")
    survey.finish()
