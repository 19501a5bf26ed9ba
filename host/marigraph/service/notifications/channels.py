"""The file of apprise URLs. As in apprise's own text configuration, a line may start with tags: `tag, tag = URL`."""

import difflib
import hashlib
import logging
import re
from dataclasses import dataclass, field
from pathlib import Path

from marigraph.store.alarms import WATER_KINDS, Alarm
from marigraph.store.notifications import LOG_CHANNEL
from marigraph_core.config import read_secret
from marigraph_core.errors import InputError
from marigraph_core.protocol.topics import NAME_PATTERN

DAILY = "daily"
KIND_TAGS = ("tsunami", *WATER_KINDS, "gauge", "host", DAILY)
NO_EXERCISE_TAG = "no-exercise"
STATION_TAG_PREFIX = "station-"
TIER_TAG = re.compile(r"tier-([1-9])")
TAGGED_LINE = re.compile(r"(?P<tags>[^=:/]*)=\s*(?P<url>.*)")


@dataclass
class Subscription:
    """What one line of the file asks for. With no kinds it takes all kinds, and with no stations all stations."""

    kinds: set[str] = field(default_factory=set)
    stations: set[str] = field(default_factory=set)  # In lower case.
    tier: int = 1
    takes_exercises: bool = True

    def covers(self, alarm: Alarm, as_tsunami: bool) -> bool:
        """Return whether it takes this alarm. The host's own faults concern every station."""
        if alarm.exercise and not self.takes_exercises:
            return False
        if self.stations and alarm.station and alarm.station.lower() not in self.stations:
            return False
        if not self.kinds or (as_tsunami and "tsunami" in self.kinds):
            return True
        if alarm.kind in WATER_KINDS:
            return alarm.kind in self.kinds
        return ("gauge" if alarm.station else "host") in self.kinds


@dataclass(eq=False)
class NotificationChannel:
    """One URL. It may stand on several lines, with different tags."""

    key: str  # A hash of the URL, by which the store knows it.
    label: str  # For people to read. It holds no secret.
    url: str = field(repr=False)
    subscriptions: list[Subscription]

    def tier_for(self, alarm: Alarm, as_tsunami: bool = False) -> int | None:
        """Return the first tier in which this channel takes the alarm, or None if it does not."""
        is_tsunami = as_tsunami or alarm.severity == "tsunami"
        return min((each.tier for each in self.subscriptions if each.covers(alarm, is_tsunami)), default=None)

    def names_station_of(self, alarm: Alarm) -> bool:
        """Return whether it takes the alarm by a tag that names the station."""
        return any(each.stations and each.covers(alarm, as_tsunami=True) for each in self.subscriptions)

    @property
    def takes_daily_report(self) -> bool:
        """Whether it is tagged for the report, or takes every kind in the first tier."""
        return any(DAILY in each.kinds or (not each.kinds and each.tier == 1) for each in self.subscriptions)

    def send(self, title: str, body: str, urgent: bool) -> bool:
        """Send one message, and return whether the service took it. This can block for a minute."""
        import apprise

        kind = apprise.NotifyType.FAILURE if urgent else apprise.NotifyType.WARNING
        # Each message has its own client, because several may be on their way at once.
        return bool(apprise.Apprise(self.url).notify(body, title, kind, apprise.NotifyFormat.TEXT))


# Every notification is also written to the host's log, even if no URL takes it.
LOG = NotificationChannel(LOG_CHANNEL, "The log", "", [Subscription()])


def recipients(channels: list[NotificationChannel], alarm: Alarm, tier: int) -> list[NotificationChannel]:
    """Return the channels that take an alarm up to `tier`. If that is nobody, the first tier that takes it does."""
    tiers = {channel: found for channel in channels if (found := channel.tier_for(alarm))}
    reached = max(tier, min(tiers.values(), default=tier))
    return [channel for channel, found in tiers.items() if found <= reached]


def next_tier(channels: list[NotificationChannel], alarm: Alarm) -> int | None:
    """Return the tier to which an alarm goes if nobody acknowledges it, or None if everyone has had it."""
    notified = recipients(channels, alarm, alarm.tier)
    tiers = [channel.tier_for(alarm) for channel in channels if channel not in notified]
    return min(filter(None, tiers), default=None)


def read_channels(path: Path | None) -> list[NotificationChannel]:
    """Read the file that `notify.urls_file` names. Lines that start with # or ; are comments.

    Raises:
        InputError: The file cannot be read, holds no URL, or has an unknown URL or tag.
    """
    if not path:
        return []
    import apprise

    logging.getLogger("apprise").setLevel(logging.CRITICAL)  # Its warnings can quote a URL with its password.
    channels: dict[str, NotificationChannel] = {}
    for number, raw_line in enumerate(str(read_secret(path, "notify.urls_file")).splitlines(), 1):
        line = raw_line.strip()
        if not line or line.startswith(("#", ";")):
            continue
        place = f"{path}, line {number}"
        tagged = TAGGED_LINE.fullmatch(line)
        url = tagged["url"] if tagged else line
        service = apprise.Apprise.instantiate(url)
        if not service:
            raise InputError(f"{place}: apprise does not know this URL; see its list of services.")
        key = hashlib.sha256(url.encode()).hexdigest()[:16]
        channel = channels.setdefault(key, NotificationChannel(key, f"{service.service_name} (line {number})", url, []))
        channel.subscriptions.append(_parse_tags(tagged["tags"] if tagged else "", place))
    if not channels:
        raise InputError(f"{path} holds no URL: add one to a line, or remove notify.urls_file.")
    return list(channels.values())


def _parse_tags(text: str, place: str) -> Subscription:
    """An unknown tag is refused, because a typing slip would otherwise cut someone off from alerts."""
    subscription = Subscription()
    for tag in text.lower().replace(",", " ").split():
        station = tag.removeprefix(STATION_TAG_PREFIX)
        if tag in KIND_TAGS:
            subscription.kinds.add(tag)
        elif tag == NO_EXERCISE_TAG:
            subscription.takes_exercises = False
        elif tier := TIER_TAG.fullmatch(tag):
            subscription.tier = int(tier[1])
        elif station != tag and re.fullmatch(NAME_PATTERN, station):
            subscription.stations.add(station)
        else:
            known = [*KIND_TAGS, NO_EXERCISE_TAG, "tier-2"]
            near = difflib.get_close_matches(tag, known, 1)
            cure = f"perhaps you meant {near[0]}" if near else f"use {', '.join(known)} or station-NAME"
            raise InputError(f"{place}: {tag[:40]!r} is not a tag; {cure}.")
    return subscription
