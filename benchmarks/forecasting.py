"""Time the default forecaster beside UTide with a ridge regression. `--full` adds sizes, and scores real records."""

import argparse
import os
import tempfile
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import utide
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import Ridge

from timing import row, time_call, time_command

# isort: split
# `timing` has put the tests' folder on the path.
from forecast_support import LATITUDE, coast, station
from marigraph.forecast import HORIZON, backtest, forecaster, hourly_history, load, skill
from marigraph.forecast.nearby import nearby_gauges
from marigraph.formats import read, write
from marigraph.service.jobs import forecast_worker
from marigraph.service.settings.stations import StationSettings
from marigraph.store import history as imports
from marigraph.store import means
from service_support import Host

PEER = "UTide and scikit-learn's ridge"
LAGS = 200
LEADS = [1, 6, 24, 72]
# Files, latitude, and the ends of training and of testing.
RECORDS = {
    "Funafuti": ("hourly/funafuti/*.csv", -8.5, "2017-06-30", "2021-12-31"),
    "Honiara": ("hourly/honiara/*.csv", -9.43, "2017-05-31", "2021-09-30"),
    "Port Kembla": ("hourly/port_kembla/*.csv", -34.47, "2011-12-31", "2021-08-31"),
    "Venice": ("weather/venice.csv", 45.43, "2021-12-31", "2022-12-31"),
}
NORTH_SEA = {"aberdeen": 57.14, "whitby": 54.49, "dover": 51.11}
# The first and the last year, and the end of training.
NORTH_SEA_PERIODS = [("2000", "2004", "2002-12-31"), ("2000", "2002", "2001-12-31"), ("2003", "2004", "2003-12-31")]
# Files, options for reading them, and latitude.
NEW_GAUGES = {
    "Funafuti": ("hourly/funafuti/201[89].csv", {}, -8.5),
    "Honiara": ("hourly/honiara/*201[89].csv", {}, -9.43),
    "Port Kembla": ("hourly/port_kembla/*201[89].csv", {}, -34.47),
    "Venice": ("weather/venice.csv", {}, 45.43),
    "Halifax": ("agencies/meds_halifax_2003.csv", {}, 44.67),
    "Hoek van Holland": ("agencies/cmems_HoekVanHollandTG.nc", {}, 51.98),
    "Portsmouth": ("agencies/bodc_Portsmouth.csv", {"unit": "m", "timezone": "UTC"}, 50.8),
    "Aberdeen": ("bodc/aberdeen/200[01]*", {}, 57.14),
    "Dover": ("bodc/dover/200[01]*", {}, 51.11),
}
FIT = """import sys, pandas; from marigraph.forecast import forecaster
forecaster("default", 40).fit(pandas.read_parquet(sys.argv[1]))"""


class Peer:
    """The usual recipe, with no weather, bands or updates: a harmonic tide, and a ridge on its residual's lags."""

    def __init__(self, history):
        times = history.index.tz_localize(None)
        with warnings.catch_warnings(action="ignore"):
            self.tide = utide.solve(
                times, history.level.to_numpy(), lat=LATITUDE, conf_int="none", trend=False, verbose=False
            )
        tide = np.concatenate([self.tide_at(part) for part in np.array_split(times.to_numpy(), len(times) // 9000 + 1)])
        windows = sliding_window_view(history.level.to_numpy() - tide, LAGS + HORIZON)
        self.ridge = Ridge(0.01).fit(windows[:, :LAGS], windows[:, LAGS:])

    def tide_at(self, times):
        return utide.reconstruct(times, self.tide, verbose=False, min_SNR=0, min_PE=0).h

    def predict(self, history):
        tide = self.tide_at(pd.date_range(history.index[-LAGS].tz_localize(None), periods=LAGS + HORIZON, freq="h"))
        return tide[LAGS:] + self.ridge.predict([history.level.to_numpy()[-LAGS:] - tide[:LAGS]])[0]


def time_size(label, days, folder):
    history, made = station(days + 4, seed=7), {}
    weather, history = history.drop(columns="level").iloc[-300:], history.iloc[: 24 * days]
    ours = time_call(lambda: made.update(ours=forecaster("default", LATITUDE).fit(history)))
    row(f"Fit {label}", ours, PEER, time_call(lambda: made.update(peer=Peer(history))))
    model, saved = made["ours"], folder / "model.npz"
    peer = time_call(lambda: made["peer"].predict(history), 20)
    row(f"Forecast from {label}", time_call(lambda: model.predict(history), 20), PEER, peer)
    row("The same with its high and low waters", time_call(lambda: model.predict(history).waters, 20))
    row("The same with a weather forecast", time_call(lambda: model.predict(history, weather=weather), 20))
    model.save(saved)
    row("Load and forecast", time_call(lambda: load(saved).predict(history)))
    write(history.round(3), file := folder / "levels.csv")
    row(f"`marigraph forecast`, {label}", time_command("marigraph", "forecast", file, "--latitude", LATITUDE))
    if days in (365, 731, 7305):
        row(f"`marigraph backtest`, {label}", time_command("marigraph", "backtest", file, "--latitude", LATITUDE))
    if days > 3650:
        history.to_parquet(folder / "levels.parquet")
        row(f"Fit {label} in a fresh process", time_command("python", "-c", FIT, folder / "levels.parquet"))


def time_host_neighbours(years, folder, count=8):
    """Fit each station of a coast as the host's worker does, alone and with its candidates."""
    latitudes = 40 + 1.5 * np.arange(count)
    with Host(folder, "[forecast]\nenabled = false") as host:
        for name, table in coast(365 * years, {f"s{number}": 2 * number for number in range(count)}).items():
            imports.load(host.db, name, table)
        for number in range(count):
            means.catch_up(host.db, number + 1)
    last_hour = int(table.index[-1].timestamp())
    (folder / "store/models").mkdir(exist_ok=True)

    def fit_all(with_neighbours, is_first=False):
        forecast_worker._neighbour_tides.cache_clear()
        for number in range(count if is_first else 0):
            # With no file at all, a long history's fit would be only provisional.
            (folder / f"store/models/s{number}.npz").write_bytes(b"")
        for number, latitude in enumerate(latitudes):
            others = np.delete(np.arange(count), number)
            near = others[nearby_gauges(latitude, 0, latitudes[others], np.zeros(count - 1))] if with_neighbours else []
            candidates = tuple(forecast_worker.Candidate(int(at) + 1, f"s{at}", latitudes[at]) for at in near)
            place = (folder / "store", number + 1, f"s{number}")
            times = (last_hour, last_hour, last_hour, 0)
            model = ("default", latitude, 0.0, StationSettings(), None, candidates)
            outcome = forecast_worker.fit(forecast_worker.ForecastRequest(*place, *times, *model))
            assert outcome.fitted, outcome.fault

    for label, is_first in (("for the first time", True), ("again", False)):
        alone = time_call(partial(fit_all, False, is_first))
        helped = time_call(partial(fit_all, True, is_first))
        row(f"The host fits {count} stations of {years} years {label}, with neighbours", helped, "alone", alone)
    many = np.random.default_rng(0).uniform(-60, 60, (2, 2000))
    row("Choose candidates among 2,000 stations", time_call(lambda: nearby_gauges(0, 0, *many), 20))


def score_neighbours(data):
    histories = {name: hourly_history(read(sorted((data / "bodc" / name).glob("200[0-4]*")))) for name in NORTH_SEA}
    for name in NORTH_SEA:
        others = {other: history for other, history in histories.items() if other != name}
        for first, last, train_end in NORTH_SEA_PERIODS:
            for label, neighbours in (("alone", None), ("with neighbours", others)):
                model = forecaster("default", NORTH_SEA[name])
                forecasts = backtest(
                    model, histories[name].loc[first:last], train_end, [3, 6, 12], neighbours=neighbours
                )
                report(f"{name.title()}, {first} to {last}, tested after {train_end}, {label}", forecasts)


def score_faulty_neighbour(data):
    """Spoil Aberdeen's levels in every other fortnight of 2004, and score Whitby's forecasts in those fortnights."""
    whitby, aberdeen = (read(sorted((data / "bodc" / name).glob("200[34]*"))) for name in ("whitby", "aberdeen"))

    def is_spoiled(times):
        return (times.year == 2004) & (times.day_of_year // 14 % 2 == 0)

    level = aberdeen.level.asfreq("15min")
    faults = {
        "absent": None,
        "sound": level,
        "stuck": level * 0 + 2.5,
        "15 minutes late": level.shift(1),
        "30 minutes late": level.shift(2),
        "an hour late": level.shift(4),
        "10% too large": 1.1 * level,
        "0.3 m too high": level + 0.3,
        "noisy": level + np.random.default_rng(0).normal(0, 0.1, len(level)),
    }
    for label, fault in faults.items():
        neighbours = {}
        if fault is not None:
            neighbours["aberdeen"] = hourly_history(level.mask(is_spoiled(level.index), fault).to_frame())
        model = forecaster("default", NORTH_SEA["whitby"])
        forecasts = backtest(model, hourly_history(whitby), "2003-12-31", [3, 6, 12], neighbours=neighbours)
        report(f"Whitby, with Aberdeen {label}", forecasts[is_spoiled(pd.DatetimeIndex(forecasts.issued))])


def report(label, forecasts):
    ours = skill(forecasts).query("method == 'forecast'")
    errors, held = (" / ".join(f"{x:.1f}" for x in values) for values in (1000 * ours.rmse, 100 * ours.in_band))
    print(f"| {label} | {errors} mm | {held} % |", flush=True)


def score(name, data):
    pattern, latitude, train_end, test_end = RECORDS[name]
    history = hourly_history(read(sorted(data.glob(pattern))))[:test_end]
    forecasts = backtest(forecaster("default", latitude), history, train_end, LEADS)
    report(name, forecasts)
    with mock.patch("marigraph.forecast.default._HOURS_FOR_NETWORKS", np.inf):
        report(f"{name}, without the networks", backtest(forecaster("default", latitude), history, train_end, LEADS))
    wind, month = history.wind_speed.reindex(forecasts.issued), forecasts.issued.dt.month
    report(f"{name}, issued in the windiest 5% of hours", forecasts[(wind > wind.quantile(0.95)).to_numpy()])
    for first in (3, 6, 9, 12):
        report(f"{name}, three months from month {first}", forecasts[(month - first) % 12 < 3])
    if name in ("Port Kembla", "Venice"):
        perfect = backtest(forecaster("default", latitude), history, train_end, LEADS, perfect_weather=True)
        report(f"{name}, with the weather that really came", perfect)


def score_new_gauges(data, count=60):
    """A gauge is put up at each of many times, and makes one forecast."""
    for name, (pattern, options, latitude) in NEW_GAUGES.items():
        history = hourly_history(read(sorted(data.glob(pattern)), **options))
        for hours in (13, 72, 720):
            runs = []
            for end in np.linspace(720, len(history) - 2 * HORIZON, count).astype(int):
                past = history.level.iloc[end - hours : end].to_frame()
                if past.level.count() >= max(0.9 * hours, 13) and past.level.notna().iloc[-1]:
                    table = forecaster("default", latitude).fit(past).predict(past).table
                    runs.append(table.assign(observed=history.level, lead_h=np.arange(1, HORIZON + 1)))
            forecasts = pd.concat(runs).dropna(subset="observed")
            errors = 1000 * ((forecasts.level - forecasts.observed) ** 2).groupby(forecasts.lead_h).mean() ** 0.5
            held = forecasts.observed.between(forecasts.lower, forecasts.upper).groupby(forecasts.lead_h > 24).mean()
            cells = " / ".join(f"{error:.0f}" for error in errors[LEADS]), " / ".join(f"{x:.0%}" for x in held)
            print(f"| {name}, {hours} hours of levels | {cells[0]} mm | {cells[1]} |", flush=True)


def time_all(full):
    sizes = {"30 days": 30, "1 year": 365, "2 years": 731, "4 years": 1461, "10 years": 3650}
    with tempfile.TemporaryDirectory() as folder:
        for label, days in (sizes | {"20 years": 7305} if full else sizes).items():
            time_size(label, days, Path(folder))
    for years in (1, 3) if full else (1,):
        with tempfile.TemporaryDirectory() as folder:
            time_host_neighbours(years, Path(folder))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    full = parser.parse_args().full
    time_all(full)
    if full and (data := os.environ.get("MARIGRAPH_DATA")):
        print("\nRMSE, and the share inside the 90% band, at 1, 6, 24 and 72 hours")
        for name in RECORDS:
            score(name, Path(data))
        print("\nThe same at 3, 6 and 12 hours")
        score_neighbours(Path(data))
        score_faulty_neighbour(Path(data))
        print("\nRMSE at 1, 6, 24 and 72 hours, and the share inside the band on the first day and after it")
        score_new_gauges(Path(data))


if __name__ == "__main__":
    main()
