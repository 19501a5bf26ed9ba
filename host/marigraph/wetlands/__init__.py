"""Wetland maps from satellite images, and the change between them.

The flow: `catalogue` finds the scenes, and `composite` takes their median in each period. `training` reads the labels,
`forest` learns from them, and `accuracy` validates it. `mapping` runs these steps and then classifies each of the
`windows`. `results` holds the areas, and `report` writes the page.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from marigraph.wetlands.accuracy import assess as assess
    from marigraph.wetlands.catalogue import find_scenes as find_scenes
    from marigraph.wetlands.composite import Mosaic as Mosaic
    from marigraph.wetlands.forest import Forest as Forest
    from marigraph.wetlands.mapping import map_wetlands as map_wetlands
    from marigraph.wetlands.mapping import write_composites as write_composites
    from marigraph.wetlands.report import write_report as write_report
    from marigraph.wetlands.results import Wetlands as Wetlands
    from marigraph.wetlands.training import read_training as read_training

# Each name is imported on first use, because listing scenes needs neither Numba nor matplotlib.
_MODULE_OF = {
    "Forest": "forest",
    "Mosaic": "composite",
    "Wetlands": "results",
    "assess": "accuracy",
    "find_scenes": "catalogue",
    "map_wetlands": "mapping",
    "read_training": "training",
    "write_composites": "mapping",
    "write_report": "report",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
