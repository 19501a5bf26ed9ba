"""What the user says about files that do not say it themselves."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from marigraph.formats import units
from marigraph.text import listed, quoted
from marigraph_core.errors import InputError
from marigraph_core.times import DATE_ORDERS, parse_zone

MOST_NAMES_IN_MESSAGE = 12
UNIT_CURE = "`unit` (m, cm, mm, ft or in)"


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `marigraph.formats.read` that apply to each file."""

    unit: str | None = None
    timezone: str | None = None
    date_order: str | None = None
    column: str | None = None
    station: str | None = None
    sheet: str | None = None
    missing: tuple[float, ...] = ()
    sensor_height: float | None = None
    weather_units: str | None = None
    weather_only: bool = False
    # The arguments by which the caller takes the weather's units and the time zone, for messages.
    units_argument: str = "weather_units"
    timezone_argument: str = "timezone"

    def __post_init__(self) -> None:
        if self.unit and not self.level_unit:
            raise InputError(f"`unit` cannot be {self.unit!r}: give m, cm, mm, ft or in.")
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError(f"`date_order` cannot be {self.date_order!r}: give dmy, mdy or ymd.")
        if self.sensor_height is not None and not math.isfinite(self.sensor_height):
            raise InputError("`sensor_height` must be a number of metres.")
        if self.timezone:
            parse_zone(self.timezone)
        for word in self._weather_words():
            if not any(units.find(kind, word) for kind in ("temperature", "pressure", "speed")):
                raise InputError(
                    f"`{self.units_argument}` cannot hold {word!r}: give C or F, and m/s, km/h, mph or knots."
                )

    @property
    def level_unit(self) -> str | None:
        """`unit`, in our spelling."""
        return units.find("length", self.unit or "")

    @property
    def timezone_cure(self) -> str:
        """What to tell a user whose file states no time zone."""
        return f"`{self.timezone_argument}` (such as UTC, +10:00 or Europe/Rome)"

    def weather_unit(self, kind: str) -> str | None:
        """Return the unit that the user gave for "temperature", "pressure" or "speed"."""
        found = (units.find(kind, word) for word in self._weather_words())
        return next(filter(None, found), None)

    def _weather_words(self) -> list[str]:
        return (self.weather_units or "").replace(",", " ").split()


def not_stated(path: Path, cures: dict[str, str]) -> InputError:
    """Return one error for all that a file does not state. `cures` maps each thing to the argument that settles it."""
    return InputError(f"{path} does not state {listed(list(cures), 'or')}: give {listed(list(cures.values()))}.")


def name_key(name: str) -> str:
    """Return a form of a name in which letter case, blanks and underscores make no difference."""
    return re.sub(r"[\s_.]", "", unicodedata.normalize("NFKC", name)).casefold()


def choose_name(path: Path, what: str, names: Sequence[str], wanted: str | None, argument: str) -> str:
    """Return the one of a file's stations, sensors or sheets to read.

    Args:
        path: The file, for the message.
        what: "station", "sensor" or "sheet".
        names: Those that the file holds. If there is only one, it is returned whatever `wanted` is.
        wanted: The user's choice.
        argument: The argument by which the user chooses.

    Raises:
        InputError: If there are several, and `wanted` is none of them.
    """
    by_key = {name_key(name): name for name in names}
    if len(by_key) == 1:
        return names[0]
    if name_key(wanted or "") in by_key:
        return by_key[name_key(wanted or "")]
    choices = listed([quoted(name) for name in list(by_key.values())[:MOST_NAMES_IN_MESSAGE]])
    # Only `marigraph convert` has --station for files, since other commands use it for the host's store.
    where = " in convert" if argument == "station" else ""
    raise InputError(f"{path} holds {len(by_key)} {what}s, {choices}: choose one with `{argument}`{where}.")
