"""The live weather filter: the level, less what pressure, wind and temperature explain.

`filter` corrects each sample, and `model` turns each hour's means into the `terms` of the next hour's correction.
`history` reduces the past to one tide-free row a day, and `stages` fits the terms' coefficients to those rows.
"""

from marigraph_core.cleaning.weather.filter import WeatherFilter

__all__ = ["WeatherFilter"]
