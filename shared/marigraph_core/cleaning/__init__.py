"""The one cleaner that the daemon, `replay` and `clean` all run: spikes, the alert, the weather filter."""
