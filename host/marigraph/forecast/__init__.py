"""The next 72 hours of sea level: `forecaster("default", latitude).fit(history).predict(history)`."""

from marigraph.forecast.backtesting import backtest, skill
from marigraph.forecast.base import Forecaster, Trial
from marigraph.forecast.history import hourly_history
from marigraph.forecast.record import HORIZON, Record, TooLittleHistoryError
from marigraph.forecast.registry import MODELS, forecaster, load
from marigraph.forecast.result import Forecast
from marigraph.forecast.weather_service import open_meteo

__all__ = [
    "HORIZON",
    "MODELS",
    "Forecast",
    "Forecaster",
    "Record",
    "TooLittleHistoryError",
    "Trial",
    "backtest",
    "forecaster",
    "hourly_history",
    "load",
    "open_meteo",
    "skill",
]
