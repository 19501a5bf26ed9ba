"""The host service. Messages flow through `ingest` into the store, and on to `alarms`, `notifications` and `jobs`."""
