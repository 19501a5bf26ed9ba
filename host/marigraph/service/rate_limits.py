"""The token bucket, and how much one gauge may send, so that it can neither delay the others nor fill the disk."""

import math
from typing import NamedTuple

from marigraph_core.protocol import topics


class Limit(NamedTuple):
    """A token is one message, or one entry of a batch. A gauge makes one record in 5 seconds."""

    burst: int
    tokens_per_s: float


# The entries that the host has asked for have a bucket of their own.
REQUESTED = "requested"

# The burst is smaller where a token costs the host more.
LIMITS = {
    topics.LEVEL: Limit(1_000_000, 1),  # A simulator in fast time sends days of levels in a minute.
    topics.LOG: Limit(20_000, 1),
    topics.ANSWER: Limit(20_000, 1),  # These are answers that the host did not ask for.
    topics.PHOTO: Limit(30, 1 / 60),
    REQUESTED: Limit(10_000_000, 1),  # A log of 400 days holds 7 million entries.
}
DEFAULT_LIMIT = Limit(100_000, 1)


class TokenBucket:
    """It may be overdrawn once, because a batch's size is known only when it has been read. `now` is monotonic."""

    def __init__(self, limit: Limit) -> None:
        self._limit = limit
        self._tokens = float(limit.burst)
        self._updated = -math.inf

    def is_empty(self, now: float) -> bool:
        """Return whether the next message must be refused."""
        return self.tokens_at(now) <= 0

    def take(self, tokens: float, now: float) -> None:
        """Count `tokens` as used."""
        self._tokens = self.tokens_at(now) - tokens
        self._updated = now

    def tokens_at(self, now: float) -> float:
        """Return how many tokens it holds, which may be a fraction."""
        return min(self._limit.burst, self._tokens + (now - self._updated) * self._limit.tokens_per_s)


class RateLimits(dict[str, TokenBucket]):
    """One gauge's buckets, by topic. Each is made when it is first used."""

    def __missing__(self, topic: str) -> TokenBucket:
        self[topic] = TokenBucket(LIMITS.get(topic, DEFAULT_LIMIT))
        return self[topic]
