"""Shared by the tests of the gauge's edges."""

import itertools
import json
import threading
from contextlib import contextmanager
from socketserver import BaseRequestHandler, ThreadingTCPServer

from marigraph_gauge.sensors.readings import Instant, Weather
from support import BIN, Process, wait_for

MILD = Weather(20.0, 60.0, 1002.0, 4.47, 8.94, 90.0)
INVERTED = bytes.fromhex("abb696765600")  # R1234 and a return, through the wrong polarity


class Clock:
    """Time that moves only when a test moves it."""

    now = 1000.0

    def __call__(self):
        return self.now

    def moment(self):
        return Instant("boot", self.now, self.now, True)


def capture(data, name):
    return json.loads((data / "devices" / name).read_text())


def pieces(stream, cuts):
    edges = [0, *sorted(cut % (len(stream) + 1) for cut in cuts), len(stream)]
    return [stream[start:end] for start, end in itertools.pairwise(edges)]


@contextmanager
def tcp_server(talk, port=0):
    """Calls `talk(socket)` for each client on loopback, and yields host:port."""

    class Handler(BaseRequestHandler):
        def handle(self):
            talk(self.request)

    class Server(ThreadingTCPServer):
        allow_reuse_address = daemon_threads = True

        def handle_error(self, *_):
            pass  # clients hang up on purpose

    with Server(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@contextmanager
def simulator(folder, *options):
    """The command, once its ports and gauge.toml are there."""
    with Process(folder / "simulator.log", BIN / "marigraph-gauge", "simulate", folder, *options) as process:
        wait_for(lambda: (folder / "gauge.toml").exists() or process.process.poll() is not None)
        assert process.process.poll() is None, process.output()
        yield process
