"""Alarms about the water as documents of the Common Alerting Protocol 1.2 (OASIS).

Each alarm has an Alert, then an Update when it worsens or ends, or a Cancel when it is dismissed. The alarms of one
event share `incidents`.
"""

import secrets
from datetime import UTC, datetime
from xml.etree import ElementTree

from marigraph.geography import Position
from marigraph.service.alarms.neighbours import gauge_positions
from marigraph.service.alarms.wording import describe_agreement, describe_earthquake
from marigraph.service.context import Context
from marigraph.store import cap_messages, events
from marigraph.store.alarms import FORECAST, THRESHOLD, WAVE, Alarm
from marigraph.store.cap_messages import CapMessage
from marigraph.text import printable

NAMESPACE = "urn:oasis:names:tc:emergency:cap:1.2"
RESTRICTION = "A tide gauge's automatic report, for those who decide on warnings. It is not a public warning."
LONGEST_HEADLINE = 160  # As the standard recommends.
MOST_REFERENCES = 20
AREA_RADIUS_KM = 1  # A gauge speaks only for its own harbour.
EXTREME_FROM_LEVEL = 8


def issue_cap_messages(context: Context, changed: list[Alarm]) -> None:
    """Store one CAP message for each of these alarms about the water, as it now stands."""
    positions = gauge_positions(context)
    sender = context.settings.cap.sender or f"marigraph.{context.lasting_name}"
    for alarm in changed:
        # The random part keeps identifiers unique after a backup has been restored.
        identifier = f"{context.lasting_name}.{alarm.id}.{secrets.token_hex(4)}"
        message = CapMessage(0, identifier, context.clock(), alarm.id, _headline(alarm), "", sender)
        root = _build_alert(context, alarm, message)
        _add_info(context, root, alarm, positions.get(alarm.station_id))
        ElementTree.indent(root)
        xml = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True).decode()
        cap_messages.add(context.db, message._replace(xml=xml))


def _build_alert(context: Context, alarm: Alarm, message: CapMessage) -> ElementTree.Element:
    earlier = cap_messages.of_alarm(context.db, alarm.id)[-MOST_REFERENCES:]
    message_type = "Update" if earlier else "Alert"
    if alarm.state == "dismissed" and earlier:
        message_type = "Cancel"
    is_public = context.settings.cap.public
    root = ElementTree.Element("alert", xmlns=NAMESPACE)
    _add_children(
        root,
        identifier=message.identifier,
        sender=message.sender,
        sent=_format_cap_time(message.sent),
        status="Exercise" if alarm.exercise else "Actual",
        msgType=message_type,
        scope="Public" if is_public else "Restricted",
        restriction=None if is_public else RESTRICTION,
        note=alarm.reason if not alarm.is_open else None,
        references=" ".join(f"{each.sender},{each.identifier},{_format_cap_time(each.sent)}" for each in earlier),
        incidents=f"{context.lasting_name}.event.{alarm.event}" if alarm.event else None,
    )
    return root


def _add_info(context: Context, root: ElementTree.Element, alarm: Alarm, position: Position | None) -> None:
    sentences = [alarm.text]
    parameters: dict[str, object] = {"station": alarm.station, "state": alarm.state}
    if alarm.kind == WAVE:
        sentences.append(describe_agreement(alarm))
        if earthquake := events.get_earthquake(context.db, alarm.event):
            sentences.append(describe_earthquake(earthquake))
        parameters |= {"alert": alarm.level, "peak_m": alarm.peak, "agreement": alarm.agreement}
    info = ElementTree.SubElement(root, "info")
    _add_children(
        info,
        language="en",
        category="Geo" if alarm.kind == WAVE else "Met",
        event=_event_name(alarm),
        urgency=_urgency(alarm),
        severity=_severity(alarm),
        certainty=_certainty(alarm),
        onset=_format_cap_time(alarm.onset),
        headline=_headline(alarm),
        description=" ".join(sentences),
    )
    for name, value in parameters.items():
        if value is not None:
            _add_children(ElementTree.SubElement(info, "parameter"), valueName=name, value=str(value))
    area = ElementTree.SubElement(info, "area")
    _add_children(area, areaDesc=f"The tide gauge at {alarm.station}", circle=_circle(position) if position else None)


def _add_children(parent: ElementTree.Element, **texts: str | None) -> None:
    """The standard fixes the order of the elements, and the arguments keep it."""
    for tag, text in texts.items():
        if text:
            ElementTree.SubElement(parent, tag).text = printable(text)


def _headline(alarm: Alarm) -> str:
    suffix = {"ended": " (ended)", "dismissed": " (dismissed as false)"}.get(alarm.state, "")
    return printable(alarm.title)[: LONGEST_HEADLINE - len(suffix)] + suffix


def _event_name(alarm: Alarm) -> str:
    if alarm.kind == THRESHOLD:
        return "Sea level past a threshold"
    if alarm.kind == FORECAST:
        return "Sea level forecast past a threshold"
    return "Tsunami" if alarm.severity == "tsunami" else "Unusual wave"


def _urgency(alarm: Alarm) -> str:
    if not alarm.is_open:
        return "Past"
    return "Future" if alarm.kind == FORECAST else "Immediate"


def _severity(alarm: Alarm) -> str:
    if alarm.kind != WAVE:
        return "Moderate"
    if alarm.level >= EXTREME_FROM_LEVEL:
        return "Extreme"
    return "Severe" if alarm.severity == "tsunami" else "Minor"


def _certainty(alarm: Alarm) -> str:
    if alarm.state == "dismissed":
        return "Unlikely"
    if alarm.kind == THRESHOLD or alarm.confirmed:
        return "Observed"
    return "Possible" if alarm.severity == "warning" else "Likely"


def _circle(position: Position) -> str:
    longitude = (position.longitude + 180) % 360 - 180
    return f"{position.latitude:.4f},{longitude:.4f} {AREA_RADIUS_KM}"


def _format_cap_time(seconds: float) -> str:
    """The standard forbids "Z", and writes UTC with a minus."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S-00:00")
