"""The routes of alarms and notifications. Acknowledging and dismissing are the API's only writes."""

from datetime import UTC, datetime
from typing import Annotated
from xml.etree import ElementTree

from fastapi import APIRouter, Query, Request
from starlette.responses import Response

from marigraph.web import schemas
from marigraph.web.context import Host
from marigraph.web.parameters import Limit, PathId

ATOM_NAMESPACE = "http://www.w3.org/2005/Atom"
CAP_MEDIA_TYPE = "application/cap+xml"

router = APIRouter(prefix="/api")
History = Annotated[bool, Query(description="List the newest alarms in every state, and not the standing ones")]


@router.get("/alarms")
def alarms(host: Host, history: History = False, limit: Limit = 100) -> schemas.AlarmListSchema:
    """The standing alarms, worst first. An alarm stands while it is open or unacknowledged."""
    found = host.desk.alarms(limit=limit) if history else host.network.snapshot().standing_alarms
    return schemas.AlarmListSchema(matched=len(found), alarms=found[:limit])


@router.get("/alarms/{number}")
def alarm(host: Host, number: PathId) -> schemas.AlarmDetailSchema:
    """One alarm, with who changed it and when."""
    fields = dict(schemas.AlarmSchema.model_validate(host.desk.alarm(number)))
    return schemas.AlarmDetailSchema(**fields, changes=host.desk.changes(number))


@router.post("/alarms/acknowledge")
def acknowledge(host: Host, request: Request, body: schemas.AcknowledgeSchema) -> list[schemas.AlarmSchema]:
    """Acknowledge alarms for everyone, and return those that changed. One that has since worsened stays active."""
    changed = host.desk.acknowledge(list(body.alarms), _author(request, body.by), body.alarms)
    host.network.invalidate()
    return [schemas.AlarmSchema.model_validate(each) for each in changed]


@router.post("/alarms/{number}/dismiss")
def dismiss(host: Host, request: Request, number: PathId, body: schemas.DismissSchema) -> schemas.AlarmSchema:
    """End an alarm as false, and if asked reject the levels that raised it. A later wave raises a new alarm."""
    dismissed = host.desk.dismiss(number, _author(request, body.by), body.reason, body.reject, body.revision)
    host.network.invalidate()
    return schemas.AlarmSchema.model_validate(dismissed)


@router.get("/notifications")
def notifications(host: Host, limit: Limit = 100) -> list[schemas.NotificationSchema]:
    """All notifications, newest first, and whether each was delivered."""
    return [schemas.NotificationSchema.model_validate(each) for each in host.desk.notifications(limit=limit)]


@router.get("/cap", response_class=Response)
def cap_feed(host: Host, limit: Limit = 100) -> Response:
    """An Atom feed of the alarms' CAP 1.2 messages, newest first."""
    messages = host.desk.cap_messages(limit)
    feed = ElementTree.Element("feed", xmlns=ATOM_NAMESPACE)
    updated = messages[0].sent if messages else host.vitals.started
    _add_atom_fields(feed, "urn:marigraph:cap", "Marigraph alarms", updated)
    ElementTree.SubElement(ElementTree.SubElement(feed, "author"), "name").text = "Marigraph"
    for message in messages:
        entry = ElementTree.SubElement(feed, "entry")
        _add_atom_fields(entry, f"urn:marigraph:cap:{message.identifier}", message.headline, message.sent)
        # The link is relative, so that it is right behind a proxy too.
        ElementTree.SubElement(entry, "link", rel="alternate", type=CAP_MEDIA_TYPE, href=f"cap/{message.id}")
    return Response(ElementTree.tostring(feed, "utf-8", xml_declaration=True), media_type="application/atom+xml")


@router.get("/cap/{number}", response_class=Response)
def cap_message(host: Host, number: PathId) -> Response:
    """One CAP 1.2 message."""
    return Response(host.desk.cap_message(number).xml, media_type=CAP_MEDIA_TYPE)


def _author(request: Request, operator: str) -> str:
    """Operators share one login and give their own names, so the client's address is recorded too."""
    source = f"dashboard, {request.client.host}" if request.client else "dashboard"
    return f"{operator or 'An operator'} ({source})"


def _add_atom_fields(parent: ElementTree.Element, identifier: str, title: str, updated: float) -> None:
    ElementTree.SubElement(parent, "id").text = identifier
    ElementTree.SubElement(parent, "title").text = title
    ElementTree.SubElement(parent, "updated").text = f"{datetime.fromtimestamp(updated, UTC):%Y-%m-%dT%H:%M:%SZ}"
