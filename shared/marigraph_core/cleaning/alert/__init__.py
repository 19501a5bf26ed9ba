"""The tsunami alert: `movement` measures the water, `triggers` raises the alert, and `hold` ends it."""
