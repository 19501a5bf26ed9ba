"""The commands that change the state of the running gauge. Each is carried out in the daemon's loop, and is logged."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

from marigraph_core.errors import InputError
from marigraph_core.protocol.commands import AddNote, Attribution, Maintenance, SettleStep
from marigraph_core.protocol.entries import CorrectionEntry, HistoryEntry, SettingsEntry, Setup
from marigraph_core.units import SECONDS_PER_MINUTE
from marigraph_gauge.clock import Clock
from marigraph_gauge.log.log import Log
from marigraph_gauge.operations import history
from marigraph_gauge.operations.height_note import HeightNote
from marigraph_gauge.operations.history import HistoryItem
from marigraph_gauge.recorder import Recorder

logger = logging.getLogger(__name__)

Operation = Maintenance | SettleStep | AddNote | HistoryItem

FUTURE_TOLERANCE = timedelta(days=1)  # Today's date in the east may not have begun in UTC.
NO_STEP = "There is no step to settle."
NOT_ARMED = "For up to 15 min only a large wave raises the alert; check shows when it is armed."


class OperationExecutor:
    """Changes the recorder, and appends the entries that tell of it. Times named `now` are monotonic.

    Attributes:
        waiting_setup: A setup with a corrected height, which cannot be applied until the clock is set.
    """

    def __init__(self, recorder: Recorder, clock: Clock, log: Log, data_dir: Path) -> None:
        self.waiting_setup: Setup | None = None
        self._recorder = recorder
        self._clock = clock
        self._log = log
        self._data_dir = data_dir

    def perform(self, operation: Operation, attribution: Attribution, now: float) -> str:
        """Carry out an operation, and return a sentence for the person who asked.

        Raises:
            InputError: The operation does not apply, and nothing has changed.
        """
        if isinstance(operation, Maintenance):
            self._recorder.set_maintenance(now, operation.minutes * SECONDS_PER_MINUTE)
            self._log_history(history.maintenance(operation.minutes), attribution, now)
            if operation.minutes:
                return f"Records are flagged for {operation.minutes} min, and only a large wave raises the alert."
            return f"Maintenance has ended. {NOT_ARMED}"

        if isinstance(operation, SettleStep):
            step = self._recorder.step
            if step is None:
                raise InputError(NO_STEP)
            self._recorder.settle_step()
            items = [history.step_settled(step, by_calibration=False)]
        elif isinstance(operation, AddNote):
            self._require_past(operation.happened, now)
            items = list(history.from_note(operation))
        else:
            items = [operation]
        for item in items:
            self._log_history(item, attribution, now)
        return "\n".join(f"Logged: {item.summary}" for item in items)

    @contextmanager
    def changing_setup(self, setup: Setup, now: float) -> Iterator[None]:
        """Log a setup and apply it. Commit the log within the block: after it, the note on the height is removed."""
        note = HeightNote.find(self._data_dir, setup.sensor_height)
        old_height = self._recorder.setup.sensor_height
        mistyped_since = note.wrong_since if note and setup.sensor_height != old_height else None
        correction_ends = self._clock.date(self._recorder.next_interval_start)
        # A correction must say when it ends. So the old height stays until the clock is set.
        self.waiting_setup = setup if mistyped_since and not correction_ends else None
        if self.waiting_setup:
            setup = setup.model_copy(update={"sensor_height": old_height})

        step = self._recorder.step
        height_changed = setup.sensor_height != old_height
        if setup != self._recorder.setup:
            self._recorder.change_setup(setup, sensor_moved=height_changed and not mistyped_since)
            logger.info("The setup has changed; sensor_height is %s m.", setup.sensor_height)
        self._log.append(SettingsEntry, time=self._clock.date(now), setup=setup)
        if mistyped_since and correction_ends:
            self._log_correction(mistyped_since, correction_ends, setup.sensor_height - old_height, now)
        if height_changed:
            attribution = note.attribution if note else Attribution()
            item = history.height_change(old_height, setup.sensor_height, mistyped_since, by_hand=note is None)
            self._log_history(item, attribution, now)
            if step:
                self._log_history(history.step_settled(step, by_calibration=True), attribution, now)
        yield
        if note and not self.waiting_setup:
            HeightNote.remove(self._data_dir)

    def _require_past(self, happened: datetime | None, now: float) -> None:
        time = self._clock.date(now)
        if happened and time and happened > time + FUTURE_TOLERANCE:
            raise InputError(f"{happened:%Y-%m-%d} is still to come, so nothing was logged: check the date.")

    def _log_correction(self, since: datetime, until: datetime, offset: float, now: float) -> None:
        self._log.append(CorrectionEntry, time=self._clock.date(now), since=since, until=until, offset=round(offset, 4))

    def _log_history(self, item: HistoryItem, attribution: Attribution, now: float) -> None:
        self._log.append(
            HistoryEntry,
            time=self._clock.date(now),
            monotonic=round(now, 3),
            **item.model_dump(exclude={"name"}),
            **attribution.model_dump(),
        )
        logger.info("%s", item.summary)
