"""For the host's tests and benchmark: made-up gauges, the service in one thread or as a process, and InfluxDB."""

import json
import math
import shutil
import sqlite3
import threading
import urllib.error
import urllib.parse
import urllib.request
from collections import Counter, deque
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from marigraph.service.alarms.desk import AlarmDesk
from marigraph.service.context import Context
from marigraph.service.ingest.inbox import Inbox
from marigraph.service.notifications.channels import read_channels
from marigraph.service.settings import Settings
from marigraph.service.writer import Writer
from marigraph.store.database import opened
from marigraph.store.reader import Store
from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import Record, Span
from marigraph_core.protocol.messages import Batch, Level, Status
from marigraph_core.protocol.mqtt import Broker, Connection
from marigraph_gauge.log.tables import Tables
from marigraph_gauge.uplink import subscriptions
from quay import Quay
from support import BIN, Process, free_port, listening, wait_for

EPOCH = datetime(2026, 3, 1, tzinfo=UTC).timestamp()
INFLUXD = shutil.which("influxd")


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC)


def tide(seconds):
    return round(0.5 * math.sin(2 * math.pi * (seconds - EPOCH) / 44714.16), 4)


def record(seq, run=7, start=EPOCH, **fields):
    """The record that a gauge which started at `start` makes as its `seq`th."""
    seconds = start + 5 * seq
    usual = {"time": at(seconds), "monotonic": 100.0 + 5 * seq, "flag": 1, "level": tide(seconds)}
    return Record(run=run, seq=seq, **usual | fields)


def write_config(folder, text="", url=None):
    """`text` may start with top-level keys. With no `url` the broker is the embedded one."""
    Path(folder).mkdir(exist_ok=True)
    broker = f'[mqtt]\nurl = "{url}"' if url else f"[broker]\nport = {free_port()}"
    path = Path(folder, "host.toml")
    path.write_text(f'data_dir = "store"\n{text}\n[web]\nport = {free_port()}\n{broker}\n')
    return path


def query(config, sql, *parameters):
    """Plain SQL on a store, which may not exist yet."""
    address = f"file:{config.parent / 'store' / 'store.sqlite'}?mode=ro"
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(address, uri=True)) as db:
        return db.execute(sql, parameters).fetchall()
    return []


class Served(Process):
    """`marigraph serve`."""

    def __init__(self, config):
        super().__init__(config.with_suffix(".log"), BIN / "marigraph", "serve", "-c", config)

    def start(self):
        self._earlier = len(self.output()) if self.log.exists() else 0
        return super().start()

    def connected(self):
        wait_for(lambda: "Connected to" in self.output()[self._earlier :] or self.process.poll() is not None)
        assert self.process.poll() is None, self.output()
        return self


class Host:
    """The service's writer with no broker, and its time in the test's hands. It is also the link of a `Quay`."""

    def __init__(self, folder, text=""):
        self.config = write_config(folder, text)
        self.now = EPOCH
        self.connected = True
        self.fault = None
        self.sent = []
        self.store = Store(self.config.parent / "store")
        self.desk = AlarmDesk(self.config.parent / "store", lambda: self.now)

    def __enter__(self):
        settings = Settings.load(self.config)
        self.counts = Counter()
        self._stack = ExitStack()
        self.inbox = Inbox(self.counts)
        self.db = self._stack.enter_context(opened(settings.data_dir, "rwc"))
        clock = lambda: self.now  # noqa: E731
        context = Context(settings, self.db, self, "host", self.counts, self.inbox.wake, clock=clock, monotonic=clock)
        self.writer = Writer(context, self.inbox, read_channels(settings.notify.urls_file))
        self._stack.callback(self.writer.close)
        self.writer.reconnected()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def restart(self):
        self.__exit__()
        return self.__enter__()

    def publish(self, topic, payload, *, qos=0, retain=False):
        self.sent.append((topic, payload))
        return True

    def published(self, kind):
        return [json.loads(payload) for topic, payload in self.sent if topics.split(topic)[1] == kind]

    def hear(self, kind, message, retained=False, station="quay"):
        """Take one message on a station's topic, and work until it is stored."""
        self.inbox.put(
            topics.topic(station, kind), message if isinstance(message, bytes) else message.encode(), retained
        )
        return self.work()

    def level(self, entry, retained=False, station="quay"):
        return self.hear(topics.LEVEL, Level(station=station, **vars(entry)), retained, station)

    def status(self, retained=False, station="quay", **fields):
        return self.hear(topics.STATUS, Status(station=station, **{"online": True} | fields), retained, station)

    def batch(self, entries, kind=topics.LOG, span=None, station="quay"):
        """Hear the entries, in as many batches as they need."""
        entries = list(entries)
        for start in range(0, max(len(entries), 1), 2000):
            part = entries[start : start + 2000]
            covered = span or Span(run=part[0].run, first=part[0].seq, last=part[-1].seq)
            self.hear(kind, Batch(station=station, span=covered, entries=part), station=station)
        return self

    def work(self, seconds=0.1):
        """Let time pass, and go on until the messages are stored and the means are up to date."""
        self.now += seconds
        self.writer.round()
        while len(self.inbox) or self.sql("SELECT 1 FROM stale"):
            self.now += 0.03
            self.writer.round()
        return self

    def until(self, condition):
        """Time stands still for fits, writes and notifications, or a slow machine would make the gauges seem silent."""

        def step():
            waiting = any(thread.name == "background" for thread in threading.enumerate())
            return self.work(0 if waiting else 0.5) and condition()

        return wait_for(step, 120)

    def sql(self, text, *parameters):
        return self.db.execute(text, parameters).fetchall()

    def told(self):
        """The titles of the notifications in the host's log, but for the daily reports."""
        found = "SELECT title FROM notifications JOIN deliveries ON notification = id WHERE channel = ''"
        return [title for (title,) in self.sql(f"{found} AND kind != 'daily' ORDER BY id")]


class Server:
    """HTTP on loopback. `answer(path, headers, body)` returns a status and a body."""

    def __init__(self, answer):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                status, body = answer(
                    self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"] or 0))
                )
                with suppress(ConnectionError):
                    self.send_response(status)
                    self.send_header("Content-Length", str(len(body)))
                    self.end_headers()
                    self.wfile.write(body)

            do_GET = do_POST  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class InfluxDB(Process):
    """A real InfluxDB 1.6, behind a relay that gives it the write API of version 2."""

    def __init__(self, folder):
        self.port = free_port()
        config = Path(folder, "influx.conf")
        config.write_text(
            f'reporting-enabled = false\nreporting-disabled = true\nbind-address = "127.0.0.1:{free_port()}"\n'
            f'[meta]\ndir = "{folder}/influx/meta"\n'
            f'[data]\ndir = "{folder}/influx/data"\nwal-dir = "{folder}/influx/wal"\n[monitor]\nstore-enabled = false\n'
            f'[http]\nbind-address = "127.0.0.1:{self.port}"\nlog-enabled = false\n'
        )
        super().__init__(config.with_suffix(".log"), INFLUXD, "-config", config)
        self._relay = Server(self._forward)
        self.settings = f'[influx]\nurl = "http://{self._relay.address}"\nbucket = "tide"\n'

    def __enter__(self):
        self._relay.__enter__()
        self.start().ready().query("CREATE DATABASE tide")
        return self

    def __exit__(self, *_):
        self.kill()
        self._relay.__exit__()

    def ready(self):
        wait_for(lambda: listening(self.port), what="InfluxDB")
        return self

    def post(self, path, body):
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", body, 60) as answer:
                return answer.status, answer.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()
        except OSError:
            return 503, b""

    def query(self, text):
        """Rows as dictionaries, with times in milliseconds."""
        _, body = self.post("/query?db=tide&epoch=ms", urllib.parse.urlencode({"q": text}).encode())
        found = json.loads(body)["results"][0].get("series", [])
        return [dict(zip(each["columns"], row, strict=True)) for each in found for row in each["values"]]

    def _forward(self, path, _, body):
        route, _, options = path.partition("?")
        asked = dict(urllib.parse.parse_qsl(options))
        if route != "/api/v2/write":
            return 404, b""
        return self.post(f"/write?db={asked['bucket']}&precision={asked['precision']}", body)


class LinkedQuay(Quay):
    """The real gauge on a real broker, with its time in the test's hands."""

    def __init__(self, folder, name, url):
        folder.mkdir()
        super().__init__(folder)
        self.path.write_text(self.path.read_text().replace('"quay"', f'"{name}"'))
        self.name = name
        self._events = deque()
        self.link = Connection(
            Broker(url=url),
            subscriptions=subscriptions(name),
            on_message=lambda topic, payload, _: self._events.append(lambda: self.gauge.receive(topic, payload)),
            on_connect=lambda: self._events.append(self.gauge.uplink.reconnected),
        )

    def __enter__(self):
        self.start().link.__enter__()
        return self

    def __exit__(self, *_):
        self.link.__exit__()
        self.log.close()

    def attend(self):
        while self._events:
            self._events.popleft()()
        return self


def logged(quay):
    """The dated records in a gauge's own log, as (time, run, seq, level, flag)."""
    tables = Tables.read_only(quay.config.data_dir)
    with closing(tables.db):
        found = tables.dated_records(0, 2**48)
    return sorted((each.time.timestamp(), each.run, each.seq, each.level, each.flag) for each in found if each.time)


def stored(config, name="quay"):
    return query(config, "SELECT time, run, seq, level, flag FROM levels WHERE station = ? ORDER BY 1, 2, 3", name)


def forwarded(influx, name="quay"):
    points = influx.query(f"SELECT * FROM sea_level WHERE station = '{name}'")
    return [(each["time"] / 1000, each["run"], each["seq"], each.get("level"), each["flag"]) for each in points]
