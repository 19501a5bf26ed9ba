"""TEMPORARY ALIAS of `threads`."""

from marigraph_gauge.sensors.threads import Sensors

__all__ = ["Sensors"]
