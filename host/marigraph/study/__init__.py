"""The methods of three sea-level forecasting papers, and a study that tests them without look-ahead.

The flow: `station` splits the record, `features` decomposes each window, `examples` selects and scales the features,
and `learners` holds the models. `trial` runs these stages at one station, `run` at many, and `report` writes the page.
Each public name is imported on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from marigraph.study.gaps import fill_gaps
    from marigraph.study.lags import acf, choose_lags, correlation_matrix, pacf
    from marigraph.study.learners import learner
    from marigraph.study.model import Model
    from marigraph.study.modes import Modes, mvmd, svmd, vmd
    from marigraph.study.recipe import Recipe, Split, load_recipe
    from marigraph.study.results import Study
    from marigraph.study.run import run_study
    from marigraph.study.selection import boruta
    from marigraph.study.significance import diebold_mariano
    from marigraph.study.station import Station, read_stations
    from marigraph.study.stationarity import adf

_MODULES = {
    "gaps": ("fill_gaps",),
    "lags": ("acf", "choose_lags", "correlation_matrix", "pacf"),
    "learners": ("learner",),
    "model": ("Model",),
    "modes": ("Modes", "mvmd", "svmd", "vmd"),
    "recipe": ("Recipe", "Split", "load_recipe"),
    "results": ("Study",),
    "run": ("run_study",),
    "selection": ("boruta",),
    "significance": ("diebold_mariano",),
    "station": ("Station", "read_stations"),
    "stationarity": ("adf",),
}
__all__ = [
    "Model", "Modes", "Recipe", "Split", "Station", "Study", "acf", "adf", "boruta", "choose_lags",
    "correlation_matrix", "diebold_mariano", "fill_gaps", "learner", "load_recipe", "mvmd", "pacf", "read_stations",
    "run_study", "svmd", "vmd",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
