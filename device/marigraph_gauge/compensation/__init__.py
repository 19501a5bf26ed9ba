"""Correcting ranges for the speed of sound, and saying how uncertain the result is.

`compensator` gives the factor for each interval, from the weather in `latest_weather`. For a stock sensor it adds
`sun_heating`, which learns by `multiscale_regression`. `uncertainty` holds the error budget.
"""

from marigraph_gauge.compensation.compensator import Compensator, Conditions
from marigraph_gauge.compensation.latest_weather import QUANTITIES

__all__ = ["QUANTITIES", "Compensator", "Conditions"]
