"""From sonar readings to the water's mean range in each interval.

`tracks` sorts the echoes by the surface that returned them, `choice` says which surface is the water,
and `intervals` averages its echoes.
"""

from marigraph_gauge.echoes.intervals import Echoes, Interval
from marigraph_gauge.echoes.tracks import FARTHEST_MM, NEAREST_MM

__all__ = ["FARTHEST_MM", "NEAREST_MM", "Echoes", "Interval"]
