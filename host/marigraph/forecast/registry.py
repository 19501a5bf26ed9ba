"""Forecasters by name, and from files."""

from pathlib import Path

from marigraph import forecast_models
from marigraph.forecast import storage
from marigraph.forecast.base import Forecaster
from marigraph.forecast.default import DefaultForecaster
from marigraph.forecast.fitted_tide import FittedTide
from marigraph.forecast.migration import TIDE_PREFIXES
from marigraph_core.errors import InputError

_FACTORIES = {"default": DefaultForecaster, **forecast_models.FACTORIES}
MODELS = tuple(_FACTORIES)


def forecaster(name: str, latitude: float) -> Forecaster:
    """Return a forecaster that has yet to be fitted.

    Args:
        name: One of MODELS. All but "default" are the papers' hybrids, and need PyTorch.
        latitude: Degrees north.

    Raises:
        InputError: If there is no such model.
    """
    if name not in _FACTORIES:
        raise InputError(f"There is no model {name[:40]!r}: choose from {', '.join(MODELS)}.")
    model: Forecaster = _FACTORIES[name](name, latitude)
    return model


def load(path: Path | str) -> Forecaster:
    """Return the forecaster that `save` wrote, or raise InputError."""
    parts = storage.read(Path(path))
    try:
        return forecaster(parts["state"]["name"].item(), parts["state"]["latitude"].item()).restore_parts(parts)
    except (LookupError, TypeError, ValueError) as error:
        raise storage.damaged(Path(path)) from error


def load_fitted_tide(path: Path | str, least_hours: float = 0) -> FittedTide:
    """Return only the tide of a saved forecaster. This is far quicker than `load`.

    Raises:
        InputError: If the file is no saved forecaster, or was fitted to fewer than `least_hours` of levels.
    """
    parts = storage.read(Path(path), (*TIDE_PREFIXES, "state/fitted_hours"))
    try:
        tide = FittedTide.from_arrays(parts["tide"])
        fitted_hours = int(parts["state"]["fitted_hours"])
    except (LookupError, TypeError, ValueError) as error:
        raise storage.damaged(Path(path)) from error
    if fitted_hours < least_hours:
        raise InputError(f"{path} was fitted to only {fitted_hours} hours of levels: fit it to more.")
    return tide
