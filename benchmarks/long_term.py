"""Trends, floods and land motion: speed beside peers, real stations, and with --full the intervals' coverage."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from pyextremes import EVA
from scipy.stats import genpareto
from statsmodels.tsa.arima.model import ARIMA

from marigraph.formats import read
from marigraph.trends import fit_extremes, fit_trend, land_motion
from marigraph.trends.arrays import decimal_years
from marigraph.trends.midas import midas
from marigraph.trends.model import RATE_COLUMN, MeanLevelModel
from marigraph.trends.tails import fit_tail
from timing import row, time_call
from trends_support import ar1_noise, monthly_levels, power_law_noise, sea_levels

# Each station's PSMSL number, the paper's first and last year, and the paper's rate of land motion in mm a year.
PAPERS = {
    "Port Kembla": (831, "1995", "2021", -1.22),
    "Milner Bay": (1160, "1995", "2021", 0.195),
    "Betio": (1804, "2001", "2021", -3.4),
    "Funafuti": (1839, "2001", "2021", -1.5),
    "Honiara": (1861, "1994", "2022", None),
    "Pohnpei": (1925, "2001", "2022", None),
}
NOAA_STATIONS = {"Constantza": 379, "Honolulu": 155, "Astoria": 265}
HOURLY_STATIONS = ("funafuti", "honiara", "port_kembla")
RUNS = 400
NOISE_M = 0.03

random = np.random.default_rng(0)
NOISES = {
    "White": lambda count: random.normal(size=count),
    "AR(1), 0.6": lambda count: ar1_noise(random, count, 0.6),
    "AR(1), 0.9": lambda count: ar1_noise(random, count, 0.9),
    "Power law, 0.5": lambda count: power_law_noise(random, count, 0.5),
    "Flicker": lambda count: power_law_noise(random, count, 1),
    "Flicker and white": lambda count: power_law_noise(random, count, 1) + random.normal(size=count),
}


def pyextremes_model(levels, extremes):
    """Fit pyextremes, with its defaults, to our peaks."""
    model = EVA(levels.dropna().tz_localize(None))
    peaks = extremes.peaks["level_now"].tz_localize(None).rename(levels.name)
    if extremes.threshold is None:
        model.set_extremes(peaks, "BM", block_size="365.2425D")
    else:
        model.set_extremes(peaks, "POT", threshold=extremes.threshold)
    model.fit_model()
    return model


def pyextremes_from_levels(levels, threshold):
    """Do with pyextremes the job of `fit_extremes`, with its default number of resamples for the interval."""
    model = EVA(levels.tz_localize(None))
    model.get_extremes("POT", threshold=threshold, r="72h")
    model.fit_model()
    model.get_summary([1, 2, 10, 50], alpha=0.95)


def speed():
    for years in (30, 300):
        levels = monthly_levels(years, noise_m=NOISE_M)
        design = MeanLevelModel(levels, is_annual=False).design
        peer = ARIMA(levels.to_numpy(), design[:, 1:], (1, 0, 1))
        row(f"`fit_trend`, {years} years", time_call(lambda: fit_trend(levels)), "ARIMA", time_call(peer.fit))
    for years in (10, 100):
        days = 1920 + np.arange(365 * years) / 365.25
        positions = random.normal(size=(len(days), 3))
        row(f"MIDAS, {years} years", time_call(lambda: midas(days, positions)))
        levels = sea_levels(years)
        trend = fit_trend(levels)
        row(f"`fit_trend`, {years} hourly years", time_call(lambda: fit_trend(levels)))
        ours = time_call(lambda: fit_extremes(levels, trend).return_levels(2040))
        threshold = fit_extremes(levels, trend).peaks["level"].min()
        theirs = time_call(lambda: pyextremes_from_levels(levels, threshold))
        row(f"Return levels, {years} hourly years", ours, "pyextremes", theirs)


def coverage():
    """Print how often the default interval, and NOAA's, hold the true rate; then the same for return levels."""
    for name, noise in NOISES.items():
        cells = []
        for years in (10, 30, 60):
            line = monthly_levels(years, rate=0)
            holds = []
            for _ in range(RUNS):
                model = MeanLevelModel(line + NOISE_M * noise(len(line)), is_annual=False)
                fits = (model.fit(), model.fit_as_noaa_does())
                holds.append([abs(fit.solution[RATE_COLUMN]) < fit.ci95(RATE_COLUMN) for fit in fits])
            cells.append("{:.0%} ({:.0%})".format(*np.mean(holds, axis=0)))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    for shape in (-0.3, 0.0, 0.2):
        distribution = genpareto(shape, scale=0.15)
        truth = distribution.isf(1 / (3 * 50))
        intervals = [fit_tail(distribution.rvs(random.poisson(60), random), 20).height(1 / 50) for _ in range(RUNS)]
        share = np.mean([lower < truth < upper for _, lower, upper in intervals])
        print(f"The 50-year level from 20 years, shape {shape}: {share:.0%} held")


def stations(data):
    text = "{:.2f} ± {:.2f}".format
    for name, number in NOAA_STATIONS.items():
        trend = fit_trend(read(data / f"monthly/{number}.rlrdata"))
        print(f"| {name} | {text(*trend.relative)} | {text(*trend.relative_ar1)} |")
    for name, (number, first, last, land_rate) in PAPERS.items():
        trend = fit_trend(read(data / f"monthly/{number}.rlrdata")[first:last])
        least_squares = 1000 * np.polyfit(decimal_years(trend.means.index), trend.means["deseasoned"], 1)[0]
        absolute = f"{trend.relative.rate + land_rate:.1f}" if land_rate else ""
        print(f"| {name} | {text(*trend.relative)} | {least_squares:.1f} | {absolute} |")
    print(land_motion(data / "gnss/BARC.IGS08.tenv.txt"))


def floods(data):
    for name in HOURLY_STATIONS:
        levels = read(sorted((data / "hourly" / name).iterdir()))["level"]
        trend = fit_trend(levels)
        for annual_maxima in (False, True):
            extremes = fit_extremes(levels, trend, annual_maxima=annual_maxima)
            ours = extremes.return_levels(trend.last_year)["level"]
            theirs = pd.Series(pyextremes_model(levels, extremes).get_return_value(ours.index)[0], ours.index)
            print(f"{name}, {extremes.distribution}: {1000 * (ours - theirs).abs().max():.1f} mm from pyextremes")


if __name__ == "__main__":
    speed()
    if "MARIGRAPH_DATA" in os.environ:
        stations(Path(os.environ["MARIGRAPH_DATA"]))
        floods(Path(os.environ["MARIGRAPH_DATA"]))
    if "--full" in sys.argv:
        coverage()
