"""The gauge's log: every entry is committed here before it is published, and kept for whoever lacks it."""
