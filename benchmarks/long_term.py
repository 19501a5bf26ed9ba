"""Trends and land motion: speed beside statsmodels, coverage in red noise (--full), and the papers' six stations."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import fftconvolve, lfilter
from statsmodels.regression.linear_model import GLSAR
from statsmodels.tsa.arima.model import ARIMA

from marigraph.formats import read
from marigraph.trends import fit_trend, land_motion, red_noise, return_levels
from marigraph.trends.midas import midas
from marigraph.trends.trend import decimal_years
from timing import row, time_call

# PSMSL number, the paper's years, and its rate of land motion
PAPERS = {
    "Port Kembla": (831, "1995", "2021", -1.22),
    "Milner Bay": (1160, "1995", "2021", 0.195),
    "Betio": (1804, "2001", "2021", -3.4),
    "Funafuti": (1839, "2001", "2021", -1.5),
    "Honiara": (1861, "1994", "2022", None),
    "Pohnpei": (1925, "2001", "2022", None),
}
chance = np.random.default_rng(0)


def red(count, link):
    return lfilter([1], [1, -link], chance.normal(size=count + 200))[200:]


def design(count):
    months = np.arange(count)
    return np.column_stack([np.ones(count), (months - count / 2) / 12, months[:, None] % 12 == np.arange(11)])


def speed():
    for years in (30, 300):
        times = pd.date_range("1720-01-15", periods=12 * years, freq=pd.DateOffset(months=1), tz="UTC")
        levels, columns = pd.Series(0.03 * red(len(times), 0.6), times), design(len(times))
        values, months = levels.to_numpy(), np.arange(len(times))
        ours = time_call(lambda: red_noise.fit(months, columns, values).ci95(np.eye(13)[1]))
        row(f"Rate and interval, {years} years", ours, "GLSAR", time_call(GLSAR(values, columns).iterative_fit))
        whole = time_call(lambda: fit_trend(levels))
        row(f"`fit_trend`, {years} years", whole, "ARIMA", time_call(ARIMA(values, columns[:, 1:], (1, 0, 1)).fit))
    for years in (10, 100):
        days = 1920 + np.arange(365 * years) / 365.25
        row(f"MIDAS, {years} years", time_call(lambda: midas(days, chance.normal(size=(len(days), 3)))))
        hours = pd.date_range("1920", periods=8766 * years, freq="h", tz="UTC")
        table = pd.DataFrame({"level": 0.02 * red(len(hours), 0.98)}, hours)
        row(
            f"Trend and return levels, {years} hourly years",
            time_call(lambda: return_levels(table, fit_trend(table), 2040)),
        )


def power_law(count, index):
    """Noise whose spectrum falls as frequency to the power of `index`, by fractional summing."""
    lags = np.arange(1, 4 * count)
    return fftconvolve(chance.normal(size=4 * count), np.cumprod([1, *(1 + (index / 2 - 1) / lags)]))[3 * count :][
        :count
    ]


def coverage():
    def held(label, count, noise):
        fits = (red_noise.fit(np.arange(count), design(count), noise()) for _ in range(2000))
        share = np.mean([abs(fit.solution[1]) < fit.ci95(np.eye(13)[1]) for fit in fits])
        print(f"{count} months, {label}: {share:.1%} held", flush=True)

    for count, link in [(60, 0.6), (120, 0.8), (240, 0.5), (360, 0.9), (600, 0.6)]:
        held(f"AR(1) {link}", count, lambda: red(count, link))
    for count, link, white in [(60, 0.8, 1), (120, 0.8, 1), (240, 0.9, 2), (360, 0.8, 1), (600, 0.8, 2)]:
        held(f"AR(1) {link}, white noise {white}", count, lambda: red(count, link) + chance.normal(0, white, count))
    for index in (0.4, 1):
        held(f"power law {index}", 360, lambda: power_law(360, index))


def stations(data):
    for name, (number, first, last, land) in PAPERS.items():
        levels = read(data / f"monthly/{number}.rlrdata")
        trend = fit_trend(levels[first:last])
        plain = 1000 * np.polyfit(decimal_years(trend.means.index), trend.means["deseasoned"], 1)[0]
        absolute = f"{trend.relative.rate + land:.1f}" if land else ""
        rate = "{:.1f} ± {:.1f}".format
        print(f"| {name} | {rate(*trend.relative)} | {plain:.1f} | {absolute} | {rate(*fit_trend(levels).relative)} |")
    print(land_motion(data / "gnss/BARC.IGS08.tenv.txt"))


if __name__ == "__main__":
    speed()
    if "--full" in sys.argv:
        coverage()
    if "MARIGRAPH_DATA" in os.environ:
        stations(Path(os.environ["MARIGRAPH_DATA"]))
