"""Pieces of messages, and text from files, gauges and servers made safe to show."""

from collections.abc import Sequence

from marigraph_core.units import SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE

LONGEST_QUOTATION = 40  # characters


def printable(text: str) -> str:
    """Replace each control character with a space, because a terminal would obey it."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)


def quoted(text: str) -> str:
    """Return a piece of a user's file in quotation marks, shortened to fit a message."""
    if len(text) > LONGEST_QUOTATION:
        text = text[: LONGEST_QUOTATION - 3] + "..."
    return repr(text)


def listed(items: Sequence[str], conjunction: str = "and") -> str:
    """Join items as in "a, b and c"."""
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def counted(count: int, noun: str) -> str:
    """Return, for example, "1 row" or "2,500 rows"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def duration_text(seconds: float) -> str:
    """Return a span of time in its most natural unit, such as "15 min" or "44 days"."""
    if abs(seconds) >= SECONDS_PER_DAY:
        days = round(seconds / SECONDS_PER_DAY, 1)
        return "1 day" if days == 1 else f"{days:,g} days"
    for unit, unit_s in (("h", SECONDS_PER_HOUR), ("min", SECONDS_PER_MINUTE)):
        if abs(seconds) >= unit_s:
            return f"{seconds / unit_s:.3g} {unit}"
    return f"{seconds:.3g} s"
