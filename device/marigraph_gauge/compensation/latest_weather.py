"""The latest value of each quantity of the weather, and whether it is still fresh."""

from dataclasses import fields
from typing import NamedTuple

from marigraph_gauge.sensors.readings import Housing, Weather

QUANTITIES = tuple(field.name for field in fields(Weather) if field.name != "fault")
HOUSING = "housing_temperature"

# A console speaks every 2 s and weewx's archive every 5 minutes, so a value's lifetime follows its source's pace.
LIFETIME_GAPS = 2.5
SHORTEST_LIFETIME_S = 60.0
LONGEST_LIFETIME_S = 1800.0


class _Received(NamedTuple):
    value: float
    time: float
    stale_at: float


class LatestWeather:
    """Holds QUANTITIES and HOUSING. Times are monotonic seconds."""

    def __init__(self) -> None:
        self._latest: dict[str, _Received] = {}

    def note(self, reading: Weather | Housing, now: float) -> None:
        """Take the values that a reading has."""
        if isinstance(reading, Housing):
            values = {HOUSING: reading.temperature}
        else:
            values = {name: getattr(reading, name) for name in QUANTITIES}
        for name, value in values.items():
            if value is not None:
                gap_s = self.age(name, now) or 0.0
                lifetime_s = min(max(LIFETIME_GAPS * gap_s, SHORTEST_LIFETIME_S), LONGEST_LIFETIME_S)
                self._latest[name] = _Received(value, now, now + lifetime_s)

    def age(self, name: str, now: float) -> float | None:
        """Return the seconds since a quantity last came, or None if it never has."""
        return now - self._latest[name].time if name in self._latest else None

    def fresh(self, now: float) -> dict[str, float]:
        """Return the values that are not stale."""
        return {name: round(each.value, 2) for name, each in self._latest.items() if now <= each.stale_at}

    def last(self, name: str, default: float) -> float:
        """Return the last value however old it is, or `default` if there has been none."""
        return self._latest[name].value if name in self._latest else default
