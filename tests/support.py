"""Real parts for tests and benchmarks: free ports, processes, Mosquitto, and waiting for a condition."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

BIN = Path(sys.executable).parent
MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")


def wait_for(condition, timeout=60, what=None):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what or condition}")
        time.sleep(0.02)
    return value


_CLAIMS = []
# Each claim is an open socket, and `select`, which paho and pyserial use, fails once a process has 1,024 of them.
_MOST_CLAIMS = 200


def free_port():
    """One that stays ours for the next hundred tests, even while its server is down.

    It is below the ports that Linux gives to outgoing connections, and other test processes see our claim to it.
    """
    for port in range(20_000, 32_000):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0marigraph-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
        else:
            _CLAIMS.append(claim)
            if len(_CLAIMS) > _MOST_CLAIMS:
                _CLAIMS.pop(0).close()
            return port
    raise OSError("no port is free")


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def run(program, *arguments, **options):
    """Run `marigraph` or `marigraph-gauge` to its end, as a user would."""
    return subprocess.run([BIN / program, *map(str, arguments)], capture_output=True, text=True, **options)


class Process:
    """A program that can be killed and started again. Its output gathers in `log`."""

    def __init__(self, log, *command):
        self.log, self.command, self.process = Path(log), [str(word) for word in command], None

    def start(self):
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def stop(self):
        """Ask it to end, and return its status."""
        self.process.terminate()
        return self.process.wait(60)

    def output(self):
        return self.log.read_text()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class Mosquitto(Process):
    """A real broker on loopback. `settings` replaces anonymous access."""

    def __init__(self, folder, settings="allow_anonymous true"):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        config = Path(folder, f"mosquitto-{self.port}.conf")
        config.write_text(f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\n{settings}\n")
        super().__init__(config.with_suffix(".log"), MOSQUITTO, "-c", config)

    def start(self):
        super().start()
        wait_for(lambda: listening(self.port), what="Mosquitto")
        return self


def make_certificate(folder):
    """A self-signed certificate for 127.0.0.1, and its key."""
    certificate, key = Path(folder, "broker.crt"), Path(folder, "broker.key")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=broker -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key
