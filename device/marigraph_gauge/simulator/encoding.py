"""Measurements as the bytes that the real instruments send."""

import struct
from binascii import crc_hqx
from collections.abc import Sequence

from marigraph_gauge.sensors import davis
from marigraph_gauge.sensors.readings import Weather
from marigraph_gauge.sensors.weather import HPA_PER_INCH_OF_MERCURY, METRES_PER_SECOND_PER_MPH

BANNER = b"HRXL-MaxSonar-WRLS\rPN:MB7363\rCopyright 2011-2013\rMaxBotix Inc.\rRoHS 1.8b090  0713\r"
DS18B20_SETTINGS = bytes.fromhex("4b467fff0c10")  # the factory's, which follow the temperature in its memory
ONE_WIRE_POLYNOMIAL = 0x8C


def banner(*, external_probe: bool) -> bytes:
    """Return what the sonar sends when it starts."""
    return BANNER + (b"TempE\r" if external_probe else b"TempI\r")


def frames(ranges_mm: Sequence[int]) -> bytes:
    """Return the sonar's frames."""
    return b"R%04d\r" * len(ranges_mm) % tuple(ranges_mm)


def loop_packet(weather: Weather, kind: int = davis.LOOP2) -> bytes:
    """Return a Vantage Pro2's packet. What `weather` lacks is dashed."""

    def in_units_of(unit: float, value: float | None) -> float | None:
        return None if value is None else value / unit

    pressure_inches = in_units_of(HPA_PER_INCH_OF_MERCURY, weather.pressure)
    values = {
        "kind": kind,
        "pressure_trend": 0,
        "temperature": None if weather.air_temperature is None else weather.air_temperature * 1.8 + 32,
        "humidity": weather.humidity,
        "wind": in_units_of(METRES_PER_SECOND_PER_MPH, weather.wind_speed),
        "gust": in_units_of(METRES_PER_SECOND_PER_MPH, weather.wind_gust),
        "direction": None if weather.wind_direction is None else round(weather.wind_direction) or 360,
        "solar_radiation": weather.solar_radiation,
        "sea_level_pressure": pressure_inches,
        "station_pressure": pressure_inches,
    }
    body = bytearray(davis.PACKET_START.ljust(davis.PACKET_BYTES - 4, b"\xff") + davis.LINE_END)
    for name, field in davis.FIELDS[kind].items():
        value = values.get(name)
        dashes = field.dashes[-1] if field.dashes else 0
        count = dashes if value is None else round(value * field.counts_per_unit)
        struct.pack_into(field.format, body, field.offset, count)
    return bytes(body) + crc_hqx(body, 0).to_bytes(2)


def w1_slave(temperature: float | None) -> bytes:
    """Return the kernel's file for a DS18B20 at this many °C. With None it is missing, and its line floats high."""
    if temperature is None:
        return b"ff " * 9 + b": crc=c9 NO\n" + b"ff " * 9 + b"t=-62\n"
    sixteenths = round(temperature * 16)
    memory = sixteenths.to_bytes(2, "little", signed=True) + DS18B20_SETTINGS
    crc = 0
    for byte in memory:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (ONE_WIRE_POLYNOMIAL if crc & 1 else 0)
    shown = f"{memory.hex(' ')} {crc:02x}"
    return f"{shown} : crc={crc:02x} YES\n{shown} t={int(sixteenths * 1000 / 16)}\n".encode()
