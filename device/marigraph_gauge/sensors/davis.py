"""The Vantage Pro2's LOOP and LOOP2 packets, after Davis's Serial Communication Reference Manual 2.6.1."""

import struct
from binascii import crc_hqx
from typing import NamedTuple

from marigraph_gauge.sensors.readings import Weather
from marigraph_gauge.sensors.weather import from_davis_units

START, LENGTH = b"LOO", 99
KIND = 4  # the offset of the packet's type
LOOP, LOOP2 = 0, 1


class Field(NamedTuple):
    offset: int
    format: str  # struct's
    per_unit: float = 1  # counts
    dashes: tuple[int, ...] = ()  # the counts that mean "no reading"


# In the console's units: °F, inches of mercury, mph, and clicks of the rain gauge.
_BOTH = {
    "kind": Field(KIND, "B"),
    "pressure_trend": Field(3, "b", 1, (ord("P"),)),
    "sea_level_pressure": Field(7, "<H", 1000, (0,)),
    "inside_temperature": Field(9, "<h", 10, (32767,)),
    "inside_humidity": Field(11, "B", 1, (255,)),
    "temperature": Field(12, "<h", 10, (32767,)),  # signed, or a hard frost reads 6000 °F
    "wind": Field(14, "B", 1, (255,)),
    "direction": Field(16, "<H", 1, (0, 32767)),
    "humidity": Field(33, "B", 1, (255,)),
    "rain_rate": Field(41, "<H", 1, (65535,)),
    "uv_index": Field(43, "B", 10, (255,)),
    "sunshine": Field(44, "<H", 1, (32767,)),
    "day_rain": Field(50, "<H"),
}
FIELDS = {
    LOOP: _BOTH
    | {
        "next_record": Field(5, "<H"),
        "wind_10_minutes": Field(15, "B", 1, (255,)),
        "transmitter_battery": Field(86, "B"),
        "console_volts": Field(87, "<H", 51200 / 300),
    },
    LOOP2: _BOTH
    | {
        "wind_10_minutes": Field(18, "<H", 10, (32767,)),
        "wind_2_minutes": Field(20, "<H", 10, (32767,)),
        "gust": Field(22, "<H", 1, (255, 32767)),  # whole mph: the manual's tenths are a misprint
        "gust_direction": Field(24, "<H", 1, (0, 32767)),
        "dew_point": Field(30, "<h", 1, (255,)),
        "reduction_method": Field(60, "B"),
        "raw_pressure": Field(65, "<H", 1000, (0,)),
        "station_pressure": Field(67, "<H", 1000, (0,)),
        "altimeter": Field(69, "<H", 1000, (0,)),
    },
}


class Packet(bytes):
    """One packet whose CRC holds."""

    def value(self, name: str) -> float | None:
        """None if the console shows dashes, or this kind of packet has no such field."""
        if field := FIELDS[self[KIND]].get(name):
            count: int = struct.unpack_from(field.format, self, field.offset)[0]
            return None if count in field.dashes else count / field.per_unit
        return None

    def weather(self) -> Weather:
        return from_davis_units(
            fahrenheit=self.value("temperature"),
            humidity=self.value("humidity"),
            inches=self.value("station_pressure" if self[KIND] == LOOP2 else "sea_level_pressure"),
            mph=self.value("wind"),
            gust_mph=self.value("gust"),
            direction=self.value("direction"),
        )


class PacketParser:
    """Bytes in, packets out. Line ends can occur inside a packet, so only its start, length and CRC frame it."""

    def __init__(self) -> None:
        self._tail = b""

    def feed(self, data: bytes) -> list[Packet]:
        data, packets, position = self._tail + data, [], 0
        while 0 <= (start := data.find(START, position)) <= len(data) - LENGTH:
            packet = Packet(data[start : start + LENGTH])
            if packet[KIND] in FIELDS and packet[95:97] == b"\n\r" and crc_hqx(packet, 0) == 0:
                packets.append(packet)
                position = start + LENGTH
            else:
                position = start + 1  # a whole packet may begin inside a torn one
        self._tail = data[max(position, len(data) - LENGTH + 1) :]
        return packets
