"""How much one gauge may send, so that a runaway can neither delay the others nor fill the disk."""

from collections.abc import Sequence
from typing import NamedTuple

from marigraph_core.protocol import topics


class Limit(NamedTuple):
    """In messages, or in a batch's entries. A gauge makes one record in 5 seconds."""

    at_once: int
    a_second: int


# For each of its topics. The first keeps the host free for others, and the second bounds what is stored.
UNASKED = (Limit(20_000, 200), Limit(1_000_000, 1))
ASKED = (Limit(10_000_000, 1),)  # a log of 400 days holds 7 million


class Allowance:
    """It may be overspent once, since a batch's size is known only when it has been read."""

    def __init__(self, limits: Sequence[Limit]) -> None:
        self._limits = limits
        self._owed, self._since = [0.0] * len(self._limits), 0.0

    def is_spent(self, now: float) -> bool:
        return any(
            owed - (now - self._since) * limit.a_second >= limit.at_once
            for owed, limit in zip(self._owed, self._limits, strict=True)
        )

    def spend(self, count: int, now: float) -> None:
        self._owed = [
            max(owed - (now - self._since) * limit.a_second, 0) + count
            for owed, limit in zip(self._owed, self._limits, strict=True)
        ]
        self._since = now


def for_topic(kind: str) -> Allowance:
    """Single levels are too small to delay others, and a simulator in fast time sends days of them in a minute."""
    return Allowance(UNASKED[-1:] if kind == topics.LEVEL else UNASKED)


def for_answers() -> Allowance:
    return Allowance(ASKED)
