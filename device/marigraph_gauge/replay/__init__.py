"""Recorded sonar readings through the daemon's own steps. `readings_file` reads them, and `records` does the rest."""

from marigraph_gauge.replay.readings_file import ReadingsFile
from marigraph_gauge.replay.records import replay

__all__ = ["ReadingsFile", "replay"]
