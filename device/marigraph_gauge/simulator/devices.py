"""The bytes that the devices would send. Nothing here touches a port or a clock."""

import re
import struct
from binascii import crc_hqx
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from marigraph_core.acoustics import Air, sound_speed
from marigraph_gauge.sensors import davis
from marigraph_gauge.sensors.maxbotix import NO_TARGET, RATE, TOO_CLOSE
from marigraph_gauge.sensors.readings import Weather
from marigraph_gauge.sensors.simulated import Tick
from marigraph_gauge.sensors.weather import INCH_OF_MERCURY, MPH
from marigraph_gauge.simulator.recorded import Array
from marigraph_gauge.simulator.scenario import Scenario
from marigraph_gauge.simulator.world import World

BLOCK = 1800  # seconds worked out at a time; noise is seeded by block, so it too depends only on the time
WEATHER_STEP = 10  # the outdoor unit reports about this often
PACKET_PERIOD = 2.5
BANNER = b"HRXL-MaxSonar-WRLS\rPN:MB7363\rCopyright 2011-2013\rMaxBotix Inc.\rRoHS 1.8b090  0713\r"
ACK = b"\x06"


class _Block(NamedTuple):
    number: int
    ranges: list[int]
    frames: bytes
    weather: list[Weather]
    housing: list[float]


class Devices:
    """A sonar, a weather console and a thermometer, all measuring one World."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self.world = scenario, World(scenario)
        self._latest: _Block | None = None

    def ranges(self, second: int) -> list[int]:
        """The sonar's millimetres in one second, taken 1/12, 3/12 … 11/12 of the way through it."""
        first = second % BLOCK * RATE
        return [] if self.scenario.is_out("sonar", second) else self._block(second).ranges[first : first + RATE]

    def frames(self, second: int) -> bytes:
        """Those ranges as the sonar sends them, after a banner if it has just come back."""
        if self.scenario.is_out("sonar", second):
            return b""
        first = second % BLOCK * RATE * 6
        frames = self._block(second).frames[first : first + RATE * 6]
        if self.scenario.is_out("sonar", second - 1):
            return BANNER + (b"TempE\r" if self.scenario.compensation == "fixed" else b"TempI\r") + frames
        return frames

    def weather(self, second: int) -> Weather | None:
        if self.scenario.is_out("weather", second):
            return None
        return self._block(second).weather[second % BLOCK // WEATHER_STEP]

    def housing(self, second: int) -> float | None:
        if self.scenario.is_out("housing", second):
            return None
        return self._block(second).housing[second % BLOCK // WEATHER_STEP]

    def ticks(self, boot: str, after: int, until: int) -> Iterator[Tick]:
        """One for each second. The console's packets are thinned to one for each report of the outdoor unit."""
        for second in range(after + 1, until + 1):
            frames = self.frames(second - 1)
            yield Tick(boot, second, frames) if second % WEATHER_STEP else self.tick_with_weather(boot, second, frames)

    def tick_with_weather(self, boot: str, second: int, frames: bytes = b"") -> Tick:
        weather = self.weather(second)
        return Tick(boot, second, frames, loop_packet(weather) if weather else b"", w1_slave(self.housing(second)))

    def _block(self, second: int) -> _Block:
        if self._latest is None or self._latest.number != second // BLOCK:
            self._latest = self._work_out(second // BLOCK)
        return self._latest

    def _work_out(self, number: int) -> _Block:
        knots = number * BLOCK + np.arange(0.0, BLOCK + 1, WEATHER_STEP)
        atmosphere = self.world.atmosphere(knots)
        weather = [Weather(*values) for values in np.transpose(atmosphere).tolist()]
        housing = self.world.housing_temperature(knots, atmosphere.air_temperature).tolist()
        # The sonar times the echo in the real air, and turns that into a range with dry air of its own temperature.
        fixed = self.scenario.assumed_temperature
        stretch = [
            sound_speed(Air(own if fixed is None else fixed)) / sound_speed(Air(*air))
            for own, air in zip(housing, np.transpose(atmosphere[:3]).tolist(), strict=True)
        ]
        times = number * BLOCK + (np.arange(BLOCK * RATE) + 0.5) / RATE
        metres = self._echoes(times, number) * np.interp(times, knots, stretch)
        ranges = np.clip(np.round(metres * 1000), TOO_CLOSE, NO_TARGET).astype(int).tolist()
        return _Block(number, ranges, b"R%04d\r" * len(ranges) % tuple(ranges), weather, housing)

    def _echoes(self, times: Array, number: int) -> Array:
        """The true distance to whatever answers each ping."""
        scenario = self.scenario
        random = np.random.default_rng([scenario.seed, number % 2**32])
        distance = scenario.sensor_height - self.world.level(times)
        for start, seconds in scenario.obstructions:
            hidden = (times >= start) & (times < start + seconds)
            if hidden.any():
                distance[hidden] = 0.7 * (scenario.sensor_height - self.world.level(np.array([start]))[0])
        distance += random.normal(0, scenario.noise, len(times))
        luck = random.random(len(times))
        distance = np.where(luck < scenario.false_echoes, distance * random.uniform(0.15, 0.9, len(times)), distance)
        return np.where(luck < scenario.false_echoes / 2, np.inf, distance)


def loop_packet(weather: Weather, kind: int = davis.LOOP2) -> bytes:
    """What `weather` lacks is dashed."""

    def per(value: float | None, unit: float) -> float | None:
        return None if value is None else value / unit

    inches = per(weather.pressure, INCH_OF_MERCURY)
    values = {
        "kind": kind,
        "pressure_trend": 0,
        "temperature": None if weather.air_temperature is None else weather.air_temperature * 1.8 + 32,
        "humidity": weather.humidity,
        "wind": per(weather.wind_speed, MPH),
        "gust": per(weather.wind_gust, MPH),
        "direction": None if weather.wind_direction is None else round(weather.wind_direction) or 360,
        "sea_level_pressure": inches,
        "station_pressure": inches,
    }
    body = bytearray(davis.START + b"\xff" * 92 + b"\n\r")
    for name, field in davis.FIELDS[kind].items():
        value = values.get(name)
        count = (field.dashes or (0,))[-1] if value is None else round(value * field.per_unit)
        struct.pack_into(field.format, body, field.offset, count)
    return bytes(body) + crc_hqx(body, 0).to_bytes(2)


def w1_slave(temperature: float | None) -> bytes:
    """The kernel's file for a DS18B20. The line of a missing one floats high."""
    if temperature is None:
        return b"ff " * 9 + b": crc=c9 NO\n" + b"ff " * 9 + b"t=-62\n"
    sixteenths = round(temperature * 16)
    memory = sixteenths.to_bytes(2, "little", signed=True) + bytes.fromhex("4b467fff0c10")
    crc = 0
    for byte in memory:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x8C if crc & 1 else 0)
    shown = f"{memory.hex(' ')} {crc:02x}"
    return f"{shown} : crc={crc:02x} YES\n{shown} t={int(sixteenths * 62.5)}\n".encode()


class Console:
    """The Vantage Pro2's side of the dialogue. Old firmware has no LPS."""

    def __init__(self, *, old_firmware: bool = False) -> None:
        self._old_firmware = old_firmware
        self._line = b""
        self._kinds: list[int] = []
        self._left = self._sent = 0
        self._due = self._awake_until = -float("inf")

    def step(self, now: float, received: bytes, weather: Weather | None) -> bytes:
        """With no `weather`, the console is off."""
        if weather is None:
            self._line, self._left = b"", 0
            return b""
        if received:
            self._left = 0  # any byte stops a stream
        *lines, tail = (self._line + received).split(b"\n")
        self._line = tail[-64:]
        reply = b"".join(self._obey(now, line) for line in lines)
        if self._left and now >= self._due:
            reply += loop_packet(weather, self._kinds[self._sent % len(self._kinds)])
            self._left, self._sent, self._due = self._left - 1, self._sent + 1, now + PACKET_PERIOD
        return reply

    def _obey(self, now: float, line: bytes) -> bytes:
        asleep, self._awake_until = now > self._awake_until, now + 120
        if asleep or not line:
            return b"\n\r"
        request = re.fullmatch(rb"(?:LOOP|LPS ([123])) (\d{1,4})", line)
        if not request or (request[1] and self._old_firmware):
            return b"!"
        mask = int(request[1] or 1)
        self._kinds = [kind for kind in (davis.LOOP, davis.LOOP2) if mask >> kind & 1]
        self._left, self._sent, self._due = int(request[2]), 0, now
        return ACK
