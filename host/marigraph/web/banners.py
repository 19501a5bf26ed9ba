"""Groups the standing alarms into the banners at the top of the page, so that one wave is one banner."""

from collections import defaultdict

from marigraph.service.alarms.desk import AlarmDesk
from marigraph.store.alarms import Alarm
from marigraph.store.events import and_more_stations
from marigraph.web.schemas import BannerSchema


def make_banners(standing: list[Alarm], desk: AlarmDesk) -> list[BannerSchema]:
    """Return a banner for each event, and for each other kind of alarm that is more than a notice.

    Args:
        standing: The alarms that are open or unacknowledged, worst first. The banners keep this order.
        desk: Gives each event's headline.
    """
    groups: defaultdict[str, list[Alarm]] = defaultdict(list)
    for alarm in standing:
        if alarm.severity != "notice":
            groups[_group_key(alarm)].append(alarm)
    return [_make_banner(key, alarms, desk) for key, alarms in groups.items()]


def _group_key(alarm: Alarm) -> str:
    if alarm.event:
        return f"event {alarm.event}"
    return f"exercise {alarm.kind}" if alarm.exercise else alarm.kind


def _make_banner(key: str, alarms: list[Alarm], desk: AlarmDesk) -> BannerSchema:
    waiting = [alarm for alarm in alarms if alarm.needs_acknowledgement]
    if alarms[0].event:
        event = desk.event(alarms[0].event)
        worst = event.worst
        title = event.title
        onset = event.onset
    else:
        worst = (waiting or alarms)[0]
        title = worst.title + and_more_stations(len({alarm.station for alarm in alarms}) - 1)
        onset = worst.onset
    sounds = [alarm.sound for alarm in waiting if alarm.sound]
    return BannerSchema(
        key=key,
        title=title,
        text=worst.text,
        severity=worst.severity,
        sound="siren" if "siren" in sounds else next(iter(sounds), None),
        exercise=worst.exercise,
        is_open=any(alarm.is_open for alarm in alarms),
        onset=onset,
        event=worst.event,
        stations=list(dict.fromkeys(alarm.station for alarm in alarms if alarm.station)),
        unacknowledged={alarm.id: alarm.revision for alarm in waiting},
        unacknowledged_stations=list(dict.fromkeys(alarm.station for alarm in waiting if alarm.station)),
    )
