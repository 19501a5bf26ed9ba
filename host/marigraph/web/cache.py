"""A cache whose entries live longer the more they cost, so that browsers cannot take the writer's CPU time."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class BudgetedCache(Generic[T]):
    """Keeps each value for as long as is needed to hold the cost of recomputing it to a fraction of a core."""

    def __init__(self, cpu_fraction: float, min_lifetime_s: float, max_lifetime_s: float) -> None:
        self._cpu_fraction = cpu_fraction
        self._min_lifetime_s = min_lifetime_s
        self._max_lifetime_s = max_lifetime_s
        self._lock = threading.Lock()
        self._entries: dict[Hashable, tuple[T, float]] = {}  # Each value is kept with the time when it expires.

    def get(self, key: Hashable, compute: Callable[[], T], sharing: int = 1) -> T:
        """Return the cached value, or else compute it. Other callers wait meanwhile, and then share the result.

        Args:
            key: Names the value.
            compute: Makes the value.
            sharing: The number of values of about this cost that share the budget.
        """
        with self._lock:
            now = time.monotonic()
            if key in self._entries:
                value, expires = self._entries[key]
                if now < expires:
                    return value
            self._entries = {other: entry for other, entry in self._entries.items() if now < entry[1]}
            cpu_before = time.thread_time()
            value = compute()
            cost_s = sharing * (time.thread_time() - cpu_before)
            lifetime_s = min(max(cost_s / self._cpu_fraction, self._min_lifetime_s), self._max_lifetime_s)
            self._entries[key] = (value, time.monotonic() + lifetime_s)
            return value

    def clear(self) -> None:
        """Forget every value."""
        with self._lock:
            self._entries = {}
