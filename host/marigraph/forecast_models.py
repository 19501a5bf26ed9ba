"""The names of the forecasters that live outside `marigraph.forecast`.

The papers' hybrids are built on that package, so it cannot import them. `marigraph/__init__.py` enters them here.
"""

from collections.abc import Callable
from typing import Any

# Each factory takes the name and a latitude, and returns a `Forecaster` that has not been fitted.
FACTORIES: dict[str, Callable[[str, float], Any]] = {}
