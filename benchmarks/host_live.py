"""The host with 2,000 made-up gauges on real Mosquitto; then with a week's backlog, and a runaway, among them."""

import itertools
import multiprocessing
import sqlite3
import threading
import time
import zlib
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import paho.mqtt.client as paho

from timing import processor_time, row, run, tell, time_call

# isort: split
from made_up_gauges import DAY, RUN, full_record, hourly_history
from marigraph.store import history
from marigraph.store.database import opened
from marigraph.store.reader import Store
from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import Span
from marigraph_core.protocol.messages import Batch, Health, Level, ResendRequest, Status
from marigraph_core.protocol.mqtt import Broker, Connection
from service_support import Served, at, query, write_config
from support import Mosquitto, wait_for

GAUGES = 2000
WEEK = 7 * DAY // 5
BROKER = "allow_anonymous true\nmax_queued_messages 100000"


def workers_time(pid):
    return sum(
        processor_time(int(child))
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


def run_away(url, kind, rate, start):
    """Publish `rate` messages a second, each with a new record or with a full batch of them."""
    usual = [full_record(seq, start) for seq in range(2000)]
    level = Level(station=kind, **vars(usual[0])).model_dump_json(exclude={"seq"})
    batch = Batch(station=kind, span=Span(run=RUN, first=0, last=1999), entries=usual).model_dump_json()
    with Connection(Broker(url=url)) as link:
        wait_for(lambda: link.connected)
        began = time.time()
        for turn in itertools.count():
            if (wait := began + turn / rate - time.time()) > 0:
                time.sleep(wait)
            if kind == topics.LEVEL:
                payload = f'{level[:-1]},"seq":{turn}}}'.encode()
            else:
                payload = zlib.compress(batch.replace(str(RUN), str(turn)).encode(), 1)
            link.publish(topics.topic(kind, kind), payload)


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
            request = ResendRequest.decode(payload)
            link.publish(topics.topic("back", topics.ANSWER, request.host), answers[request.span.first])

        link = stack.enter_context(
            Connection(Broker(url=broker.url), subscriptions=["marigraph/back/resend/request"], on_message=answer)
        )
        wait_for(lambda: link.connected)
        done = (
            "SELECT 1 FROM stations JOIN runs ON station = stations.id JOIN received ON owner = runs.id"
            " WHERE name = 'back'"
            " AND received.last - received.first + 1 = ? AND station NOT IN (SELECT owner FROM stale)"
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

        for kind, rate in ((topics.LEVEL, 5000), (topics.LOG, 30)):
            runaway = spawning.Process(target=run_away, args=(broker.url, kind, rate, now - DAY))
            runaway.start()
            stack.callback(runaway.kill)
            wait_for(lambda: query(config, "SELECT 1 FROM stations WHERE name = ?", kind))
            before = costs()
            late = delays(config, start, lambda: time.time() < before[0] + seconds / 3)
            runaway.kill()
            wall, service, *_ = costs() - before
            tell(
                f"A runaway among them: {rate:,} `{kind}` a second", f"{service / wall:.1%} of a core; the rest {late}"
            )
        stop.set()
        row(f"Store.stations(), {GAUGES:,}", time_call(Store(folder / "store").stations))


if __name__ == "__main__":
    run(live)
