"""Days of a gauge's life with random faults, against real Mosquitto and a real host: 3, or 30 with --full.

The gauge is a process that is really killed, with its real log on a small disk that really fills. Its readings come
from the simulator's models, without ptys. The disk is mounted in a namespace of its own, so this needs Linux.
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
from pathlib import Path

import timing  # noqa: F401
from marigraph_core.mqtt import Connection
from marigraph_gauge import uplink
from marigraph_gauge.config import load_config
from marigraph_gauge.gauge import Gauge
from marigraph_gauge.log.keeper import Log
from marigraph_gauge.sensors.readings import Moment, Ranging
from marigraph_gauge.simulator.devices import Devices
from marigraph_gauge.simulator.scenario import Outage, Scenario
from marigraph_gauge.simulator.truth import interval_means
from quay import EPOCH, write_config
from support import BIN, Mosquitto, Process, free_port, wait_for

DAYS = 30 if "--full" in sys.argv else 3
START, LENGTH = int(EPOCH), DAYS * 86400
KILLS = 8 * DAYS
LAST_KILL = 0.6  # of the run; the rest is one life, in which memory can be watched


def scenario():
    chance = random.Random(1)
    unplugged = [
        Outage(chance.choice(["sonar", "weather"]), START + chance.uniform(0, LENGTH), chance.uniform(10, 3600))
        for _ in range(2 * DAYS)
    ]
    return Scenario(seed=1, waves=0.2, false_echoes=0.02, outages=tuple(unplugged))


def live(config_path, now, booted):
    """One life of the gauge. `now` is shared with the parent, which kills it."""
    config, devices = load_config(config_path), Devices(scenario())
    inbox, connections = deque(maxlen=16), []
    link = Connection(
        config.mqtt,
        subscriptions=uplink.subscriptions(config.station),
        on_message=lambda topic, payload, _: inbox.append((topic, payload)),
        on_connect=lambda: connections.append(1),
    )

    def moment():
        # Each boot is three days behind until NTP steps it, and each day someone sets the date wrong by hand.
        second = now.value
        error = -3 * 86400 if second - booted < 120 else -30 if second % 86400 < 600 else 0
        return Moment(str(booted), second - booted + 0.0, second + error + 0.0, not error)

    with link:
        gauge = Gauge(config, Log(config.data_dir, config.retention_days), link, moment())
        while True:
            readings, second = [], now.value
            if second < START + LENGTH:
                for tick in range(second, second + 5):
                    readings += [(tick - booted + (i + 0.5) / 6, mm) for i, mm in enumerate(devices.ranges(tick))]
                if weather := devices.weather(second):
                    gauge.read(weather)
                now.value += 5
            else:
                time.sleep(0.01)
            if connections and connections.pop():
                gauge.uplink.reconnected()
            gauge.read(Ranging(moment(), readings))
            while inbox:
                gauge.receive(*inbox.popleft())


def query(path, text):
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True, timeout=60)) as db:
        return db.execute(text).fetchall()


def resident_mb(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


class Soak:
    def __init__(self, folder, broker):
        self.folder, self.broker, self.card = folder, broker, folder / "data"
        weather = '[weather]\nsource = "vantage"\nport = "/dev/zero"'
        self.config = write_config(folder, mqtt=f'url = "{broker.url}"', tables=weather)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "card", self.card], check=True)
        self.context = multiprocessing.get_context("spawn")
        self.now, self.booted = self.context.RawValue("q", START), START - 30
        self.committed, self.memory, self.kills = set(), [], 0
        self.start()

    def start(self):
        self.gauge = self.context.Process(target=live, args=(self.config, self.now, self.booted), daemon=True)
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

    def stored(self):
        return query(next(self.folder.glob("host/*.sqlite")), "SELECT run, seq FROM levels")

    def let_the_host_catch_up(self):
        """Before a fault that takes records off the card, which the host could then never get."""
        self.committed |= set(query(self.card / "log.sqlite", "SELECT run, seq FROM records"))
        wait_for(lambda: self.committed <= set(self.stored()) or time.sleep(2), 600, "the host")

    def copy_card(self):
        self.kill(meanwhile=lambda: shutil.copytree(self.card, self.folder / "copy"))

    def restore_card(self):
        def swap():
            # Whatever came after the last catching up went with the card, as it would in life.
            for file in self.card.iterdir():
                file.unlink()
            shutil.copytree(self.folder / "copy", self.card, dirs_exist_ok=True)

        self.let_the_host_catch_up()
        self.kill(reboot=True, meanwhile=swap)

    def fill_disk(self):
        self.let_the_host_catch_up()
        with suppress(OSError), (self.card / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(1 << 20))

    def free_disk(self):
        self.oldest = query(self.card / "log.sqlite", "SELECT min(seq) FROM records")[0][0]
        (self.card / "filler").unlink()

    def run(self):
        chance = random.Random(2)
        plan = [(chance.uniform(0.002, LAST_KILL), lambda: self.kill(chance.random() < 0.3)) for _ in range(KILLS)]
        plan += [(0.05, self.copy_card), (0.09, self.restore_card), (0.45, self.fill_disk), (0.5, self.free_disk)]
        for down, length in [(0.02, 0.002), (0.15, 7 / 30), (0.55, 0.02), (0.7, 0.05), (0.9, 0.01)]:
            plan += [(down, self.broker.kill), (down + length, self.broker.start)]
        for step in range(1, 13):
            plan.append((LAST_KILL + step / 30, lambda: self.memory.append(resident_mb(self.gauge.pid))))
        for share, fault in sorted(plan, key=lambda event: event[0]):
            due = START + min(share, 1) * LENGTH
            wait_for(lambda due=due: self.now.value >= due or not self.gauge.is_alive(), 1800, "the gauge")
            assert self.gauge.is_alive(), "the gauge died by itself"
            fault()
        self.let_the_host_catch_up()
        self.gauge.kill()

    def report(self):
        import numpy as np

        stored, store = self.stored(), next(self.folder.glob("host/*.sqlite"))
        times, levels, alerts = np.array(query(store, "SELECT time, level, alert FROM levels"), float).T
        errors = np.abs(levels - interval_means(Devices(scenario()).world, times))
        lost, doubled = len(self.committed - set(stored)), len(stored) - len(set(stored))
        print(f"{DAYS} days, {self.kills} kills; the full disk cut the log back to seq {self.oldest:,}")
        print(f"{len(self.committed):,} committed records: {lost} lost, {doubled} doubled")
        print(f"error at their stored times: {1000 * np.nanmean(errors**2) ** 0.5:.1f} mm RMS")
        print(f"records with a raised alert: {(alerts > 2).sum()}")
        print("memory through the last life, MB:", *(f"{size:.1f}" for size in self.memory))
        return lost or doubled or self.memory[-1] - self.memory[2] > 3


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
                sys.exit(bool(soak.report()))
            finally:
                soak.gauge.kill()
                subprocess.run(["umount", "--lazy", soak.card], check=False)


if __name__ == "__main__":
    main()
