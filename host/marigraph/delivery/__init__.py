"""Writing stored levels in the forms that others take: InfluxDB, warning centres and data centres."""
