"""The live weather filter: the level, less what pressure, wind and temperature explain.

`filter` corrects each sample, `history` reduces the past to a tide-free row a day, and `stages` fits those rows.
"""

from marigraph_core.cleaning.weather.filter import WeatherFilter

__all__ = ["WeatherFilter"]
