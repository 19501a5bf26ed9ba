"""The long term: how fast the sea rises, how much of that is the land, and what it does to floods.

`screening` gives monthly means. `trend` fits the `model` to them, with `steps`, by `regression` in correlated `noise`.
`extremes` fits `tails` to the `peaks` above that trend. `land` gives the land's motion from `gnss_files`, by `midas`.
"""

from marigraph.trends.extremes import Extremes, fit_extremes, flood_days, return_levels
from marigraph.trends.land import LandMotion, land_motion
from marigraph.trends.steps import without_steps
from marigraph.trends.trend import Rate, Trend, fit_trend

__all__ = [
    "Extremes",
    "LandMotion",
    "Rate",
    "Trend",
    "fit_extremes",
    "fit_trend",
    "flood_days",
    "land_motion",
    "return_levels",
    "without_steps",
]
