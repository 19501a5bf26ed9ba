"""The host service: it stores what gauges publish, forecasts, forwards, and tells people what matters."""
