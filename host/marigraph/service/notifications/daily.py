"""The daily report. When it fails to come, people know that the host or their channel has died."""

from marigraph.service.context import Context
from marigraph.service.job import PeriodicJob
from marigraph.service.notifications.channels import DAILY, LOG, NotificationChannel
from marigraph.service.notifications.outbox import queue_notification
from marigraph.store import alarms
from marigraph.store.alarms import HOST_ID
from marigraph.store.database import get_state, set_state
from marigraph.store.notifications import Draft, Priority
from marigraph.text import counted
from marigraph_core.units import SECONDS_PER_DAY, SECONDS_PER_HOUR

LAST_REPORT_DAY = "daily_report_day"
MOST_LINES = 15


class DailyReport(PeriodicJob):
    """Sends one report each day at `notify.daily_hour`, or as soon after as the host is running."""

    period_s = 10.0

    def __init__(self, context: Context, channels: list[NotificationChannel]) -> None:
        self._context = context
        self._channels = [LOG, *(channel for channel in channels if channel.takes_daily_report)]
        self._started_at = context.monotonic()

    def run(self) -> None:
        context = self._context
        day = int((context.clock() - context.settings.notify.daily_hour * SECONDS_PER_HOUR) // SECONDS_PER_DAY)
        last_day = get_state(context.db, LAST_REPORT_DAY)
        if last_day is None:
            set_state(context.db, LAST_REPORT_DAY, day)
        # A host that has just started does not yet know which gauges are silent, so it cannot say that all is well.
        elif day != last_day and context.monotonic() - self._started_at > 2 * context.patience_s:
            set_state(context.db, LAST_REPORT_DAY, day)
            queue_notification(context, self._write(), self._channels)

    def _write(self) -> Draft:
        context = self._context
        standing = [alarm for alarm in alarms.standing(context.db) if not alarm.exercise]
        gauges = [gauge for gauge in context.gauges.values() if context.watches(gauge) and not gauge.simulated]
        if open_count := sum(alarm.is_open for alarm in standing):
            verdict = counted(open_count, "open alarm")
        else:
            verdict = "all is well" if gauges else "no gauge is being watched"
        lines = [f"{context.host_label} is watching {counted(len(gauges), 'gauge')}."]
        for alarm in standing[:MOST_LINES]:
            lines.append(f"{alarm.title} ({alarm.state}; alarm {alarm.id})")
        if len(standing) > MOST_LINES:
            lines.append(f"And {len(standing) - MOST_LINES} more: see the dashboard.")
        return Draft(HOST_ID, DAILY, f"Daily report: {verdict}", "\n".join(lines), Priority.ROUTINE)
