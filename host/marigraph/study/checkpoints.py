"""The results of a study's finished jobs, kept in a folder so that an interrupted study can resume."""

import contextlib
import hashlib
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from marigraph.parallel import Workers
from marigraph_core import __version__
from marigraph_core.files import whole_file

FORMAT = 1
Arrays = dict[str, NDArray[Any]]


class StudyJob(NamedTuple):
    """One independent piece of work."""

    key: str  # a fingerprint of everything that the result depends on
    work: Callable[[], Arrays]


def fingerprint(*parts: object) -> str:
    """Return a hash of `parts` and the release, so that a result for other data or settings is never reused."""
    digest = hashlib.sha256(f"{FORMAT} {__version__}".encode())
    for part in parts:
        digest.update(hashlib.sha256(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode()).digest())
    return digest.hexdigest()[:32]


class Checkpoints:
    """Runs the jobs whose results the folder lacks. Only this process touches it, so workers need not see it."""

    def __init__(self, folder: Path | None, workers: Workers, advance: Callable[..., None]) -> None:
        self.folder = folder
        self.workers = workers
        self.advance = advance
        self.reused = 0
        if folder:
            folder.mkdir(parents=True, exist_ok=True)

    def run(self, jobs: Sequence[StudyJob]) -> dict[str, Arrays]:
        """Return each job's result, by its key."""
        results = {job.key: found for job in jobs if (found := self._read(job.key))}
        waiting = [job for job in jobs if job.key not in results]
        self.reused += len(jobs) - len(waiting)
        self.advance(len(jobs) - len(waiting))
        for position, result in self.workers.as_finished(_do, waiting):
            results[waiting[position].key] = result
            if self.folder:
                with whole_file(self.folder / f"piece-{waiting[position].key}.npz") as scratch:
                    np.savez(scratch, allow_pickle=False, **result)
            self.advance(1)
        return results

    def _read(self, key: str) -> Arrays | None:
        if self.folder:
            # A result that is absent or damaged is computed again.
            with (
                contextlib.suppress(OSError, ValueError, EOFError, zipfile.BadZipFile),
                np.load(self.folder / f"piece-{key}.npz") as stored,
            ):
                return dict(stored)
        return None


def discard(folder: Path) -> None:
    """Remove the pieces, and the folder if it holds nothing else."""
    for piece in [*folder.glob("piece-*.npz"), *folder.glob(".*.piece-*.npz")]:
        piece.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        folder.rmdir()


def _do(job: StudyJob) -> Arrays:
    return job.work()
