"""A technician's first hour: writing the configuration, and checking the station against it."""

from pathlib import Path

INSTALLED_CONFIG_DIR = Path("/etc/marigraph")
SERVICE_USER = "marigraph-gauge"  # The installer makes this user, and a group of the same name.
