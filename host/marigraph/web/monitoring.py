"""For machines that watch the host: /healthz, and /metrics in Prometheus's text format."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from fastapi import APIRouter
from starlette.responses import JSONResponse, PlainTextResponse

from marigraph.web.conditions import WORST_FIRST, Judged
from marigraph.web.overview import Host, Overview

ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
# Named here so that each is 0 from the start: a counter that first appears at 1 shows no increase.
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
DROPPED = "malformed oversized wrong_station far_future unreadable_entry overflow too_fast too_many_stations".split()
OF_A_STATION: dict[str, tuple[str, Callable[[Judged], float | None]]] = {
    "level_meters": ("The level, while it is fresh", lambda each: None if each.stale else each.record.get("level")),
    "alert": ("0 to 10; absent while the gauge could not raise it", lambda each: each.alert),
    "record_age_seconds": ("Age of the newest record", lambda each: each.age and round(each.age, 1)),
    "troubles": ("Things that are wrong with the gauge", lambda each: len(each.station.troubles)),
    "battery_volts": ("The battery, where it is measured", lambda each: _battery(each)),
}

router = APIRouter()


@router.api_route("/healthz", methods=["HEAD"], include_in_schema=False)
@router.get("/healthz")
async def health(host: Host) -> JSONResponse:
    """200 while the host can hear gauges and store their records; otherwise 503, and why."""
    fault = host.vitals.fault
    return JSONResponse({"healthy": not fault, "fault": fault}, 503 if fault else 200)


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(host: Host) -> PlainTextResponse:
    """The host's counters and queues, and each station's condition."""
    lines = [*_of_host(host), *_of_stations(host.listing().stations)]
    return PlainTextResponse("".join(lines), media_type="text/plain; version=0.0.4")


def _of_host(host: Overview) -> Iterator[str]:
    vitals, counts = host.vitals, Counter(host.vitals.counts)
    yield _family("healthy", "1 while records can be stored", [("", not vitals.fault)])
    yield _family("broker_connected", "1 while the broker is connected", [("", vitals.connected)])
    yield _family("on_duty", "0 on a standby that has not taken over", [("", vitals.on_duty)])
    yield _family("start_time_seconds", "When the host started", [("", round(vitals.started))])
    yield _family("host_troubles", "Things that are wrong with the host", [("", len(host.store.host_troubles()))])
    for name, meaning in COUNTERS.items():
        yield _family(f"{name}_total", meaning, [("", counts[name])])
    reasons = {*DROPPED, *(name.removeprefix("dropped_") for name in counts if name.startswith("dropped_"))}
    dropped = [(_labels(reason=reason), counts[f"dropped_{reason}"]) for reason in sorted(reasons)]
    yield _family("dropped_total", "Messages and entries dropped", dropped)
    yield _family("waiting", "Length of each queue", [(_labels(queue=name), n) for name, n in vitals.waiting.items()])


def _of_stations(stations: list[Judged]) -> Iterator[str]:
    counts = Counter(each.condition for each in stations)
    yield _family("stations", "Stations in each condition", [(_labels(condition=c), counts[c]) for c in WORST_FIRST])
    labelled = [(_labels(station=each.station.name), each) for each in stations]
    conditions = [(_labels(station=each.station.name, condition=each.condition), 1) for each in stations]
    yield _family("station_condition", "1 for the condition that the station is in", conditions)
    for name, (meaning, read) in OF_A_STATION.items():
        yield _family(f"station_{name}", meaning, [(labels, read(each)) for labels, each in labelled])
    crossed = [
        (_labels(station=each.station.name, threshold=name), state["crossed"])
        for each in stations
        for name, state in each.station.thresholds.items()
    ]
    yield _family("station_threshold_crossed", "1 while the water is past the threshold", crossed)


def _battery(judged: Judged) -> float | None:
    status = judged.station.status
    return status.health.battery_volts if status and status.health else None


def _labels(**labels: str) -> str:
    return "{" + ",".join([f'{name}="{text.translate(ESCAPES)}"' for name, text in labels.items()]) + "}"


def _family(name: str, meaning: str, samples: Iterable[tuple[str, float | None]]) -> str:
    name, kind = f"marigraph_{name}", "counter" if name.endswith("_total") else "gauge"
    lines = "".join([f"{name}{labels} {+value}\n" for labels, value in samples if value is not None])
    return f"# HELP {name} {meaning}.\n# TYPE {name} {kind}\n{lines}"
