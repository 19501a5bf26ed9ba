"""The Vantage Pro2's side of the dialogue with the gauge."""

import math
import re

from marigraph_gauge.sensors import davis
from marigraph_gauge.sensors.readings import Weather
from marigraph_gauge.sensors.vantage import AWAKE, REFUSED
from marigraph_gauge.simulator.encoding import loop_packet

ACK = b"\x06"
PACKET_PERIOD_S = 2.5
STAYS_AWAKE_S = 120
LONGEST_COMMAND_BYTES = 64


class WeatherConsole:
    """Answers wake-ups and requests for packets. Old firmware has no LPS command."""

    def __init__(self, *, old_firmware: bool = False) -> None:
        self._old_firmware = old_firmware
        self._partial_line = b""
        self._kinds: list[int] = []  # of the packets to send, in turn
        self._packets_left = 0
        self._packets_sent = 0
        self._next_packet_at = -math.inf
        self._awake_until = -math.inf

    def step(self, now: float, received: bytes, weather: Weather | None) -> bytes:
        """Return what the console sends at the monotonic time `now`. With no `weather`, it is switched off."""
        if weather is None:
            self._partial_line = b""
            self._packets_left = 0
            return b""
        if received:
            self._packets_left = 0  # Any byte stops a stream.
        *lines, rest = (self._partial_line + received).split(b"\n")
        self._partial_line = rest[-LONGEST_COMMAND_BYTES:]
        reply = b"".join(self._answer(now, line) for line in lines)
        if self._packets_left and now >= self._next_packet_at:
            reply += loop_packet(weather, self._kinds[self._packets_sent % len(self._kinds)])
            self._packets_left -= 1
            self._packets_sent += 1
            self._next_packet_at = now + PACKET_PERIOD_S
        return reply

    def _answer(self, now: float, line: bytes) -> bytes:
        was_asleep = now > self._awake_until
        self._awake_until = now + STAYS_AWAKE_S
        if was_asleep or not line:
            return AWAKE
        request = re.fullmatch(rb"(?:LOOP|LPS (?P<mask>[123])) (?P<count>\d{1,4})", line)
        if not request or (request["mask"] and self._old_firmware):
            return REFUSED
        mask = int(request["mask"] or 1)
        self._kinds = [kind for kind in (davis.LOOP, davis.LOOP2) if mask >> kind & 1]
        self._packets_left = int(request["count"])
        self._packets_sent = 0
        self._next_packet_at = now
        return ACK
