"""Stations in a terminal, from any broker: `marigraph watch`, and the demo that is shown through it."""
