"""Wetlands from satellite images: scenes, their median in each period, a random forest, and what changed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from marigraph.wetlands.accuracy import assess
    from marigraph.wetlands.catalogue import find_scenes
    from marigraph.wetlands.composite import Mosaic
    from marigraph.wetlands.forest import Forest
    from marigraph.wetlands.mapping import map_wetlands, write_composites
    from marigraph.wetlands.report import write_report
    from marigraph.wetlands.results import Wetlands
    from marigraph.wetlands.training import read_training

__all__ = [
    "Forest",
    "Mosaic",
    "Wetlands",
    "assess",
    "find_scenes",
    "map_wetlands",
    "read_training",
    "write_composites",
    "write_report",
]
# Loaded on demand: listing scenes needs neither Numba nor matplotlib.
_MODULES = ("catalogue", "composite", "training", "forest", "accuracy", "mapping", "report")


def __getattr__(name: str) -> Any:
    for module in _MODULES if name in __all__ else ():
        if found := getattr(import_module(f"{__name__}.{module}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
