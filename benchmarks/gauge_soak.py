"""Days of a gauge's life with random faults, against real Mosquitto and a real host: 3, or 30 with --full.

Two gauges run as processes, each with its real log on a small disk that really fills. One is really killed,
and its card is restored, made read-only and damaged. A kill would hide a leak, so the other meets every fault that
needs no restart, in one life, and its memory is watched. Their readings come from the simulator's models, without ptys.
The disks are mounted in a namespace of their own, so this needs Linux.
"""

import multiprocessing
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import deque
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import timing  # noqa: F401
from marigraph_core.protocol.mqtt import Connection
from marigraph_core.units import SECONDS_PER_DAY
from marigraph_gauge import uplink
from marigraph_gauge.config import load_config
from marigraph_gauge.gauge import Gauge
from marigraph_gauge.log.log import Log
from marigraph_gauge.sensors.readings import Instant, Ranging
from marigraph_gauge.simulator.devices import Devices
from marigraph_gauge.simulator.scenario import Outage, Scenario
from marigraph_gauge.simulator.truth import interval_means
from quay import EPOCH, write_config
from support import BIN, Mosquitto, Process, free_port, wait_for

DAYS = 30 if "--full" in sys.argv else 3
START = int(EPOCH)
LENGTH = DAYS * SECONDS_PER_DAY
KILLS = 8 * DAYS
MAX_GROWTH_MB = 3.0  # after the first day
RUN_AHEAD_S = 3600  # The gauges may run this far past a fault's time, so that it finds them at work.
SPAWN = multiprocessing.get_context("spawn")


def scenario():
    rng = random.Random(1)
    unplugged = [
        Outage(rng.choice(["sonar", "weather"]), START + rng.uniform(0, LENGTH), rng.uniform(10, 3600))
        for _ in range(2 * DAYS)
    ]
    return Scenario(seed=1, waves=0.2, false_echoes=0.02, outages=tuple(unplugged))


def live(config_path, now, limit, booted):
    """One life of the gauge. It runs `now` on as far as `limit`; both are shared with the parent."""
    config = load_config(config_path)
    devices = Devices(scenario())
    inbox = deque(maxlen=16)
    connections = []
    idle = count()
    link = Connection(
        config.mqtt,
        subscriptions=uplink.subscriptions(config.station),
        on_message=lambda topic, payload, _: inbox.append((topic, payload)),
        on_connect=lambda: connections.append(1),
    )

    def moment():
        # Each boot is three days behind until NTP steps it, and each day someone sets the date wrong by hand.
        second = now.value
        error = 0
        if second - booted < 120:
            error = -3 * SECONDS_PER_DAY
        elif second % SECONDS_PER_DAY < 600:
            error = -30
        bad_server = second - booted > 7200 and 40_000 < second % 86400 < 41_000  # and NTP is an hour behind
        return Instant(str(booted), second - booted + 0.0, second + error - 3600.0 * bad_server, not error)

    with link:
        gauge = Gauge(config, Log(config.data_dir, config.station, config.retention_days), link, moment())
        while True:
            readings = []
            second = now.value
            if second < limit.value:
                for tick in range(second, second + 5):
                    readings += [(tick - booted + (i + 0.5) / 6, mm) for i, mm in enumerate(devices.ranges(tick))]
                if weather := devices.weather(second):
                    gauge.read(weather)
                now.value += 5
            else:
                time.sleep(0.01)
                # While time stands still no status is due, and the host would not learn of the last that it missed.
                if next(idle) % 500 == 499:
                    gauge.uplink.reconnected()
            if connections and connections.pop():
                gauge.uplink.reconnected()
            gauge.read(Ranging(moment(), readings, simulated=True), more_waiting=now.value < limit.value)
            while inbox:
                gauge.receive(*inbox.popleft())


def query(path, text):
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True, timeout=60)) as db:
        return db.execute(text).fetchall()


def resident_mb(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


class SoakedGauge:
    def __init__(self, folder, name, broker, limit):
        self.name = name
        self.limit = limit
        self.card = folder / name / "data"
        self.card.parent.mkdir()
        weather = '[weather]\nsource = "vantage"\nport = "/dev/zero"'
        self.config = write_config(self.card.parent, mqtt=f'url = "{broker.url}"', tables=weather)
        self.config.write_text(self.config.read_text().replace('"quay"', f'"{name}"'))
        self.mount("-t", "tmpfs", "-o", "size=200m", "card")
        self.now = SPAWN.RawValue("q", START)
        self.booted = START - 30
        self.committed = set()
        self.kills = 0
        self.start()

    def mount(self, *how):
        subprocess.run(["mount", *how, self.card], check=True)

    def start(self):
        self.gauge = SPAWN.Process(target=live, args=(self.config, self.now, self.limit, self.booted), daemon=True)
        self.gauge.start()

    def kill(self, reboot=False, meanwhile=lambda: None):
        self.gauge.kill()
        self.gauge.join()
        self.kills += 1
        meanwhile()
        # A boot that ends before NTP answers leaves its records undated for good, so each is let get that far.
        if reboot and self.now.value - self.booted > 1000:
            self.now.value += 60
            self.booted = self.now.value - 20
        self.start()

    def note_committed(self):
        self.committed |= set(query(self.card / "log.sqlite", "SELECT run, seq FROM records"))

    def copy_card(self):
        shutil.copytree(self.card, self.card.with_name("copy"))

    def restore_card(self):
        # Whatever came after the last catching up went with the card, as it would in life.
        for file in self.card.iterdir():
            file.unlink()
        shutil.copytree(self.card.with_name("copy"), self.card, dirs_exist_ok=True)

    def damage_a_page(self):
        self.note_committed()
        with closing(sqlite3.connect(self.card / "log.sqlite")) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        with (self.card / "log.sqlite").open("r+b") as file:
            file.seek(3 * 4096)  # the table of runs
            file.write(bytes(4096))

    def fill_disk(self):
        with suppress(OSError), (self.card / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(1 << 20))

    def free_disk(self):
        self.oldest = query(self.card / "log.sqlite", "SELECT min(seq) FROM records")[0][0]
        (self.card / "filler").unlink()


class Soak:
    def __init__(self, folder, broker):
        self.folder = folder
        self.broker = broker
        self.memory = []
        self.limit = SPAWN.RawValue("q", START)
        self.stations = [SoakedGauge(folder, name, broker, self.limit) for name in ("killed", "steady")]

    def stored(self, station, columns="run, seq"):
        store = next(self.folder.glob("host/*.sqlite"))
        return query(store, f"SELECT {columns} FROM levels WHERE station = '{station.name}'")

    def let_the_host_catch_up(self):
        """Before a fault that takes records off the card, which the host could then never get."""
        for station in self.stations:
            station.note_committed()
            wait_for(lambda each=station: each.committed <= set(self.stored(each)) or time.sleep(2), 900, "the host")

    def plan(self):
        """Each fault, after the share of the run at which it comes."""
        rng = random.Random(2)
        killed, steady = self.stations
        plan = [(rng.uniform(0.002, 0.99), lambda: killed.kill(rng.random() < 0.3)) for _ in range(KILLS)]
        for down, length in [(0.02, 0.002), (0.15, 7 / 30), (0.55, 0.02), (0.7, 0.05), (0.9, 0.01)]:
            plan += [(down, self.broker.kill), (down + length, self.broker.start)]
        plan += [
            (0.05, lambda: killed.kill(meanwhile=killed.copy_card)),
            (0.09, self.let_the_host_catch_up),
            (0.09, lambda: killed.kill(reboot=True, meanwhile=killed.restore_card)),
            (0.2, lambda: killed.kill(meanwhile=lambda: killed.mount("-o", "remount,ro"))),
            (0.204, lambda: killed.mount("-o", "remount,rw")),
            (0.45, self.let_the_host_catch_up),
            (0.74, lambda: killed.kill(meanwhile=killed.damage_a_page)),  # while the host lacks the newest records
        ]
        for station in self.stations:
            plan += [(0.45, station.fill_disk), (0.5, station.free_disk)]
        for day in range(1, DAYS + 1):
            plan.append((day / DAYS, lambda: self.memory.append(resident_mb(steady.gauge.pid))))
        return sorted(plan, key=lambda event: event[0])

    def run(self):
        for share, fault in self.plan():
            due = START + share * LENGTH
            self.limit.value = min(int(due) + RUN_AHEAD_S, START + LENGTH)
            for each in self.stations:
                wait_for(lambda each=each, due=due: each.now.value >= due or not each.gauge.is_alive(), 1800, "a gauge")
                assert each.gauge.is_alive(), f"the {each.name} gauge died by itself"
            fault()
        self.let_the_host_catch_up()

    def report(self):
        """Return whether all is well."""
        import numpy as np

        faults = 0
        for station in self.stations:
            stored = self.stored(station)
            times, levels, alerts = np.array(self.stored(station, "time, level, alert"), float).T
            errors = np.abs(levels - interval_means(Devices(scenario()).world, times))
            lost, doubled = len(station.committed - set(stored)), len(stored) - len(set(stored))
            repeated = len(times) - len(set(times))
            faults += lost + doubled + repeated
            print(f"{station.name}: {DAYS} days, {station.kills} kills; a full disk cut its log to {station.oldest:,}")
            print(f"  {len(station.committed):,} committed: {lost} lost, {doubled} doubled, {repeated} times repeated")
            print(f"  error at their stored times: {1000 * np.nanmean(errors**2) ** 0.5:.1f} mm RMS")
            print(f"  records with a raised alert: {(alerts > 2).sum()}")
        print("steady's memory at the end of each day, MB:", *(f"{size:.1f}" for size in self.memory))
        return not faults and max(self.memory) - self.memory[0] <= MAX_GROWTH_MB


def main():
    if "--inside" not in sys.argv:
        os.execvp("unshare", ["unshare", "--map-root-user", "--mount", sys.executable, *sys.argv, "--inside"])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name, Mosquitto(name) as broker:
        folder = Path(name)
        (folder / "host.toml").write_text(
            f'data_dir = "host"\n[mqtt]\nurl = "{broker.url}"\n[web]\nport = {free_port()}\n[forecast]\nenabled = false'
        )
        with Process(folder / "host.log", BIN / "marigraph", "serve", "-c", folder / "host.toml"):
            soak = Soak(folder, broker)
            try:
                soak.run()
                sys.exit(not soak.report())
            finally:
                for station in soak.stations:
                    station.gauge.kill()
                    subprocess.run(["umount", "--lazy", station.card], check=False)


if __name__ == "__main__":
    main()
