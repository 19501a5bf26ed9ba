"""The Vantage Pro2's LOOP and LOOP2 packets, after Davis's Serial Communication Reference Manual 2.6.1."""

import struct
from binascii import crc_hqx
from typing import NamedTuple

from marigraph_gauge.sensors.readings import Weather
from marigraph_gauge.sensors.weather import from_davis_units

PACKET_START = b"LOO"
PACKET_BYTES = 99
LINE_END = b"\n\r"  # It comes just before the two bytes of the CRC.
KIND_OFFSET = 4
# The two kinds of packet.
LOOP = 0
LOOP2 = 1


class PacketField(NamedTuple):
    """Where one value lies in a packet, and how it is written."""

    offset: int
    format: str  # for `struct`
    counts_per_unit: float = 1
    dashes: tuple[int, ...] = ()  # the counts that mean "no reading"


# In the console's units: °F, inches of mercury, mph, and clicks of the rain gauge.
_BOTH = {
    "kind": PacketField(KIND_OFFSET, "B"),
    "pressure_trend": PacketField(3, "b", 1, (ord("P"),)),
    "sea_level_pressure": PacketField(7, "<H", 1000, (0,)),
    "inside_temperature": PacketField(9, "<h", 10, (32767,)),
    "inside_humidity": PacketField(11, "B", 1, (255,)),
    "temperature": PacketField(12, "<h", 10, (32767,)),  # Unsigned, a hard frost would read 6000 °F.
    "wind": PacketField(14, "B", 1, (255,)),
    "direction": PacketField(16, "<H", 1, (0, 32767)),
    "humidity": PacketField(33, "B", 1, (255,)),
    "rain_rate": PacketField(41, "<H", 1, (65535,)),
    "uv_index": PacketField(43, "B", 10, (255,)),
    "solar_radiation": PacketField(44, "<H", 1, (32767,)),
    "day_rain": PacketField(50, "<H"),
}
FIELDS = {
    LOOP: _BOTH
    | {
        "next_record": PacketField(5, "<H"),
        "wind_10_minutes": PacketField(15, "B", 1, (255,)),
        "transmitter_battery": PacketField(86, "B"),
        "console_volts": PacketField(87, "<H", 51200 / 300),
    },
    LOOP2: _BOTH
    | {
        "wind_10_minutes": PacketField(18, "<H", 10, (32767,)),
        "wind_2_minutes": PacketField(20, "<H", 10, (32767,)),
        "gust": PacketField(22, "<H", 1, (255, 32767)),  # It is in whole mph: the manual's tenths are a misprint.
        "gust_direction": PacketField(24, "<H", 1, (0, 32767)),
        "dew_point": PacketField(30, "<h", 1, (255,)),
        "reduction_method": PacketField(60, "B"),
        "raw_pressure": PacketField(65, "<H", 1000, (0,)),
        "station_pressure": PacketField(67, "<H", 1000, (0,)),
        "altimeter": PacketField(69, "<H", 1000, (0,)),
    },
}


class Packet(bytes):
    """One packet whose CRC holds."""

    @property
    def kind(self) -> int:
        """LOOP or LOOP2."""
        return self[KIND_OFFSET]

    def value(self, name: str) -> float | None:
        """Return a field in the console's unit. It is None if it shows dashes, or this kind of packet lacks it."""
        if field := FIELDS[self.kind].get(name):
            count: int = struct.unpack_from(field.format, self, field.offset)[0]
            return None if count in field.dashes else count / field.counts_per_unit
        return None

    def weather(self) -> Weather:
        """Return the outdoor readings, in our units."""
        return from_davis_units(
            fahrenheit=self.value("temperature"),
            humidity=self.value("humidity"),
            pressure_inches=self.value("station_pressure" if self.kind == LOOP2 else "sea_level_pressure"),
            wind_mph=self.value("wind"),
            gust_mph=self.value("gust"),
            direction=self.value("direction"),
            solar_radiation=self.value("solar_radiation"),
        )


class PacketParser:
    """Bytes in, packets out. Line ends can occur inside a packet, so only its start, length and CRC frame it."""

    def __init__(self) -> None:
        self._unread = b""

    def feed(self, data: bytes) -> list[Packet]:
        """Return the packets that `data` completes."""
        data = self._unread + data
        last_start = len(data) - PACKET_BYTES
        packets = []
        position = 0
        while 0 <= (start := data.find(PACKET_START, position)) <= last_start:
            packet = Packet(data[start : start + PACKET_BYTES])
            if packet.kind in FIELDS and packet[-4:-2] == LINE_END and crc_hqx(packet, 0) == 0:
                packets.append(packet)
                position = start + PACKET_BYTES
            else:
                position = start + 1  # A whole packet may begin inside a torn one.
        self._unread = data[max(position, last_start + 1) :]
        return packets
