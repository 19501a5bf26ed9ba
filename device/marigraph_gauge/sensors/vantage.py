"""Keeping a Vantage Pro2 talking, over its serial logger or a WeatherLinkIP."""

import time
from collections.abc import Callable
from urllib.parse import urlsplit

from marigraph_gauge.sensors.davis import KIND, LOOP2, PacketParser
from marigraph_gauge.sensors.port import Port
from marigraph_gauge.sensors.readings import Weather
from marigraph_gauge.sensors.settings import WeatherSettings

WAKE, AWAKE, REFUSED = b"\n", b"\n\r", b"!"
PACKETS = 200  # to a request: eight minutes
WAKE_WAIT = 1.2
PACKET_WAIT = 6.0  # two packets may be spoilt before the stream counts as stopped
TRIES = 3
IP_PORT = 22222

NO_ANSWER = (
    "The weather console does not answer: take it out of its set-up screens,"
    " and check its logger, its cable and its baud rate."
)


class Dialogue:
    """Wakes the console and asks for packets, again and again. Bytes and the time go in; bytes and weather come out.

    It never counts on the ACK, which comes late, in pieces or not at all: a good packet is the only proof.
    """

    def __init__(self) -> None:
        self.streaming = False
        self.failures = 0  # wake-ups and requests since the last packet
        self._parser = PacketParser()
        self._deadline: float | None = None
        self._waking = True
        self._reply = b""
        self._awaited = 0
        self._has_loop2 = self._ask_for_loop = False

    def start_again(self) -> None:
        self._parser, self._deadline, self.failures = PacketParser(), None, 0

    def step(self, now: float, data: bytes) -> tuple[bytes, list[Weather]]:
        self._reply = (self._reply + data)[-256:]
        packets = self._parser.feed(data)
        # LOOP's pressure is reduced to sea level and LOOP2's is not, so mixing them would make it jump.
        self._has_loop2 |= any(packet[KIND] == LOOP2 for packet in packets)
        weather = [packet.weather() for packet in packets if packet[KIND] == LOOP2 or not self._has_loop2]
        if packets and not self._waking:
            self.streaming, self.failures, self._ask_for_loop = True, 0, False
            self._awaited -= len(packets)
            self._deadline = now + PACKET_WAIT
        return self._next_command(now), weather

    def _next_command(self, now: float) -> bytes:
        if self._deadline is None or (self.streaming and self._awaited <= 0):
            return self._wake(now)
        if self._waking and AWAKE in self._reply:
            return self._ask(now)
        refused = not self._waking and self._reply.strip() == REFUSED
        if refused or now > self._deadline:
            self.failures += 1
            if not self._waking and not self.streaming:
                # Firmware before 1.90 has no LPS.
                self._ask_for_loop = not self._ask_for_loop and not self._has_loop2
            return self._wake(now)
        return b""

    def _wake(self, now: float) -> bytes:
        self._waking, self.streaming, self._reply, self._deadline = True, False, b"", now + WAKE_WAIT
        return WAKE

    def _ask(self, now: float) -> bytes:
        self._waking, self._awaited, self._reply, self._deadline = False, PACKETS, b"", now + PACKET_WAIT
        return (b"LOOP %d\n" if self._ask_for_loop else b"LPS 2 %d\n") % PACKETS


class Vantage:
    def __init__(self, settings: WeatherSettings, clock: Callable[[], float] = time.monotonic) -> None:
        if settings.host:
            suffix = "" if urlsplit(f"//{settings.host}").port else f":{IP_PORT}"
            self._port = Port(f"socket://{settings.host}{suffix}", settings.baud, "weather.host")
        else:
            self._port = Port(str(settings.port), settings.baud, "weather.port")
        self._clock, self._dialogue = clock, Dialogue()

    @property
    def pause(self) -> float:
        # A WeatherLinkIP loses its reply unless it is left alone for half a second after each write.
        return 2.0 if self._dialogue.streaming or not self._port.is_open else 0.5

    def poll(self) -> list[Weather]:
        if self._port.open(self._clock()):
            self._dialogue.start_again()
        data = self._port.read()
        if not self._port.is_open:
            return [Weather(fault=self._port.fault)]
        command, weather = self._dialogue.step(self._clock(), data)
        if self._dialogue.failures >= TRIES:
            self._port.close()  # a logger can stay confused for hours, until its port is opened afresh
            return [Weather(fault=NO_ANSWER)]
        self._port.write(command)
        return weather

    def close(self) -> None:
        self._port.write(WAKE)  # ends the stream
        self._port.close()
