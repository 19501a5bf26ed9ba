"""The next 72 hours of sea level: `forecaster("default", latitude).fit(history).predict(history)`.

A forecast is the tide (tide_analysis.py) plus a forecast of the residual (default.py), corrected by the neighbours
(neighbours.py) and by a weather forecast (weather.py), with a band (bands.py). base.py orders those stages.
"""

from marigraph.forecast.backtesting import backtest, skill
from marigraph.forecast.base import Forecaster, Hindcasts
from marigraph.forecast.fitted_tide import FittedTide
from marigraph.forecast.history import TooLittleHistoryError, hourly_history
from marigraph.forecast.hours import HORIZON
from marigraph.forecast.neighbours import fit_neighbour_tide
from marigraph.forecast.registry import MODELS, forecaster, load, load_fitted_tide
from marigraph.forecast.residuals import ResidualSeries
from marigraph.forecast.result import Forecast
from marigraph.forecast.weather_service import open_meteo

__all__ = [
    "HORIZON",
    "MODELS",
    "FittedTide",
    "Forecast",
    "Forecaster",
    "Hindcasts",
    "ResidualSeries",
    "TooLittleHistoryError",
    "backtest",
    "fit_neighbour_tide",
    "forecaster",
    "hourly_history",
    "load",
    "load_fitted_tide",
    "open_meteo",
    "skill",
]
