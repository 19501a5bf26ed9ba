"""Storing a notification for its channels. It is sent only after it has been committed, so a crash cannot lose it."""

import logging
from collections.abc import Iterable

from marigraph.service.context import Context
from marigraph.service.notifications.channels import LOG, NotificationChannel
from marigraph.store import notifications
from marigraph.store.notifications import Draft
from marigraph.text import printable

log = logging.getLogger(__name__)


def queue_notification(context: Context, draft: Draft, channels: Iterable[NotificationChannel]) -> None:
    """Store a notification. If `LOG` is among the channels, write it to the host's log too."""
    labels = {channel.key: channel.label for channel in channels}
    notifications.add(context.db, draft, context.clock(), labels)
    if LOG.key in labels:
        log.warning("%s", printable(f"{draft.title}. {draft.body}"))
