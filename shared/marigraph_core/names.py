"""What the name of a station or a host may be."""

# A name that is safe as it stands in a topic, a path, a URL and line protocol.
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
