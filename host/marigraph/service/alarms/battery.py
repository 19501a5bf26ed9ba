"""The health check of a gauge's battery. A solar battery rises and falls each day, so it is judged by its nights."""

from collections.abc import Iterator

from marigraph.service.context import Context, GaugeState
from marigraph.service.job import Problem
from marigraph.store import batteries
from marigraph_core.protocol.messages import Status
from marigraph_core.units import SECONDS_PER_DAY

FALLING_DAYS = 3
FALLING_SHARE = 0.025  # A lead battery loses this share of its voltage with a third of its charge.
RECOVERY_VOLTS = 0.3


class BatteryCheck:
    """Reports a battery that is low, or whose lowest voltage falls from night to night."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._verdicts: dict[GaugeState, tuple[Status, str | None]] = {}

    def problems(self, gauge: GaugeState, status: Status, was_failing: bool) -> Iterator[Problem]:
        """Judge the voltage in a gauge's status. Each status is judged only once."""
        judged, text = self._verdicts.get(gauge, (None, None))
        if judged is not status and status.health and status.health.battery_volts is not None:
            text = self._judge(gauge, status.health.battery_volts, was_failing)
            self._verdicts[gauge] = (status, text)
        if text:
            yield Problem("battery", "has a falling battery", text, gauge)

    def _judge(self, gauge: GaugeState, volts: float, was_failing: bool) -> str | None:
        db = self._context.db
        today = int(self._context.gauge_time(gauge) // SECONDS_PER_DAY)
        batteries.record_voltage(db, gauge.id, today, volts)
        lows = batteries.daily_lows(db, gauge.id, today - FALLING_DAYS - 1, today)
        limit = self._context.settings.station(gauge.name).low_battery
        lowest = min(lows[-2:])  # It has recovered only when it has got through a night.
        if volts < limit or (was_failing and lowest < limit + RECOVERY_VOLTS):
            return f"It has been down to {lowest:.1f} V: check the panel, or change the battery."
        nights = lows[:-1]
        is_falling = len(nights) > FALLING_DAYS and nights == sorted(nights, reverse=True)
        if is_falling and nights[-1] < nights[0] * (1 - FALLING_SHARE):
            change = f"from {nights[0]:.1f} to {nights[-1]:.1f} V in {FALLING_DAYS} days"
            return f"Its lowest has gone {change}: check the panel."
        return None
