"""Independent pieces of work, run on this machine's cores through joblib or sent to a Dask cluster."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

from marigraph_core.errors import InputError, MarigraphError

Item = TypeVar("Item")
Result = TypeVar("Result")

CONNECT_TIMEOUT_S = 10
WORKER_TIMEOUT_S = 60
ALL_CORES = -1  # as joblib writes it


class Workers:
    """Runs a function over many items. Arguments and results travel by value: no folder need be shared."""

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield the results in the order of `items`, which are drawn only a little ahead of need."""
        return self._run(function, items, "generator")

    def as_finished(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[tuple[int, Result]]:
        """Yield (position in `items`, result) as each is ready."""
        return self._run(partial(_numbered, function), enumerate(items), "generator_unordered")

    def _run(self, function: Callable[[Any], Any], items: Iterable[Any], order: str) -> Iterator[Any]:
        from concurrent.futures import BrokenExecutor

        from joblib import Parallel, delayed

        results = Parallel(self._jobs, return_as=order, batch_size=1)(delayed(function)(item) for item in items)
        try:
            for result in results:  # noqa: UP028 - `yield from` would close it outside the filter below
                yield result
        except BrokenExecutor as error:
            raise MarigraphError("A worker was killed, most likely for lack of memory: try `jobs=1`.") from error
        finally:
            with warnings.catch_warnings(action="ignore"):  # after Ctrl-C, joblib gives advice about cancelled tasks
                results.close()


@contextmanager
def workers(scheduler: str | None = None, jobs: int | None = None) -> Iterator[Workers]:
    """Provide workers for the length of a `with` block.

    Args:
        scheduler: The address of a Dask scheduler, to use its cluster.
        jobs: Otherwise, the number of local processes. The default is one for each core; 1 stays in this process.

    Raises:
        MarigraphError: If the scheduler does not answer or has no workers, or if a worker dies.
    """
    from joblib import parallel_config

    with ExitStack() as stack:
        if scheduler:
            stack.enter_context(_cluster(scheduler))
            stack.enter_context(parallel_config(backend="dask"))
        yield Workers(jobs if jobs and not scheduler else ALL_CORES)


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    from distributed import Client, KilledWorker

    connect: Any = Client
    try:
        client = connect(address, timeout=CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: start one, or leave out `scheduler`.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_TIMEOUT_S)
        except TimeoutError as error:
            raise MarigraphError(f"The scheduler at {address} has no workers: run dask worker {address}.") from error
        try:
            yield
        except KilledWorker as error:
            raise MarigraphError("Dask's workers died, most likely for lack of memory: give them more.") from error


def _numbered(function: Callable[[Item], Result], numbered: tuple[int, Item]) -> tuple[int, Result]:
    return numbered[0], function(numbered[1])
