"""The long term: how fast the sea rises, how much of that is the land, and what it does to floods."""

from marigraph.trends.extremes import flood_days, return_levels
from marigraph.trends.land import LandMotion, land_motion
from marigraph.trends.steps import without_steps
from marigraph.trends.trend import Rate, Trend, fit_trend

__all__ = ["LandMotion", "Rate", "Trend", "fit_trend", "flood_days", "land_motion", "return_levels", "without_steps"]
