"""From sonar readings to the water's mean range in each interval.

The sonar reports the nearest thing that it hears, which is not always the water. The steps are:

1. `tracker` gives each echo to a `track`: one for each surface in view.
2. `selection` decides which track is the water, with the help of `front`.
3. `intervals` averages the echoes of that track.

`tuning` holds every tuned value. docs/sensors.md explains the whole.
"""

from marigraph_gauge.echoes.intervals import Echoes, Interval
from marigraph_gauge.sensors.maxbotix import FARTHEST_MM, NEAREST_MM

__all__ = ["FARTHEST_MM", "NEAREST_MM", "Echoes", "Interval"]
