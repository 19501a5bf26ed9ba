"""Every HTTP route, on a new store and on a large one, over a real socket.

    python benchmarks/http_routes.py [--full]

The large store has 2,000 gauges. One has nine years of hours, then 30 days of 5 s records: a year with `--full`.
Times include the client's, which shares the process.
"""

import argparse
import logging
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from timing import row, tell, time_call

# isort: split
from marigraph.store import history, means
from marigraph_core.protocol import topics
from marigraph_core.protocol.messages import Alert, Health, Level, Photo, Status
from marigraph_core.units import SECONDS_PER_DAY
from service_support import EPOCH, at, record
from web_support import JPEG, NO_FORECASTS, WebHost, iso

PEAK = 6.5
ZOOM = {"points": 1200}  # the most that the page asks for, and here with every column


def sea(times):
    noise = np.random.default_rng(len(times)).normal(size=(3, len(times)))
    level = 0.5 * np.sin(2 * np.pi * (times - EPOCH) / 44714.16) + 0.01 * noise[0]
    day = np.sin(2 * np.pi * times / SECONDS_PER_DAY)
    columns = {
        "level": level,
        "level_raw": level,
        "level_filtered": level - 0.03 * day,
        "range_mm": 5000 - 1000 * level,
        "departure": 0.01 * noise[0],
        "air_temperature": 18 + 5 * day,
        "humidity": 70 - 20 * day,
        "pressure": 1013 + 3 * day,
        "wind_speed": 5 + noise[1],
        "wind_gust": 11,
        "wind_direction": 200 + noise[2],
    }
    table = pd.DataFrame(columns, means.as_times(times))
    table.attrs["latitude"] = 44.15
    return table


def fill(site, hourly_days, days):
    """Returns the time of a peak that lasts for one record."""
    start = EPOCH - days * SECONDS_PER_DAY
    peak = start + days * SECONDS_PER_DAY // 15 * 5
    history.load(site.db, "quay", sea(np.arange(start - hourly_days * SECONDS_PER_DAY, start, 3600)))
    for since in np.arange(start, EPOCH, 30 * SECONDS_PER_DAY):
        times = np.arange(since, min(since + 30 * SECONDS_PER_DAY, EPOCH), 5)
        table = sea(times)
        table.loc[times == peak, ["level", "level_raw"]] = PEAK
        history.load(site.db, "quay", table)
    site.until(lambda: site.store.forecast("quay"))
    site.tsunami(lasting=3 * 3600)
    site.hear(topics.PHOTO, Photo(station="quay", event="wave", number=1, time=at(site.now), image=JPEG))
    return peak


def add_gauges(site, count):
    health = Health(echo_share=1, clock="system", disk_free_mb=9000, cpu_temperature=48, battery_volts=12.9)
    latest = vars(record(int(site.now - EPOCH) // 5))
    for name in (f"g{number}" for number in range(count)):
        for kind, message in [
            (topics.STATUS, Status(station=name, online=True, run=7, health=health)),
            (topics.ALERT, Alert(station=name, time=at(site.now), alert=0, raised=False, armed=True)),
            (topics.LEVEL, Level(station=name, **latest)),
        ]:
            site.inbox.put(topics.topic(name, kind), message.encode(), False)
        site.writer.round()
    site.work()


def routes(site, label):
    def get(path):
        return site.client.get(path).raise_for_status()

    def afresh(path):
        site.now += 61  # No cache lasts this long.
        return get(path)

    row(f"{label}: `/api/summary`, making the list", time_call(lambda: afresh("/api/summary")))
    row(f"{label}: `/trend`, the first time", time_call(lambda: get("/api/stations/quay/trend"), 1))
    month = f"/api/stations/quay/export?since={iso(EPOCH - 30 * SECONDS_PER_DAY)}"
    [event] = site.get("events")
    for path in ("/api/stations/quay/wave", f"/api/events/{event['id']}"):
        row(f"{label}: `{path}`, measuring the wave", time_call(lambda: afresh(path)))
    schema = site.get("openapi.json")["paths"]
    readable = [path for path, methods in schema.items() if "get" in methods]
    for path in ["/", "/api/stations?limit=50", *readable, month, f"{month}&format=nc"]:
        row(f"{label}: `{path}`", time_call(lambda: get(path.format(name="quay", number=1))))


def changes(site, label):
    """These end the alarm, so they come last."""
    row(f"{label}: `POST /api/alarms/acknowledge`", time_call(site.acknowledge, 1))
    dismiss = partial(site.post, "alarms/1/dismiss", reason="A boat", reject=True, by="Ana")
    row(f"{label}: `POST /api/alarms/1/dismiss`", time_call(dismiss, 1))


def wide_event(folder, stations):
    """An event as large as one that crosses an ocean, an hour after it has reached every gauge."""
    with WebHost(folder) as site:
        for number in range(stations):
            site.status(station=f"g{number}", latitude=number / 10, longitude=0)
            site.tsunami(f"g{number}", lasting=3600)
        [event] = site.get("events")

        def get(wait_s):
            site.now += wait_s
            assert len(site.get(f"events/{event['id']}")["arrivals"]) == stations

        row(f"An event at {stations} stations, measuring every wave", time_call(lambda: get(61)))
        row(f"An event at {stations} stations, from the cache", time_call(lambda: get(0)))


def zooms(site, label, peak):
    def zoom(since, span):
        return site.get("stations/quay/series", since=iso(since), until=iso(since + span), **ZOOM)

    def plain_sql(since, span):
        query = (
            "SELECT min(time), avg(level), min(level), max(level), avg(pressure), avg(wind_speed) FROM records"
            " WHERE station = 1 AND time >= ? AND time < ? GROUP BY CAST(time / ? AS INT)"
        )
        return site.sql(query, since, since + span, span / ZOOM["points"])

    costs = {}
    # The slowest spans are those just short of where the store turns to its next coarser means.
    edges = [step * ZOOM["points"] * share for step in (5, 60, 600, 3600) for share in (0.99, 7.99)]
    for span in np.round([*np.geomspace(5, 3650 * SECONDS_PER_DAY, 60), *edges]):
        since = min(peak, max(peak - span // 2, EPOCH - span) if span > EPOCH - peak else peak - span // 3)
        assert max(filter(None, zoom(since, span)["columns"]["high"])) == PEAK, "a peak was lost"
        costs[since, span] = time_call(lambda: zoom(since, span))
    slowest = max(costs, key=lambda each: costs[each].cpu)
    longest = max(costs, key=lambda each: each[1])
    row(f"{label}: the median of {len(costs)} zooms from 5 s to ten years", sorted(costs.values())[len(costs) // 2])
    for job, asked in ((f"the slowest ({slowest[1] / 3600:,.0f} h)", slowest), ("ten years", longest)):
        row(f"{label}: zoom, {job}", costs[asked], "GROUP BY, with no HTTP", time_call(lambda: plain_sql(*asked)))
    tell(f"{label}: the slowest zoom by the clock", f"{max(cost.wall for cost in costs.values()):.3g} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    full = parser.parse_args().full
    logging.disable(logging.WARNING)  # of the made-up alert
    for label, hourly_days, days, gauges in (("New", 30, 1, 0), ("Large", 9 * 365, 365 if full else 30, 1999)):
        with tempfile.TemporaryDirectory() as scratch, WebHost(Path(scratch), "") as site:
            peak = fill(site, hourly_days, days)
            site.config.write_text(site.config.read_text().replace("[web]", f"{NO_FORECASTS}[web]"))
            add_gauges(site.restart(), gauges)
            routes(site, label)
            zooms(site, label, peak)
            changes(site, label)
    with tempfile.TemporaryDirectory() as scratch:
        wide_event(Path(scratch), 100)
