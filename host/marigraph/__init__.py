"""Sea-level analysis on pandas objects: `read`, `clean`, then fit and predict."""

import importlib
from typing import TYPE_CHECKING

from marigraph import forecast_models
from marigraph_core import __version__
from marigraph_core.errors import InputError, MarigraphError

if TYPE_CHECKING:
    from marigraph.cleaning.live import clean
    from marigraph.cleaning.paper import clean_as_published
    from marigraph.forecast import backtest, forecaster
    from marigraph.formats import read, read_weather, write
    from marigraph.means import daily_means, hourly_means, monthly_means
    from marigraph.review import review_record
    from marigraph.tides import fit_tide, load_tide, observed_datums
    from marigraph.trends import fit_extremes, fit_trend, land_motion, without_steps

# Each loads when first used, so that a command pays only for what it needs.
_HOMES = {
    "cleaning.live": ("clean",),
    "cleaning.paper": ("clean_as_published",),
    "forecast": ("backtest", "forecaster"),
    "formats": ("read", "read_weather", "write"),
    "means": ("daily_means", "hourly_means", "monthly_means"),
    "review": ("review_record",),
    "tides": ("fit_tide", "load_tide", "observed_datums"),
    "trends": ("fit_extremes", "fit_trend", "land_motion", "without_steps"),
}
__all__ = [
    "InputError",
    "MarigraphError",
    "__version__",
    "backtest",
    "clean",
    "clean_as_published",
    "daily_means",
    "fit_extremes",
    "fit_tide",
    "fit_trend",
    "forecaster",
    "hourly_means",
    "land_motion",
    "load_tide",
    "monthly_means",
    "observed_datums",
    "read",
    "read_weather",
    "review_record",
    "without_steps",
    "write",
]


def _hybrid_forecaster(name: str, latitude: float) -> object:
    from marigraph.study.hybrid import forecaster

    return forecaster(name, latitude)


# The papers' models are built on `marigraph.forecast`, so only this package, which is above both, can join them.
for _name in ("svmd-cnn-bilstm", "svmd-boruta-bilstm", "mvmd-cnn-bilstm"):
    forecast_models.FACTORIES[_name] = _hybrid_forecaster

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"marigraph.{module}"), name)
        raise AttributeError(f"module 'marigraph' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
