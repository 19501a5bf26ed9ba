"""The routes for machines that watch the host: /healthz, and /metrics for Prometheus."""

from collections import Counter
from collections.abc import Callable, Iterator

from fastapi import APIRouter
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.responses import JSONResponse, PlainTextResponse

from marigraph.service.writer import Vitals
from marigraph.web.conditions import Assessment
from marigraph.web.context import Host
from marigraph.web.network import NetworkSnapshot

# The counters are listed so that each is 0 from the start. One that first appears at 1 shows no increase.
COUNTERS = {
    "messages": "MQTT messages received",
    "records": "Records stored",
    "requests": "Requests to resend",
    "forecasts": "Forecasts made",
    "fits": "Models fitted",
    "forecast_failures": "Forecasts that failed",
    "influx_points": "Points written to InfluxDB",
    "influx_failures": "Writes to InfluxDB that failed",
    "influx_refusals": "Writes that InfluxDB refused",
    "notifications_sent": "Notifications sent",
    "notifications_failed": "Notifications that failed, and will be tried again",
}
DROP_REASONS = (
    *("malformed", "oversized", "wrong_station", "far_future"),
    *("unreadable_entry", "overflow", "too_fast", "too_many_stations"),
)

router = APIRouter()


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def health(host: Host) -> JSONResponse:
    """200 while the host can hear gauges, store their records and notify people; otherwise 503, and why."""
    fault = host.vitals.health_fault
    return JSONResponse({"healthy": not fault, "fault": fault}, 503 if fault else 200)


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(host: Host) -> PlainTextResponse:
    """The host's counters and queues, and each station's condition."""
    snapshot = host.network.snapshot()
    text = generate_latest(HostCollector(host.vitals, snapshot)).decode() + _write_stations(snapshot.stations)
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")


class HostCollector(Collector):
    """The metrics of the host and of the thresholds, at one moment."""

    def __init__(self, vitals: Vitals, snapshot: NetworkSnapshot) -> None:
        self._vitals = vitals
        self._snapshot = snapshot

    def collect(self) -> Iterator[Metric]:
        """Yield every metric."""
        yield from self._host_metrics()
        yield from self._counters()
        yield from self._station_metrics()

    def _host_metrics(self) -> Iterator[Metric]:
        vitals = self._vitals
        yield GaugeMetricFamily("marigraph_healthy", "1 while /healthz answers 200", not vitals.health_fault)
        yield GaugeMetricFamily("marigraph_broker_connected", "1 while the broker is connected", vitals.connected)
        yield GaugeMetricFamily("marigraph_on_duty", "0 on a standby that has not taken over", vitals.on_duty)
        yield GaugeMetricFamily("marigraph_start_time_seconds", "When the host started", round(vitals.started))
        yield GaugeMetricFamily("marigraph_host_troubles", "Faults of the host", len(self._snapshot.host_faults))
        queues = GaugeMetricFamily("marigraph_waiting", "Length of each queue", labels=["queue"])
        for name, length in vitals.waiting.items():
            queues.add_metric([name], length)
        yield queues

    def _counters(self) -> Iterator[Metric]:
        counts = Counter(self._vitals.counts)
        for name, description in COUNTERS.items():
            yield CounterMetricFamily(f"marigraph_{name}", description, counts[name])
        dropped = CounterMetricFamily("marigraph_dropped", "Messages and entries dropped", labels=["reason"])
        counted_reasons = {name.removeprefix("dropped_") for name in counts if name.startswith("dropped_")}
        for reason in sorted(counted_reasons.union(DROP_REASONS)):
            dropped.add_metric([reason], counts[f"dropped_{reason}"])
        yield dropped

    def _station_metrics(self) -> Iterator[Metric]:
        totals = GaugeMetricFamily("marigraph_stations", "Stations in each condition", labels=["condition"])
        for condition, count in self._snapshot.counts.items():
            totals.add_metric([condition], count)
        yield totals

        crossed = GaugeMetricFamily(
            "marigraph_station_threshold_crossed", "1 while the water is past it", labels=["station", "threshold"]
        )
        for each in self._snapshot.stations:
            for name, threshold in each.station.thresholds.items():
                crossed.add_metric([each.station.name, name], threshold["crossed"])
        yield crossed


def _write_stations(stations: list[Assessment]) -> str:
    """Write the lines that every station has. The library is slow, because it escapes what no name can hold."""
    lines = _heading("condition", "1 for the station's worst condition")
    for each in stations:
        lines.append(f'marigraph_station_condition{{station="{each.station.name}",condition="{each.condition}"}} 1.0')
    readers: list[tuple[str, str, Callable[[Assessment], float | None]]] = [
        ("level_meters", "The level, while it is fresh", _fresh_level),
        ("alert", "0 to 10; absent while it cannot be raised", lambda each: each.alert_level),
        ("record_age_seconds", "Age of the newest record", lambda each: each.age),
        ("troubles", "Faults of the gauge", lambda each: len(each.faults)),
        ("battery_volts", "The battery, where it is measured", _battery_volts),
    ]
    for name, description, read in readers:
        lines += _heading(name, description)
        for each in stations:
            if (value := read(each)) is not None:
                lines.append(f'marigraph_station_{name}{{station="{each.station.name}"}} {float(value)}')
    return "\n".join(lines) + "\n"


def _heading(name: str, description: str) -> list[str]:
    return [f"# HELP marigraph_station_{name} {description}", f"# TYPE marigraph_station_{name} gauge"]


def _fresh_level(assessment: Assessment) -> float | None:
    return None if assessment.stale else assessment.record.get("level")


def _battery_volts(assessment: Assessment) -> float | None:
    status = assessment.station.status
    return status.health.battery_volts if status and status.health else None
