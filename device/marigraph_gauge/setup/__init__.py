"""A technician's first hour: writing the configuration, and checking the station against it."""

SERVICE_USER = "marigraph-gauge"  # made by the installer, with a group of the same name
