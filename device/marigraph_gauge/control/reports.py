"""What a running gauge can tell of itself, on the quay or from afar."""

from marigraph_core.protocol.entries import Record
from marigraph_core.protocol.messages import Alert, Health
from marigraph_core.quality import Flag, Reason
from marigraph_gauge.control.findings import CheckResult, describe_values, judge_compensation
from marigraph_gauge.gauge import Gauge

# With these the sonar hears a surface, but it is not the sea: the bed of a dry harbour, or a boat.
WATER_HIDDEN = {reason.label for reason in (Reason.DRY, Reason.STUCK, Reason.OBSTRUCTED)}


def live_findings(gauge: Gauge) -> list[CheckResult]:
    """Judge each part from what the running gauge knows, as `check` would with the gauge stopped."""
    status = gauge.status()
    health = status.health or Health()
    record = gauge.recorder.latest or Record(run=0, seq=0, flag=Flag.MISSING)
    texts = {
        "sonar": describe_values(
            (record.range_mm, "{:.0f} mm"),
            (record.level, "level {:z.2f} m"),
            (health.echo_share, "{:.0%} good echoes"),
        ),
        "weather": describe_values(
            (record.air_temperature, "{:.1f} °C"),
            (record.humidity, "{:.0f}%"),
            (record.pressure, "{:.1f} hPa"),
            (record.wind_speed, "wind {:.1f} m/s"),
            (record.solar_radiation, "sun {:.0f} W/m²"),
        ),
        "housing": describe_values((record.housing_temperature, "{:.1f} °C")),
        "board": describe_values(
            (health.cpu_temperature, "CPU {:.0f} °C"),
            (health.battery_volts, "battery {:.1f} V"),
            (health.panel_volts, "panel {:.1f} V"),
        ),
        "disk": describe_values((health.disk_free_mb, "{:,.0f} MB free")),
        "clock": f"{status.time:%Y-%m-%d %H:%M:%S} UTC ({health.clock})" if status.time else "",
    }
    findings = [CheckResult(part, "ok", text) for part, text in texts.items() if text and part not in health.faults]
    if record.level is None and "sonar" not in health.faults:
        cause = record.reason or "the gauge has just started"
        findings.append(CheckResult("level", "note", f"There is no level now ({cause}): check again in a minute."))
    findings += judge_compensation(gauge.config, measures_sun=record.solar_radiation is not None)
    findings.append(_alert_finding(gauge.alerts.message(gauge.now)))
    findings += [CheckResult(part, "fault", fault) for part, fault in health.faults.items()]
    if status.step:
        cure = "calibrate if the sensor has moved, or else settle it"
        findings.append(CheckResult("step", "fault", f"The level has stepped by {status.step.size:+.3f} m: {cure}."))
    if status.simulated:
        findings.append(CheckResult("source", "note", "The readings come from a simulator."))
    return findings


def status_line(records_stored: int, latest: Record | None, connected: bool) -> str:
    """Return the line that `systemctl status` shows.

    The installer reads it to judge an upgrade. So it says "no level" only where the gauge itself may be at fault.
    """
    if latest and latest.level is not None:
        level = f"level {latest.level:.3f} m"
    elif latest and latest.reason in WATER_HIDDEN:
        level = f"water not in view ({latest.reason})"
    else:
        level = "no level"
    return f"Logged {records_stored} records; {level}; broker {'connected' if connected else 'not connected'}"


def _alert_finding(alert: Alert) -> CheckResult:
    if alert.raised:
        return CheckResult("alert", "note", f"It is raised, at level {alert.alert}.")
    if alert.held:
        return CheckResult("alert", "note", "Maintenance is on.")
    if not alert.armed:
        return CheckResult(
            "alert", "note", "It is not armed yet, so only a large wave raises it. A new gauge needs about 20 min."
        )
    smallest_wave = describe_values((alert.smallest_wave, " for waves from {:.2f} m"))
    return CheckResult("alert", "ok", f"armed{smallest_wave}")
