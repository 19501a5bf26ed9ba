"""The host under load, with real Mosquitto and InfluxDB, and made-up gauges.

    python benchmarks/host_load.py [--full] [live] [zoom] [kills] [hosts]

`live` times 2,000 gauges, then a week's backlog among them. `--full` takes a year of records, and 100 kills.
"""

import argparse
import logging
import multiprocessing
import os
import random
import sqlite3
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import paho.mqtt.client as paho
import pandas as pd

from timing import row, time_call, time_command

# isort: split
from marigraph.store import history, means
from marigraph.store.database import add_station, opened, transaction
from marigraph.store.reader import Store
from marigraph.store.replica import Replica
from marigraph_core import topics
from marigraph_core.entries import Record, Span
from marigraph_core.messages import Batch, Health, Level, Request, Status
from marigraph_core.mqtt import Broker, Connection
from service_support import InfluxDB, LinkedQuay, Served, at, forwarded, logged, query, stored, tide, write_config
from support import Mosquitto, wait_for

GAUGES, DAY = 2000, 86_400
WEEK = 7 * DAY // 5
RUN = 2**47 + 12345
BROKER = "allow_anonymous true\nmax_queued_messages 100000"


def full_record(seq, start, noise=random.Random(1)):  # noqa: B008
    """One with every field filled in, as from a gauge with a weather station and a housing thermometer."""
    seconds = start + 5 * seq
    level, day = round(2 + 3 * tide(seconds) + noise.gauss(0, 0.003), 4), tide(seconds / 2)
    return Record(
        run=RUN,
        seq=seq,
        time=at(seconds),
        monotonic=41.237 + 5 * seq,
        flag=1,
        level=level,
        level_raw=level,
        level_filtered=round(level - 0.03 * day, 4),
        range_mm=round(7000 - 1000 * level, 1),
        echoes=30,
        spread=round(noise.uniform(0.01, 0.08), 4),
        air_temperature=round(18 + 9 * day, 1),
        housing_temperature=round(20 + 14 * day, 2),
        humidity=round(75 - 30 * day),
        pressure=round(1013 + 20 * tide(seconds / 9), 2),
        wind_speed=round(noise.uniform(2, 9), 2),
        wind_gust=11.18,
        wind_direction=noise.randrange(360),
        sound_factor=round(1.002 + 0.01 * day, 6),
        departure=round(noise.gauss(0, 0.01), 3),
    )


def hourly_history(days, until):
    times = np.arange(until // 3600 - 24 * days, until // 3600) * 3600.0
    surge = np.cumsum(np.random.default_rng(days).normal(0, 0.003, len(times)))
    levels = 2 + 3 * np.array([tide(each) for each in times]) + surge - pd.Series(surge).rolling(200, 1).mean()
    table = pd.DataFrame({"level": levels.to_numpy()}, means.as_times(times))
    table.attrs["latitude"] = 44.15
    return table


def tell(job, found, beside=""):
    print(f"| {job} | {found} | {beside} | |", flush=True)


def processor_time(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def workers_time(pid):
    return sum(
        processor_time(child)
        for path in Path(f"/proc/{pid}/task").glob("*/children")
        for child in path.read_text().split()
    )


def publish_network(url, start, stop):
    """Gauge g publishes record n at start + 5 (n + g / GAUGES), and its status once a minute."""
    level = Level(station="NAME", **vars(full_record(0, start))).model_dump_json(exclude={"seq", "time", "monotonic"})
    health = Health(echo_share=1, clock="system", disk_free_mb=9000, cpu_temperature=48, battery_volts=12.9)
    with Connection(Broker(url=url)) as link:
        wait_for(lambda: link.connected)
        for turn in range(10**9):
            seq, gauge = divmod(turn, GAUGES)
            if (wait := start + 5 * turn / GAUGES - time.time()) > 0:
                time.sleep(wait)
                if stop.is_set():
                    return
            name, now = f"g{gauge}", at(start + 5 * seq)
            own = f',"seq":{seq},"monotonic":{5 * seq},"time":"{now.isoformat()}"}}'
            link.publish(
                topics.topic(name, topics.LEVEL), (level.replace("NAME", name)[:-1] + own).encode(), retain=True
            )
            if (seq + gauge) % 12 == 0:
                log = Span(run=RUN, first=0, last=seq)
                status = Status(station=name, online=True, run=RUN, time=now, log=log, health=health)
                link.publish(topics.topic(name, topics.STATUS), status.encode(), retain=True)


def bare_subscriber(port):
    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.on_message = lambda *_: None
    client.connect("127.0.0.1", port)
    client.subscribe([("marigraph/+/level", 1), ("marigraph/+/status", 1)])
    client.loop_forever()


def delays(config, start, going):
    """For one live record in 23, the seconds from when it was due to be published until plain SQL could read it."""
    found, waiting, turn = [], [], int((time.time() - start) / 5 * GAUGES) + 1
    with closing(sqlite3.connect(config.parent / "store" / "store.sqlite")) as db:
        while (more := going()) or waiting:
            while more and start + 5 * turn / GAUGES < time.time():
                waiting.append(turn)
                turn += 23
            for each in waiting[:]:
                key, waited = (f"g{each % GAUGES}", start + each // GAUGES * 5), time.time() - start - 5 * each / GAUGES
                if waited > 30 or db.execute("SELECT 1 FROM levels WHERE station = ? AND time = ?", key).fetchone():
                    found.append(waited)
                    waiting.remove(each)
            time.sleep(0.03)
    return f"read back: median {np.median(found):.2f} s, 99% within {np.quantile(found, 0.99):.2f} s (of {len(found)})"


def live(folder, full):
    seconds, with_history, now = 120 if full else 30, GAUGES if full else 200, int(time.time())
    spawning = multiprocessing.get_context("spawn")
    answers = {}  # packed beforehand, so that the host's speed is timed and not a gauge's
    for first in range(0, WEEK, 2000):
        entries = [full_record(seq, now - 7 * DAY) for seq in range(first, min(first + 2000, WEEK))]
        span = Span(run=RUN, first=first, last=entries[-1].seq)
        answers[first] = Batch(station="back", span=span, entries=entries).encode()
    with Mosquitto(folder, BROKER) as broker, ExitStack() as stack:
        config = write_config(folder, url=broker.url)
        with opened(folder / "store", "rwc") as db:
            month = hourly_history(30, now)
            for gauge in range(with_history):
                history.load(db, f"g{gauge}", month)
        host = stack.enter_context(Served(config)).connected()
        start, stop = int(time.time()) + 10, spawning.Event()
        others = [
            spawning.Process(target=publish_network, args=(broker.url, start, stop)),
            spawning.Process(target=bare_subscriber, args=(broker.port,)),
        ]
        for process in others:
            process.start()
            stack.callback(process.kill)
        wait_for(lambda: time.time() > start + 10)

        def costs():
            made = query(config, "SELECT count(*) FROM forecasts")[0][0]
            pid = host.process.pid
            return np.array([time.time(), processor_time(pid), processor_time(others[1].pid), workers_time(pid), made])

        before = costs()
        late = delays(config, start, lambda: time.time() < before[0] + seconds)
        wall, service, bare, workers, made = costs() - before
        tell(f"{GAUGES:,} gauges at 5 s", f"{service / wall:.1%} of a core; {late}", f"bare paho: {bare / wall:.1%}")
        if made:
            hourly = f"{workers / made * GAUGES / 3600:.1%} of a core if all {GAUGES:,} were fitted each hour"
            tell(f"Meanwhile, {made:.0f} fits and forecasts", f"{workers / made:.3f} s CPU each: {hourly}")

        def answer(topic, payload, _):
            request = Request.decode(payload)
            link.publish(topics.topic("back", topics.ANSWER, request.host), answers[request.span.first])

        link = stack.enter_context(
            Connection(Broker(url=broker.url), subscriptions=["marigraph/back/resend/request"], on_message=answer)
        )
        wait_for(lambda: link.connected)
        done = (
            "SELECT 1 FROM stations JOIN runs ON station = stations.id JOIN held ON owner = runs.id WHERE name = 'back'"
            " AND held.last - held.first + 1 = ? AND station NOT IN (SELECT owner FROM stale)"
        )
        before = costs()
        link.publish(
            "marigraph/back/status",
            Status(station="back", online=True, log=Span(run=RUN, first=0, last=WEEK - 1)).encode(),
        )
        finished = []
        threading.Thread(
            target=lambda: finished.append(
                wait_for(lambda: time.sleep(0.05) or query(config, done, WEEK), 600) and costs()
            )
        ).start()
        late = delays(config, start, lambda: not finished)
        wall, service, *_ = finished[0] - before
        assert query(config, "SELECT count(*) FROM levels WHERE station = 'back'") == [(WEEK,)]
        rates = f"{WEEK / wall:,.0f} records/s ({WEEK / service:,.0f} a second of CPU)"
        tell("A week's backlog among them, means included", f"{rates}; live records {late}")
        stop.set()
        row(f"Store.stations(), {GAUGES:,}", time_call(Store(folder / "store").stations))


def zoom(folder, full):
    days, config = 365 if full else 20, write_config(folder)
    count, start = days * DAY // 5, int(time.time()) // DAY * DAY - days * DAY
    with opened(folder / "store", "rwc") as db:
        replica, station = Replica(db, Counter()), add_station(db, "quay")
        peak = count // 3
        for first in range(0, count, 2000):
            entries = [full_record(seq, start) for seq in range(first, min(first + 2000, count))]
            if first <= peak < first + 2000:
                entries[peak - first].level = 6.5
            with transaction(db):
                replica.add(station, Span(run=RUN, first=first, last=entries[-1].seq), entries)
                means.refresh(db, station)
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        size = (folder / "store" / "store.sqlite").stat().st_size
        tell(f"{count:,} records with every field", f"{size / count:.1f} bytes each, with means and indexes")
        history.load(db, "quay", hourly_history(9 * 365, start))

    store, middle, times = Store(folder / "store"), start + 5 * peak, {}
    for span in np.geomspace(5, 3650 * DAY, 60):
        since = max(middle - span * 0.4, middle - 9 * 365 * DAY) if span < days * DAY else start + days * DAY - span
        since = min(since, middle)
        assert np.nanmax(store.series("quay", since, since + span).columns["high"]) == 6.5, "a peak was lost"
        times[span] = time_call(lambda: store.series("quay", since, since + span))
    worst = max(times, key=lambda span: times[span].cpu)
    with opened(folder / "store") as db:
        plain = "SELECT avg(level), min(level), max(level) FROM records GROUP BY time / 315360"
        peer = time_call(lambda: db.execute(plain).fetchall())
        row("Zoom, ten years", times[max(times)], "GROUP BY on the records", peer)
    row(f"Zoom, the slowest of 60 spans from 5 s to ten years ({worst / 3600:,.0f} h)", times[worst])

    since = at(start + (days - min(days, 60)) * DAY).isoformat()
    script = (
        "import pandas, sqlite3;"
        f"pandas.read_sql('SELECT * FROM levels WHERE time >= {pd.Timestamp(since).timestamp()}',"
        f" sqlite3.connect('{folder}/store/store.sqlite'), parse_dates=['time']).to_csv('{folder}/peer.csv')"
    )
    export = ("marigraph", "export", "quay", "-c", config, "--since", since, "-o")
    row(
        f"export, {min(days, 60)} days to CSV",
        time_command(*export, folder / "out.csv"),
        "pandas",
        time_command("python", "-c", script),
    )
    row("import of that file", time_command("marigraph", "import", "copy", folder / "out.csv", "-c", config))
    if full:
        row("export, ten years to NetCDF", time_command(*export[:5], "-o", folder / "out.nc"))
    row("backup", time_command("marigraph", "backup", "-c", config, "-o", folder / "copy.sqlite"))


def play(quays, seconds=0.0):
    """Run the gauges at 100 times real speed."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for quay in quays:
            quay.attend().run(5)
        time.sleep(0.05)


def wait_until_equal(quays, *copies):
    """Return the number of records, once each copy holds just what each gauge's log does."""
    wait_for(lambda: play(quays, 0.1) or all(quay.link.connected for quay in quays), 120)
    play(quays, 1.5)  # more than a minute, so each has sent its status
    logs = {quay.name: logged(quay) for quay in quays}

    def equal():
        time.sleep(0.3)
        for quay in quays:
            quay.attend()
        return all(copy(name) == logs[name] for copy in copies for name in logs)

    wait_for(equal, 300, "the copies to equal the logs")
    return sum(map(len, logs.values()))


def kills(folder, full):
    chance, killed = random.Random(1), Counter()
    with Mosquitto(folder) as broker, InfluxDB(folder) as influx, ExitStack() as stack:
        config = write_config(folder, f"[forecast]\nenabled = false\n{influx.settings}", broker.url)
        quays = [stack.enter_context(LinkedQuay(folder / name, name, broker.url)) for name in ("a", "b", "c")]
        host = stack.enter_context(Served(config)).connected()
        for _ in range(100 if full else 9):
            if chance.random() < 0.8:  # most kills should find the host at work, and not still starting
                wait_for(lambda: play(quays, 0.1) or "Storing in" in host.output(), 120)
            play(quays, chance.uniform(0.2, 3))
            name, victim = chance.choice([("host", host), ("broker", broker), ("InfluxDB", influx)])
            assert victim.process.poll() is None, victim.output()
            victim.kill()
            killed[name] += 1
            play(quays, chance.uniform(0, 0.5))
            if chance.random() < 0.2:
                chance.choice(quays).crash()
            victim.log.write_text("")
            victim.start()
        influx.ready()
        count = wait_until_equal(quays, lambda name: stored(config, name), lambda name: forwarded(influx, name))
    tally = ", ".join(f"{name} {times}" for name, times in killed.items())
    tell(f"{killed.total()} kills ({tally})", f"store and InfluxDB equal the logs: {count:,} records")


def hosts(folder, full):
    with Mosquitto(folder) as broker, InfluxDB(folder) as influx, ExitStack() as stack:
        texts = {
            "main": 'name = "main"',
            "standby": 'standby_for = "main"\ntake_over_after_seconds = 10',
            "east": f'only = ["a"]\n[forecast]\nenabled = false\n{influx.settings}',
            "west": f'only = ["b"]\n[forecast]\nenabled = false\n{influx.settings}',
        }
        configs = {name: write_config(folder / name, text, broker.url) for name, text in texts.items()}
        quays = [stack.enter_context(LinkedQuay(folder / name, name, broker.url)) for name in "ab"]
        for name in ("main", "standby"):
            with opened(folder / name / "store", "rwc") as db:
                history.load(db, "past", hourly_history(30, int(quays[0].time)))
        heard = []
        stack.enter_context(
            Connection(
                Broker(url=broker.url),
                subscriptions=["marigraph/past/forecast"],
                on_message=lambda *each: heard.append(each),
            )
        )
        play(quays, 2)  # before any host listens
        served = {name: stack.enter_context(Served(config)).connected() for name, config in configs.items()}
        wait_for(
            lambda: all(query(configs[name], "SELECT 1 FROM forecasts") for name in ("main", "standby")) and heard, 120
        )
        count = wait_until_equal(
            quays, *(lambda name, host=host: stored(configs[host], name) for host in ("main", "standby"))
        )
        assert len(heard) == 1, "both hosts published the forecast"
        served["main"].kill()
        died = time.monotonic()
        wait_for(lambda: len(heard) == 2)
        taken = f"the standby, set to 10 s, took over in {time.monotonic() - died:.0f} s"
        tell("A host and its standby", f"each holds all {count} records; one forecast; {taken}")
        count = wait_until_equal(quays, lambda name: forwarded(influx, name))
        assert [query(configs[name], "SELECT name FROM stations") for name in ("east", "west")] == [[("a",)], [("b",)]]
        tell("Two hosts with a station each", f"each holds only its own; one InfluxDB holds all {count} records")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (live, zoom, kills, hosts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("parts", nargs="*", metavar="PART")
    arguments = parser.parse_args()
    logging.disable(logging.ERROR)  # each lost connection would be told
    for part in arguments.parts or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch), arguments.full)
