"""Sharing windows and forests among the cores, or among a cluster's workers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from marigraph.parallel import workers

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]  # like the built-in `map`
Progress = Callable[..., None]  # takes the number of steps just done, and the total so far
ITEMS_AHEAD_PER_CORE = 8  # Without a limit, results would fill the memory while a slow disk writes them.


def core_count(jobs: int | None) -> int:
    """Return `jobs`, or else the number of cores that this process may use."""
    from joblib import cpu_count

    return int(jobs or cpu_count())


@contextmanager
def parallel_mapper(scheduler: str | None, jobs: int | None, progress: Progress | None = None) -> Iterator[Mapper]:
    """Provide a parallel `map` for the length of a `with` block.

    On this machine the workers are threads. GDAL and the compiled loops release the GIL, and a process for each core
    would need its own copy of both.
    """
    from joblib import parallel_config

    total = 0
    backend = nullcontext() if scheduler else parallel_config(backend="threading")
    with backend, workers(scheduler, jobs) as pool:

        def mapper(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
            nonlocal total
            total += len(items)
            step = len(items) if scheduler else ITEMS_AHEAD_PER_CORE * core_count(jobs)
            for first in range(0, len(items), max(step, 1)):
                for result in pool.map(function, items[first : first + step]):
                    if progress:
                        progress(1, total)
                    yield result

        yield mapper
