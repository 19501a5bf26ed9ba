"""What the user says about files that do not say it themselves."""

import math
import re
from dataclasses import dataclass
from datetime import timedelta, timezone, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from marigraph.formats import units
from marigraph_core.errors import InputError

ORDERS = ("dmy", "mdy", "ymd")
_OFFSET = re.compile(r"(?:z|utc|gmt|ut)?\s*(?:([+-])(\d\d?)(?::?([0-5]\d))?)?", re.IGNORECASE)


@dataclass(frozen=True)
class Hints:
    unit: str | None = None
    timezone: str | None = None
    date_order: str | None = None
    column: str | None = None
    missing: tuple[float, ...] = ()
    sensor_height: float | None = None
    weather_units: str | None = None
    weather_only: bool = False

    def __post_init__(self) -> None:
        if self.unit and not units.find("length", self.unit):
            raise InputError(f"--unit cannot be {self.unit!r}: give m, cm, mm, ft or in.")
        if self.date_order not in (None, *ORDERS):
            raise InputError(f"--date-order cannot be {self.date_order!r}: give dmy, mdy or ymd.")
        if self.sensor_height is not None and not math.isfinite(self.sensor_height):
            raise InputError("--sensor-height must be a number of metres.")
        if self.timezone and not zone_named(self.timezone):
            raise InputError(f"The time zone {self.timezone!r} is unknown: give one like UTC, +10:00 or Europe/Rome.")
        for word in self._weather_words():
            if not any(units.find(kind, word) for kind in ("temperature", "pressure", "speed")):
                raise InputError(f"--weather-units cannot hold {word!r}: give C or F, and m/s, km/h, mph or knots.")

    def weather_unit(self, kind: str) -> str | None:
        return next((unit for word in self._weather_words() if (unit := units.find(kind, word))), None)

    def _weather_words(self) -> list[str]:
        return (self.weather_units or "").replace(",", " ").split()


def utc_offset(text: str) -> timedelta | None:
    """Of Z, UTC, +10:00 or GMT-4, with east positive."""
    match = _OFFSET.fullmatch(text.strip())
    if not match or not match[0] or int(match[2] or 0) > 14:
        return None
    return timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0)) * (-1 if match[1] == "-" else 1)


def zone_named(name: str) -> tzinfo | None:
    if (offset := utc_offset(name)) is not None:
        return timezone(offset)
    try:
        return ZoneInfo(name.strip())
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def ask(path: Path, questions: dict[str, str]) -> InputError:
    """One sentence for all that a file leaves unsaid. `questions` maps each thing to the option that settles it."""
    return InputError(f"{path} does not state {listed(list(questions), 'or')}: give {listed([*questions.values()])}.")


def listed(items: list[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def quoted(text: str) -> str:
    """A piece of a user's file, fit for a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")
