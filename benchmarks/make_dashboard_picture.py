"""Make docs/dashboard.png: the first page during a made-up tsunami in the Ionian Sea."""

import logging
import math
import tempfile
from pathlib import Path

import numpy as np

import timing  # noqa: F401 (it puts the tests' support modules on the path)

# isort: split
from browser_support import chromium, open_page, wait_until_painted
from marigraph.geography import Position, great_circle_km
from marigraph.store import events
from marigraph.store.database import transaction
from service_support import EPOCH, at, record, tide
from web_support import WebHost

OUTPUT = Path(__file__).parents[1] / "docs/dashboard.png"
EARTHQUAKE = events.Earthquake("made-up", EPOCH + 2400, 37.1, 16.0, 15, 7.6, "Ionian Sea (made-up data)")
NOW = EARTHQUAKE.time + 3300
WAVE_SPEED_KM_PER_S = 0.13
ALERT_DELAY_S = 75
# Each station's latitude, longitude, and the amplitude in metres and period in seconds of its made-up wave.
STATIONS = {
    "siracusa": (37.06, 15.29, 1.05, 780),
    "catania": (37.50, 15.09, 0.80, 960),
    "reggio": (38.12, 15.65, 0.45, 660),
    "roccella": (38.32, 16.43, 0.60, 840),
    "valletta": (35.90, 14.52, 0.30, 1020),
    "crotone": (39.08, 17.14, 0.25, 720),
    "leuca": (39.79, 18.36, 0.16, 900),
    "palermo": (38.12, 13.37, 0, 600),
    "taranto": (40.47, 17.22, 0, 600),
}


def add_station(site, name, noise):
    latitude, longitude, amplitude, period = STATIONS[name]
    distance_km = float(great_circle_km(Position(latitude, longitude), EARTHQUAKE.latitude, EARTHQUAKE.longitude))
    arrival = EARTHQUAKE.time + distance_km / WAVE_SPEED_KM_PER_S
    times = np.arange(EPOCH, NOW, 5)
    elapsed = (times - arrival).clip(0)
    ringing = np.sin(2 * math.pi * elapsed / period) + 0.35 * np.sin(2 * math.pi * elapsed / (0.43 * period))
    departures = -amplitude * ringing * np.exp(-elapsed / 3000) + noise.normal(0, 0.015, len(times))
    records = [
        record(seq, level=tide(time) + departure, departure=round(departure, 3))
        for seq, (time, departure) in enumerate(zip(times.tolist(), departures.tolist(), strict=True))
    ]
    site.status(station=name, latitude=latitude, longitude=longitude).alert(name, 0, smallest_wave=0.07)
    if amplitude:
        level = min(round(4 + 6 * amplitude), 10)
        peak = float(max(departures, key=abs))
        site.alert(name, level, onset=at(arrival + ALERT_DELAY_S), peak=peak, smallest_wave=0.07)
    site.batch(records[:-1], station=name).level(records[-1], station=name)


def take_picture(site):
    with chromium() as browser:
        context = browser.new_context(viewport={"width": 1280, "height": 700}, reduced_motion="reduce")
        context.clock.set_system_time(at(site.now))
        page = open_page(context, site, "", [])
        page.keyboard.press("Shift+X")  # Any key turns the sound on.
        page.locator(".arrivals").wait_for()
        wait_until_painted(page, ".map", "land")
        bottom = page.locator(".situation").evaluate("node => node.getBoundingClientRect().bottom")
        page.screenshot(path=OUTPUT, clip={"x": 0, "y": 0, "width": 1280, "height": bottom + 12})


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder, WebHost(Path(folder)) as site:
        site.now = NOW
        noise = np.random.default_rng(1)
        for name in STATIONS:
            add_station(site, name, noise)
        [event] = site.settle().desk.events()
        with transaction(site.db):
            events.set_earthquake(site.db, event.id, EARTHQUAKE)
        take_picture(site.settle())
