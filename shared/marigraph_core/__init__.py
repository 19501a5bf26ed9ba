"""What gauge and host share: messages, the MQTT connection, acoustics and cleaning."""

__version__ = "0.2.0"
