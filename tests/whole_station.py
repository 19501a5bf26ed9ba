"""The simulator, the daemon and the host as the processes that a user would start."""

import sqlite3
from contextlib import ExitStack, closing

import pandas as pd

from support import BIN, Process, free_port, run, wait_for


class Station(ExitStack):
    """`simulation` holds the simulator's options. With no broker, the host runs its embedded one."""

    def __init__(self, folder, broker, *simulation):
        super().__init__()
        self.folder = folder
        self.gauge_toml = folder / "sim/gauge.toml"
        self.host_toml = folder / "host.toml"
        port = broker.port if broker else free_port()
        self.url = f"mqtt://127.0.0.1:{port}"
        link = f'[mqtt]\nurl = "{self.url}"' if broker else f"[broker]\nport = {port}"
        self.host_toml.write_text(
            f'data_dir = "host"\n{link}\n[web]\nport = {free_port()}\n[forecast]\nenabled = false\n'
        )
        gauge = BIN / "marigraph-gauge"
        self.simulator = Process(
            folder / "sim.log", gauge, "simulate", folder / "sim", "--broker", self.url, *simulation
        )
        self.gauge = Process(folder / "gauge.log", gauge, "run", "-c", self.gauge_toml)
        self.host = Process(folder / "host.log", BIN / "marigraph", "serve", "-c", self.host_toml)

    def __enter__(self):
        self.enter_context(self.host)
        self.enter_context(self.simulator)
        wait_for(self.gauge_toml.exists, what="the simulator")
        self.enter_context(self.gauge)
        return self

    def logged(self, query="SELECT run, seq FROM records"):
        return _rows(self.folder / "sim/data/log.sqlite", query)

    def stored(self):
        return _rows(next(self.folder.glob("host/*.sqlite"), "missing"), "SELECT run, seq FROM levels")

    def wait_until_logged(self, count):
        wait_for(lambda: (self.logged("SELECT count(*) FROM records") or [[0]])[0][0] >= count, 280, "the gauge")

    def wait_until_stored(self):
        wanted = set(self.logged())
        wait_for(lambda: wanted <= set(self.stored()), 120, "the host")

    def export(self):
        done = run("marigraph", "export", "simulated", "-c", self.host_toml, "-o", self.folder / "out.csv")
        assert done.returncode == 0, done.stderr
        return pd.read_csv(self.folder / "out.csv", parse_dates=["time"])


def _rows(path, query):
    try:
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
            return db.execute(query).fetchall()
    except sqlite3.OperationalError:  # not made yet
        return []
