"""The host's SQLite store: a replica of each gauge's log, and what is worked out from it."""
