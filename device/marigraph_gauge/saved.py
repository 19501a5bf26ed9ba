"""What one run of the gauge leaves for the next. Nothing in it may prevent a start."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from marigraph_core.errors import MarigraphError
from marigraph_core.protocol.entries import Setup
from marigraph_gauge.alerts import Event
from marigraph_gauge.clock import Clock
from marigraph_gauge.log.card import HOUR
from marigraph_gauge.log.keeper import Log
from marigraph_gauge.recorder import Snapshot

logger = logging.getLogger(__name__)


class Saved(BaseModel):
    version: Literal[1] = 1
    run: int
    setup: Setup
    clock: Clock
    event: Event
    recorder: Snapshot

    @classmethod
    def find(cls, log: Log) -> Self | None:
        try:
            return cls.model_validate(state) if (state := log.state("gauge")) else None
        except ValidationError:
            logger.warning("The saved state is damaged, or from a later version, so the gauge starts afresh.")
            return None


@contextmanager
def no_crash_loop(log: Log) -> Iterator[None]:
    """The cleaner's state outlives a restart, and so would a fault in it. A second crash within an hour drops it."""
    try:
        yield
    except MarigraphError:
        raise
    except Exception:
        failed_at, saved = log.state("failed_at"), Saved.find(log)
        log.commit([], {"failed_at": log.last})
        if saved and failed_at is not None and 0 <= log.last - failed_at < HOUR:
            saved.recorder.cleaner = {}
            log.commit([], {"gauge": saved.model_dump()})
        raise
