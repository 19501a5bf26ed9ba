"""The health checks of the gauges, and of the host's link, clock and disk."""

import shutil
from collections.abc import Iterator

from marigraph.service.alarms.battery import BatteryCheck
from marigraph.service.alarms.health import FaultAlarms
from marigraph.service.context import Context, GaugeState
from marigraph.service.job import Problem
from marigraph.store.alarms import HOST_ID
from marigraph.text import listed
from marigraph_core.protocol.entries import Record
from marigraph_core.quality import Reason

METERED_PATIENCE_FACTOR = 3  # A metered gauge speaks less often.
NETWORK_SILENT_AFTER_S = 120
ARMING_S = 1800  # A gauge that has just started needs a while to learn the tide.
CLOCK_STEP_S = 10
MOST_NAMED = 5

# These leave at least three days' warning.
LOW_DISK_BYTES = 500_000_000
LOW_DISK_BYTES_PER_STATION = 5_000_000
BYTES_PER_MEGABYTE = 10**6

EXPECTED_WITHOUT_LEVEL = (Reason.DRY.label, Reason.MAINTENANCE.label)


class HealthChecks:
    """Finds the problems that need no job of their own. Times are by the host's clock."""

    def __init__(self, context: Context, faults: FaultAlarms) -> None:
        self._context = context
        self._faults = faults
        self._battery = BatteryCheck(context)
        self._link_changed_at = context.clock()
        self._was_connected = False
        self._clock_offset = 0.0

    def take_live_record(self, gauge: GaugeState, record: Record) -> None:
        """Note since when the gauge has been blind, or has seen the water without being armed."""
        is_expected = record.reason in EXPECTED_WITHOUT_LEVEL
        if record.level is not None or is_expected:
            gauge.blind_since = None
        elif gauge.blind_since is None:
            gauge.blind_since = gauge.heard
        alert = gauge.alert
        if not alert or alert.armed or alert.raised or alert.held or is_expected:
            gauge.unarmed_since = None
        elif gauge.unarmed_since is None:
            gauge.unarmed_since = gauge.heard
        gauge.is_flat = record.reason == Reason.FLAT.label

    def problems(self) -> Iterator[Problem]:
        """Report what is wrong now."""
        context = self._context
        now = context.clock()
        self._follow_link(now)
        yield from self._check_disk()
        if not context.link.connected:
            if now - self._link_changed_at > context.patience_s or self._faults.is_open(HOST_ID, "broker"):
                text = f"No gauge can be heard. {context.link.fault}"
                yield Problem("broker", "has lost the broker", text, ends_at_once=True, sounds=True)
            return  # Every gauge would seem silent.
        gauges = [gauge for gauge in context.gauges.values() if context.watches(gauge)]
        yield from self._check_network(gauges, now)
        yield from self._check_clock(gauges, now)
        for gauge in gauges:
            yield from self._check_gauge(gauge, now, is_only_gauge=len(gauges) == 1)

    def _follow_link(self, now: float) -> None:
        """Silence is timed afresh after the link changes, and after the host's clock is set or the host has slept."""
        context = self._context
        offset = now - context.monotonic()
        if abs(offset - self._clock_offset) > CLOCK_STEP_S or context.link.connected != self._was_connected:
            self._link_changed_at = now
            self._was_connected = context.link.connected
            self._clock_offset = offset

    def _check_disk(self) -> Iterator[Problem]:
        folder = self._context.settings.data_dir
        free_bytes = shutil.disk_usage(folder).free
        if free_bytes < LOW_DISK_BYTES + LOW_DISK_BYTES_PER_STATION * len(self._context.gauges):
            text = f"{free_bytes // BYTES_PER_MEGABYTE} MB are left for {folder}: free some space."
            yield Problem("disk", "is short of disk space", text)

    def _check_network(self, gauges: list[GaugeState], now: float) -> Iterator[Problem]:
        """A network of one gauge has only that gauge's own alarm. A simulator does not stand in for real gauges."""
        counted = [gauge for gauge in gauges if not gauge.simulated]
        patience_s = min(NETWORK_SILENT_AFTER_S, self._context.patience_s)
        was_silent = self._faults.is_open(HOST_ID, "network")
        if len(gauges) > 1 and all(self._is_silent(gauge, now, patience_s, was_silent) for gauge in counted or gauges):
            text = "The broker answers, but every gauge is silent, so no alert can come: check the broker's network."
            yield Problem("network", "hears no gauge", text, ends_at_once=True, sounds=True)

    def _check_clock(self, gauges: list[GaugeState], now: float) -> Iterator[Problem]:
        names = [gauge.name for gauge in gauges if now - gauge.postdated < self._context.patience_s]
        if names:
            if len(names) > MOST_NAMED:
                names = [*names[:MOST_NAMED], "others"]
            text = (
                f"Messages from {listed(names)} are dated over a day ahead of the host's clock. Their alerts are "
                "passed on, but their levels are not stored: check the date on the host, and then on the gauge."
            )
            yield Problem("clock", "has a clock that disagrees with its gauges", text, sounds=True)

    def _check_gauge(self, gauge: GaugeState, now: float, is_only_gauge: bool) -> Iterator[Problem]:
        patience_s = self._context.patience_s
        if self._is_silent(gauge, now, patience_s, self._faults.is_open(gauge.id, "silent")):
            yield self._describe_silence(gauge, now)._replace(sounds=is_only_gauge)
        if gauge.blind_since or gauge.unarmed_since:
            yield from self._check_sight(gauge)
        if gauge.has_twin(now):
            text = "Their levels are being mixed: give one of them another station name."
            yield Problem("twin", "is the name of two gauges", text, gauge)
        if now - gauge.throttled < patience_s:
            text = "Some of its messages are dropped, to be asked for later: see its journal, and restart it."
            yield Problem("runaway", "is sending too much", text, gauge)
        status = gauge.status
        if (status and status.maintenance) or (gauge.alert and gauge.alert.held):
            text = "A technician is at work. Until that ends, a small wave raises no alert there."
            yield Problem("maintenance", "is under maintenance", text, gauge, ends_at_once=True)
        if status and status.step:
            text = (
                f"Its level jumped by {status.step.size:+.2f} m and has stayed there, so the sensor may have moved. "
                "Its levels are suspect until someone settles the step on the gauge."
            )
            since = status.step.since.timestamp() if status.step.since else None
            yield Problem("step", "has a step in its level", text, gauge, ends_at_once=True, since=since)
        if status and status.health:
            for part, text in status.health.faults.items():
                yield Problem("fault", f"has a fault ({part})", text, gauge, key=part)
            if status.health.battery_volts is not None:
                yield from self._battery.problems(gauge, status, self._faults.is_open(gauge.id, "battery"))

    def _check_sight(self, gauge: GaugeState) -> Iterator[Problem]:
        heard = gauge.heard or 0
        patience_s = _scaled_patience(gauge, self._context.patience_s)
        if gauge.blind_since:
            if heard - gauge.blind_since > patience_s or self._faults.is_open(gauge.id, "blind"):
                text = "Its records hold no level, so it cannot raise an alert: check the sonar."
                yield Problem("blind", "reports no level", text, gauge, since=gauge.blind_since)
        elif gauge.unarmed_since:
            limit_s = patience_s if gauge.is_flat else max(patience_s, ARMING_S)
            if heard - gauge.unarmed_since > limit_s or self._faults.is_open(gauge.id, "unarmed"):
                cause = "Its level stands still" if gauge.is_flat else "It cannot tell a wave from the tide"
                text = f"{cause}, so it would miss a tsunami: check what the sonar is pointing at."
                yield Problem("unarmed", "is not armed", text, gauge, since=gauge.unarmed_since)

    def _is_silent(self, gauge: GaugeState, now: float, patience_s: float, was_silent: bool) -> bool:
        """The time in which the host was not listening is not held against a gauge, unless it was silent already."""
        heard = gauge.heard or 0
        quiet_since = heard if was_silent else max(heard, self._link_changed_at)
        return now - quiet_since > _scaled_patience(gauge, patience_s)

    def _describe_silence(self, gauge: GaugeState, now: float) -> Problem:
        if now - gauge.postdated < self._context.patience_s:
            text = "Its records are dated in the future and are dropped: check its clock and the host's."
        elif gauge.has_spoken:
            text = "Nothing is coming from it, so it cannot raise an alert: check its power and its link."
        else:
            text = (
                "It is named in host.toml but has never connected, so it cannot raise an alert: check its power, "
                f"its link and its name. If it has no gauge, set stations.{gauge.name}.has_gauge = false."
            )
        return Problem("silent", "is silent", text, gauge, ends_at_once=True, since=gauge.heard)


def _scaled_patience(gauge: GaugeState, patience_s: float) -> float:
    return patience_s * METERED_PATIENCE_FACTOR if gauge.metered else patience_s
