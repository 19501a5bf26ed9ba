"""The host service. `host` starts it, and `writer.Writer.round` calls every part in turn.

A record's way from the broker to the page:

    ingest.inbox      queues the MQTT message
    ingest.intake     checks it, and stores it through `store.replica`
    alarms            raises an alarm if it shows a wave, and `notifications` sends that on
    jobs.means        updates the means, and has the thresholds checked
    web.routes        reads it from the store when a page asks (this is outside the service)
"""
