"""Tying the sensor to the datum. Its height is the staff's reading plus the range at that moment."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, Self

from marigraph_core.averages import mean
from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.protocol.commands import Attribution, StaffReading
from marigraph_core.units import MILLIMETRES_PER_METRE
from marigraph_gauge.config import MAX_HEIGHT_M, MIN_HEIGHT_M, load_config
from marigraph_gauge.config_file import editing_config
from marigraph_gauge.control.local import NOT_RUNNING, gauge_is_running
from marigraph_gauge.control.survey import Survey
from marigraph_gauge.echoes import FARTHEST_MM, NEAREST_MM
from marigraph_gauge.operations import history
from marigraph_gauge.operations.executor import NOT_ARMED
from marigraph_gauge.operations.height_note import HeightNote
from marigraph_gauge.operations.history import HistoryItem

LARGE_CHANGE_M = 0.10
MAX_STAFF_SPREAD_M = 0.05


class PlacedReading(NamedTuple):
    """A staff reading in metres, with its time, or else the row of the log that was being measured."""

    level: float
    when: datetime | int


class Calibration:
    """One calibration or staff check, as a context manager. The command line and remote commands both use it.

    Args:
        config_path: The gauge's configuration.
        report: Is given each line of the working, for the person who asked.

    Raises:
        MarigraphError: From any method, with the cure. Nothing has then been changed.
    """

    def __init__(self, config_path: Path, report: Callable[[str], None]) -> None:
        self.config = load_config(config_path)
        self.running = gauge_is_running(self.config.data_dir)
        self._path = config_path
        self._report = report
        self._survey = Survey(self.config.data_dir)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._survey.close()

    def require_running(self) -> None:
        """Refuse unless the gauge is running."""
        if not self.running:
            raise MarigraphError(NOT_RUNNING)

    def place(self, reading: StaffReading) -> PlacedReading:
        """Fix a reading's moment. For a reading with no time, call this as it is taken."""
        if reading.time is None:
            self.require_running()
            return PlacedReading(reading.level, self._survey.current_row())
        self._require_past("--staff", reading.time)
        return PlacedReading(reading.level, reading.time)

    def check_mistyped_since(self, since: datetime | None) -> None:
        """Refuse a time from which one correction cannot serve."""
        if since is None:
            return
        self._require_past("--mistyped-since", since)
        earliest = self._survey.present_height_since()
        if earliest and since < earliest:
            raise InputError(
                f"Records before {earliest:%Y-%m-%dT%H:%M:%SZ} have another height: make --mistyped-since no earlier."
            )

    def height_from(self, readings: Sequence[PlacedReading]) -> float:
        """Return the sensor's height in metres that the readings imply. This may wait 45 s for the last one."""
        if not readings:
            raise InputError("No staff reading was given, so nothing was done.")
        heights = []
        for level, when in readings:
            # The window is centred on the reading, so the tide's movement within it cancels.
            true_range = self._survey.range_at_row(when) if isinstance(when, int) else self._survey.range_at_time(when)
            heights.append(level + true_range)
            self._report(f"staff {level:.3f} m + range {true_range:.3f} m = {heights[-1]:.3f} m")
        spread = max(heights) - min(heights)
        if spread > MAX_STAFF_SPREAD_M:
            raise InputError(f"The readings disagree by {spread:.3f} m: drop the odd one, or read again.")
        return mean(heights)

    def staff_check(self, readings: Sequence[PlacedReading]) -> HistoryItem:
        """Compare the gauge's level with the readings, and return the result for the station's history."""
        difference = self.config.sensor_height - self.height_from(readings)
        times = [reading.when for reading in readings if isinstance(reading.when, datetime)]
        return history.staff_check(difference, len(readings), max(times) if len(times) == len(readings) else None)

    def set_height(
        self,
        height: float,
        mistyped_since: datetime | None,
        attribution: Attribution,
        allow_large_change: Callable[[str], bool],
    ) -> bool:
        """Show what a new height means, and save it.

        Args:
            height: The sensor's height above the datum, in metres.
            mistyped_since: From when earlier records are to be corrected. None if the sensor is new or has moved.
            attribution: For the station's history.
            allow_large_change: Is given a sentence about a change of over 10 cm, and returns whether to go on.

        Returns:
            False if the gauge already has this height.
        """
        if not MIN_HEIGHT_M < height < MAX_HEIGHT_M:
            raise InputError(f"{height} is not a sensor's height: give metres above the datum.")
        height = round(height, 3)
        change = round(height - self.config.sensor_height, 4)
        self._report_scale(height, change)
        if not change:
            self._report("Nothing to change.")
            return False
        warning = f"That moves every level by {change:+.3f} m"
        if abs(change) > LARGE_CHANGE_M and not allow_large_change(warning):
            raise InputError(f"{warning}: if it is right, add --yes.")
        save_height(self._path, HeightNote(new_height=height, wrong_since=mistyped_since, attribution=attribution))

        start = f"{mistyped_since:%Y-%m-%d %H:%M} UTC" if mistyped_since else "now on"
        if not self.running:
            effect = "it takes effect when the gauge starts"
        elif mistyped_since and not self._survey.gauge_time():
            effect = "it takes effect when the gauge's clock is set"
        else:
            effect = "no restart is needed"
        self._report(f"Saved. It holds from {start}; {effect}.")
        if self.running and not mistyped_since:
            self._report(NOT_ARMED)
        return True

    def _report_scale(self, height: float, change: float) -> None:
        top = height - NEAREST_MM / MILLIMETRES_PER_METRE
        bottom = height - FARTHEST_MM / MILLIMETRES_PER_METRE
        self._report(f"sensor_height  {self.config.sensor_height:.3f} m -> {height:.3f} m ({change:+.3f} m)")
        self._report(f"scale          {bottom:.3f} to {top:.3f} m")
        latest_range = self._survey.latest_range() if self.running else None
        if latest_range is not None:
            level = height - latest_range
            self._report(f"level now      {level:z.3f} m")
            self._report(f"headroom       {top - level:.3f} m above the water")

    def _require_past(self, option: str, time: datetime) -> None:
        system_time = datetime.now(UTC)
        if time > max(system_time, self._survey.gauge_time() or system_time):
            raise InputError(f"{option}: {time:%Y-%m-%dT%H:%MZ} is still to come; check the date, and the Pi's clock.")


def save_height(config_path: Path, note: HeightNote) -> None:
    """Write the note's height into the configuration, and leave the note for the daemon.

    Raises:
        MarigraphError: The height cannot be used, or a file cannot be written.
    """
    config = load_config(config_path)
    if config.bed_level is not None and note.new_height <= config.bed_level:
        raise InputError(
            f"A sensor_height of {note.new_height} m would be under bed_level: check the readings, or bed_level."
        )
    waiting = HeightNote.find(config.data_dir, config.sensor_height)
    if waiting and bool(waiting.wrong_since) != bool(note.wrong_since):
        raise InputError(
            "The gauge has not yet taken up the last change: let it run with its clock set, and try again."
        )
    with editing_config(config_path, {"sensor_height": note.new_height}):
        # The note is written first, because the daemon looks for it as soon as the configuration changes.
        config.data_dir.mkdir(parents=True, exist_ok=True)
        note.save(config.data_dir)
