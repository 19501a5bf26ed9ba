"""The result of checking one part of a station."""

from typing import Literal, NamedTuple

VERDICT_WIDTH = 6
PART_WIDTH = 8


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
