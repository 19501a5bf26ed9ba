"""Reading the field's files, and writing ours."""

from marigraph.formats.reader import notes, read, read_weather
from marigraph.formats.writer import PLACE, write

__all__ = ["PLACE", "notes", "read", "read_weather", "write"]
