"""The words in which wave alarms, earthquakes and times are put."""

import time

from marigraph.store.alarms import Alarm, Severity
from marigraph.store.events import Earthquake

TSUNAMI_FROM_LEVEL = 5
THIS_GAUGE_ONLY = "this gauge only"


def format_time(seconds: float) -> str:
    """Write Unix seconds as a time in UTC, to the minute."""
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))


def grade_wave(alarm: Alarm) -> None:
    """Set a wave alarm's severity, title and text from its measurements."""
    severity: Severity = "tsunami" if alarm.level >= TSUNAMI_FROM_LEVEL or alarm.confirmed else "warning"
    alarm.severity = severity
    alarm.title = f"TSUNAMI ALERT at {alarm.station}" if severity == "tsunami" else f"Unusual wave at {alarm.station}"
    sentences = [_describe_size(alarm), f"Alert level {alarm.level} of 10."]
    if alarm.maintenance:
        sentences.append("It came during maintenance: ask the technician whether it is the sea.")
    if alarm.is_open and alarm.cleared:
        sentences.append("The gauge has ended its alert, but its levels still show waves.")
    elif alarm.is_open and alarm.out_of_contact:
        sentences.append("That was when the gauge was last heard: do not assume calm.")
    alarm.text = " ".join(sentences)


def describe_agreement(alarm: Alarm) -> str:
    """Return a sentence that says which other gauges see the wave."""
    return f"Seen by {alarm.agreement or THIS_GAUGE_ONLY}."


def describe_earthquake(earthquake: Earthquake) -> str:
    """Return a sentence that names an event's likely source."""
    place = earthquake.place or f"{earthquake.latitude:.1f}, {earthquake.longitude:.1f}"
    when = format_time(earthquake.time)
    return f"Likely source: an earthquake of magnitude {earthquake.magnitude:.1f} ({place}) at {when}."


def _describe_size(alarm: Alarm) -> str:
    if not alarm.peak:
        return "The water has been moving unusually."
    amount = f"at least {abs(alarm.peak):.2f} m" if alarm.at_least else f"{abs(alarm.peak):.2f} m"
    side = "above" if alarm.peak > 0 else "below"
    return f"The water has been {amount} {side} its expected level."
