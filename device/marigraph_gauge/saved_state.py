"""What one run of the gauge leaves for the next. Nothing that is wrong with it may prevent a start."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel

from marigraph_core.errors import MarigraphError
from marigraph_core.protocol.entries import Setup
from marigraph_gauge.alerts import AlertEvent
from marigraph_gauge.log.log import Log
from marigraph_gauge.log.storage import RECORDS_PER_HOUR
from marigraph_gauge.recorder import RecorderState
from marigraph_gauge.timekeeper import TimekeeperState

logger = logging.getLogger(__name__)

STATE_NAME = "gauge"
CRASH_STATE_NAME = "failed_at"


class SavedState(BaseModel):
    """The state of every part that has one, as of one entry in the log."""

    version: Literal[2] = 2
    run: int
    setup: Setup
    timekeeper: TimekeeperState
    event: AlertEvent
    recorder: RecorderState

    @classmethod
    def load(cls, log: Log) -> Self | None:
        """Return the state in the log, or None if there is none that can be used."""
        state = log.state(STATE_NAME)
        if not state:
            return None
        try:
            return cls.model_validate(_migrate_from_version_1(state) if state["version"] == 1 else state)
        except (ValueError, KeyError, TypeError):
            logger.warning("The saved state is damaged, or from a later version, so the gauge starts afresh.")
            return None

    def as_states(self) -> dict[str, Any]:
        """Return what `Log.commit` takes."""
        return {STATE_NAME: self.model_dump()}


@contextmanager
def crash_loop_guard(log: Log) -> Iterator[None]:
    """Drop the learned state at the second crash within an hour, because a fault in it would outlive any restart."""
    try:
        yield
    except MarigraphError:
        raise
    except Exception:
        previous_crash_seq = log.state(CRASH_STATE_NAME)
        saved = SavedState.load(log)
        log.commit({CRASH_STATE_NAME: log.last})
        if saved and previous_crash_seq is not None and 0 <= log.last - previous_crash_seq < RECORDS_PER_HOUR:
            saved.recorder.cleaner = {}
            saved.recorder.compensator = {}
            log.commit(saved.as_states())
        raise


def _migrate_from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    clock = old["clock"]
    event = old["event"]
    recorder = old["recorder"]
    return {
        "run": old["run"],
        "setup": old["setup"],
        "timekeeper": {
            "earlier_runs": clock["earlier_runs"],
            "clock": {
                "boot": clock["boot"],
                "accepted": clock["word"],
                "candidate": clock["rival"],
                "source": clock["source"],
                "confirmed_at": clock["confirmed_at"],
                "last_stamp": clock["latest"],
            },
        },
        "event": {
            "id": event["name"],
            "raised": event["raised"],
            "onset": datetime.fromisoformat(event["onset"]).timestamp() if event["onset"] else None,
            "peak": event["peak"],
            "orphaned": event["orphaned"],
        },
        "recorder": {
            "seq": recorder["seq"],
            "boot": recorder["boot"],
            "clock_offset": recorder["offset"],
            "station_offset": recorder["base"],
            "last_interval": recorder["fed"],
            "maintenance_until": recorder["maintenance_until"],
            "compensator": {"factor": recorder["sound_factor"]},
            "cleaner": recorder["cleaner"],
        },
    }
