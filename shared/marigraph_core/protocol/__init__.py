"""What gauge and host say to each other: log entries, MQTT messages, their topics, and the connection."""
