"""Sharing windows and forests among the cores, or among a cluster's workers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from marigraph.parallel import workers

# Calls a function on each item, and yields the results in order.
Run = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
Progress = Callable[..., None]  # takes the steps just done, and the total so far


def in_turn(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterable[Any]:
    return map(function, items)


def cores(jobs: int | None) -> int:
    from joblib import cpu_count

    return int(jobs or cpu_count())


@contextmanager
def sharing(scheduler: str | None, jobs: int | None, progress: Progress | None = None) -> Iterator[Run]:
    """On this machine the workers are threads. GDAL, Numba and the trees all release the GIL, and a process
    for each core would hold a copy of all three."""
    from joblib import parallel_config

    total = 0
    with nullcontext() if scheduler else parallel_config(backend="threading"), workers(scheduler, jobs) as pool:

        def run(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
            nonlocal total
            total += len(items)
            # A few rounds at a time, or results would pile up behind a slow disk.
            step = len(items) if scheduler else 8 * cores(jobs)
            for first in range(0, len(items), max(step, 1)):
                for result in pool.map(function, items[first : first + step]):
                    if progress:
                        progress(1, total)
                    yield result

        yield run
