"""Notifying people of alarms, through apprise.

channels     reads the URLs and their tags, which say who takes what
notifier     writes a notification for each change of an alarm, and escalates
daily        writes the daily report
events       writes and rate limits the notifications about waves, so that one event is not a flood of messages
outbox       stores a notification for its channels
order        says which stored notifications may be sent, so that old news never follows new
delivery     sends what has been written, and retries it until it has arrived
stop         reports that the host has stopped, without the store

A new service to send to needs no code if apprise knows it. To notify people of a new fault, report a `job.Problem` from
a job's `problems` or from `alarms.checks`. For a message that is no alarm, follow `daily`: write a `PeriodicJob` that
calls `outbox.queue_notification`, add it in `writer`, and give it a tag in `channels.KIND_TAGS`.
"""
