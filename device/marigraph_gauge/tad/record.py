"""A record as TAD takes it."""

from marigraph_core.protocol.entries import Record
from marigraph_gauge.sensors.readings import Board


def tad_record(device: str, record: Record, board: Board) -> str:
    """Write a dated record that has a level. The format cannot say "missing", so that is 0, as from an IDSL."""
    assert record.time and record.level is not None
    departure = record.departure or 0.0
    fields = (
        f"$S{device}",
        f"{record.time:%d/%m/%Y}",
        f"{record.time:%H:%M:%S}",
        f"{board.cpu_temperature or 0:.1f}",
        f"{record.pressure or 0:.2f}",
        f"{record.level:.3f}",
        # TAD plots the IDSL's short and long forecasts, whose difference is its signal. Ours is the departure.
        f"{record.level:.3f}",
        f"{record.level - departure:.3f}",
        "0.0000",  # the IDSL's rms has no counterpart here
        f"{abs(departure):.3f}",
        f"{record.alert}",
        f"{board.battery_volts or 0:.2f}",
        f"{board.panel_volts or 0:.1f}",
        f"{record.air_temperature or 0:.3f}",
        "$E",
    )
    return ",".join(fields)
