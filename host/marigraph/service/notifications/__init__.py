"""Notifying people of alarms, through apprise.

channels     reads the URLs and their tags, which say who takes what
notifier     writes a notification for each change of an alarm, escalates, and sends the daily report
events       words and rations the notifications about waves, so that one event is not a flood of messages
delivery     sends what has been written, and retries it until it has arrived
stop         reports that the host has stopped, without the store
"""
