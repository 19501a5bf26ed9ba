"""Changing settings from afar. A change that needs a restart is on trial, and is undone if it loses the link.

The trial is passed when a valid command reaches the restarted gauge. Such a command names the new run, which its sender
can have learned only from the gauge. So it shows that the link works both ways.
"""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.protocol.commands import SETTINGS_TRIAL_S, SettingValue
from marigraph_core.protocol.entries import ProtocolModel
from marigraph_gauge.config_file import LIVE_SETTINGS, editing_config
from marigraph_gauge.operations.height_note import write_for_daemon

logger = logging.getLogger(__name__)

FILE_NAME = "settings-trial.json"
# These say who the gauge is, and whom it trusts.
LOCAL_SETTINGS = ("station", "data_dir", "simulated_time", "remote", "remote.*", "*_file")


class TrialFile(ProtocolModel):
    """The state of a trial, which outlives restarts."""

    version: int = 1
    replaced: dict[str, SettingValue]
    started: bool = False  # the gauge has been started once with the new settings
    undone: bool = False  # the old settings are back, and the history has yet to say so


class SettingsTrial:
    """The trial of the settings in `config_path`, if there is one. Its state is a file in `data_dir`."""

    def __init__(self, config_path: Path, data_dir: Path) -> None:
        self._config_path = config_path
        self._path = data_dir / FILE_NAME
        self._deadline: float | None = None

    def change(self, values: Mapping[str, SettingValue]) -> bool:
        """Write new settings, and return whether they need a restart, and so are on trial.

        Raises:
            MarigraphError: A setting is invalid, or may not be changed from afar. Nothing has then been changed.
        """
        for key in values:
            if key == "sensor_height":
                raise InputError("Set sensor_height with calibrate, which asks whether the sensor has moved.")
            if any(fnmatch(key, pattern) for pattern in LOCAL_SETTINGS):
                raise InputError(f"{key} can be changed only on the gauge itself.")
        needs_restart = not LIVE_SETTINGS.issuperset(values)
        with editing_config(self._config_path, values) as replaced:
            if needs_restart:
                write_for_daemon(self._path, TrialFile(replaced=replaced))
        return needs_restart

    def on_start(self) -> bool:
        """Start the trial's timer. Return True if the settings were undone instead, and must be loaded again.

        A second start during a trial may mean that the new settings crash the gauge, so it undoes them.
        """
        trial = self._load()
        if trial is None or trial.undone:
            return False
        if trial.started:
            return self._undo(trial)
        self._deadline = time.monotonic() + SETTINGS_TRIAL_S
        with suppress(MarigraphError, OSError):
            write_for_daemon(self._path, trial.model_copy(update={"started": True}))
        return False

    def confirm(self) -> bool:
        """Keep the settings, and return whether they were on trial."""
        if self._deadline is None:
            return False
        self._deadline = None
        self._remove()
        return True

    def undo_if_overdue(self) -> bool:
        """Return True if the time ran out and the settings were undone. The gauge must then restart."""
        if self._deadline is None or time.monotonic() < self._deadline:
            return False
        self._deadline = None
        trial = self._load()
        return trial is not None and self._undo(trial)

    def take_undone_keys(self) -> list[str]:
        """Return the settings that were undone and are not in the history yet, and forget them."""
        trial = self._load()
        if trial is None or not trial.undone:
            return []
        self._remove()
        return list(trial.replaced)

    def _undo(self, trial: TrialFile) -> bool:
        try:
            with editing_config(self._config_path, trial.replaced):
                logger.warning("No command has confirmed the change of %s.", ", ".join(trial.replaced))
        except (MarigraphError, OSError) as error:
            logger.error("The change of settings cannot be undone: %s", error)
            return False
        with suppress(MarigraphError, OSError):
            write_for_daemon(self._path, trial.model_copy(update={"undone": True}))
        return True

    def _load(self) -> TrialFile | None:
        try:
            return TrialFile.model_validate_json(self._path.read_bytes())
        except (OSError, ValueError):
            return None

    def _remove(self) -> None:
        with suppress(OSError):
            self._path.unlink()
