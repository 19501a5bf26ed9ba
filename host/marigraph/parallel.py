"""Independent pieces of work, run on this machine's cores through joblib or sent to a Dask cluster."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

import click

from marigraph_core.errors import InputError, MarigraphError

Item = TypeVar("Item")
Result = TypeVar("Result")

CONNECT_SECONDS = 10
WORKER_SECONDS = 60

scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Send the work to this Dask scheduler, such as tcp://192.0.2.1:8786."
)
jobs_option = click.option(
    "-j", "--jobs", type=click.IntRange(1, 1024), help="Workers to use on this machine.  [default: one for each core]"
)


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
            raise MarigraphError("A worker was killed, most likely for want of memory: try --jobs 1.") from error
        finally:
            with warnings.catch_warnings(action="ignore"):  # after Ctrl-C, joblib gives advice about cancelled tasks
                results.close()


@contextmanager
def workers(scheduler: str | None = None, jobs: int | None = None) -> Iterator[Workers]:
    """`jobs` local processes (by default one for each core; 1 stays in this process), or the cluster at `scheduler`."""
    from joblib import parallel_config

    with ExitStack() as stack:
        if scheduler:
            stack.enter_context(_cluster(scheduler))
            stack.enter_context(parallel_config(backend="dask"))
        yield Workers(-1 if scheduler else jobs or -1)


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    from distributed import Client, KilledWorker

    connect: Any = Client
    try:
        client = connect(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: start one, or leave out --scheduler.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError as error:
            raise MarigraphError(f"The scheduler at {address} has no workers: run dask worker {address}.") from error
        try:
            yield
        except KilledWorker as error:
            raise MarigraphError("Dask's workers died, most likely for want of memory: give them more.") from error


def _numbered(function: Callable[[Item], Result], numbered: tuple[int, Item]) -> tuple[int, Result]:
    return numbered[0], function(numbered[1])
