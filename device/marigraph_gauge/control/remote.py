"""Carrying out commands that come over MQTT. Each is logged in the station's history, and answered, with its result."""

import json
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.protocol import commands, topics
from marigraph_core.protocol.commands import SETTINGS_TRIAL_S, Command, CommandResult, SignedCommand
from marigraph_core.units import SECONDS_PER_MINUTE
from marigraph_gauge.control import reports
from marigraph_gauge.control.authentication import Authenticator, CommandRefusedError
from marigraph_gauge.control.calibration import Calibration
from marigraph_gauge.control.journal import read_journal
from marigraph_gauge.control.settings_trial import SettingsTrial
from marigraph_gauge.gauge import Gauge
from marigraph_gauge.log.failures import STORAGE_ERRORS
from marigraph_gauge.operations import history
from marigraph_gauge.operations.executor import Operation
from marigraph_gauge.uplink import Publisher


class CommandOutcome(NamedTuple):
    """What came of a command."""

    text: str  # for its sender
    summary: str | None = None  # for the history, if `text` is too long
    ok: bool = True
    restart: bool = False
    follow_up: Operation | None = None  # what a command on the worker thread leaves for the loop to do


class RemoteControl:
    """Call its methods from the daemon's loop. Commands that must wait run on a worker thread, one at a time.

    Attributes:
        restart_requested: The daemon should now end, and start again.
    """

    def __init__(
        self, gauge: Gauge, link: Publisher, authenticator: Authenticator, config_path: Path, trial: SettingsTrial
    ) -> None:
        self.restart_requested = False
        self._gauge = gauge
        self._link = link
        self._authenticator = authenticator
        self._config_path = config_path
        self._trial = trial
        self._station = gauge.config.station
        self._worker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="command")
        self._in_progress: tuple[Command, Future[CommandOutcome]] | None = None

    def receive(self, payload: bytes) -> None:
        """Take a message on the command topic. One that is refused changes nothing, and is not logged."""
        try:
            signed = SignedCommand.decode(payload)
        except ValueError:
            return
        try:
            command = self._authenticator.accept(signed, self._gauge.now)
        except CommandRefusedError as error:
            self._answer(signed.id, CommandOutcome(str(error), ok=False))
            return
        if command is None:
            return
        try:
            outcome = self._start(command, confirmed_settings=self._trial.confirm())
        except (MarigraphError, OSError) as error:
            outcome = CommandOutcome(str(error), ok=False)
        if outcome:
            self._finish(command, outcome)

    def poll(self) -> None:
        """Finish the worker's command, if it is done."""
        if self._in_progress is None:
            return
        command, future = self._in_progress
        if not future.done():
            return
        self._in_progress = None
        try:
            outcome = future.result()
        except (MarigraphError, *STORAGE_ERRORS) as error:
            outcome = CommandOutcome(str(error), ok=False)
        self._finish(command, outcome)

    def _start(self, command: Command, confirmed_settings: bool) -> CommandOutcome | None:
        """Return the outcome, or None if the worker has taken the command."""
        action = command.action
        if isinstance(action, commands.Maintenance | commands.SettleStep | commands.AddNote):
            return CommandOutcome(self._gauge.perform(action, command.attribution))
        if isinstance(action, commands.Confirm):
            return CommandOutcome("The new settings are kept." if confirmed_settings else "No settings were on trial.")
        if isinstance(action, commands.Check):
            return self._check()
        if self._in_progress:
            raise MarigraphError(f"The gauge is busy with {self._in_progress[0].action.name}: try again in a minute.")
        if isinstance(action, commands.Restart):
            return CommandOutcome("The gauge is restarting.", restart=True)
        if isinstance(action, commands.ChangeSettings):
            return self._change_settings(action)
        if isinstance(action, commands.ReadJournal):
            future = self._worker.submit(_read_journal, action)
        elif isinstance(action, commands.CheckStaff):
            future = self._worker.submit(_check_staff, self._config_path, action)
        else:
            future = self._worker.submit(_calibrate, self._config_path, action, command.attribution)
        self._in_progress = (command, future)
        return None

    def _check(self) -> CommandOutcome:
        findings = reports.live_findings(self._gauge)
        at_fault = [finding.part for finding in findings if finding.verdict == "fault"]
        summary = f"At fault: {', '.join(at_fault)}." if at_fault else "No part is at fault."
        return CommandOutcome("\n".join(finding.as_line() for finding in findings), summary, ok=not at_fault)

    def _change_settings(self, action: commands.ChangeSettings) -> CommandOutcome:
        if self._gauge.alerts.is_real_alert:
            raise InputError("An alert is raised, and a new setting could lose the link: wait until it has ended.")
        listing = ", ".join(
            f"{key} removed" if value is None else f"{key} = {json.dumps(value, ensure_ascii=False)}"
            for key, value in action.values.items()
        )
        if not self._trial.change(action.values):
            return CommandOutcome(f"Saved: {listing}.")
        minutes = SETTINGS_TRIAL_S // SECONDS_PER_MINUTE
        condition = f"The gauge is restarting, and undoes this unless a command reaches it within {minutes} min."
        return CommandOutcome(f"Saved: {listing}. {condition}", restart=True)

    def _finish(self, command: Command, outcome: CommandOutcome) -> None:
        if outcome.follow_up:
            with suppress(InputError):  # There may be no step to settle.
                result = self._gauge.perform(outcome.follow_up, command.attribution)
                outcome = outcome._replace(text=f"{outcome.text}\n{result}")
        item = history.remote_command(command.action.name, outcome.ok, outcome.summary or outcome.text)
        self._gauge.perform(item, command.attribution)
        self._answer(command.id, outcome)
        if outcome.restart:
            self.restart_requested = True

    def _answer(self, command_id: str, outcome: CommandOutcome) -> None:
        result = CommandResult(
            station=self._station, id=command_id, ok=outcome.ok, text=outcome.text, restarting=outcome.restart
        )
        self._link.publish(topics.topic(self._station, topics.COMMAND_RESULT), result.encode(), qos=1)


def _read_journal(action: commands.ReadJournal) -> CommandOutcome:
    text = read_journal(action.lines)
    return CommandOutcome(text, summary="The journal was sent.")


def _check_staff(config_path: Path, action: commands.CheckStaff) -> CommandOutcome:
    lines: list[str] = []
    with Calibration(config_path, lines.append) as calibration:
        item = calibration.staff_check([calibration.place(reading) for reading in action.staff])
    return CommandOutcome("\n".join(lines), item.summary, follow_up=item)


def _calibrate(config_path: Path, action: commands.Calibrate, attribution: commands.Attribution) -> CommandOutcome:
    lines: list[str] = []
    with Calibration(config_path, lines.append) as calibration:
        calibration.check_mistyped_since(action.mistyped_since)
        height = action.height
        if height is None:
            height = calibration.height_from([calibration.place(reading) for reading in action.staff])
        changed = calibration.set_height(
            height, action.mistyped_since, attribution, lambda _: action.allow_large_change
        )
    # A calibration that confirms the old height shows that any step was the water's.
    follow_up = None if changed else commands.SettleStep()
    summary = "The height was saved." if changed else "Nothing changed."
    return CommandOutcome("\n".join(lines), summary, follow_up=follow_up)
