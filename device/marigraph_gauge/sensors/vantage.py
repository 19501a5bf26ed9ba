"""Keeping a Vantage Pro2 sending, over its serial logger or a WeatherLinkIP."""

import time
from collections.abc import Callable
from enum import Enum, auto
from urllib.parse import urlsplit

from marigraph_gauge.sensors.davis import LOOP2, PacketParser
from marigraph_gauge.sensors.port import Port
from marigraph_gauge.sensors.readings import Weather
from marigraph_gauge.sensors.settings import WeatherSettings

WAKE_UP = b"\n"
AWAKE = b"\n\r"
REFUSED = b"!"
PACKETS_PER_REQUEST = 200  # They take eight minutes.
LONGEST_REPLY_BYTES = 256
WAKE_TIMEOUT_S = 1.2
PACKET_TIMEOUT_S = 6.0  # Two packets may be spoilt before the stream counts as stopped.
MOST_FAILURES = 3
STREAMING_POLL_PERIOD_S = 2.0
COMMAND_POLL_PERIOD_S = 0.5  # A WeatherLinkIP loses its reply unless it is left alone this long after each write.
IP_PORT = 22222

NO_ANSWER = (
    "The weather console does not answer: take it out of its set-up screens,"
    " and check its logger, its cable and its baud rate."
)


class DialogueState(Enum):
    """What the dialogue is waiting for."""

    IDLE = auto()
    WAKING = auto()  # the console's answer to a wake-up
    REQUESTED = auto()  # the first packet
    STREAMING = auto()  # further packets


class Dialogue:
    """Wakes the console and asks for packets, again and again.

    It never relies on the ACK, which comes late, in pieces or not at all. A good packet is the only proof.
    """

    def __init__(self) -> None:
        self._has_loop2 = False
        self._ask_for_loop = False  # Firmware before 1.90 has no LPS command, and so no LOOP2.
        self._deadline = 0.0
        self._reply = b""
        self._packets_left = 0
        self.restart()

    def restart(self) -> None:
        """Begin again, on a port that has just been opened."""
        self.state = DialogueState.IDLE
        self.failures = 0  # wake-ups and requests since the last packet
        self._parser = PacketParser()

    def step(self, now: float, data: bytes) -> tuple[bytes, list[Weather]]:
        """Take the bytes that have come by the monotonic time `now`. Return the bytes to send, and any weather."""
        self._reply = (self._reply + data)[-LONGEST_REPLY_BYTES:]
        packets = self._parser.feed(data)
        # LOOP's pressure is reduced to sea level and LOOP2's is not, so mixing them would make it jump.
        self._has_loop2 |= any(packet.kind == LOOP2 for packet in packets)
        weather = [packet.weather() for packet in packets if packet.kind == LOOP2 or not self._has_loop2]
        if packets and self.state in (DialogueState.REQUESTED, DialogueState.STREAMING):
            self.state = DialogueState.STREAMING
            self.failures = 0
            self._ask_for_loop = False
            self._packets_left -= len(packets)
            self._deadline = now + PACKET_TIMEOUT_S
        return self._next_command(now), weather

    def _next_command(self, now: float) -> bytes:
        if self.state is DialogueState.IDLE or (self.state is DialogueState.STREAMING and self._packets_left <= 0):
            return self._wake(now)
        if self.state is DialogueState.WAKING and AWAKE in self._reply:
            return self._request(now)
        was_refused = self.state is not DialogueState.WAKING and self._reply.strip() == REFUSED
        if not was_refused and now <= self._deadline:
            return b""
        self.failures += 1
        if self.state is DialogueState.REQUESTED:
            self._ask_for_loop = not self._ask_for_loop and not self._has_loop2
        return self._wake(now)

    def _wake(self, now: float) -> bytes:
        self.state = DialogueState.WAKING
        self._reply = b""
        self._deadline = now + WAKE_TIMEOUT_S
        return WAKE_UP

    def _request(self, now: float) -> bytes:
        self.state = DialogueState.REQUESTED
        self._reply = b""
        self._deadline = now + PACKET_TIMEOUT_S
        self._packets_left = PACKETS_PER_REQUEST
        return (b"LOOP %d\n" if self._ask_for_loop else b"LPS 2 %d\n") % PACKETS_PER_REQUEST


class Vantage:
    """A `threads.Sensor` for the console."""

    def __init__(self, settings: WeatherSettings, clock: Callable[[], float] = time.monotonic) -> None:
        if settings.host:
            suffix = "" if urlsplit(f"//{settings.host}").port else f":{IP_PORT}"
            self._port = Port(f"socket://{settings.host}{suffix}", settings.baud, "weather.host")
        else:
            self._port = Port(str(settings.port), settings.baud, "weather.port")
        self._clock = clock
        self._dialogue = Dialogue()

    @property
    def pause_s(self) -> float:
        """The time until the next poll."""
        awaits_answer = self._port.is_open and self._dialogue.state is not DialogueState.STREAMING
        return COMMAND_POLL_PERIOD_S if awaits_answer else STREAMING_POLL_PERIOD_S

    def poll(self) -> list[Weather]:
        """Take one step of the dialogue, and return the weather that has come."""
        if self._port.open(self._clock()):
            self._dialogue.restart()
        data = self._port.read()
        if not self._port.is_open:
            return [Weather(fault=self._port.fault)]
        command, weather = self._dialogue.step(self._clock(), data)
        if self._dialogue.failures >= MOST_FAILURES:
            self._port.close()  # A logger can stay confused for hours, until its port is opened afresh.
            return [Weather(fault=NO_ANSWER)]
        self._port.write(command)
        return weather

    def close(self) -> None:
        """End the stream, and release the port."""
        self._port.write(WAKE_UP)
        self._port.close()
