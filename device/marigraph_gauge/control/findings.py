"""The result of checking one part of a station."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from marigraph_gauge.config import GaugeConfig

VERDICT_WIDTH = 6
PART_WIDTH = 8
FIXED_AIR_NOTE = (
    "Levels are right only while the air is at sonar.assumed_temperature. In the open, fit a weather station."
)
SUN_NOTE = (
    "Nothing corrects for sun on the sonar, so levels are suspect by day: fit a housing thermometer and a weather"
    " station, or set sonar.shaded if the sun never reaches it."
)


class CheckResult(NamedTuple):
    """`text` gives the part's readings, or else what is wrong and the cure."""

    part: str
    verdict: Literal["ok", "note", "fault"]
    text: str

    def as_line(self) -> str:
        """Return the finding as a row of a table."""
        return f"{self.verdict:<{VERDICT_WIDTH}}{self.part:<{PART_WIDTH}} {self.text}"


def describe_values(*values: tuple[float | None, str]) -> str:
    """Join the values that are known, each written with the format string beside it."""
    return ", ".join(template.format(value) for value, template in values if value is not None)


def judge_compensation(config: GaugeConfig, measures_sun: bool) -> Iterator[CheckResult]:
    """Yield a note if sun or air can change the level unseen. `measures_sun` says whether a solar sensor reports."""
    sonar = config.sonar
    if sonar.compensation == "fixed" and config.weather is None:
        yield CheckResult("air", "note", FIXED_AIR_NOTE)
    is_measured = measures_sun if sonar.compensation == "stock" else config.weather is not None
    if not (is_measured or sonar.shaded or sonar.compensation == "fixed"):
        yield CheckResult("sun", "note", SUN_NOTE)
