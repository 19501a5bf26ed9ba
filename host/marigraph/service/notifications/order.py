"""Which of a channel's notifications may be sent, so that nobody reads an older state after a newer one.

Each notification states the whole of its subject: an event, a fault or a threshold. So a later one can stand in for an
earlier one. Two rules follow, and neither lets one subject hold up another.

1. A notification waits for the earlier ones of its subject, until each has arrived or has failed once more.
2. As soon as it is sent, those that have not arrived are superseded, and are never sent. That cannot wait for its own
   arrival, because a service may deliver a message and still report a failure.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from typing import NamedTuple

from marigraph.service.notifications.channels import DAILY
from marigraph.store.alarms import WAVE
from marigraph.store.notifications import PendingNotification, Priority


class Sendable(NamedTuple):
    """A notification that may be sent now."""

    notification: PendingNotification
    supersedes: list[int]  # The ids of the notifications that must never follow it.
    newest_id: int  # Of the newest notification that waits for it, or else its own.


def find_sendable(
    pending: list[PendingNotification], on_their_way: Collection[int], failed_before: Mapping[int, int]
) -> list[Sendable]:
    """Return the notification whose turn it is in each subject, oldest first.

    Args:
        pending: What the channel has not had, oldest first.
        on_their_way: The ids of those that are being sent.
        failed_before: By id, the `newest_id` that a notification had at its last failed attempt.
    """
    by_subject: defaultdict[Hashable, list[PendingNotification]] = defaultdict(list)
    newest_ids = {each.id: each.id for each in pending}
    passed_ids = set()
    free = []
    for notification in pending:
        outdated = [each for subject in _subjects_updated_by(notification) for each in by_subject[subject]]
        # A daily report is superseded by any news, but it never holds up news that is more urgent.
        ahead = [each.id for each in outdated if each.priority <= notification.priority]
        newest_ids.update(dict.fromkeys(ahead, notification.id))
        if all(number not in on_their_way and failed_before.get(number, 0) >= notification.id for number in ahead):
            passed_ids.update(ahead)
            free.append((notification, [each.id for each in outdated if each.id not in on_their_way]))
        for subject in _subjects_of(notification):
            by_subject[subject].append(notification)
    return [
        Sendable(notification, supersedes, newest_ids[notification.id])
        for notification, supersedes in free
        if notification.id not in passed_ids and notification.id not in on_their_way
    ]


def _subjects_of(notification: PendingNotification) -> set[Hashable]:
    """The subjects of which any later news makes this notification out of date."""
    if notification.kind == DAILY:
        return {DAILY}
    if notification.reports_open_wave:
        return {notification.event}
    # "The alert has ended" must not follow the alert of a later event at one of its stations.
    return _subjects_updated_by(notification) - {DAILY}


def _subjects_updated_by(notification: PendingNotification) -> set[Hashable]:
    """An exercise has a priority of its own, and so never shares a subject with a real alarm."""
    kind = WAVE if notification.priority == Priority.WAVE else notification.kind
    subjects: set[Hashable] = {(notification.priority, kind, each, notification.key) for each in notification.stations}
    if notification.event:
        subjects.add(notification.event)
    return subjects | {DAILY}
