"""Made-up stations for the forecaster's tests and benchmark, and a stand-in for Open-Meteo."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pandas as pd
from scipy.signal import lfilter

LATITUDE = 40.0
# Period in hours, amplitude in metres and phase in radians of M2, S2, N2, K1, O1 and M4.
WAVES = [
    (12.4206012, 0.6, 0.3),
    (12.0, 0.2, 2.0),
    (12.6583475, 0.12, 4.0),
    (23.9344721, 0.15, 1.0),
    (25.8193387, 0.1, 5.0),
    (6.2103006, 0.03, 2.5),
]


def true_tide(times):
    hours = np.asarray((times - pd.Timestamp("2020-01-01", tz="UTC")) / pd.Timedelta(hours=1))
    return 2 + sum(size * np.cos(2 * np.pi * hours / period - phase) for period, size, phase in WAVES)


def station(days, seed=0):
    """Hourly levels: a tide, and a surge that follows the barometer, and the wind of four hours before."""
    random, count = np.random.default_rng(seed), round(days * 24)

    def weather(hours):
        keep = np.exp(-1 / hours)
        noise = random.standard_normal(count + 500) * np.sqrt(4 * (1 - keep) ** 3)
        return lfilter([1], [1, -2 * keep, keep**2], noise)[500:]

    times = pd.date_range("2020-01-01", periods=count, freq="h", tz="UTC", name="time")
    pressure, east, north = 7 * weather(20), 5 * weather(3), 5 * weather(3)
    surge = -0.009 * pressure + 0.005 * np.roll(east, 4) + 0.02 * weather(40) + 0.006 * random.standard_normal(count)
    return pd.DataFrame(
        {
            "level": true_tide(times) + surge,
            "pressure": 1013 + pressure,
            "wind_speed": np.hypot(east, north),
            "wind_direction": np.degrees(np.arctan2(-east, -north)) % 360,
        },
        times,
    )


def coast(days, delays_h, seed=0):
    """Hourly levels at gauges that the same surge reaches so many hours late, by name."""
    random = np.random.default_rng(seed)
    count = round(days * 24)
    surge = lfilter([0.02], [1, -1.5, 0.55], random.standard_normal(count + 500))
    times = pd.date_range("2020-01-01", periods=count, freq="h", tz="UTC", name="time")
    gauges = {}
    for name, delay_h in delays_h.items():
        tide = true_tide(times - pd.Timedelta(hours=delay_h))
        level = tide + np.roll(surge, delay_h)[500:] + random.normal(0, 0.008, count)
        gauges[name] = pd.DataFrame({"level": level}, times)
    return gauges


def rmse(forecasts, lead, column="level"):
    part = forecasts[forecasts.lead_h == lead]
    return ((part[column] - part.observed) ** 2).mean() ** 0.5


def open_meteo_answer(weather):
    """A table in the form that Open-Meteo documents for `timeformat=unixtime`."""
    names = {"pressure": "pressure_msl", "wind_speed": "wind_speed_10m", "wind_direction": "wind_direction_10m"}
    hourly = {theirs: [None if np.isnan(x) else x for x in weather[ours]] for ours, theirs in names.items()}
    return {
        "utc_offset_seconds": 0,
        "hourly_units": {"time": "unixtime", "pressure_msl": "hPa", "wind_speed_10m": "m/s", "wind_direction_10m": "°"},
        "hourly": {"time": [int(time.timestamp()) for time in weather.index], **hourly},
    }


@contextmanager
def weather_server(answer, status=200):
    """Yield the address of a server on loopback that gives `answer`, and the queries that it has had."""
    queries = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            queries.append(dict(parse_qsl(urlsplit(self.path).query)))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1/forecast", queries
        finally:
            server.shutdown()
